//! Temporary folders that are also removed when Ctrl-C or `kill` ends the program.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

static IN_USE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

pub struct ScratchFolder(TempDir);

impl ScratchFolder {
    pub fn new(prefix: &str) -> io::Result<Self> {
        let mut in_use = in_use();
        let folder = TempDir::with_prefix(prefix)?;
        in_use.push(folder.path().into());
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        in_use().retain(|folder| folder != self.path());
    }
}

/// For a program that is about to end. No folder can be made while the result is held.
#[cfg(unix)]
pub fn remove_all() -> impl Sized {
    let folders = in_use();
    folders.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
    folders
}

fn in_use() -> MutexGuard<'static, Vec<PathBuf>> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}
