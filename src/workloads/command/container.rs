//! Running a program inside a container: each runtime's command line.

use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::settings::Node;
use crate::text::quoted;

const RUNTIMES: [(&str, Runtime); 4] = [
    ("docker", Runtime::Docker),
    ("podman", Runtime::Podman),
    ("apptainer", Runtime::Apptainer),
    ("bubblewrap", Runtime::Bubblewrap),
];
/// Where bubblewrap puts the folder when the root is not the host's, and so has no place for it.
const MOUNT: &str = "/tmp/work";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Runtime {
    Docker,
    Podman,
    Apptainer,
    Bubblewrap,
}

#[derive(Serialize)]
pub struct Container {
    /// Without one the program runs natively, so that devices can share the other keys.
    runtime: Option<Runtime>,
    image: Option<String>,
    gpu: bool,
    options: Vec<String>,
}

/// What to run on the host.
#[derive(Default)]
pub struct Wrapped {
    pub words: Vec<String>,
    /// Ends a container that outlives its client.
    pub clean_up: Vec<String>,
}

impl Runtime {
    fn program(self) -> &'static str {
        if self == Self::Bubblewrap { "bwrap" } else { self.name() }
    }

    fn name(self) -> &'static str {
        RUNTIMES.iter().find(|&&(_, runtime)| runtime == self).expect("all are listed").0
    }
}

impl Container {
    pub fn read(node: &Node, device: Option<&Node>) -> Result<Self> {
        let table = node.table(&["runtime", "image", "gpu", "options"])?;
        let runtime = table.optional("runtime", |node| node.choice(&RUNTIMES))?;
        let own = device.and_then(|device| device.get("container"));
        if let Some(own) = own.filter(|_| runtime.is_none()) {
            own.require("runtime")?;
        }
        if device.is_some() && runtime.is_some_and(|runtime| runtime != Runtime::Bubblewrap) {
            table.get("image").map_or_else(|| own.unwrap_or(node).require("image"), Ok)?;
        }
        let image = table.optional("image", |node| match node.label()? {
            image if image.starts_with('-') => Err(node.error("an image's name cannot start with `-`")),
            image => Ok(image),
        })?;
        let is_cuda = device.and_then(|device| device.get("kind")?.to_plain_text()).is_some_and(|kind| kind == "cuda");
        let option = |word: &Node| word.to_plain_text().ok_or_else(|| word.expected("a list of words"));
        Ok(Self {
            runtime,
            image,
            gpu: table.optional("gpu", Node::flag)?.unwrap_or(is_cuda),
            options: table.items("options")?.iter().map(option).collect::<Result<_>>()?,
        })
    }

    /// The runtime's name and program.
    pub fn runtime(&self) -> Option<(&'static str, &'static str)> {
        self.runtime.map(|runtime| (runtime.name(), runtime.program()))
    }

    /// Whether the program is a descendant of ours. If not, it inherits no variables, and its usage is not counted.
    pub fn is_descendant(&self) -> bool {
        !matches!(self.runtime, Some(Runtime::Docker | Runtime::Podman))
    }

    pub fn describe(&self) -> Option<String> {
        let root = self.image.as_ref().map_or("the host's root".into(), |image| quoted(std::slice::from_ref(image)));
        let options = if self.options.is_empty() { String::new() } else { format!(" with {}", quoted(&self.options)) };
        Some(format!("inside {}{options} on {root}, its folder on a bind mount", self.runtime?.name()))
    }

    /// `variables` are set for the runtime too, so only their names need show in its arguments.
    pub fn wrap(
        &self,
        command: &[String],
        folder: &Path,
        variables: &IndexMap<String, String>,
        threads: &[usize],
    ) -> Result<Wrapped> {
        let Some(runtime) = self.runtime else { return Ok(Wrapped { words: command.into(), ..Wrapped::default() }) };
        let folder = Path::new(".").join(folder).canonicalize();
        let folder = folder.map_err(|error| Error::Failed(format!("cannot find the program's folder ({error})")))?;
        let (folder, program) = (&*folder.to_string_lossy(), runtime.program());
        let mut wrapped = Wrapped::default();
        let mut add = |words: &[&str]| wrapped.words.extend(words.iter().map(|&word| word.to_owned()));
        let gpu: &[&str] = match runtime {
            Runtime::Docker | Runtime::Podman => {
                let (name, volume) = (format!("repro-{}", crate::store::new_sitting()), format!("{folder}:{folder}"));
                // A download would be timed, and is not ours to start.
                add(&[program, "run", "--rm", "--interactive", "--pull=never", "--name", &name]);
                add(&["--volume", &volume, "--workdir", folder]);
                variables.keys().for_each(|name| add(&["--env", name]));
                wrapped.clean_up = [program, "rm", "--force", &name].map(String::from).into();
                if runtime == Runtime::Podman {
                    &["--device", "nvidia.com/gpu=all"]
                } else {
                    // The daemon starts the program, so it inherits neither our user nor our cores.
                    #[cfg(unix)]
                    add(&[&format!(
                        "--user={}:{}",
                        rustix::process::getuid().as_raw(),
                        rustix::process::getgid().as_raw()
                    )]);
                    if !threads.is_empty() {
                        add(&["--cpuset-cpus", &Vec::from_iter(threads.iter().map(usize::to_string)).join(",")]);
                    }
                    &["--gpus", "all"]
                }
            }
            Runtime::Apptainer => {
                add(&[program, "exec", "--bind", folder, "--pwd", folder]);
                &["--nv"]
            }
            Runtime::Bubblewrap => {
                let (root, mount) = self.image.as_deref().map_or(("/", folder), |image| (image, MOUNT));
                add(&[program, "--unshare-all", "--as-pid-1", "--die-with-parent", "--ro-bind", root, "/"]);
                add(&[
                    "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", folder, mount, "--chdir", mount,
                ]);
                &["--dev-bind", "/dev", "/dev"]
            }
        };
        add(if self.gpu { gpu } else { &[] });
        wrapped.words.extend_from_slice(&self.options);
        wrapped.words.extend(if runtime == Runtime::Bubblewrap { Some("--".into()) } else { self.image.clone() });
        wrapped.words.extend_from_slice(command);
        Ok(wrapped)
    }
}
