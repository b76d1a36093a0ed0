//! What NVIDIA's libraries are called, and where toolkits and pip's wheels keep them.

use std::env;
use std::path::{Path, PathBuf};

use crate::sort;

#[derive(Clone, Copy)]
pub enum System {
    Unix,
    Windows,
}

pub const SYSTEM: System = if cfg!(windows) { System::Windows } else { System::Unix };

impl System {
    pub fn library(self, stem: &str, version: i32) -> String {
        match self {
            Self::Unix => format!("lib{stem}.so.{version}"),
            Self::Windows => format!("{stem}64_{version}.dll"),
        }
    }

    pub fn nvrtc_prefix(self) -> &'static str {
        match self {
            Self::Unix => "libnvrtc.so.",
            Self::Windows => "nvrtc64_",
        }
    }

    pub fn builtins(self, major: i32, minor: i32) -> String {
        match self {
            Self::Unix => format!("libnvrtc-builtins.so.{major}.{minor}"),
            Self::Windows => format!("nvrtc-builtins64_{major}{minor}.dll"),
        }
    }

    fn folders(self, listed: &dyn Fn(&str) -> Vec<PathBuf>) -> Vec<PathBuf> {
        let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().flat_map(listed);
        let toolkits = toolkits.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
        let sites = listed("PYTHONPATH").into_iter().chain(self.sites(listed));
        let inside: &[&str] = match self {
            Self::Unix => &["lib64", "lib"],
            Self::Windows => &["bin", "bin/x64", "bin/x86_64", "Library/bin"],
        };
        // A relative entry would let the working folder supply a library.
        let roots =
            toolkits.chain(sites.flat_map(|site| entries(&site.join("nvidia"), ""))).filter(|root| root.is_absolute());
        roots
            .flat_map(|root| inside.iter().map(move |folder| root.join(PathBuf::from_iter(folder.split('/')))))
            .collect()
    }

    /// Where pip installs, for each Python on `PATH` and for the user.
    fn sites(self, listed: &dyn Fn(&str) -> Vec<PathBuf>) -> Vec<PathBuf> {
        let holding = |program| listed("PATH").into_iter().filter(move |folder| folder.join(program).exists());
        let pythons: Vec<_> = match self {
            Self::Unix => {
                let prefixes = holding("python3").filter_map(|folder| Some(folder.parent()?.to_owned()));
                let prefixes =
                    prefixes.chain(env::home_dir().map(|home| home.join(".local"))).chain(["/usr/local".into()]);
                prefixes.flat_map(|prefix| entries(&prefix.join("lib"), "python3")).collect()
            }
            Self::Windows => {
                // A virtual environment keeps its Python in `Scripts`.
                let own = holding("python.exe").flat_map(|folder| [folder.join("Lib"), folder.with_file_name("Lib")]);
                own.chain(listed("APPDATA").iter().flat_map(|data| entries(&data.join("Python"), "Python3"))).collect()
            }
        };
        pythons.iter().flat_map(|python| [python.join("site-packages"), python.join("dist-packages")]).collect()
    }
}

pub fn folders() -> Vec<PathBuf> {
    SYSTEM.folders(&|name| env::var_os(name).map_or(Vec::new(), |paths| env::split_paths(&paths).collect()))
}

/// What `folder` holds whose name starts with `prefix`, in order.
pub fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> =
        all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect();
    sort::ascending(&mut found);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wheels_for_windows_are_found_beside_a_virtual_environment() {
        let root = tempfile::tempdir().unwrap();
        let wheels = ["cu13/bin/x86_64/nvrtc64_130_0.dll", "cuda_nvrtc/bin/nvrtc64_120_0.dll"];
        let wheels = wheels.map(|file| root.path().join("Lib/site-packages/nvidia").join(file));
        for file in wheels.iter().chain([&root.path().join("Scripts/python.exe")]) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let folders =
            System::Windows.folders(&|name| Vec::from_iter((name == "PATH").then(|| root.path().join("Scripts"))));
        assert_eq!(
            Vec::from_iter(folders.iter().flat_map(|folder| entries(folder, System::Windows.nvrtc_prefix()))),
            wheels
        );
    }
}
