//! The CUDA engines. Both push and relabel, and now and then set the heights by a search from the sink.

use super::grid::Grid;
use super::push_relabel::SWEEPS;
use crate::cuda::{Buffer, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// The tuned engine's tiles are twice as wide and high, and have a thread to each pixel.
const QUARTER: usize = 16;
/// Steps of the textbook search between two looks at whether it has ended.
const SEARCH_STEPS: usize = 8;

pub fn kernels(engine: Engine) -> Kernels {
    match engine {
        Engine::Textbook => Kernels::new("push-relabel, a thread to a pixel", [Program::new("graph_cut/textbook.cu")]),
        Engine::Tuned => {
            Kernels::new("push-relabel in tiles", [Program::new("graph_cut/tuned.cu").int("QUARTER", QUARTER)])
        }
    }
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, grid: &Grid) -> Result<CudaEngine> {
    let (gpu, &Grid { width, height, .. }) = (&arrays.gpu, grid);
    let [excess, heights] = [(); 2].map(|()| Buffer::<i32>::zeroed(gpu, width * height));
    let graph = Struct::of([&arrays.inputs[0], &arrays.outputs[0], &arrays.outputs[1]])
        .field(&Buffer::from_slice(gpu, &grid.capacities)?)
        .field(&excess?)
        .field(&heights?)
        .field(&Buffer::<u64>::zeroed(gpu, width * height)?)
        .field([width as i32, height as i32]);
    let flow = arrays.outputs[1].clone();
    if engine == Engine::Tuned {
        let quarters = width.div_ceil(QUARTER) * height.div_ceil(QUARTER);
        let tiles = width.div_ceil(2 * QUARTER) * height.div_ceil(2 * QUARTER);
        let (marks, counters) = (Buffer::<u32>::zeroed(gpu, quarters)?, Buffer::<u32>::zeroed(gpu, 4 + 2 * tiles)?);
        let solve = module.kernel("solve")?.grid(gpu.card().multiprocessors.min(quarters), 4 * QUARTER * QUARTER);
        let solve = solve.cooperative().arg(graph).arg(&marks).arg(&counters);
        return Ok(CudaEngine::new(move || {
            flow.clear()?;
            counters.clear()?;
            solve.enqueue()
        }));
    }
    let (sent, flag) = (Buffer::<u64>::zeroed(gpu, width * height)?, Buffer::<u32>::zeroed(gpu, 1)?);
    let kernel = |name| module.kernel(name).map(|kernel| kernel.over_pixels(width, height).arg(&graph));
    let (build, reset, finish) = (kernel("build")?, kernel("reset_heights")?, kernel("finish")?);
    let (search, find_excess) = (kernel("search")?.arg(&flag), kernel("find_excess")?.arg(&flag));
    let sweep = [kernel("push")?.arg(&sent), kernel("receive_and_relabel")?.arg(&sent)];
    Ok(CudaEngine::new(move || {
        let raises_flag = |launch: &Launch, times| -> Result<bool> {
            flag.clear()?;
            (0..times).try_for_each(|_| launch.enqueue())?;
            Ok(flag.to_vec()?[0] != 0)
        };
        flow.clear()?;
        build.enqueue()?;
        loop {
            reset.enqueue()?;
            while raises_flag(&search, SEARCH_STEPS)? {}
            if !raises_flag(&find_excess, 1)? {
                return finish.enqueue();
            }
            sweep.iter().cycle().take(2 * SWEEPS).try_for_each(Launch::enqueue)?;
        }
    }))
}
