//! Costly results on disk, such as compiled kernels. An entry starts with its own hash, so a damaged one is rebuilt.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::Result;
use crate::hash;

/// Where entries of one kind are kept.
pub fn folder(kind: &str) -> Option<PathBuf> {
    let chosen = std::env::var_os("REPRO_CACHE").map(PathBuf::from);
    Some(chosen.or_else(|| Some(dirs::cache_dir()?.join("repro")))?.join(kind))
}

/// `inputs` is everything that the result depends on. A cache that cannot be written only costs time.
pub fn get_or_make<'a>(
    folder: Option<&Path>,
    inputs: impl Iterator<Item = &'a str>,
    make: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder else { return make() };
    let path = folder.join(hash::digest(inputs));
    if let Some(content) = read(&path) {
        return Ok(content);
    }
    let content = make()?;
    let _ = write(folder, &path, &content);
    Ok(content)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let entry = std::fs::read(path).ok()?;
    let (hash, content) = entry.split_at_checked(Sha256::output_size())?;
    (Sha256::digest(content)[..] == *hash).then(|| content.to_vec())
}

fn write(folder: &Path, path: &Path, content: &[u8]) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(content))?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_reused_until_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let get = |input, made: u8| get_or_make(Some(folder.path()), [input].into_iter(), || Ok(vec![made])).unwrap();
        assert_eq!(get("a", 1), [1]);
        assert_eq!(get("a", 2), [1]);

        let entry = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
        std::fs::write(entry, [7; 33]).unwrap();
        assert_eq!(get("a", 3), [3]);
        assert_eq!(get("a", 4), [3]);
        assert_eq!(get("b", 5), [5]);
    }
}
