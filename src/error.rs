//! The one error type. Its variant decides what becomes of a trial and of the exit status.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is whole: it names the place and the remedy, and is shown as it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A bad call, experiment or data file.
    #[error("{0}")]
    Input(String),
    /// This machine lacks something that a device needs, or its answer cannot be checked, so its trials are skipped.
    #[error("{0}")]
    Unavailable(String),
    /// An answer failed its check, or a score is not a number.
    #[error("{0}")]
    Wrong(String),
    /// The work was tried and went wrong in any other way.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// A fault in a file that the user supplied.
    pub fn in_file(path: &Path, fault: impl Display) -> Self {
        Self::Input(format!("{}: {fault}", path.display()))
    }

    /// The system would not start so many threads.
    pub fn no_threads(threads: usize, error: impl Display) -> Self {
        Self::Failed(format!("cannot start {threads} threads ({error}); ask for fewer"))
    }
}

/// Turns a panic into a failure, so that a fault in one engine costs only that engine's rows.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Error::Failed(format!("the engine panicked: {}", message.unwrap_or("it gave no message"))))
    })
}
