//! Cauchy Reed-Solomon (CRS) coding on the CPU. Each coefficient is an 8×8 matrix of bits, so coding is XOR alone.
//!
//! A block is a series of groups of 8 packets, and packet `i` of a group holds bit `i` of its symbols.

use fearless_simd::prelude::*;
use fearless_simd::{Level, u8x64};

use crate::cpu::lanes::{self, Stream};
use crate::cpu::{ThreadPool, dispatch};
use crate::gf256::{Product, field};

pub const PACKET: usize = 256;
pub const GROUP: usize = 8 * PACKET;
const TASK_BYTES: usize = 32 * GROUP;

/// A row for each output packet, with a 0 or 1 for each input packet.
pub fn bit_matrix(matrix: &[u8], columns: usize) -> Vec<u8> {
    let of_row = |row: &[u8]| {
        let entries = Vec::from_iter(row.iter().map(|&entry| field::bit_matrix(entry)));
        (0..64 * columns).map(move |at| entries[at / 8 % columns][at / 8 / columns] >> (at % 8) & 1)
    };
    matrix.chunks(columns).flat_map(of_row).collect()
}

/// For each output packet, where its input packets start in the stripe's first group.
pub fn schedule(shape: Product, bits: &[u8]) -> Vec<Vec<usize>> {
    let start = |packet: usize| packet / 8 * shape.length + packet % 8 * PACKET;
    let of_row = |row: &[u8]| (0..row.len()).filter(|&packet| row[packet] != 0).map(start).collect();
    bits.chunks(8 * shape.columns).map(of_row).collect()
}

pub fn textbook(pool: &ThreadPool, shape: Product, schedule: &[Vec<usize>], input: &[u8], output: &mut [u8]) {
    let Product { rows, columns, length, .. } = shape;
    pool.for_rows(output, length, columns * length, |index, block| {
        let stripe = &input[index / rows * columns * length..];
        for (packet, sums) in block.chunks_mut(PACKET).enumerate() {
            sums.fill(0);
            for start in &schedule[index % rows * 8 + packet % 8] {
                let values = &stripe[start + packet / 8 * GROUP..];
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum ^= value);
            }
        }
    });
}

/// Makes all output packets of a group while its input is in the cache, each in registers.
pub fn tuned(
    pool: &ThreadPool,
    level: Level,
    shape: Product,
    schedule: &[Vec<usize>],
    input: &[u8],
    output: &mut [u8],
) {
    let Product { rows, columns, length, .. } = shape;
    pool.for_rows(output, rows * length, rows * columns * length / 16, |stripe, output| {
        let mut tasks = Vec::from_iter((0..length.div_ceil(TASK_BYTES)).map(|_| Vec::with_capacity(rows)));
        for block in output.chunks_mut(length) {
            tasks.iter_mut().zip(block.chunks_mut(TASK_BYTES)).for_each(|(task, part)| task.push(part));
        }
        pool.for_rows(&mut tasks, 1, TASK_BYTES, |task, parts| {
            let input = &input[stripe * columns * length + task * TASK_BYTES..];
            dispatch!(level, simd => groups(simd, shape, schedule, input, std::mem::take(&mut parts[0])));
        });
    });
}

#[inline(always)]
fn groups<S: Simd>(simd: S, shape: Product, schedule: &[Vec<usize>], input: &[u8], parts: Vec<&mut [u8]>) {
    let width = parts[0].len();
    let mut parts = Vec::from_iter(parts.into_iter().map(Stream::new));
    for at in (0..width).step_by(GROUP) {
        for (packet, starts) in schedule.iter().enumerate() {
            for next in (packet..8 * shape.columns).step_by(schedule.len()) {
                let start = at + GROUP + next / 8 * shape.length + next % 8 * PACKET;
                (0..PACKET).step_by(64).for_each(|line| lanes::prefetch(input, start + line));
            }
            let mut sums = [u8x64::splat(simd, 0); PACKET / 64];
            for start in starts {
                for (sum, values) in sums.iter_mut().zip(input[at + start..][..PACKET].chunks_exact(64)) {
                    *sum ^= u8x64::from_slice(simd, values);
                }
            }
            for offset in (0..PACKET).step_by(S::u8s::LEN) {
                let vector = lanes::load(simd, sums[offset / 64].as_slice(), offset % 64);
                parts[packet / 8].store(simd, at + packet % 8 * PACKET + offset, vector);
            }
        }
    }
}

/// Turns a group's 8 packets into its symbols, a byte each, or back. Only the reference needs them.
pub fn transpose(group: &mut [u8]) {
    for place in 0..PACKET {
        let mut bits = u64::from_le_bytes(std::array::from_fn(|packet| group[packet * PACKET + place]));
        // Swaps the off-diagonal halves of blocks of 2×2, 4×4 and 8×8 bits.
        for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0x0000_0000_f0f0_f0f0)] {
            let swapped = (bits ^ bits >> shift) & mask;
            bits ^= swapped | swapped << shift;
        }
        (0..8).for_each(|packet| group[packet * PACKET + place] = (bits >> (8 * packet)) as u8);
    }
}
