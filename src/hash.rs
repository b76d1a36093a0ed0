//! Content hashes, which tell whether stored work still applies.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::process;
use crate::store::Device;

/// The version and source hash of this program.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("REPRO_SOURCE_HASH"));

/// A hash of the sources in the folders of each name, under `src/workloads` and `kernels`, and under "" of the rest.
const SOURCES: &[(&str, u64)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// A larger file is data, and is known by its size alone.
const HASHED_BYTES: u64 = 256 << 20;

/// The first 64 bits of a SHA-256 over `parts`, in hexadecimal.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The same whichever line endings or byte order mark the text was saved with.
pub fn of_text(text: &str) -> String {
    digest(text.trim_start_matches('\u{feff}').lines())
}

/// Of all the sources but the folders that are named `left_out`.
pub fn of_code_without(left_out: &[&str]) -> String {
    let parts = SOURCES.iter().filter(|(name, _)| !left_out.contains(name));
    digest(parts.map(|(_, hash)| hash.to_le_bytes()))
}

/// Of a device's program and of the inputs that it names. `home` is the experiment's folder. `None` if it has no program.
pub fn of_program(device: &Device, home: &Path) -> Option<String> {
    let (setup, (program, arguments)) = (&device.setup, device.command.split_first()?);
    let folder = setup.folder_from(home);
    let mut files = Vec::from_iter(process::locate(program, &folder));
    // nvcc writes its process id into a program, so each build would pass for a change.
    if !setup.build.is_empty() && files.iter().any(|file| is_from_nvcc(file)) {
        files = Some(sources(&folder)).filter(|sources| !sources.is_empty()).unwrap_or(files);
    }
    files.extend(named_inputs(arguments.iter().chain(&setup.stdin), &setup.outputs, &folder));
    Some(of_files(&files))
}

/// The paths that `words` may name in `folder`, alone or after `=`, other than `outputs`.
pub fn named_inputs<'a>(words: impl Iterator<Item = &'a String>, outputs: &[String], folder: &Path) -> Vec<PathBuf> {
    let names = words.flat_map(|word| word.split_once('=').map(|(_, value)| value).into_iter().chain([&**word]));
    names.map(|name| folder.join(name)).filter(|path| outputs.iter().all(|name| folder.join(name) != *path)).collect()
}

/// Paths that are no files are passed over.
pub fn of_files(paths: &[PathBuf]) -> String {
    digest(paths.iter().filter_map(|path| match fs::metadata(path).ok().filter(Metadata::is_file)?.len() {
        size @ HASHED_BYTES.. => Some(size.to_le_bytes().to_vec()),
        _ => fs::read(path).ok(),
    }))
}

fn is_from_nvcc(program: &Path) -> bool {
    let is_small = fs::metadata(program).is_ok_and(|found| found.is_file() && found.len() < HASHED_BYTES);
    is_small && fs::read(program).is_ok_and(|content| content.windows(7).any(|bytes| bytes == b"tmpxft_"))
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    const ENDINGS: [&str; 9] = [".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp", "akefile", "CMakeLists.txt"];
    let entries = WalkDir::new(Path::new(".").join(folder)).max_depth(4).sort_by_file_name().into_iter().flatten();
    let is_source = |path: &PathBuf| ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending));
    entries.map(|entry| entry.into_path()).filter(is_source).collect()
}
