//! Embeds the kernels and experiments, and lists the workloads. It also gives the program hashes of its sources,
//! so that trials of different code are told apart.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const REGISTRY: &str = "src/workloads/mod.rs";

fn main() -> io::Result<()> {
    hash_sources()?;
    embed_kernels()?;
    embed_experiments()?;
    register_workloads()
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
    generate("sources.rs", &format!("&{parts:?}\n"))
}

/// Writes the list of names and contents that `src/cuda/program.rs` includes.
fn embed_kernels() -> io::Result<()> {
    embed("kernels.rs", "kernels/", &files_ending("kernels", &["cu", "cuh"])?)
}

/// Writes the list of paths and contents that `src/bundled.rs` includes.
fn embed_experiments() -> io::Result<()> {
    println!(
        "cargo::rerun-if-changed=experiments\ncargo::rerun-if-changed=scripts/peers\ncargo::rerun-if-changed=examples"
    );
    let scripts = [
        "download_data.py",
        "shards.sbatch",
        "peer_protocol.py",
        "scipy_peer.py",
        "torch_peer.py",
        "torch_parts.py",
        "jax_peer.py",
        "jax_parts.py",
        "draw_rows.py",
    ];
    let scripts = scripts.map(|name| format!("scripts/{name}")).into();
    let mut examples = files_ending("examples", &["toml", "c", "cu", "h", "py"])?;
    examples.extend(["heat", "containers"].map(|name| format!("examples/{name}/Makefile")));
    embed(
        "bundled.rs",
        "",
        &[files_ending("experiments", &["toml"])?, scripts, files_ending("scripts/peers", &["py"])?, examples].concat(),
    )
}

fn embed(list: &str, folder: &str, paths: &[String]) -> io::Result<()> {
    let entry = |path: &String| {
        let name = &path[folder.len()..];
        format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n")
    };
    generate(list, &format!("&[\n{}]\n", String::from_iter(paths.iter().map(entry))))
}

/// Finds each `impl Benchmark for` in a workload's `mod.rs`, so that declaring the module is all that registers it.
/// A macro that declared the modules would hide them from `cargo fmt`.
fn register_workloads() -> io::Result<()> {
    let (registry, mut entries) = (fs::read_to_string(REGISTRY)?, Vec::new());
    for name in registry.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')) {
        let source = fs::read_to_string(format!("src/workloads/{name}/mod.rs")).unwrap_or_default();
        let benchmark = source.lines().find_map(|line| line.strip_prefix("impl Benchmark for ")?.strip_suffix(" {"));
        entries.extend(benchmark.map(|benchmark| format!("{name}::{benchmark}")));
    }
    generate("workloads.rs", &format!("register! {{ {} }}\n", entries.join(", ")))
}

fn generate(name: &str, code: &str) -> io::Result<()> {
    fs::write(PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(name), code)
}

/// Their paths, with `/` between the parts on every system.
fn files_ending(folder: &str, extensions: &[&str]) -> io::Result<Vec<String>> {
    let mut files = files_under(Path::new(folder))?;
    files.retain(|file| file.extension().is_some_and(|found| extensions.iter().any(|&wanted| found == wanted)));
    Ok(files.iter().map(|file| Vec::from_iter(file.iter().map(|part| part.to_string_lossy())).join("/")).collect())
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
