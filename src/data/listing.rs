//! What a folder holds, in an order that is the same on every machine.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::sort;
use crate::text::name_of;

/// Files that come with data, and are none.
const PAPERWORK_NAMES: [&str; 7] = ["readme", "licence", "license", "copying", "citation", "thumbs.db", "desktop.ini"];
const PAPERWORK_EXTENSIONS: [&str; 9] = ["md", "html", "pdf", "toml", "py", "sh", "ipynb", "names", "safetensors"];
const MOST_NAMED: usize = 5;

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
        sort::ascending(&mut paths);
        let (folders, files) = paths.into_iter().partition(|path| path.is_dir());
        Ok(Self { files, folders })
    }
}

pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// A warning that counts and names those of the files that could be data. `reason` follows "is not read".
pub fn unread<'a>(files: impl IntoIterator<Item = &'a PathBuf>, reason: &str) -> Option<String> {
    let could_be_data = |file: &&PathBuf| {
        let name = name_of(file).to_lowercase();
        !has_extension(file, &PAPERWORK_EXTENSIONS) && !PAPERWORK_NAMES.iter().any(|start| name.starts_with(start))
    };
    let files = Vec::from_iter(files.into_iter().filter(could_be_data));
    let named = Vec::from_iter(files.iter().take(MOST_NAMED).map(|file| file.display().to_string())).join(", ");
    match files.len() {
        0 => None,
        1 => Some(format!("1 file is not read, {reason}: {named}")),
        count @ ..=MOST_NAMED => Some(format!("{count} files are not read, {reason}: {named}")),
        count => Some(format!("{count} files are not read, {reason}: {named} and {} more", count - MOST_NAMED)),
    }
}
