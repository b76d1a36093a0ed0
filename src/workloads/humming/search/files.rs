//! Songs and queries on disk.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use walkdir::WalkDir;

use super::{Matching, pitch};
use crate::error::{Error, Result};
use crate::workloads::humming::search::formats::{midi, pv, wav};

const SONG_EXTENSIONS: [&str; 2] = ["mid", "midi"];
pub const QUERY_EXTENSIONS: [&str; 2] = ["wav", "pv"];

#[derive(Default)]
pub struct Songs {
    pub files: Vec<PathBuf>,
    /// One for each of `files`.
    pub melodies: Vec<Vec<f32>>,
    /// Each names a file, its fault and the remedy.
    pub unreadable: Vec<Error>,
}

impl Songs {
    /// Reads the MIDI files at any depth. At least one must be usable.
    pub fn read(folders: &[PathBuf], matching: &Matching) -> Result<Self> {
        let mut files =
            folders.iter().map(|folder| find(folder, &SONG_EXTENSIONS)).collect::<Result<Vec<_>>>()?.concat();
        // A folder inside another that is listed would give each of its songs a twin to tie with.
        let mut seen = std::collections::HashSet::new();
        files.retain(|file| seen.insert(identity(file)));
        let melody = |file: &PathBuf| Ok(matching.melody(&decoded(file, midi::melody)?));
        let melodies: Vec<Result<_>> = files.par_iter().map(melody).collect();
        let mut songs = Self::default();
        for (file, melody) in files.into_iter().zip(melodies) {
            match melody {
                Ok(melody) => {
                    songs.files.push(file);
                    songs.melodies.push(melody);
                }
                Err(fault) => songs.unreadable.push(fault),
            }
        }
        match songs.unreadable.first() {
            Some(first) if songs.files.is_empty() => Err(Error::Input(format!("no song can be read: {first}"))),
            _ => Ok(songs),
        }
    }
}

/// The same for one entry of a folder, by whatever path the folder was reached.
fn identity(file: &Path) -> PathBuf {
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(file.file_name()).map_or_else(|| file.to_owned(), |(folder, name)| folder.join(name))
}

/// What ties a query to its song.
pub fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A pitch for each hop: as a `.pv` file gives it, or else tracked in a WAV file.
pub fn read_pitch(file: &Path) -> Result<Vec<f32>> {
    if has_extension(file, &["pv"]) {
        return decoded(file, pv::decode);
    }
    decoded(file, wav::decode).map(|sound| pitch::track(&sound.samples, sound.rate))
}

/// The files with one of the extensions, at any depth and in the order of their names. There must be some.
pub fn find(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let wanted = format!("name a folder with .{} files", extensions.join(" or ."));
    // Hidden files are other programs' notes, such as the `._` twins in an archive from a Mac.
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() && has_extension(entry.path(), extensions) => {
                files.push(entry.into_path())
            }
            Ok(_) => {}
            Err(error) => match (error.path(), error.io_error()) {
                // A broken link is named when it is read.
                (Some(path), _) if error.depth() > 0 && has_extension(path, extensions) => files.push(path.into()),
                (Some(path), Some(cause)) if error.depth() == 0 || path.is_dir() => {
                    return Err(Error::in_file(path, format!("cannot be read ({cause}); {wanted}")));
                }
                // A link that leads nowhere, or back to a folder already entered, hides nothing.
                _ => {}
            },
        }
    }
    if files.is_empty() {
        return Err(Error::in_file(folder, format!("holds nothing to read; {wanted}")));
    }
    Ok(files)
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

fn decoded<T>(file: &Path, decode: fn(&[u8]) -> Result<T, String>) -> Result<T> {
    let bytes = fs::read(file).map_err(|error| format!("cannot be read ({error}); check its path and permissions"));
    bytes.and_then(|bytes| decode(&bytes)).map_err(|fault| Error::in_file(file, fault))
}
