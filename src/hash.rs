//! Content hashes, which tell whether stored work still applies.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

/// The version and source hash of this program.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("REPRO_SOURCE_HASH"));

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

/// Of those words of a command that name a file in `folder`. `None` if there are no words.
pub fn of_named_files(words: &[String], folder: &Path) -> Option<String> {
    let content = |word: &String| {
        let path = folder.join(word);
        match fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.len() {
            size @ HASHED_BYTES.. => Some(size.to_le_bytes().to_vec()),
            _ => fs::read(path).ok(),
        }
    };
    (!words.is_empty()).then(|| digest(words.iter().filter_map(content)))
}
