//! The CUDA engines for CRS. Those for RS are `gf256`'s.

use super::xor::{self, PACKET};
use crate::cuda::{Buffer, Launch, Module, Program};
use crate::error::Result;
use crate::gf256::Product;
use crate::target::Engine;
use crate::workloads::simple::{DeviceArrays, Kernels};

const THREADS: usize = 128;
/// A matrix with no more selections than this is compiled into the kernel.
const MOST_FIXED: usize = 512;

/// The output blocks that a thread sums at once. Each has 8 bits in a selection.
fn rows_at_once(shape: Product) -> usize {
    shape.rows.div_ceil(shape.rows.div_ceil(4))
}

/// For each pass and input packet, a bit for each output packet that it goes into.
fn selections(shape: Product, matrix: &[u8]) -> Vec<u32> {
    let (packets, bits) = (8 * shape.columns, xor::bit_matrix(matrix, shape.columns));
    let selection =
        |pass: &[u8], packet: usize| pass.chunks(packets).rfold(0, |word, row| word << 1 | u32::from(row[packet]));
    let passes = bits.chunks(8 * rows_at_once(shape) * packets);
    passes.flat_map(|pass| (0..packets).map(move |packet| selection(pass, packet))).collect()
}

pub fn kernels(engine: Engine, shape: Product, matrix: &[u8]) -> Kernels {
    if engine == Engine::Textbook {
        let program = Program::new("erasure_coding/textbook.cu").int("PACKET_BYTES", PACKET);
        return Kernels::new("XOR, a thread to a word", [program]);
    }
    let selections = selections(shape, matrix);
    let is_fixed = selections.len() <= MOST_FIXED;
    let fixed = if is_fixed { &selections[..] } else { &[0] };
    let program = Program::new("erasure_coding/tuned.cu")
        .int("PACKET_BYTES", PACKET)
        .int("THREADS", THREADS)
        .int("ROWS", rows_at_once(shape))
        .int("FIXED_COLUMNS", if is_fixed { shape.columns } else { 0 })
        .table("FIXED_SELECTIONS", fixed.iter().map(|&selection| [selection as usize]));
    Kernels::new(if is_fixed { "XOR in registers, matrix compiled in" } else { "XOR in registers" }, [program])
}

pub fn crs(engine: Engine, module: &Module, shape: Product, matrix: &[u8], arrays: &DeviceArrays) -> Result<Launch> {
    let (Product { batch, rows, columns, length, .. }, kernel) = (shape, module.kernel("xor_packets")?);
    let operands = |launch: Launch| launch.arg(&arrays.inputs[1]).arg(&arrays.outputs[0]).int(rows).int(columns);
    if engine == Engine::Textbook {
        let bits = Buffer::from_slice(&arrays.gpu, &xor::bit_matrix(matrix, columns))?;
        return Ok(operands(kernel.over(batch * rows * length / 4).arg(&bits)).arg(length as u64 / 4));
    }
    let selections = Buffer::from_slice(&arrays.gpu, &selections(shape, matrix))?;
    let (tiles, passes) = (length.div_ceil(64 * THREADS), rows.div_ceil(rows_at_once(shape)));
    Ok(operands(kernel.grid(batch * tiles * passes, THREADS).arg(&selections)).arg(length as u64 / 8).int(tiles))
}
