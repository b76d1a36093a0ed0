//! Finds NVIDIA's libraries. cudarc panics on a missing one, so each is asked for here first.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use cudarc::{cublaslt, driver, nvrtc};

use super::describe;
use crate::error::{Error, Result};

/// The oldest driver that has every entry point in use: CUDA 12.0.
const OLDEST_DRIVER: i32 = 12_000;

#[derive(Clone)]
pub struct Driver {
    /// The newest CUDA that it supports.
    pub version: String,
    /// The same as a number: 12030 for 12.3.
    pub number: i32,
    pub start_up: Duration,
}

/// Starts the driver, once.
pub fn driver() -> Result<Driver> {
    static FOUND: OnceLock<Result<Driver>> = OnceLock::new();
    let start = || {
        let clock = Instant::now();
        // SAFETY: this loads NVIDIA's own library, whose initialisers have no preconditions.
        if !unsafe { driver::sys::is_culib_present() } {
            return Err(
                "no NVIDIA driver was found (libcuda); run on a machine with an NVIDIA GPU and its driver".into()
            );
        }
        let mut number = 0;
        // SAFETY: the library is present, and the call writes one integer.
        unsafe { driver::sys::cuDriverGetVersion(&mut number) }.result().map_err(describe)?;
        let version = format!("{}.{}", number / 1000, number % 1000 / 10);
        if number < OLDEST_DRIVER {
            return Err(format!("the NVIDIA driver supports only CUDA {version}; update it to 525 or later"));
        }
        driver::result::init().map_err(|error| {
            format!(
                "the NVIDIA driver found no usable GPU: {}; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                describe(error)
            )
        })?;
        Ok(Driver { version, number, start_up: clock.elapsed() })
    };
    FOUND.get_or_init(|| start().map_err(Error::Unavailable)).clone()
}

/// Loads the kernel compiler, and returns its version.
pub fn nvrtc() -> Result<String> {
    static FOUND: OnceLock<Result<String>> = OnceLock::new();
    let load = || {
        if !find(nvrtc::sys::is_culib_present, &["libnvrtc-builtins.so.", "libnvrtc.so."]) {
            return Err(missing("NVRTC", "nvidia-cuda-nvrtc"));
        }
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the library is present, and the call writes two integers.
        unsafe { nvrtc::sys::nvrtcVersion(&mut major, &mut minor) };
        if major < 12 {
            return Err(Error::Unavailable(format!("NVRTC {major}.{minor} is too old; install CUDA 12 or later")));
        }
        Ok(format!("{major}.{minor}"))
    };
    FOUND.get_or_init(load).clone()
}

/// Loads the matrix library, and returns its version.
pub fn cublaslt() -> Result<String> {
    static FOUND: OnceLock<Result<String>> = OnceLock::new();
    let load = || {
        if !find(cublaslt::sys::is_culib_present, &["libcublasLt.so."]) {
            return Err(missing("cuBLASLt", "nvidia-cublas"));
        }
        // SAFETY: the library is present, and the call has no arguments.
        let number = unsafe { cublaslt::sys::cublasLtGetVersion() };
        Ok(format!("{}.{}.{}", number / 10_000, number / 100 % 100, number % 100))
    };
    FOUND.get_or_init(load).clone()
}

fn missing(library: &str, wheel: &str) -> Error {
    Error::Unavailable(format!(
        "{library} was not found; install the CUDA toolkit or run `pip install {wheel}`, \
         or set CUDA_HOME to the folder that holds its lib"
    ))
}

/// Opens one of NVIDIA's libraries by its name, or else from the folders of toolkits and wheels.
#[allow(dead_code)]
pub(super) fn open(file_name: &str) -> Option<libloading::Library> {
    // SAFETY: this loads NVIDIA's own libraries, whose initialisers have no preconditions.
    let load = |file: &Path| unsafe { libloading::Library::new(file) }.ok();
    load(Path::new(file_name)).or_else(|| folders().iter().find_map(|folder| load(&folder.join(file_name))))
}

/// Asks the system's loader first. Failing that, opens the files by their full paths, after which
/// the loader knows them by name.
fn find(is_present: unsafe fn() -> bool, file_prefixes: &[&str]) -> bool {
    // SAFETY: this loads NVIDIA's own libraries, whose initialisers have no preconditions.
    let present = || unsafe { is_present() };
    present()
        || folders().iter().any(|folder| {
            for file in file_prefixes.iter().filter_map(|prefix| entries(folder, prefix).into_iter().next()) {
                // SAFETY: as above. The library is never closed, since cudarc keeps pointers into it.
                std::mem::forget(unsafe { libloading::Library::new(file) });
            }
            present()
        })
}

/// Where toolkits and pip's wheels keep their libraries.
fn folders() -> Vec<PathBuf> {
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

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> =
        all.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect();
    found.sort();
    found
}
