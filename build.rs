//! Embeds the kernels, and gives the program a hash of its sources, so that trials from different builds are told apart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for root in ["src", "kernels"] {
        println!("cargo::rerun-if-changed={root}");
        for file in files_under(Path::new(root))? {
            fs::read(file)?.hash(&mut hasher);
        }
    }
    for setting in ["OPT_LEVEL", "PROFILE", "CARGO_ENCODED_RUSTFLAGS"] {
        env::var(setting).ok().hash(&mut hasher);
    }
    println!("cargo::rustc-env=REPRO_SOURCE_HASH={:012x}", hasher.finish() >> 16);
    embed_kernels()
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
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("kernels.rs"), format!("&[\n{entries}]\n"))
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
