//! CUDA, loaded at run time: libraries, memory, kernels compiled for the card at hand, and readings.
//!
//! Nothing here knows of a workload. All work on a `Gpu` goes in order through its one stream.
#![allow(unsafe_code)]

mod argument;
mod blas;
mod card;
mod ceiling;
mod cholesky;
mod compile;
mod device_threads;
mod fft;
mod gpu;
mod graph;
mod inventory;
mod launch;
mod libraries;
mod mapped;
mod memory;
pub mod monitor;
mod nccl;
mod pinned;
mod program;
mod signature;
pub mod start_up;
mod stopwatch;
mod strips;
pub mod tiles;
mod trace;

pub use argument::{Argument, Struct};
pub use blas::{Blas, Epilogue, Matrix, Product};
pub use card::Card;
pub use ceiling::{ceiling, float64_ceiling};
pub use cholesky::Cholesky;
pub use compile::compile_ahead;
#[cfg(test)]
pub use compile::cubin;
pub use device_threads::DeviceThreads;
pub use fft::{Direction, Fft};
pub use gpu::{Gpu, Signal, absence, create_context};
pub use graph::Graph;
pub use inventory::inventory;
pub use launch::{Kernel, Launch, Module};
pub use mapped::MappedResults;
pub use memory::{Address, Buffer, RawAddress};
pub use nccl::Communicator;
pub use pinned::{Pinned, Region};
pub use program::Program;
pub use stopwatch::Stopwatch;
pub use strips::{Strip, Strips};
#[cfg(test)]
pub use trace::STAMP;
pub use trace::Trace;

use cudarc::driver::{DriverError, sys::CUresult};

use crate::error::Error;

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let remedy = match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => "; use a smaller batch or network, or free the GPU's memory",
            CUresult::CUDA_ERROR_INVALID_IMAGE | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU => {
                "; the driver may be older than NVRTC, so update it or install the NVRTC of its CUDA version"
            }
            _ => "",
        };
        Self::Failed(format!("CUDA: {}{remedy}", describe(error)))
    }
}

fn describe(error: DriverError) -> String {
    let text = error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy());
    format!("{text} ({:?})", error.0)
}
