//! The CUDA engines.

use super::Method;
use super::elimination::KEPT;
use super::search::{BLOCK, Search};
use crate::cuda::{Buffer, Launch, Module, Program};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 256;
const MOST_BLOCKS: usize = 16;
/// Past this range, the window of two blocks would not fit in a Turing card's shared memory.
const LONG_RANGE: usize = 48;

/// The neighbouring blocks that one thread block of a tuned kernel takes, with a thread to each offset across.
fn blocks_at_once(search: Search) -> usize {
    (THREADS / search.side()).min(if search.range > LONG_RANGE { 1 } else { MOST_BLOCKS })
}

/// `ROWS` × `PITCH` sums, as `window.cuh` has them.
fn sums_bytes(search: Search) -> usize {
    let pitch = BLOCK * blocks_at_once(search) + 2 * search.range.next_multiple_of(BLOCK);
    2 * (BLOCK + 2 * search.range) * pitch
}

pub fn kernels(engine: Engine, search: Search, method: Method) -> Kernels {
    let (path, file) = match (engine, method) {
        (Engine::Textbook, _) => ("a thread to a candidate", "motion/textbook.cu"),
        (Engine::Tuned, Method::Full) => ("a thread to a column of candidates", "motion/full.cu"),
        (Engine::Tuned, Method::Gea) => ("sums and elimination in one kernel", "motion/elimination.cu"),
    };
    let program = Program::new(file).int("RANGE", search.range).int("KEPT", KEPT);
    Kernels::new(path, [program.int("BLOCKS", blocks_at_once(search))])
}

pub fn engine(
    engine: Engine,
    module: &Module,
    arrays: &DeviceArrays,
    search: Search,
    method: Method,
) -> Result<CudaEngine> {
    let (luma, Search { width, height, frames, .. }) = (&arrays.inputs[0], search);
    let operands =
        |launch: Launch| launch.arg(luma).int(width).int(height).arg(&arrays.outputs[0]).arg(&arrays.outputs[1]);
    Ok(CudaEngine::launching(match (engine, method) {
        (Engine::Textbook, Method::Full) => {
            vec![operands(module.kernel("full_search")?.grid(search.blocks(), THREADS))]
        }
        (Engine::Textbook, Method::Gea) => {
            let sums = Buffer::<u16>::zeroed(&arrays.gpu, frames * height * width)?;
            vec![
                module.kernel("square_sums")?.over((frames * height - 3) * width - 3).arg(luma).int(width).arg(&sums),
                operands(module.kernel("eliminate")?.grid(search.blocks(), THREADS)).arg(&sums),
            ]
        }
        (Engine::Tuned, _) => {
            let strips = (frames - 1) * search.rows() * search.columns().div_ceil(blocks_at_once(search));
            let threads = (blocks_at_once(search) * search.side()).next_multiple_of(32);
            let shared = if method == Method::Gea { sums_bytes(search) } else { 0 };
            vec![operands(module.kernel("search")?.with_shared(shared)?.grid(strips, threads))]
        }
    }))
}
