//! Gives the program a hash of its sources, so that trials from different builds are told apart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for root in ["src", "kernels"].map(Path::new).into_iter().filter(|root| root.exists()) {
        println!("cargo::rerun-if-changed={}", root.display());
        hash_tree(root, &mut hasher)?;
    }
    for setting in ["OPT_LEVEL", "PROFILE", "CARGO_ENCODED_RUSTFLAGS"] {
        env::var(setting).ok().hash(&mut hasher);
    }
    println!("cargo::rustc-env=REPRO_SOURCE_HASH={:012x}", hasher.finish() >> 16);
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        return fs::read(path).map(|content| content.hash(hasher));
    }
    let mut children = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}
