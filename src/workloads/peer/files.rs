//! Arrays as raw little-endian files in a folder of their own.

use std::fs::{self, File};
use std::io::Read;

use bytemuck::Pod;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::scratch::ScratchFolder;

pub struct Files(ScratchFolder);

impl Files {
    pub fn new() -> Result<Self> {
        ScratchFolder::new("repro-peer-").map(Self).map_err(no_room)
    }

    /// Each name with its path.
    pub fn paths(&self, names: &[&str]) -> Value {
        names.iter().map(|&name| (name, self.0.path().join(name).to_string_lossy().into_owned())).collect()
    }

    pub fn write<T: Pod>(&self, name: &str, values: &[T]) -> Result<()> {
        let mut values = values.to_vec();
        fs::write(self.0.path().join(name), little_endian(&mut values)).map_err(no_room)
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> Result<()> {
        fs::write(self.0.path().join(name), bytes).map_err(no_room)
    }

    /// The length of a file that the peer wrote.
    pub fn size(&self, name: &str) -> Result<usize> {
        let metadata = fs::metadata(self.0.path().join(name));
        metadata.map(|found| found.len() as usize).map_err(|_| Error::Failed(format!("the peer wrote no `{name}`")))
    }

    /// Like [`Self::take`], with no copy in between.
    pub fn take_bytes(&self, name: &str, bytes: &mut [u8]) -> Result<()> {
        let path = self.0.path().join(name);
        File::open(&path)
            .and_then(|mut file| file.read_exact(bytes))
            .and_then(|()| fs::remove_file(path))
            .map_err(no_room)
    }

    /// Reads floats that the peer wrote and removes their file, so that it cannot pass for a later answer.
    pub fn take<T: Pod>(&self, name: &str, values: &mut [T]) -> Result<()> {
        let path = self.0.path().join(name);
        let content = fs::read(&path).unwrap_or_default();
        if content.len() != size_of_val(values) {
            let (found, count, bits) = (content.len(), values.len(), 8 * size_of::<T>());
            return Err(Error::Failed(format!(
                "the peer wrote {found} bytes of `{name}`, not {count} float{bits} values"
            )));
        }
        bytemuck::cast_slice_mut(values).copy_from_slice(&content);
        little_endian(values);
        fs::remove_file(path).map_err(no_room)
    }
}

/// Changes between this machine's byte order and the files'.
fn little_endian<T: Pod>(values: &mut [T]) -> &[u8] {
    if cfg!(target_endian = "big") {
        values.iter_mut().for_each(|value| bytemuck::bytes_of_mut(value).reverse());
    }
    bytemuck::cast_slice(values)
}

fn no_room(error: std::io::Error) -> Error {
    Error::Failed(format!("cannot pass files to the peer ({error}); point TMPDIR at a folder with room"))
}
