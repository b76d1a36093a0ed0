//! The one error type. Its variant decides what becomes of a trial and of the exit status.

use std::fmt::Display;
use std::path::Path;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is whole: it names the place and the remedy, and is shown as it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A bad call, experiment or data file.
    #[error("{0}")]
    Input(String),
    /// This machine lacks something that a device needs, so its trials are skipped.
    #[error("{0}")]
    Unavailable(String),
    /// The work was tried and went wrong.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// A fault in a file that the user supplied.
    pub fn in_file(path: &Path, fault: impl Display) -> Self {
        Self::Input(format!("{}: {fault}", path.display()))
    }
}
