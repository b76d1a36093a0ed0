//! The CUDA engines.

use crate::cuda::{Module, Program};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::picture::Source;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 512;

pub fn kernels(engine: Engine) -> Kernels {
    match engine {
        Engine::Textbook => Kernels::new("a thread to a pixel", [Program::new("greyscale/textbook.cu")]),
        Engine::Tuned => Kernels::new("16 pixels to a thread", [Program::new("greyscale/tuned.cu")]),
    }
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, source: &Source) -> Result<CudaEngine> {
    let (kernel, rgb, grey) = (module.kernel("greyscale")?, &arrays.inputs[0], &arrays.outputs[0]);
    let (width, height, pixels) = (source.width, source.height, source.pixels());
    Ok(CudaEngine::launching([match engine {
        Engine::Textbook => kernel.over_pixels(width, height).arg(rgb).arg(grey),
        Engine::Tuned => kernel.grid(pixels.div_ceil(16 * THREADS), THREADS).arg(rgb).arg(grey).arg(pixels as u64),
    }]))
}
