//! Where toolkits and pip's wheels keep their libraries.

use std::env;
use std::path::{Path, PathBuf};

pub fn folders() -> Vec<PathBuf> {
    let listed = |name| env::var_os(name).map_or(Vec::new(), |paths| env::split_paths(&paths).collect());
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().flat_map(listed);
    let toolkits = toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);

    let pythons = listed("PATH").into_iter().filter(|folder| folder.join("python3").exists());
    let prefixes = pythons.filter_map(|folder| Some(folder.parent()?.to_owned()));
    let prefixes = prefixes.chain(env::home_dir().map(|home| home.join(".local"))).chain(["/usr/local".into()]);
    let sites = prefixes
        .flat_map(|prefix| entries(&prefix.join("lib"), "python3"))
        .flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]);
    let wheels = listed("PYTHONPATH").into_iter().chain(sites).flat_map(|site| entries(&site.join("nvidia"), ""));

    // A relative entry would let the working folder supply a library.
    let roots = toolkits.chain(wheels).filter(|root| root.is_absolute());
    roots.flat_map(|root| [root.join("lib64"), root.join("lib")]).collect()
}

/// What `folder` holds whose name starts with `prefix`, in order.
pub fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> =
        all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect();
    found.sort();
    found
}
