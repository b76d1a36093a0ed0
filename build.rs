//! Embeds the kernels, and gives the program hashes of its sources, so that trials of different code are told apart.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const REGISTRY: &str = "src/workloads/mod.rs";

fn main() -> io::Result<()> {
    hash_sources()?;
    embed_kernels()
}

/// Hashes the whole build, and writes the list that `src/hash.rs` includes: a hash for each name that a folder of
/// `src/workloads` or `kernels` has, and under "" one for the rest. The registry is in none of those.
fn hash_sources() -> io::Result<()> {
    let (mut whole, mut parts) = (DefaultHasher::new(), BTreeMap::<String, DefaultHasher>::new());
    for setting in ["OPT_LEVEL", "PROFILE", "CARGO_ENCODED_RUSTFLAGS"] {
        [&mut whole, parts.entry(String::new()).or_default()]
            .into_iter()
            .for_each(|hasher| env::var(setting).ok().hash(hasher));
    }
    for (root, folders) in [("src", "src/workloads"), ("kernels", "kernels")] {
        println!("cargo::rerun-if-changed={root}");
        for file in files_under(Path::new(root))? {
            let content = fs::read(&file)?;
            content.hash(&mut whole);
            let folder = file.strip_prefix(folders).ok().and_then(|inside| inside.parent()?.iter().next());
            if file != Path::new(REGISTRY) {
                content.hash(parts.entry(folder.unwrap_or_default().to_string_lossy().into()).or_default());
            }
        }
    }
    println!("cargo::rustc-env=REPRO_SOURCE_HASH={:012x}", whole.finish() >> 16);
    let parts = Vec::from_iter(parts.iter().map(|(name, hasher)| (name, hasher.finish())));
    fs::write(out_dir().join("sources.rs"), format!("&{parts:?}\n"))
}

fn out_dir() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets OUT_DIR").into()
}

/// Writes the list that `src/cuda/program.rs` includes.
fn embed_kernels() -> io::Result<()> {
    let mut entries = String::new();
    for file in files_under(Path::new("kernels"))? {
        if file.extension().is_some_and(|extension| extension == "cu" || extension == "cuh") {
            let name = Vec::from_iter(file.iter().skip(1).map(|part| part.to_string_lossy())).join("/");
            entries +=
                &format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/kernels/\", {name:?}))),\n");
        }
    }
    fs::write(out_dir().join("kernels.rs"), format!("&[\n{entries}]\n"))
}

/// In sorted order.
fn files_under(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        files.extend(files_under(&entry?.path())?);
    }
    files.sort();
    Ok(files)
}
