//! What a folder holds, in an order that is the same on every machine.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::text::name_of;

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Listing {
    /// Leaves out hidden entries, and the litter of macOS archives.
    pub fn of(folder: &Path) -> Result<Self> {
        let unreadable = |error| Error::in_file(folder, format!("cannot be read ({error}); check the path"));
        let entries = fs::read_dir(Path::new(".").join(folder)).map_err(unreadable)?;
        let paths = entries.map(|entry| Ok(folder.join(entry.map_err(unreadable)?.file_name())));
        let mut paths = paths.collect::<Result<Vec<_>>>()?;
        paths.retain(|path| !name_of(path).starts_with('.') && name_of(path) != "__MACOSX");
        paths.sort();
        let (folders, files) = paths.into_iter().partition(|path| path.is_dir());
        Ok(Self { files, folders })
    }
}
