//! The names of a folder's files, and ways to write them that survive a crash or a second process.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Trial;
use crate::error::{Error, Result};
use crate::text::file_name;

pub const RUN: &str = "run.json";
pub const TRIALS: &str = "trials.csv";
pub const SAMPLES: &str = "samples.csv";
pub const EPOCHS: &str = "epochs.csv";
pub const FIGURES: &str = "figures.json";
pub const SET_ASIDE: &str = "set-aside";
const LOCK: &str = ".lock";

/// A folder of this name holds results of its own, which are never mixed with their neighbours.
pub const RESERVED_NAME: &str = "reference";

/// A file that belongs to one trial.
#[derive(Debug, Clone, Copy)]
pub enum Attachment {
    Weights,
    /// What the workload draws its figures from.
    Evidence,
}

impl Attachment {
    pub const ALL: [Self; 2] = [Self::Weights, Self::Evidence];

    pub(super) fn subfolder(self) -> &'static str {
        match self {
            Self::Weights => "weights",
            Self::Evidence => "evidence",
        }
    }

    pub(super) fn path(self, folder: &Path, trial: &Trial) -> PathBuf {
        let extension = match self {
            Self::Weights => "safetensors",
            Self::Evidence => "json",
        };
        let (case, device) = (file_name(&trial.case), file_name(&trial.device));
        folder.join(self.subfolder()).join(format!("{case}.{device}.{}.{extension}", trial.seed))
    }
}

/// The sole right to write in a folder. It ends with the process, however that ends.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(folder: &Path) -> Result<Self> {
        let file = Self::open(folder)?;
        match file.try_lock() {
            Ok(()) => Ok(Self { _file: file }),
            Err(TryLockError::WouldBlock) => {
                Err(Error::in_file(folder, "another repro is writing here; wait for it, or choose another --out"))
            }
            Err(TryLockError::Error(error)) => Err(unusable(folder, error)),
        }
    }

    pub fn wait_for(folder: &Path) -> Result<Self> {
        let file = Self::open(folder)?;
        file.lock().map_err(|error| unusable(folder, error))?;
        Ok(Self { _file: file })
    }

    fn open(folder: &Path) -> Result<File> {
        fs::create_dir_all(folder)
            .and_then(|()| OpenOptions::new().create(true).append(true).open(folder.join(LOCK)))
            .map_err(|error| unusable(folder, error))
    }
}

/// Leaves either the old content or the new, never a part.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let partial = path.with_file_name(".partial");
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = File::create(&partial)?;
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(&partial, path)
    };
    write().map_err(|error| {
        fs::remove_file(&partial).ok();
        unwritable(path, error)
    })
}

pub fn append(path: &Path, content: &[u8]) -> Result<()> {
    let file = OpenOptions::new().append(true).open(path);
    file.and_then(|mut file| file.write_all(content)).map_err(|error| unwritable(path, error))
}

pub fn unwritable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::Failed(format!(
        "{}: cannot be written ({error}); mend that, and the same command goes on from the trials stored so far",
        path.display()
    ))
}

fn unusable(folder: &Path, error: io::Error) -> Error {
    Error::in_file(folder, format!("cannot hold results ({error}); choose another --out"))
}
