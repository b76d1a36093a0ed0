//! The CUDA engines.

use crate::cuda::{Module, Program};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::picture::Source;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 128;

pub fn kernels(engine: Engine, width: usize) -> Kernels {
    match engine {
        Engine::Textbook => Kernels::new("a thread to a pixel", [Program::new("roberts/textbook.cu")]),
        Engine::Tuned => Kernels::new("16 pixels to a thread", [Program::new("roberts/tuned.cu").int("WIDTH", width)]),
    }
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, source: &Source) -> Result<CudaEngine> {
    let (kernel, grey, edges) = (module.kernel("roberts")?, &arrays.inputs[0], &arrays.outputs[0]);
    let (width, height, pixels) = (source.width, source.height, source.pixels());
    Ok(CudaEngine::launching([match engine {
        Engine::Textbook => kernel.over_pixels(width, height).arg(grey).arg(edges),
        Engine::Tuned => kernel.grid(pixels.div_ceil(16 * THREADS), THREADS).arg(grey).arg(edges).arg(pixels as u64),
    }]))
}
