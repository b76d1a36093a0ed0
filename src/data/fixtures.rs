//! Files for the readers' tests, and damage to do to them.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use flate2::{Compression, write::GzEncoder};
use image::{DynamicImage, ImageFormat};
use proptest::prelude::*;
use proptest::sample::Index;
use tempfile::TempDir;

pub fn idx(dimensions: &[u32], values: &[u8]) -> Vec<u8> {
    let mut file = vec![0, 0, 0x08, dimensions.len() as u8];
    file.extend(dimensions.iter().flat_map(|side| side.to_be_bytes()));
    file.extend(values);
    file
}

pub fn gzip(file: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(file).unwrap();
    encoder.finish().unwrap()
}

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.into().write_to(&mut file, format).unwrap();
    file.into_inner()
}

pub fn folder_of(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

/// A place, a byte, and whether to overwrite, insert, delete or cut there.
pub type Mutation = (Index, u8, u8);

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"\0\x01\x7f\x80\xff09-.,;\"\n"[..])];
    prop::collection::vec((any::<Index>(), byte, 0u8..8), 1..4)
}

pub fn mutated(mut file: Vec<u8>, changes: &[Mutation]) -> Vec<u8> {
    for &(place, byte, kind) in changes {
        let Some(at) = (!file.is_empty()).then(|| place.index(file.len())) else { break };
        match kind {
            0 => file.insert(at, byte),
            1 => drop(file.remove(at)),
            2 => file.truncate(at),
            _ => file[at] = byte,
        }
    }
    file
}
