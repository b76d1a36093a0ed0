//! Content hashes, which tell whether stored work still applies.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::process;

/// The version and source hash of this program.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("REPRO_SOURCE_HASH"));

/// A hash of the sources in the folders of each name, under `src/workloads` and `kernels`, and under "" of the rest.
const SOURCES: &[(&str, u64)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// A larger file is data, and is known by its size alone.
const HASHED_BYTES: u64 = 256 << 20;

/// The first 64 bits of a SHA-256 over `parts`, in hexadecimal.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Of all the sources but the folders that are named `left_out`.
pub fn of_code_without(left_out: &[&str]) -> String {
    let parts = SOURCES.iter().filter(|(name, _)| !left_out.contains(name));
    digest(parts.map(|(_, hash)| hash.to_le_bytes()))
}

/// Of a command's program, and of those of its arguments that name a file in `folder`, alone or after `=`.
/// `None` if there are no words.
pub fn of_command(words: &[String], folder: &Path) -> Option<String> {
    let program = process::locate(words.first()?, folder).ok();
    Some(of_files(program.into_iter().chain(named_files(&words[1..], folder))))
}

pub fn named_files(words: &[String], folder: &Path) -> Vec<PathBuf> {
    let names = words.iter().flat_map(|word| word.split_once('=').map(|(_, value)| value).into_iter().chain([&**word]));
    names.map(|name| folder.join(name)).filter(|path| path.is_file()).collect()
}

pub fn of_files(paths: impl IntoIterator<Item = PathBuf>) -> String {
    digest(paths.into_iter().filter_map(|path| match fs::metadata(&path).ok()?.len() {
        size @ HASHED_BYTES.. => Some(size.to_le_bytes().to_vec()),
        _ => fs::read(path).ok(),
    }))
}
