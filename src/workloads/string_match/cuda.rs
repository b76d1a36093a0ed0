//! The CUDA engines. Both count each chunk's matches, scan the counts, and then write the offsets in order.

use super::cpu::prefix_table;
use crate::cuda::{Buffer, Launch, Module, Program};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 256;
const WARP: usize = 32;
const TEXTBOOK_CHUNK: usize = 1024;
/// The tuned engine's 16-byte loads to a thread.
const ROUNDS: usize = 8;
const LONGEST_FILTER: usize = 8;

pub fn kernels(engine: Engine, length: usize) -> Kernels {
    match engine {
        Engine::Textbook => Kernels::new("KMP, a thread to a chunk", [Program::new("string_match/textbook.cu")]),
        Engine::Tuned => {
            let filter = length.min(LONGEST_FILTER);
            let program = Program::new("string_match/tuned.cu").int("FILTER", filter);
            Kernels::new(format!("a filter of {filter} bytes"), [program.int("THREADS", THREADS).int("ROUNDS", ROUNDS)])
        }
    }
}

pub fn textbook(module: &Module, arrays: &DeviceArrays, size: usize, pattern: &[u8]) -> Result<CudaEngine> {
    let chunk = TEXTBOOK_CHUNK.max(pattern.len());
    let (chunks, table) = (size.div_ceil(chunk), Buffer::from_slice(&arrays.gpu, &prefix_table(pattern))?);
    let (counts, places, scan) = scan(module, arrays, chunks)?;
    let search = |name| -> Result<Launch> {
        let launch = module.kernel(name)?.grid(chunks.div_ceil(THREADS), THREADS);
        let launch = launch.arg(&arrays.inputs[0]).arg(size as u64).arg(chunk as u64);
        Ok(launch.arg(&arrays.inputs[1]).arg(&table).int(pattern.len()).arg(&counts))
    };
    let write = search("write_matches")?.arg(&places).arg(&arrays.outputs[0]).arg(arrays.capacities[0] as u64);
    Ok(CudaEngine::launching([search("count_matches")?, scan, write]))
}

pub fn tuned(module: &Module, arrays: &DeviceArrays, size: usize, length: usize) -> Result<CudaEngine> {
    let tiles = size.div_ceil(16 * THREADS * ROUNDS);
    let marks = Buffer::<u16>::zeroed(&arrays.gpu, tiles * THREADS * ROUNDS)?;
    let (counts, places, scan) = scan(module, arrays, tiles)?;
    let mark = module.kernel("mark")?.grid(tiles, THREADS).arg(&arrays.inputs[0]).arg(size as u64);
    let mark = mark.arg(&arrays.inputs[1]).int(length).arg(&marks).arg(&counts);
    let expand = module.kernel("expand")?.grid(tiles.div_ceil(THREADS / WARP), THREADS).arg(&marks).arg(&counts);
    let expand = expand.arg(&places).arg(tiles as u64).arg(&arrays.outputs[0]).arg(arrays.capacities[0] as u64);
    Ok(CudaEngine::launching([mark, scan, expand]))
}

/// Each chunk's count and first place in the output, and the launch that turns the one into the other.
fn scan(module: &Module, arrays: &DeviceArrays, chunks: usize) -> Result<(Buffer<u32>, Buffer<u64>, Launch)> {
    let (counts, places) = (Buffer::zeroed(&arrays.gpu, chunks)?, Buffer::zeroed(&arrays.gpu, chunks)?);
    let scan =
        module.kernel("scan")?.grid(1, WARP * WARP).arg(&counts).arg(chunks as u64).arg(&places).arg(&arrays.rows);
    Ok((counts, places, scan))
}
