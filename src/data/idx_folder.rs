//! A folder of IDX files under the names that MNIST and its relatives use.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use super::idx::{Source, read_pair};
use super::{Images, Split};
use crate::error::{Error, Result};

/// Reads one split, keeping at most the first `limit` samples.
pub fn load(folder: &Path, split: Split, limit: Option<usize>) -> Result<Images> {
    let prefix = if split == Split::Train { "train" } else { "t10k" };
    let images = find(folder, &format!("{prefix}-images-idx3-ubyte"))?;
    let labels = find(folder, &format!("{prefix}-labels-idx1-ubyte"))?;
    read_pair(open(&images)?, open(&labels)?, limit)
}

fn find(folder: &Path, name: &str) -> Result<PathBuf> {
    fs::read_dir(folder)
        .map_err(|error| Error::in_file(folder, format!("cannot be read ({error}); name a folder of IDX files")))?;
    let spellings = [name.to_owned(), name.replace("-idx", ".idx")];
    let mut candidates = spellings.iter().flat_map(|name| [folder.join(name), folder.join(format!("{name}.gz"))]);
    candidates
        .find(|path| path.is_file())
        .ok_or_else(|| Error::in_file(folder, format!("holds neither {name} nor {name}.gz; name the folder that does")))
}

fn open(path: &Path) -> Result<Source<'_, BufReader<File>>> {
    let file = File::open(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))?;
    Ok(Source { name: path, content: BufReader::new(file) })
}
