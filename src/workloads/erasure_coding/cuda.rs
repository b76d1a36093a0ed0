//! The CUDA engines for CRS. Those for RS are `gf256`'s.

use super::xor::{self, PACKET};
use crate::cuda::{Buffer, Launch, Module, Program};
use crate::error::Result;
use crate::gf256::Product;
use crate::target::Engine;
use crate::workloads::simple::{DeviceArrays, Kernels};

const THREADS: usize = 128;

/// The output blocks that a thread sums at once. Each has 8 bits in a selection.
fn rows_at_once(shape: Product) -> usize {
    shape.rows.div_ceil(shape.rows.div_ceil(4))
}

pub fn kernels(engine: Engine, shape: Product) -> Kernels {
    let (path, program) = match engine {
        Engine::Textbook => ("XOR, a thread to a word", Program::new("erasure_coding/textbook.cu")),
        Engine::Tuned => ("XOR in registers", Program::new("erasure_coding/tuned.cu").int("ROWS", rows_at_once(shape))),
    };
    Kernels::new(path, [program.int("PACKET_BYTES", PACKET)])
}

pub fn crs(engine: Engine, module: &Module, shape: Product, matrix: &[u8], arrays: &DeviceArrays) -> Result<Launch> {
    let Product { batch, rows, columns, length, .. } = shape;
    let (kernel, bits) = (module.kernel("xor_packets")?, xor::bit_matrix(matrix, columns));
    let operands = |launch: Launch| launch.arg(&arrays.inputs[1]).arg(&arrays.outputs[0]).int(rows).int(columns);
    if engine == Engine::Textbook {
        let launch = kernel.over(batch * rows * length / 4).arg(&Buffer::from_slice(&arrays.gpu, &bits)?);
        return Ok(operands(launch).arg(length as u64 / 4));
    }
    let (packets, passes) = (8 * columns, bits.chunks(8 * rows_at_once(shape) * 8 * columns));
    let selection =
        |pass: &[u8], packet: usize| pass.chunks(packets).rfold(0, |word, row| word << 1 | u32::from(row[packet]));
    let selections =
        Vec::from_iter(passes.clone().flat_map(|pass| (0..packets).map(move |packet| selection(pass, packet))));
    let tiles = length.div_ceil(64 * THREADS);
    let launch = kernel.grid(batch * tiles * passes.len(), THREADS).arg(&Buffer::from_slice(&arrays.gpu, &selections)?);
    Ok(operands(launch).arg(length as u64 / 8).int(tiles))
}
