//! Other programs: started without a shell, timed, and ended with all their children.

mod files;
#[cfg_attr(not(unix), path = "no_groups.rs")]
mod groups;
mod procfs;
mod timed;
pub mod variables;
#[cfg(unix)]
mod watchdog;

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use indexmap::IndexMap;
use wait4::ResUse;

#[cfg(unix)]
pub use self::files::put_files_back;
pub use self::files::{OutputFile, lock_folder};
use self::groups::Group;
#[cfg(unix)]
pub use self::groups::end_all;
pub use self::groups::supervise;
pub use self::timed::{Finished, Usage, Watch};
#[cfg(unix)]
pub use self::watchdog::serve_if_asked;
use crate::error::{Error, Result};

/// How often the size of a running program's output is looked at. Its exit is seen at once.
pub const WATCH_PERIOD: Duration = Duration::from_millis(25);
const MAX_ERROR_BYTES: u64 = 128 << 20;
const LAST_WORDS_BYTES: u64 = 400;
/// A program's clock may run a little faster than ours.
const CLOCK_SKEW: f64 = 1.01;

/// A running program, which ends with all that it started when this is dropped.
pub struct Process {
    group: Group,
    /// Present once it has been ended.
    ending: Option<Option<ResUse>>,
    name: String,
    errors: File,
}

/// A program that is ready to start, so that a clock need not count the preparations.
pub struct Launch {
    command: Command,
    name: String,
    errors: File,
}

/// The file that runs for `program` in `folder`, where a path with a slash in it starts.
pub fn locate(program: &str, folder: &Path) -> Result<PathBuf> {
    let found = match program.contains(path::is_separator) {
        true => Some(folder.join(program)).filter(|path| path.exists()),
        false => {
            let folders = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
            env::split_paths(&folders).find_map(|entry| which::which(folder.join(".").join(entry).join(program)).ok())
        }
    };
    found.ok_or_else(|| match folder.join(program).is_file() {
        true => {
            Error::Unavailable(format!("`{program}` is not on PATH; for the one in its folder write `./{program}`"))
        }
        false => not_found(program),
    })
}

fn not_found(program: &str) -> Error {
    let remedy = match program.contains(' ') {
        true => "no shell is used, so make each argument an item of its own",
        false => "install or build it, or mend the device's `command`",
    };
    Error::Unavailable(format!("the program `{program}` was not found; {remedy}"))
}

/// Refuses a time that a program gave for work within the `ran` that we saw it take.
pub fn check_reported_time(reported: f64, ran: Duration) -> Result<()> {
    if reported <= CLOCK_SKEW * ran.as_secs_f64() {
        return Ok(());
    }
    Err(Error::Failed(format!(
        "it reported {reported} s, but ran for only {:.6} s; the usual causes are another unit, such as milliseconds, \
         and CPU time summed over threads, as from clock(); report elapsed seconds",
        ran.as_secs_f64()
    )))
}

impl Launch {
    /// `words` is the program and its arguments. It runs in `folder`, with no input.
    pub fn new(words: &[String], folder: &Path) -> Result<Self> {
        let name = words[0].clone();
        let failed = |error| Error::Failed(format!("cannot prepare to run `{name}` ({error})"));
        let folder = path::absolute(Path::new(".").join(folder)).map_err(failed)?;
        let errors = tempfile::tempfile().map_err(failed)?;
        let mut command =
            Command::new(if name.contains(path::is_separator) { folder.join(&name) } else { name.clone().into() });
        command.args(&words[1..]).current_dir(folder).stdin(Stdio::null());
        command.stderr(errors.try_clone().map_err(failed)?);
        groups::prepare(&mut command);
        Ok(Self { command, name, errors })
    }

    pub fn piped(mut self) -> Self {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped());
        self
    }

    pub fn reading(mut self, input: File) -> Self {
        self.command.stdin(input);
        self
    }

    /// Beside those that it inherits.
    pub fn with_variables(mut self, variables: &IndexMap<String, String>) -> Self {
        self.command.envs(variables);
        self
    }

    pub fn start(self) -> Result<Process> {
        let Self { mut command, name, errors } = self;
        match Group::start(&mut command) {
            Ok(group) => Ok(Process { group, ending: None, name, errors }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(not_found(&name)),
            Err(error) => Err(Error::Failed(format!("cannot start `{name}` ({error}); check that it is executable"))),
        }
    }
}

impl Process {
    pub fn child(&mut self) -> &mut Child {
        &mut self.group.leader
    }

    /// `None` if it is still running after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Option<ExitStatus> {
        if self.ending.is_none() {
            self.group.wait(limit)?;
        }
        Some(self.end()?.status)
    }

    /// Kills whatever is left of the program and its children.
    fn end(&mut self) -> Option<ResUse> {
        *self.ending.get_or_insert_with(|| self.group.end())
    }

    /// To be called every [`WATCH_PERIOD`], since standard error goes to a file.
    pub fn check_error_size(&self) -> Result<()> {
        if self.error_bytes() <= MAX_ERROR_BYTES {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "`{}` passed the limit of {} MiB on standard error; have it log less, or to a file",
            self.name,
            MAX_ERROR_BYTES >> 20
        )))
    }

    pub fn too_slow(&mut self, limit: Duration) -> Error {
        self.failure(&format!("passed its time limit of {} s; raise the device's `time_limit`", limit.as_secs_f64()))
    }

    /// `fault` follows the program's name, and the end of its standard error follows that.
    pub fn failure(&mut self, fault: &str) -> Error {
        let mut tail = Vec::new();
        if self.errors.seek(SeekFrom::Start(self.error_bytes().saturating_sub(LAST_WORDS_BYTES))).is_ok() {
            self.errors.by_ref().take(LAST_WORDS_BYTES).read_to_end(&mut tail).ok();
        }
        Error::Failed(with_last_words(&self.name, fault, &tail))
    }

    fn error_bytes(&self) -> u64 {
        self.errors.metadata().map_or(0, |metadata| metadata.len())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

fn with_last_words(name: &str, fault: &str, printed: &[u8]) -> String {
    match String::from_utf8_lossy(&printed[printed.len().saturating_sub(LAST_WORDS_BYTES as usize)..]).trim() {
        "" => format!("`{name}` {fault}"),
        said => format!("`{name}` {fault}; its last words were: {said}"),
    }
}
