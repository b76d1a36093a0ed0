//! NVRTC, asked for machine code: a driver older than the compiler would refuse its PTX.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use cudarc::nvrtc::sys::nvrtcResult;
use rayon::prelude::*;

use super::program::{Program, SOURCES};
use super::start_up::{self, Compilation};
use super::{Card, libraries};
use crate::cache;
use crate::error::{Error, Result};

/// The first NVRTC that has a cache of its own, which would hide what compiling costs.
const CACHING_NVRTC: (i32, i32) = (12, 9);

/// The program's machine code for an architecture such as 90, from the disk cache if it is there.
pub(super) fn cached_cubin(program: &Program, architecture: usize) -> Result<Vec<u8>> {
    let clock = Instant::now();
    let (cubin, compilation) = fetch(program, architecture)?;
    start_up::charge(vec![compilation], 1, clock.elapsed());
    Ok(cubin)
}

/// Fills the cache on all cores. A program that fails says so when it is loaded.
pub fn compile_ahead(programs: Vec<Program>, card: Card) {
    let (clock, distinct): (_, HashSet<_>) = (Instant::now(), programs.into_iter().collect());
    let compilations = distinct.par_iter().filter_map(|program| Some(fetch(program, card.architecture).ok()?.1));
    start_up::charge(compilations.collect(), rayon::current_num_threads(), clock.elapsed());
}

/// An entry of the cache is the machine code, and then the microseconds that compiling it took.
fn fetch(program: &Program, architecture: usize) -> Result<(Vec<u8>, Compilation<'_>)> {
    let (version, options) = (libraries::nvrtc()?, options(architecture).join(" "));
    let inputs = [&version, &options, program.file, &program.constants];
    let inputs = inputs.into_iter().chain(SOURCES.iter().map(|&(_, text)| text));
    let mut was_cached = true;
    let mut entry = cache::get_or_make(cache::folder("cubins").as_deref(), inputs, || {
        was_cached = false;
        let clock = Instant::now();
        let cubin = cubin(program, architecture)?;
        Ok([&cubin[..], &(clock.elapsed().as_micros() as u64).to_le_bytes()].concat())
    })?;
    let (cubin, &micros) = entry.split_last_chunk().expect("an entry ends with its time");
    entry.truncate(cubin.len());
    Ok((entry, Compilation { program, cost: Duration::from_micros(u64::from_le_bytes(micros)), was_cached }))
}

pub fn cubin(program: &Program, architecture: usize) -> Result<Vec<u8>> {
    let nvrtc = libraries::compiler()?;
    let headers = [SOURCES, &[("constants.h", &program.constants)]].concat();
    let mut options = options(architecture).to_vec();
    options.extend(((nvrtc.major, nvrtc.minor) >= CACHING_NVRTC).then(|| "--no-cache".into()));
    let compiled = nvrtc.compile(&format!("#include \"{}\"\n", program.file), &headers, &options);
    compiled.map_err(|refusal| match refusal.status {
        nvrtcResult::NVRTC_ERROR_INVALID_OPTION => Error::Unavailable(format!(
            "NVRTC {} does not know this card (sm_{architecture}); install a newer one",
            nvrtc.version()
        )),
        status => Error::Failed(format!("{} did not compile ({status:?}): {}", program.file, refusal.log)),
    })
}

/// Kernels choose their instructions by `ARCHITECTURE`, which is the imitated card's where there is one.
fn options(architecture: usize) -> [String; 5] {
    let real = Card::imitation().map_or(architecture, |[_, real]| real.architecture);
    let target = format!("-arch=sm_{real}{}", if architecture == 90 { "a" } else { "" });
    [&target, &format!("-DARCHITECTURE={architecture}"), "-std=c++17", "-default-device", "-ftz=true"].map(String::from)
}
