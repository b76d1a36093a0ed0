//! The names of a folder's files, and ways to write them that survive a crash or a second process.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Trial;
use super::ownership::{check_writable, holds_our_records, is_signed_at};
use crate::error::{Error, Result};
use crate::text::{file_name, name_of};

pub const RUN: &str = "run.json";
pub const FIGURES: &str = "figures.json";
pub const SET_ASIDE: &str = "set-aside";
const LOCK: &str = ".lock";
/// Where the JSON starts, after its length.
const SAFETENSORS_HEADER: usize = 8;

/// The three files that hold a set of trials.
#[derive(Clone, Copy, PartialEq)]
pub struct Tables {
    pub trials: &'static str,
    pub samples: &'static str,
    pub epochs: &'static str,
}

pub const KEPT: Tables = Tables { trials: "trials.csv", samples: "samples.csv", epochs: "epochs.csv" };
pub const SUPERSEDED: Tables =
    Tables { trials: "superseded-trials.csv", samples: "superseded-samples.csv", epochs: "superseded-epochs.csv" };

impl Tables {
    /// In the order of writing. The trial's own row comes last, since it is what makes the trial count.
    pub fn names(self) -> [&'static str; 3] {
        [self.samples, self.epochs, self.trials]
    }
}

/// A folder of this name holds results of its own, which are never mixed with their neighbours.
pub const RESERVED_NAME: &str = "reference";

/// A file that belongs to one trial.
#[derive(Debug, Clone, Copy)]
pub enum Attachment {
    Weights,
    /// The arrays that the timed run made.
    Outputs,
    /// What the workload draws its figures from.
    Evidence,
}

impl Attachment {
    pub const ALL: [Self; 3] = [Self::Weights, Self::Outputs, Self::Evidence];

    pub(super) fn subfolder(self) -> &'static str {
        match self {
            Self::Weights => "weights",
            Self::Outputs => "outputs",
            Self::Evidence => "evidence",
        }
    }

    pub(super) fn path(self, folder: &Path, trial: &Trial) -> PathBuf {
        let (case, device) = (file_name(&trial.case), file_name(&trial.device));
        folder.join(self.subfolder()).join(format!("{case}.{device}.{}.{}", trial.seed, self.extension()))
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Weights | Self::Outputs => "safetensors",
            Self::Evidence => "json",
        }
    }

    /// Whether we wrote the file at `path`, which is in the subfolder of `folder`.
    pub(super) fn is_ours(self, folder: &Path, path: &Path) -> bool {
        let name = name_of(path);
        let stem = name.strip_suffix(self.extension()).and_then(|rest| rest.strip_suffix('.')).unwrap_or_default();
        let ends_with_seed = stem.rsplit_once('.').is_some_and(|(_, seed)| seed.parse::<u64>().is_ok());
        ends_with_seed
            && match self {
                Self::Weights => {
                    is_signed_at(path, SAFETENSORS_HEADER, &["__metadata__: input_scaling", "__metadata__: scaling"])
                }
                Self::Outputs => is_signed_at(path, SAFETENSORS_HEADER, &["__metadata__: repro"]),
                Self::Evidence => path.is_file() && holds_our_records(folder),
            }
    }

    /// Refuses a trial whose file would overwrite a user's.
    pub fn check_writable(self, folder: &Path, trial: &Trial) -> Result<()> {
        let (subfolder, path) = (folder.join(self.subfolder()), self.path(folder, trial));
        check_writable(&subfolder, || subfolder.is_dir())?;
        check_writable(&path, || self.is_ours(folder, &path))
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
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Created by hand, since a temporary file's default permissions would hide the results from other users.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        draft.write_all(content)?;
        draft.as_file().sync_data()?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| unwritable(path, error))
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
