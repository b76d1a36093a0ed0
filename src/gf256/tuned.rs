//! Products and inverses a vector at a time: by GFNI, or else by shuffles in a table for each half of a byte.

use fearless_simd::prelude::*;
use fearless_simd::{Level, u8x16};

use super::Product;
use super::field::{bit_matrix, product, reciprocal};
use crate::cpu::lanes::{self, Stream};
use crate::cpu::{Gfni, ThreadPool, dispatch};

/// The output blocks that are summed in registers at once.
const ROWS: usize = 4;
const MOST_VECTORS: usize = 4;
/// Tasks are whole strips at every level.
const WIDEST_STRIP: usize = 64 * MOST_VECTORS;
/// The byte products of a task: some tens of microseconds.
const TASK_PRODUCTS: usize = 1 << 21;
/// How far ahead each input block is fetched, where a strip is read only once.
const PREFETCH_BYTES: usize = 1024;

static BIT_MATRICES: [u64; 256] = {
    let (mut table, mut factor) = ([0; 256], 0);
    while factor < 256 {
        table[factor] = u64::from_be_bytes(bit_matrix(factor as u8));
        factor += 1;
    }
    table
};

/// Each factor times every low nibble, and times every high one.
static NIBBLE_PRODUCTS: [[[u8; 16]; 2]; 256] = {
    let (mut table, mut at) = ([[[0; 16]; 2]; 256], 0);
    while at < 256 * 32 {
        let (factor, half, nibble) = (at / 32, at / 16 % 2, at % 16);
        table[factor][half][nibble] = product(factor as u8, (nibble << (4 * half)) as u8);
        at += 1;
    }
    table
};

trait Multiplier: Copy {
    fn times<S: Simd>(self, simd: S, factor: u8, bytes: S::u8s) -> S::u8s;
}

impl Multiplier for Gfni {
    /// GFNI's own product has another polynomial, so this uses its affine form.
    #[inline(always)]
    fn times<S: Simd>(self, simd: S, factor: u8, bytes: S::u8s) -> S::u8s {
        self.affine(simd, bytes, BIT_MATRICES[usize::from(factor)])
    }
}

#[derive(Clone, Copy)]
struct Shuffles;

impl Multiplier for Shuffles {
    #[inline(always)]
    fn times<S: Simd>(self, simd: S, factor: u8, bytes: S::u8s) -> S::u8s {
        let [low, high] = &NIBBLE_PRODUCTS[usize::from(factor)];
        let (low, high) = (u8x16::load_array_ref(simd, low), u8x16::load_array_ref(simd, high));
        S::u8s::block_splat(low).swizzle_dyn_within_blocks(bytes & 15)
            ^ S::u8s::block_splat(high).swizzle_dyn_within_blocks(bytes >> 4)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Tuned {
    level: Level,
    gfni: Option<Gfni>,
}

impl Tuned {
    pub fn new(level: Level) -> Self {
        Self { level, gfni: Gfni::detect(level) }
    }

    #[cfg(test)]
    pub fn without_gfni(self) -> Self {
        Self { gfni: None, ..self }
    }

    pub fn path(self) -> String {
        format!("{}, {}", lanes::name(self.level), if self.gfni.is_some() { "GFNI" } else { "nibble shuffles" })
    }

    pub fn product(self, pool: &ThreadPool, shape: Product, matrices: &[u8], input: &[u8], output: &mut [u8]) {
        let Product { rows, columns, length, .. } = shape;
        // Blocks are cut only as far as the threads need, since prefetches are lost at each cut.
        let share = (shape.batch * length).div_ceil(4 * pool.threads());
        let width = share.max(TASK_PRODUCTS / (rows * columns)).clamp(1, length).next_multiple_of(WIDEST_STRIP);
        pool.for_rows(output, rows * length, rows * columns * length / 64, |index, output| {
            let (matrix, blocks) = (shape.matrix(matrices, index), shape.blocks(input, index));
            let mut tasks = Vec::from_iter((0..length.div_ceil(width)).map(|_| Vec::with_capacity(rows)));
            for row in output.chunks_mut(length) {
                tasks.iter_mut().zip(row.chunks_mut(width)).for_each(|(task, part)| task.push(part));
            }
            pool.for_rows(&mut tasks, 1, TASK_PRODUCTS, |task, parts| {
                let (blocks, parts) = (&blocks[task * width..], std::mem::take(&mut parts[0]));
                match self.gfni {
                    Some(gfni) => dispatch!(self.level, simd => strips(simd, gfni, shape, matrix, blocks, parts)),
                    None => dispatch!(self.level, simd => strips(simd, Shuffles, shape, matrix, blocks, parts)),
                }
            });
        });
    }

    /// Returns whether the matrix has an inverse.
    pub fn invert(self, n: usize, matrix: &[u8], inverse: &mut [u8]) -> bool {
        match self.gfni {
            Some(gfni) => dispatch!(self.level, simd => eliminate(simd, gfni, n, matrix, inverse)),
            None => dispatch!(self.level, simd => eliminate(simd, Shuffles, n, matrix, inverse)),
        }
    }
}

/// As many as leave registers for the operands.
#[inline(always)]
const fn vectors<S: Simd>() -> usize {
    if S::u8s::LEN == 64 { MOST_VECTORS } else { 2 }
}

/// Fills a part of each output block, a strip of a few vectors at a time.
#[inline(always)]
fn strips<S: Simd>(simd: S, by: impl Multiplier, shape: Product, matrix: &[u8], blocks: &[u8], parts: Vec<&mut [u8]>) {
    let (Product { rows, columns, length, .. }, strip, width) = (shape, vectors::<S>() * S::u8s::LEN, parts[0].len());
    let (mut parts, groups) = (Vec::from_iter(parts.into_iter().map(Stream::new)), rows.div_ceil(ROWS));
    let mut storage = Vec::new();
    for at in (0..width).step_by(strip) {
        // Blocks a power of two apart share their cache sets, so a strip that is read again is packed first.
        let (source, pitch) = if groups > 1 || at + strip > width {
            storage.resize(columns * strip + 63, 0);
            let start = storage.as_ptr().addr().wrapping_neg() % 64;
            for (to, from) in storage[start..].chunks_exact_mut(strip).zip(blocks[at..].chunks(length)) {
                match from.get(..strip) {
                    Some(whole) => to.copy_from_slice(whole),
                    None => to[..from.len()].copy_from_slice(from),
                }
            }
            (&storage[start..], strip)
        } else {
            (&blocks[at..], length)
        };
        let ahead = at + if groups > 1 { strip } else { PREFETCH_BYTES };
        for (group, parts) in parts.chunks_mut(ROWS).enumerate() {
            for column in (group..columns).step_by(groups) {
                (0..strip).step_by(64).for_each(|line| lanes::prefetch(blocks, column * length + ahead + line));
            }
            let sums = tile(simd, by, &matrix[group * ROWS * columns..], columns, source, pitch);
            // A fixed number of rounds unrolls, and so leaves the sums in registers.
            for (row, sums) in sums.iter().enumerate() {
                let Some(part) = parts.get_mut(row) else { break };
                for (vector, &sum) in sums[..vectors::<S>()].iter().enumerate() {
                    part.store(simd, at + vector * S::u8s::LEN, sum);
                }
            }
        }
    }
}

/// The first rows of `matrix` times a strip. Where it has too few, its first row stands in.
#[inline(always)]
fn tile<S: Simd>(
    simd: S,
    by: impl Multiplier,
    matrix: &[u8],
    columns: usize,
    source: &[u8],
    pitch: usize,
) -> [[S::u8s; MOST_VECTORS]; ROWS] {
    let mut factors = [&matrix[..columns]; ROWS];
    factors.iter_mut().zip(matrix.chunks_exact(columns)).for_each(|(factors, row)| *factors = row);
    let mut sums = [[S::u8s::splat(simd, 0); MOST_VECTORS]; ROWS];
    for column in 0..columns {
        let strip = &source[column * pitch..][..vectors::<S>() * S::u8s::LEN];
        for (sums, factors) in sums.iter_mut().zip(factors) {
            for (vector, sum) in sums[..vectors::<S>()].iter_mut().enumerate() {
                *sum ^= by.times(simd, factors[column], lanes::load(simd, strip, vector * S::u8s::LEN));
            }
        }
    }
    sums
}

/// Gauss-Jordan elimination in place: each cleared column becomes one of the inverse's, so rows are half as long.
#[inline(always)]
fn eliminate<S: Simd>(simd: S, by: impl Multiplier, n: usize, matrix: &[u8], inverse: &mut [u8]) -> bool {
    let (lanes, pitch) = (S::u8s::LEN, n.next_multiple_of(S::u8s::LEN));
    let mut storage = vec![0; n * pitch + 63];
    let start = storage.as_ptr().addr().wrapping_neg() % 64;
    let rows = &mut storage[start..][..n * pitch];
    rows.chunks_mut(pitch).zip(matrix.chunks(n)).for_each(|(to, from)| to[..n].copy_from_slice(from));
    let (mut scaled, mut origins) = (vec![0; pitch], Vec::from_iter(0..n));
    for step in 0..n {
        let Some(pivot) = (step..n).find(|&row| rows[row * pitch + step] != 0) else { return false };
        origins.swap(step, pivot);
        let scale = reciprocal(rows[pivot * pitch + step]);
        for (to, from) in scaled.chunks_exact_mut(lanes).zip(rows[pivot * pitch..].chunks_exact(lanes)) {
            by.times(simd, scale, S::u8s::from_slice(simd, from)).store_slice(to);
        }
        rows.copy_within(step * pitch..(step + 1) * pitch, pivot * pitch);
        // The 1 clears a row's factor, and the rest puts the inverse's entry in its place.
        scaled[step] = 1 ^ scale;
        for row in rows.chunks_exact_mut(pitch) {
            let factor = row[step];
            for (to, from) in row.chunks_exact_mut(lanes).zip(scaled.chunks_exact(lanes)) {
                (S::u8s::from_slice(simd, to) ^ by.times(simd, factor, S::u8s::from_slice(simd, from))).store_slice(to);
            }
        }
        scaled[step] = scale;
        rows[step * pitch..][..pitch].copy_from_slice(&scaled);
    }
    // Swapping the matrix's rows has swapped the inverse's columns.
    for (to, from) in inverse.chunks_mut(n).zip(rows.chunks(pitch)) {
        origins.iter().zip(from).for_each(|(&origin, &value)| to[origin] = value);
    }
    true
}
