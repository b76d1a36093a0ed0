//! NVRTC, asked for machine code: a driver older than the compiler would refuse its PTX.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;
use rayon::prelude::*;

use super::program::{Program, SOURCES};
use super::{Card, libraries};
use crate::cache;
use crate::error::{Error, Result};

/// The program's machine code for an architecture such as 90, from the disk cache if it is there.
pub(super) fn cached_cubin(program: &Program, architecture: usize) -> Result<Vec<u8>> {
    let (version, options) = (libraries::nvrtc()?, options(architecture).join(" "));
    let inputs = [&version, &options, program.file, &program.constants];
    let inputs = inputs.into_iter().chain(SOURCES.iter().map(|&(_, text)| text));
    cache::get_or_make(cache::folder("kernels").as_deref(), inputs, || cubin(program, architecture))
}

/// Fills the cache on all cores. A program that fails says so when it is loaded.
pub fn compile_ahead(programs: Vec<Program>, card: Card) {
    let distinct: HashSet<_> = programs.into_iter().collect();
    distinct.par_iter().for_each(|program| drop(cached_cubin(program, card.architecture)));
}

pub fn cubin(program: &Program, architecture: usize) -> Result<Vec<u8>> {
    let version = libraries::nvrtc()?;
    let unit = Unit::new(program).map_err(nvrtc_failed)?;
    // SAFETY: the program is alive.
    match unsafe { result::compile_program(unit.0, &options(architecture)) } {
        Ok(()) => unit.cubin().map_err(nvrtc_failed),
        Err(NvrtcError(sys::nvrtcResult::NVRTC_ERROR_INVALID_OPTION)) => Err(Error::Unavailable(format!(
            "NVRTC {version} does not know this card (sm_{architecture}); install a newer one"
        ))),
        Err(_) => {
            Err(Error::Failed(format!("{} did not compile: {}", program.file, unit.log().map_err(nvrtc_failed)?)))
        }
    }
}

fn options(architecture: usize) -> [String; 4] {
    [&format!("-arch=sm_{architecture}"), "-std=c++17", "-default-device", "-ftz=true"].map(String::from)
}

fn nvrtc_failed(error: NvrtcError) -> Error {
    Error::Failed(format!("NVRTC: {:?}", error.0))
}

struct Unit(sys::nvrtcProgram);

impl Unit {
    fn new(program: &Program) -> Result<Self, NvrtcError> {
        let c_string = |text: &str| CString::new(text).expect("kernel sources hold no NUL");
        let files = SOURCES.iter().copied().chain([("constants.h", program.constants.as_str())]);
        let (names, texts): (Vec<_>, Vec<_>) = files.map(|(name, text)| (c_string(name), c_string(text))).unzip();
        let pointers = |strings: &[CString]| strings.iter().map(|text| text.as_ptr()).collect::<Vec<*const c_char>>();
        let main = c_string(&format!("#include \"{}\"\n", program.file));
        let mut unit = std::ptr::null_mut();
        // SAFETY: both arrays hold `names.len()` C strings, which NVRTC copies.
        unsafe {
            let (count, texts, names) = (names.len() as i32, pointers(&texts), pointers(&names));
            sys::nvrtcCreateProgram(&mut unit, main.as_ptr(), std::ptr::null(), count, texts.as_ptr(), names.as_ptr())
        }
        .result()?;
        Ok(Self(unit))
    }

    fn cubin(&self) -> Result<Vec<u8>, NvrtcError> {
        let mut size = 0;
        // SAFETY: the program is compiled, and the call writes one integer.
        unsafe { sys::nvrtcGetCUBINSize(self.0, &mut size) }.result()?;
        let mut cubin = vec![0u8; size];
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe { sys::nvrtcGetCUBIN(self.0, cubin.as_mut_ptr().cast()) }.result()?;
        Ok(cubin)
    }

    fn log(&self) -> Result<String, NvrtcError> {
        // SAFETY: the program is alive.
        let log = unsafe { result::get_program_log(self.0) }?;
        let text = CStr::from_bytes_until_nul(bytemuck::cast_slice(&log)).unwrap_or_default();
        Ok(text.to_string_lossy().into_owned())
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: the program is destroyed only here.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}
