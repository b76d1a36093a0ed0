//! The `[data]` table of workloads that take any file.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::cpu::parallel;
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::field;
use crate::{hash, text};

const MOST_BYTES: usize = 1 << 42;
const SYNTHETIC_BYTES: usize = 1 << 24;
const CHUNK_BYTES: usize = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Data {
    /// Without it the bytes are synthetic.
    #[serde(deserialize_with = "field::path", skip_serializing)]
    path: Option<PathBuf>,
    /// The file is repeated or cut to so many bytes.
    #[serde(deserialize_with = "field::whole::<1, MOST_BYTES, _, _>")]
    size: Option<usize>,
    /// What synthetic bytes are drawn from.
    #[serde(deserialize_with = "alphabet")]
    alphabet: Option<String>,
}

fn alphabet<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match String::deserialize(from)? {
        alphabet if (1..=256).contains(&alphabet.len()) => Ok(Some(alphabet)),
        alphabet => Err(D::Error::custom(format!("`alphabet` must have 1 to 256 bytes, not {}", alphabet.len()))),
    }
}

#[derive(Clone)]
pub struct Source {
    pub size: usize,
    pub hash: String,
    origin: Origin,
}

#[derive(Clone)]
enum Origin {
    /// The file is read again when its case runs, so that many cases do not each hold a copy.
    File {
        path: PathBuf,
        length: usize,
    },
    Synthetic {
        alphabet: Vec<u8>,
    },
}

impl Source {
    /// `alphabet` is the workload's default.
    pub fn new(data: &Data, alphabet: &[u8]) -> Result<Self> {
        let Some(path) = &data.path else {
            let alphabet = data.alphabet.as_ref().map_or(alphabet, String::as_bytes).to_vec();
            let (size, hash) = (data.size.unwrap_or(SYNTHETIC_BYTES), hash::digest([&alphabet]));
            return Ok(Self { size, hash, origin: Origin::Synthetic { alphabet } });
        };
        let metadata = fs::metadata(path).map_err(|error| unreadable(path, error))?;
        if !metadata.is_file() || metadata.len() == 0 {
            let fault = if metadata.is_file() { "is empty" } else { "is not an ordinary file" };
            return Err(Error::in_file(path, format!("{fault}; name a file with some content")));
        }
        let size = data.size.unwrap_or(metadata.len() as usize);
        let length = size.min(metadata.len() as usize);
        let hash = hash_of(path, length).map_err(|error| unreadable(path, error))?;
        Ok(Self { size, hash, origin: Origin::File { path: path.clone(), length } })
    }

    pub fn is_synthetic(&self) -> bool {
        matches!(self.origin, Origin::Synthetic { .. })
    }

    pub fn summary(&self) -> String {
        match &self.origin {
            Origin::Synthetic { .. } => format!("{} synthetic bytes", self.size),
            Origin::File { path, length } => {
                let repeated = if *length < self.size { ", repeated" } else { "" };
                format!("{} bytes of {}{repeated}", self.size, text::name_of(path))
            }
        }
    }

    pub fn prefix(&self, bytes: usize) -> Self {
        Self { size: bytes.min(self.size), ..self.clone() }
    }

    /// Fills the first `size` of `bytes`.
    pub fn fill(&self, bytes: &mut [u8]) -> Result<()> {
        let bytes = &mut bytes[..self.size];
        match &self.origin {
            Origin::File { path, length } => {
                let (first, rest) = bytes.split_at_mut(self.size.min(*length));
                File::open(path)
                    .and_then(|mut file| file.read_exact(first))
                    .map_err(|error| unreadable(path, error))?;
                parallel::for_chunks(rest, first.len(), |_, to| to.copy_from_slice(&first[..to.len()]));
            }
            Origin::Synthetic { alphabet } => {
                let letters: [u8; 256] = std::array::from_fn(|byte| alphabet[byte * alphabet.len() / 256]);
                parallel::for_chunks(bytes, CHUNK_BYTES, |index, chunk| {
                    Stream::new(0, index as u64).fill(chunk);
                    chunk.iter_mut().for_each(|byte| *byte = letters[usize::from(*byte)]);
                });
            }
        }
        Ok(())
    }
}

/// The alphabet of binary data.
pub fn every_byte() -> [u8; 256] {
    std::array::from_fn(|byte| byte as u8)
}

/// A file's content, unpacked if its name ends in `.gz`.
pub fn unpacked(path: &Path) -> Result<Box<dyn BufRead>> {
    let file = BufReader::new(File::open(path).map_err(|error| unreadable(path, error))?);
    let is_gzipped = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    Ok(if is_gzipped { Box::new(BufReader::new(MultiGzDecoder::new(file))) } else { Box::new(file) })
}

fn hash_of(path: &Path, length: usize) -> io::Result<String> {
    let (mut file, mut chunk) = (File::open(path)?, vec![0; CHUNK_BYTES]);
    let hashes = (0..length).step_by(CHUNK_BYTES).map(|at| {
        let chunk = &mut chunk[..CHUNK_BYTES.min(length - at)];
        file.read_exact(chunk).map(|()| hash::digest([chunk]))
    });
    hashes.collect::<io::Result<Vec<_>>>().map(hash::digest)
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, format!("cannot be read ({error}); check `data.path`"))
}
