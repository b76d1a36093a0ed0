//! What a folder holds, in an order that is the same on every machine.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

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

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// What a file that should have been data is instead, if its first bytes tell.
pub fn impostor(start: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(&start[..start.len().min(64)]).to_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if start.is_empty() {
        Some("is empty; download it again")
    } else if ["<!doctype", "<html", "<head", "<?xml"].iter().any(|tag| text.starts_with(tag)) {
        Some("is a web page (HTML), probably an error that was saved in place of the data; download it again")
    } else if text.starts_with("version https://git-lfs") {
        Some("is a Git LFS pointer and not the data; run `git lfs pull`")
    } else if start.starts_with(b"PK\x03\x04") || start.get(257..262) == Some(b"ustar") {
        Some("is an archive; unpack it, and name the folder")
    } else {
        None
    }
}
