//! Other programs: started without a shell, and ended with all their children.

#[cfg_attr(not(unix), path = "no_groups.rs")]
mod groups;
#[cfg(unix)]
mod watchdog;

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

#[cfg(unix)]
pub use self::groups::end_all;
pub use self::groups::supervise;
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
    pub child: Child,
    has_ended: bool,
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
    found.ok_or_else(|| not_found(program))
}

fn not_found(program: &str) -> Error {
    Error::Unavailable(format!(
        "the program `{program}` was not found; install or build it, or mend the device's `command`"
    ))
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
    /// `words` is the program and its arguments. It runs in `folder`.
    pub fn new(words: &[String], folder: &Path, input: Stdio, output: Stdio) -> Result<Self> {
        let name = words[0].clone();
        let failed = |error| Error::Failed(format!("cannot prepare to run `{name}` ({error})"));
        let folder = path::absolute(Path::new(".").join(folder)).map_err(failed)?;
        let errors = tempfile::tempfile().map_err(failed)?;
        let mut command =
            Command::new(if name.contains(path::is_separator) { folder.join(&name) } else { name.clone().into() });
        command.args(&words[1..]).current_dir(folder).stdin(input).stdout(output);
        command.stderr(errors.try_clone().map_err(failed)?);
        groups::prepare(&mut command);
        Ok(Self { command, name, errors })
    }

    pub fn start(self) -> Result<Process> {
        let Self { mut command, name, errors } = self;
        match groups::start(&mut command) {
            Ok(child) => Ok(Process { child, has_ended: false, name, errors }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(not_found(&name)),
            Err(error) => Err(Error::Failed(format!("cannot start `{name}` ({error}); check that it is executable"))),
        }
    }
}

impl Process {
    /// `None` if it is still running after `limit`.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<ExitStatus>> {
        self.child.wait_timeout(limit).map_err(|error| self.failure(&format!("was lost ({error})")))
    }

    /// Kills whatever is left of the program and its children.
    pub fn end(&mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            groups::end(&mut self.child);
        }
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
        match String::from_utf8_lossy(&tail).trim() {
            "" => Error::Failed(format!("`{}` {fault}", self.name)),
            said => Error::Failed(format!("`{}` {fault}; its last words were: {said}", self.name)),
        }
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
