//! Other programs: started without a shell, and ended with all their children.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{self, Path};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::error::{Error, Result};

const LAST_WORDS_BYTES: u64 = 400;

/// A running program, which ends when this is dropped.
pub struct Process {
    pub child: Child,
    name: String,
    errors: File,
}

/// A program that is ready to start, so that a clock need not count the preparations.
pub struct Launch {
    command: Command,
    name: String,
    errors: File,
}

impl Launch {
    /// `words` is the program and its arguments. It runs in `folder`, where a path with a slash in it starts.
    pub fn new(words: &[String], folder: &Path, input: Stdio, output: Stdio) -> Result<Self> {
        let name = words[0].clone();
        let failed = |error| Error::Failed(format!("cannot prepare to run `{name}` ({error})"));
        let folder = path::absolute(Path::new(".").join(folder)).map_err(failed)?;
        let errors = tempfile::tempfile().map_err(failed)?;
        let mut command =
            Command::new(if name.contains(path::is_separator) { folder.join(&name) } else { name.clone().into() });
        command.args(&words[1..]).current_dir(folder).stdin(input).stdout(output);
        command.stderr(errors.try_clone().map_err(failed)?);
        Ok(Self { command, name, errors })
    }

    pub fn start(self) -> Result<Process> {
        let Self { mut command, name, errors } = self;
        match command.spawn() {
            Ok(child) => Ok(Process { child, name, errors }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::Unavailable(format!(
                "the program `{name}` was not found; install or build it, or mend the device's `command`"
            ))),
            Err(error) => Err(Error::Failed(format!("cannot start `{name}` ({error}); check that it is executable"))),
        }
    }
}

impl Process {
    /// `None` if it is still running after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<ExitStatus>> {
        self.child.wait_timeout(limit).map_err(|error| self.failure(&format!("was lost ({error})")))
    }

    pub fn too_slow(&mut self, limit: Duration) -> Error {
        self.failure(&format!("passed its time limit of {} s; raise the device's `time_limit`", limit.as_secs_f64()))
    }

    /// `fault` follows the program's name, and the end of its standard error follows that.
    pub fn failure(&mut self, fault: &str) -> Error {
        let mut tail = Vec::new();
        let length = self.errors.metadata().map_or(0, |metadata| metadata.len());
        if self.errors.seek(SeekFrom::Start(length.saturating_sub(LAST_WORDS_BYTES))).is_ok() {
            self.errors.by_ref().take(LAST_WORDS_BYTES).read_to_end(&mut tail).ok();
        }
        match String::from_utf8_lossy(&tail).trim() {
            "" => Error::Failed(format!("`{}` {fault}", self.name)),
            said => Error::Failed(format!("`{}` {fault}; its last words were: {said}", self.name)),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            #[cfg(target_os = "linux")]
            kill_descendants(self.child.id());
            self.child.kill().and_then(|()| self.child.wait()).ok();
        }
    }
}

/// Left running they would slow the next trials. A process group would do, but Ctrl-C would not reach it.
#[cfg(target_os = "linux")]
fn kill_descendants(ancestor: u32) {
    use std::fs;

    use rustix::process::{Pid, Signal, kill_process};

    let with_parent = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let id: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((id, status.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse::<u32>().ok()?))
    };
    let mut others: Vec<(u32, u32)> = fs::read_dir("/proc").into_iter().flatten().filter_map(with_parent).collect();
    let mut parents = vec![ancestor];
    while let Some(parent) = parents.pop() {
        for (id, _) in others.extract_if(.., |&mut (_, its_parent)| its_parent == parent) {
            parents.push(id);
            Pid::from_raw(id.cast_signed()).and_then(|pid| kill_process(pid, Signal::KILL).ok());
        }
    }
}
