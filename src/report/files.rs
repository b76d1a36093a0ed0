//! Writing the report's files, so that a reader never sees half of one.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use super::plot::Plot;
use crate::error::{Error, Result};
use crate::text::file_name;

/// Opens each of our plots, so that a user's own SVG in the folder is never taken for a stale one.
const SIGNATURE: &str = "<!-- drawn by repro -->\n";

/// An experiment's name is its folder's, unless it would lead out of `out`.
pub fn folder(out: &Path, name: &str) -> PathBuf {
    match Path::new(name).components().next() {
        Some(Component::Normal(whole)) if whole == name => out.join(name),
        _ => out.join(file_name(name)),
    }
}

pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Created by hand, since a temporary file's default permissions would hide the report from other users.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        draft.write_all(content)?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| cannot("write", path, error))
}

pub fn replace_plots<'a>(folder: &Path, plots: impl Iterator<Item = &'a Plot>) -> Result<()> {
    let mut current = HashSet::new();
    for plot in plots {
        let path = folder.join(file_name(&plot.name) + ".svg");
        replace(&path, format!("{SIGNATURE}{}", plot.svg).as_bytes())?;
        current.insert(path);
    }
    for entry in fs::read_dir(folder).map_err(|error| cannot("list", folder, error))?.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "svg") && !current.contains(&path) && is_ours(&path) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(cannot("remove", &path, error)),
                _ => {}
            }
        }
    }
    Ok(())
}

fn is_ours(path: &Path) -> bool {
    let mut opening = [0; SIGNATURE.len()];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut opening)).is_ok() && opening == SIGNATURE.as_bytes()
}

fn cannot(action: &str, path: &Path, error: io::Error) -> Error {
    Error::Failed(format!("cannot {action} {}: {error}", path.display()))
}
