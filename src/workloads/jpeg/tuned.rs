//! The encoder with a lane to a block. Vectors also find each coefficient's size and bits, and which are not zero,
//! so that the serial Huffman coder visits only those.

use std::cell::Cell;

use fearless_simd::prelude::*;

use super::tables::{END_OF_BLOCK, SIXTEEN_ZEROS, Tables, ZIGZAG};
use super::{Geometry, MOST_BLOCK_BYTES, dct};
use crate::cpu::lanes;

const MOST_LANES: usize = 16;
/// The widest line of a chunk, which has an MCU to each lane.
const LINE: usize = 16 * MOST_LANES;

/// A vector of blocks, ready to be coded.
#[derive(Clone, Copy)]
struct Blocks {
    dc: [i32; MOST_LANES],
    /// In zigzag order: a coefficient's bits, above 4 bits of its size.
    values: [[i32; MOST_LANES]; 64],
    /// A bit for each AC coefficient that is not zero, in two halves.
    nonzero: [[i32; MOST_LANES]; 2],
}

thread_local! {
    /// A row before stuffing. It must hold the worst case, and clearing that would take longer than the coding.
    static RAW: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[inline(always)]
pub fn encode_row<S: Simd>(
    simd: S,
    geometry: Geometry,
    tables: &[Tables; 2],
    pixels: &[u8],
    row: usize,
    bytes: &mut Vec<u8>,
) {
    let (Geometry { width, height, channels, scale }, lanes, mut raw) = (geometry, S::i32s::LEN, RAW.take());
    raw.resize(raw.len().max(MOST_BLOCK_BYTES * geometry.row_blocks() + 16), 0);
    let (mut writer, mut last_dc) = (Writer { raw: &mut raw, length: 0, bits: 0, count: 0 }, [0; 3]);
    let reciprocals = tables.map(|tables| tables.quantisers.map(|quantiser| 0.125 / quantiser as f32));
    let (mut planes, lumas) = ([[[0; LINE]; 16]; 3], scale * scale);
    let mut blocks = [Blocks { dc: [0; _], values: [[0; _]; _], nonzero: [[0; _]; _] }; 6];
    for first in (0..geometry.columns()).step_by(lanes) {
        for line in 0..8 * scale {
            let y = (8 * scale * row + line).min(height - 1);
            let [luma, blue, red] = planes.each_mut().map(|plane| &mut plane[line][..8 * scale * lanes]);
            convert(simd, &pixels[y * width * channels..], width, channels, 8 * scale * first, [luma, blue, red]);
        }
        for plane in planes[1..].iter_mut().filter(|_| scale == 2) {
            halve(simd, plane, (height - 16 * row).div_ceil(2));
        }
        for (at, blocks) in blocks.iter_mut().enumerate().take(lumas + channels - 1) {
            let (component, top, left) =
                if at < lumas { (0, at / 2 * 8, at % 2 * 8 * lanes) } else { (at + 1 - lumas, 0, 0) };
            let table = component.min(1);
            quantise(
                simd,
                &planes[component][top..top + 8],
                left,
                &tables[table].quantisers,
                &reciprocals[table],
                blocks,
            );
        }
        for mcu in 0..lanes.min(geometry.columns() - first) {
            for block in 0..lumas {
                let (across, down) = (mcu * scale + block % 2, block / 2);
                if 8 * (first * scale + across) < width && 8 * (row * scale + down) < height {
                    writer.block(&tables[0], &blocks[2 * down + across / lanes], across % lanes, &mut last_dc[0]);
                } else {
                    writer.put(tables[0].codes[0][0], 0);
                    writer.put(tables[0].codes[1][END_OF_BLOCK], 0);
                }
            }
            for component in 1..channels {
                writer.block(&tables[1], &blocks[lumas + component - 1], mcu, &mut last_dc[component]);
            }
        }
    }
    writer.put(0x7f << 8 | 7, 0);
    let length = writer.length;
    for part in raw[..length].chunks(16) {
        match part.iter().fold(false, |found, &byte| found | (byte == 0xff)) {
            false => bytes.extend_from_slice(part),
            true => part.iter().for_each(|&byte| bytes.extend_from_slice(&[byte, 0][..1 + usize::from(byte == 0xff)])),
        }
    }
    RAW.set(raw);
}

/// One line of each component, from pixel `first` of `row` on.
#[inline(always)]
fn convert<S: Simd>(simd: S, row: &[u8], width: usize, channels: usize, first: usize, mut lines: [&mut [i32]; 3]) {
    let (lanes, count, mut padded) = (S::i32s::LEN, lines[0].len(), None);
    let mut row = &row[first * channels..];
    if first + count > width || row.len() < count * channels + S::u8s::LEN {
        let padded = padded.insert([0; 4 * LINE]);
        for (x, to) in padded.chunks_mut(channels).take(count).enumerate() {
            to.iter_mut().zip(&row[x.min(width - 1 - first) * channels..]).for_each(|(to, &from)| *to = from);
        }
        row = padded;
    }
    let spread = S::u8s::from_fn(simd, |lane| (lane / 4 * channels + lane % 4) as u8);
    for x in (0..count).step_by(lanes) {
        lanes::prefetch(row, (count + x) * channels);
        let pixel: S::i32s = lanes::load(simd, row, x * channels).swizzle_dyn(spread).bitcast();
        if channels == 1 {
            ((pixel & 0xff) - 128).store_slice(&mut lines[0][x..x + lanes]);
            continue;
        }
        for (which, line) in lines.iter_mut().enumerate() {
            dct::component(which, [pixel & 0xff, (pixel >> 8) & 0xff, (pixel >> 16) & 0xff])
                .store_slice(&mut line[x..x + lanes]);
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, line: &[i32], at: usize) -> S::i32s {
    S::i32s::from_slice(simd, &line[at..at + S::i32s::LEN])
}

/// To 4:2:0, in place. Lines past the first `real` repeat the last of those.
#[inline(always)]
fn halve<S: Simd>(simd: S, plane: &mut [[i32; LINE]; 16], real: usize) {
    let (lanes, rounding) = (S::i32s::LEN, S::i32s::from_fn(simd, |lane| 1 + lane as i32 % 2));
    for y in 0..real.min(8) {
        for x in (0..8 * lanes).step_by(lanes) {
            let left = load(simd, &plane[2 * y], 2 * x) + load(simd, &plane[2 * y + 1], 2 * x);
            let (even, odd) = left
                .deinterleave(load(simd, &plane[2 * y], 2 * x + lanes) + load(simd, &plane[2 * y + 1], 2 * x + lanes));
            ((even + odd + rounding) >> 2).store_slice(&mut plane[y][x..x + lanes]);
        }
    }
    (real..8).for_each(|y| plane[y] = plane[y - 1]);
}

/// The neighbouring blocks that start at `left` in these eight lines.
#[inline(always)]
fn quantise<S: Simd>(
    simd: S,
    lines: &[[i32; LINE]],
    left: usize,
    quantisers: &[i32; 64],
    reciprocals: &[f32; 64],
    blocks: &mut Blocks,
) {
    let (lanes, zero) = (S::i32s::LEN, S::i32s::splat(simd, 0));
    let mut block = [zero; 64];
    for (line, row) in lines.iter().zip(block.as_chunks_mut::<8>().0) {
        for (at, vector) in row.iter_mut().enumerate() {
            *vector = load(simd, line, left + at * lanes);
        }
        for _ in 0..3 {
            let before = *row;
            for at in 0..4 {
                (row[at], row[at + 4]) = before[2 * at].deinterleave(before[2 * at + 1]);
            }
        }
    }
    dct::transform(&mut block);
    for (half, nonzero) in blocks.nonzero.iter_mut().enumerate() {
        let mut mask = zero;
        for rank in 32 * half..32 * half + 32 {
            let value = block[ZIGZAG[rank]];
            // The added half keeps the product clear of a whole number, so truncating it divides exactly.
            let scaled =
                (value.abs().to_float::<S::f32s>() + (4.0 * quantisers[rank] as f32 + 0.5)) * reciprocals[rank];
            let (magnitude, sign): (S::i32s, _) = (scaled.to_int(), value >> 31);
            if rank == 0 {
                ((magnitude ^ sign) - sign).store_slice(&mut blocks.dc[..lanes]);
                continue;
            }
            // A float's exponent is its size in bits. Where the coefficient is zero, nothing reads it.
            let size = (scaled.bitcast::<S::i32s>() >> 23) - 126;
            ((magnitude ^ sign) << 4 | size).store_slice(&mut blocks.values[rank][..lanes]);
            mask |= magnitude.simd_gt(0).select(S::i32s::splat(simd, 1 << (rank % 32)), zero);
        }
        mask.store_slice(&mut nonzero[..lanes]);
    }
}

struct Writer<'a> {
    raw: &'a mut [u8],
    length: usize,
    /// The lowest `count` are not yet a whole byte.
    bits: u64,
    count: u32,
}

impl Writer<'_> {
    /// A code of [`Tables`], and a value of [`Blocks`]. It always stores 8 bytes, and so has no branch.
    #[inline(always)]
    fn put(&mut self, code: u32, value: i32) {
        let size = value as u32 & 15;
        let (bits, count) = (code >> 8 << size | (value >> 4) as u32 & ((1 << size) - 1), (code & 0xff) + size);
        (self.bits, self.count) = (self.bits << count | u64::from(bits), self.count + count);
        self.raw[self.length..self.length + 8].copy_from_slice(&self.bits.rotate_right(self.count).to_be_bytes());
        (self.length, self.count) = (self.length + self.count as usize / 8, self.count % 8);
    }

    #[inline(always)]
    fn block(&mut self, tables: &Tables, blocks: &Blocks, lane: usize, last_dc: &mut i32) {
        let ([dc, ac], lane) = (&tables.codes, lane % MOST_LANES);
        let difference = blocks.dc[lane] - std::mem::replace(last_dc, blocks.dc[lane]);
        let size = (i32::BITS - difference.abs().leading_zeros()) as i32;
        self.put(dc[size as usize], (difference + (difference >> 31)) << 4 | size);
        let (mut rest, mut next) =
            (u64::from(blocks.nonzero[0][lane] as u32) | (blocks.nonzero[1][lane] as u64) << 32, 1);
        while rest != 0 {
            let rank = rest.trailing_zeros() as usize;
            let (zeros, value) = (rank - next, blocks.values[rank][lane]);
            for _ in 0..zeros / 16 {
                self.put(ac[SIXTEEN_ZEROS], 0);
            }
            self.put(ac[zeros % 16 * 16 + (value & 15) as usize], value);
            (rest, next) = (rest & (rest - 1), rank + 1);
        }
        if next < 64 {
            self.put(ac[END_OF_BLOCK], 0);
        }
    }
}
