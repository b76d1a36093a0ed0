//! The CUDA engines. Both work out each block's map, and then resample.

use super::map::{Affine, Warp};
use crate::cuda::{Buffer, Module, Program};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const WARP: usize = 32;
const WARPS: usize = 4;
/// The most rows that a thread of the tuned kernel takes.
const MOST_ROWS: usize = 16;

/// They divide a block, so they have one map.
fn rows_to_a_thread(block: usize) -> usize {
    (1..=MOST_ROWS).rfind(|rows| block.is_multiple_of(*rows)).unwrap_or(1)
}

pub fn kernels(engine: Engine, warp: Warp) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a thread to a pixel, in float64", "geocode/textbook.cu"),
        Engine::Tuned => ("a thread to a column of a block, in fixed point", "geocode/tuned.cu"),
    };
    Kernels::new(path, [Program::new(file).int("BLOCK", warp.block).int("ROWS", rows_to_a_thread(warp.block))])
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, warp: Warp) -> Result<CudaEngine> {
    let Warp { from, to: [width, height], block } = warp;
    let blocks = width.div_ceil(block) * height.div_ceil(block);
    let maps = Buffer::<u8>::zeroed(&arrays.gpu, blocks * size_of::<Affine>())?;
    let fit = module.kernel("block_maps")?.over(blocks).int(width.div_ceil(block)).arg(&arrays.inputs[1]).arg(&maps);
    let resample = match engine {
        Engine::Textbook => module.kernel("resample")?.over_pixels(width, height),
        Engine::Tuned => {
            let tiles = width.div_ceil(WARP * WARPS) * height.div_ceil(rows_to_a_thread(block));
            module.kernel("resample")?.grid(tiles, WARP * WARPS).int(width).int(height)
        }
    };
    let resample = resample.arg(&maps).arg(&arrays.inputs[0]).int(from[0]).int(from[1]).arg(&arrays.outputs[0]);
    Ok(CudaEngine::launching([fit, resample]))
}
