//! NVRTC, asked for machine code: a driver older than the compiler would refuse its PTX.

use std::collections::HashSet;

use cudarc::nvrtc::sys::nvrtcResult;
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
    let nvrtc = libraries::compiler()?;
    let headers = [SOURCES, &[("constants.h", &program.constants)]].concat();
    let compiled = nvrtc.compile(&format!("#include \"{}\"\n", program.file), &headers, &options(architecture));
    compiled.map_err(|refusal| match refusal.status {
        nvrtcResult::NVRTC_ERROR_INVALID_OPTION => Error::Unavailable(format!(
            "NVRTC {} does not know this card (sm_{architecture}); install a newer one",
            nvrtc.version()
        )),
        status => Error::Failed(format!("{} did not compile ({status:?}): {}", program.file, refusal.log)),
    })
}

fn options(architecture: usize) -> [String; 4] {
    [&format!("-arch=sm_{architecture}"), "-std=c++17", "-default-device", "-ftz=true"].map(String::from)
}
