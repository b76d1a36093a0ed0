//! Chooses among NVIDIA's libraries, or says what to install.
//!
//! cudarc panics on a missing library, so each is asked for here first.

mod nvrtc;
mod search;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, result::device};
use cudarc::nvrtc::sys::nvrtcResult;
use cudarc::{cublaslt, driver};
use libloading::Library;

use self::nvrtc::Nvrtc;
use self::search::SYSTEM;
use super::Card;
use super::describe;
use crate::error::{Error, Result};

/// The oldest CUDA whose driver has every entry point in use.
const OLDEST_CUDA: i32 = 12;
/// The first that knows `st.async`.
const OLDEST_NVRTC: (i32, i32) = (12, 1);
const NEWEST_KNOWN_CUDA: i32 = 13;

#[derive(Clone)]
pub struct Driver {
    /// The newest CUDA that it supports.
    pub version: String,
    /// The same as a number: 12030 for 12.3.
    pub number: i32,
}

/// Starts the driver, once.
pub fn driver() -> Result<Driver> {
    static FOUND: OnceLock<Result<Driver>> = OnceLock::new();
    let start = || {
        // SAFETY: this loads NVIDIA's own library, whose initialisers have no preconditions.
        if !unsafe { driver::sys::is_culib_present() } {
            return Err(
                "no NVIDIA driver was found (libcuda); run on a machine with an NVIDIA GPU and its driver".into()
            );
        }
        let mut number = 0;
        // SAFETY: the library is present, and the call writes one integer.
        unsafe { driver::sys::cuDriverGetVersion(&mut number) }.result().map_err(refusal_to_start)?;
        let version = format!("{}.{}", number / 1000, number % 1000 / 10);
        if number / 1000 < OLDEST_CUDA {
            return Err(format!("the NVIDIA driver supports only CUDA {version}; update it to 525 or later"));
        }
        driver::result::init().map_err(refusal_to_start)?;
        Ok(Driver { version, number })
    };
    FOUND.get_or_init(|| start().map_err(Error::Unavailable)).clone()
}

fn refusal_to_start(error: DriverError) -> String {
    match (error.0, env::var_os("CUDA_VISIBLE_DEVICES")) {
        (CUresult::CUDA_ERROR_STUB_LIBRARY, _) => {
            "libcuda is the toolkit's stub and not the driver; take the `stubs` folder out of LD_LIBRARY_PATH".into()
        }
        (CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, _) => {
            "libcuda and NVIDIA's kernel module differ in version, as after an update; restart the machine".into()
        }
        (CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE, Some(listed)) => format!(
            "the NVIDIA driver sees no GPU with CUDA_VISIBLE_DEVICES={listed:?}; \
             unset it, or give it a number that nvidia-smi lists"
        ),
        _ => format!("the NVIDIA driver found no usable GPU: {}; see what nvidia-smi says", describe(error)),
    }
}

/// Loads the kernel compiler, and returns its version.
pub fn nvrtc() -> Result<String> {
    compiler().map(Nvrtc::version)
}

/// The first NVRTC that suits the driver and the cards. If none does, the error is about the first that was found.
pub(super) fn compiler() -> Result<&'static Nvrtc> {
    static FOUND: OnceLock<Result<Nvrtc>> = OnceLock::new();
    let choose = || {
        let names = cudarc::get_lib_name_candidates("nvrtc").into_iter().map(PathBuf::from);
        let files = search::folders().into_iter().flat_map(|folder| search::entries(&folder, SYSTEM.nvrtc_prefix()));
        let mut first_fault = None;
        for (nvrtc, file) in names.chain(files).filter_map(|file| Some((Nvrtc::open(&file)?, file))) {
            let Some(fault) = fault_of(&nvrtc, &file) else { return Ok(nvrtc) };
            first_fault.get_or_insert(format!("NVRTC {} {fault}", nvrtc.version()));
        }
        Err(install(&first_fault.unwrap_or("NVRTC was not found".into()), "nvidia-cuda-nvrtc"))
    };
    FOUND.get_or_init(choose).as_ref().map_err(Error::clone)
}

fn fault_of(nvrtc: &Nvrtc, file: &Path) -> Option<String> {
    if (nvrtc.major, nvrtc.minor) < OLDEST_NVRTC {
        return Some("is too old".into());
    }
    if let Some(fault) = newer_than_driver(nvrtc.major) {
        return Some(fault);
    }
    if let Some(card) = newest_card().filter(|card| card.architecture > nvrtc.newest_architecture as usize) {
        return Some(format!("is too old for a card of compute capability {}", card.capability()));
    }
    // NVRTC asks the loader for this file by name, which finds it in a wheel's folder only once it is open.
    let name = SYSTEM.builtins(nvrtc.major, nvrtc.minor);
    if load(&file.with_file_name(&name)).or_else(|| open(&name)).map(std::mem::forget).is_some() {
        return None;
    }
    // It may have a way of its own to the file.
    let refusal = nvrtc.compile("", &[], &[]).err()?;
    (refusal.status == nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE).then(|| format!("lacks its file {name}"))
}

fn newest_card() -> Option<Card> {
    driver().ok()?;
    let cards = (0..device::get_count().ok()?).filter_map(|index| Card::query(device::get(index).ok()?).ok());
    cards.max_by_key(|card| card.architecture)
}

/// Loads the matrix library, and returns its version.
pub fn cublaslt() -> Result<String> {
    static FOUND: OnceLock<Result<String>> = OnceLock::new();
    let choose = || {
        // SAFETY: this loads NVIDIA's own library, whose initialisers have no preconditions.
        let is_present = || unsafe { cublaslt::sys::is_culib_present() };
        // Once a file is open the loader knows it by name, which is how cudarc asks. So it is never closed.
        let opens = |major| open(&SYSTEM.library("cublasLt", major)).map(std::mem::forget).is_some() && is_present();
        if !is_present() && !(OLDEST_CUDA..=usable_cuda()).rev().any(opens) {
            return Err(install(&format!("cuBLASLt for CUDA {} was not found", usable_cuda()), "nvidia-cublas"));
        }
        // SAFETY: the library is present, and the call has no arguments.
        let number = unsafe { cublaslt::sys::cublasLtGetVersion() };
        let version = format!("{}.{}.{}", number / 10_000, number / 100 % 100, number % 100);
        match newer_than_driver((number / 10_000) as i32) {
            Some(fault) => Err(Error::Unavailable(format!(
                "cuBLASLt {version} {fault}; update the driver, or put the cuBLASLt of its CUDA on the loader's path instead"
            ))),
            None => Ok(version),
        }
    };
    FOUND.get_or_init(choose).clone()
}

/// Opens `lib{stem}` for good. Its file's version is so many `behind` that of its CUDA.
pub(super) fn of_toolkit(stem: &str, behind: i32) -> Result<&'static Library> {
    let found = (OLDEST_CUDA..=usable_cuda()).rev().find_map(|cuda| open(&SYSTEM.library(stem, cuda - behind)));
    let suffix = if usable_cuda() == 12 { "-cu12" } else { "" };
    found.map(|library| &*Box::leak(Box::new(library))).ok_or_else(|| {
        Error::Unavailable(format!(
            "lib{stem} was not found; run `pip install nvidia-{stem}{suffix}`, or set CUDA_HOME to a CUDA toolkit"
        ))
    })
}

/// # Safety
/// `T` must be the function's type.
pub(super) unsafe fn function<T: Copy>(library: &'static Library, name: &str) -> Result<T> {
    // SAFETY: the caller vouches for the type, and the library is never closed.
    let found = unsafe { library.get::<T>(name) };
    found.map(|symbol| *symbol).map_err(|error| Error::Unavailable(format!("{error}; update NVIDIA's libraries")))
}

/// A driver runs what any minor version of its CUDA made, but nothing of a later major version.
fn newer_than_driver(major: i32) -> Option<String> {
    let driver = driver().ok().filter(|driver| major > driver.number / 1000)?;
    Some(format!("is too new for the driver, which supports CUDA {}", driver.version))
}

/// The major version of CUDA to look for, and to advise.
fn usable_cuda() -> i32 {
    driver().map_or(NEWEST_KNOWN_CUDA, |driver| (driver.number / 1000).min(NEWEST_KNOWN_CUDA))
}

fn install(fault: &str, wheel: &str) -> Error {
    let cuda = usable_cuda();
    let suffix = if cuda == 12 { "-cu12" } else { "==13.*" };
    Error::Unavailable(format!(
        "{fault}; run `pip install --upgrade '{wheel}{suffix}'`, or set CUDA_HOME to a recent CUDA {cuda} toolkit"
    ))
}

/// Opens one of NVIDIA's libraries by its name, or else from the folders of toolkits and wheels.
pub(super) fn open(file_name: &str) -> Option<Library> {
    load(Path::new(file_name)).or_else(|| search::folders().iter().find_map(|folder| load(&folder.join(file_name))))
}

fn load(file: &Path) -> Option<Library> {
    #[cfg(windows)]
    if file.is_absolute() {
        use libloading::os::windows;
        // SAFETY: as below. The flag lets the library find those beside it.
        return unsafe { windows::Library::load_with_flags(file, windows::LOAD_WITH_ALTERED_SEARCH_PATH) }
            .ok()
            .map(Into::into);
    }
    // SAFETY: this loads NVIDIA's own libraries, whose initialisers have no preconditions.
    unsafe { Library::new(file) }.ok()
}
