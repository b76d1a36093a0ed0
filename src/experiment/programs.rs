//! Hashes of the files that devices' commands name, so that a rebuilt program is timed again.

use std::fs;
use std::path::Path;

use crate::hash;
use crate::store::Device;

/// A larger file is data, and is known by its size alone.
const HASHED_BYTES: u64 = 256 << 20;

/// `first_is_reference` if the other programs' answers are checked against the first one's.
pub fn hash_all(devices: &mut [Device], folder: &Path, first_is_reference: bool) {
    for device in devices.iter_mut() {
        device.program_hash = hash_of(&device.command, folder);
    }
    if let (true, [first, others @ ..]) = (first_is_reference, devices) {
        // A trial passed against the first program, so it no longer counts if that one changes.
        for device in others {
            let parts = first.command.iter().chain(&first.program_hash).chain(&device.program_hash);
            device.program_hash = Some(hash::digest(parts));
        }
    }
}

fn hash_of(words: &[String], folder: &Path) -> Option<String> {
    let content = |word: &String| {
        let path = folder.join(word);
        match fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.len() {
            size @ HASHED_BYTES.. => Some(size.to_le_bytes().to_vec()),
            _ => fs::read(path).ok(),
        }
    };
    (!words.is_empty()).then(|| hash::digest(words.iter().filter_map(content)))
}
