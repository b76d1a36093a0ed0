//! Songs and queries on disk.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::{Matching, pitch};
use crate::cpu::parallel;
use crate::data::audio;
use crate::data::listing::{self, has_extension};
use crate::data::text_file;
use crate::error::{Error, Result};
use crate::workloads::humming::search::formats::{midi, pv};

const SONG_EXTENSIONS: [&str; 5] = ["mid", "midi", "kar", "rmi", "smf"];
/// Those that cannot be read are listed too, so that they count as misses and are not passed over.
pub const QUERY_EXTENSIONS: [&str; 19] = [
    "wav", "pv", "m4a", "mp3", "flac", "rf64", "wave", "mp4", "aif", "aiff", "aac", "ogg", "oga", "opus", "wma", "amr",
    "3gp", "caf", "webm",
];
/// How many of a list of extensions a message names.
const USUAL_EXTENSIONS: usize = 4;

#[derive(Default)]
pub struct Songs {
    pub files: Vec<PathBuf>,
    /// One for each of `files`.
    pub melodies: Vec<Vec<f32>>,
    /// Each names a file, its fault and the remedy.
    pub unreadable: Vec<Error>,
    /// Of files that were passed over.
    pub warnings: Vec<String>,
}

pub struct Found {
    pub files: Vec<PathBuf>,
    /// Names the files beside them that are neither songs nor queries.
    pub warning: Option<String>,
}

impl Songs {
    /// Reads the MIDI files at any depth. At least one must be usable.
    pub fn read(folders: &[PathBuf], matching: &Matching) -> Result<Self> {
        let (mut songs, mut files) = (Self::default(), Vec::new());
        for folder in folders {
            let found = find(folder, &SONG_EXTENSIONS)?;
            files.extend(found.files);
            songs.warnings.extend(found.warning);
        }
        // A folder inside another that is listed would give each of its songs a twin to tie with.
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(identity(file)));
        let melody = |file: &PathBuf| Ok(matching.melody(&decoded(file, midi::melody)?));
        let melodies: Vec<Result<_>> = parallel::map(files.len(), |at| melody(&files[at]));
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

/// A pitch for each hop: as a `.pv` file gives it, or else tracked in a recording.
pub fn read_pitch(file: &Path) -> Result<Vec<f32>> {
    if has_extension(file, &["pv"]) {
        return pv::decode(&text_file::read(file)?).map_err(|fault| Error::in_file(file, fault));
    }
    decoded(file, audio::decode).map(|sound| pitch::track(&sound.samples, sound.rate))
}

/// The files with one of the extensions, at any depth and in the order of their names. There must be some.
pub fn find(folder: &Path, extensions: &[&str]) -> Result<Found> {
    let wanted = format!("name a folder with .{} files", extensions[..USUAL_EXTENSIONS].join(" or ."));
    // Hidden files are other programs' notes, such as the `._` twins in an archive from a Mac.
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let (mut files, mut others) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if has_extension(entry.path(), extensions) => files.push(entry.into_path()),
            Ok(entry) => others.push(entry.into_path()),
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
    let folders: HashSet<_> = files.iter().map(|file| file.parent()).collect();
    let is_known = |file: &Path| has_extension(file, &SONG_EXTENSIONS) || has_extension(file, &QUERY_EXTENSIONS);
    let strangers = others.iter().filter(|file| folders.contains(&file.parent()) && !is_known(file));
    Ok(Found { warning: listing::unread(strangers, "as only songs, recordings and .pv files are"), files })
}

fn decoded<T>(file: &Path, decode: fn(&[u8]) -> Result<T, String>) -> Result<T> {
    let bytes = fs::read(file).map_err(|error| format!("cannot be read ({error}); check its path and permissions"));
    bytes.and_then(|bytes| decode(&bytes)).map_err(|fault| Error::in_file(file, fault))
}
