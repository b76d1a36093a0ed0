//! The lifting steps with a vector to a row of a block, on a few blocks at a time so that all stays in the L1 cache.

use fearless_simd::prelude::*;
use fearless_simd::{i16x8, i16x16, i32x16};

use super::lifting::{BLOCK_COLUMNS, BLOCK_ROWS, Band, DIRECTIONS, Plane, TAPS};

const CHUNK: usize = 8 * BLOCK_COLUMNS;
/// A chunk's pixels start so far into a line, to leave room for the taps.
const LEFT: usize = 4;
const LINE: usize = CHUNK + 2 * BLOCK_COLUMNS;

type Lines = [[i32; LINE]; BLOCK_ROWS + 1];

#[inline(always)]
fn load<S: Simd>(simd: S, line: &[i32], at: usize) -> i32x16<S> {
    i32x16::from_slice(simd, &line[at..at + BLOCK_COLUMNS])
}

/// The value at `direction` quarters right of each pixel from `x` on.
#[inline(always)]
fn interpolate<S: Simd>(simd: S, line: &[i32; LINE], x: usize, direction: i8) -> i32x16<S> {
    let (taps, first) = (TAPS[direction as usize & 3], (x + LEFT - 3).wrapping_add_signed(isize::from(direction) >> 2));
    if direction & 3 == 0 {
        return load(simd, line, first + 3) << 6;
    }
    let (line, mut sum) = (&line[first..first + BLOCK_COLUMNS + 7], i32x16::splat(simd, 0));
    for (at, tap) in taps.into_iter().enumerate() {
        sum += load(simd, line, at) * tap;
    }
    sum
}

/// Pixels past either end repeat the last one.
#[inline(always)]
fn widen(row: &[i16], first: usize, line: &mut [i32; LINE]) {
    let skipped = LEFT.saturating_sub(first);
    let from = &row[first + skipped - LEFT..];
    line[..skipped].fill(row[0].into());
    line[skipped..].iter_mut().zip(from).for_each(|(to, &from)| *to = from.into());
    line[LINE.min(skipped + from.len())..].fill(row[row.len() - 1].into());
}

#[inline(always)]
pub fn lift<S: Simd>(simd: S, band: &mut Band) {
    let Band { step, source, base, top, chooses, .. } = *band;
    let (columns, rows) = (source.columns, band.lifted.len() / source.columns);
    let (mut lines, mut bases): (Lines, Lines) = ([[0; LINE]; _], [[0; LINE]; _]);
    // Each quarter of each pixel, from the pixel before the chunk on.
    let mut quarters: [Lines; 4] = [lines; 4];
    for (first, directions) in (0..).step_by(CHUNK).zip(band.directions.chunks_mut(CHUNK / BLOCK_COLUMNS)) {
        for row in 0..=rows {
            widen(source.row(top + row as isize + step.above), first, &mut lines[row]);
            bases[row].iter_mut().zip(&base.row(top + row as isize)[first..]).for_each(|(to, &from)| *to = from.into());
            for x in (0..=CHUNK).step_by(BLOCK_COLUMNS).filter(|_| chooses) {
                for (quarter, direction) in quarters.iter_mut().zip([-4, -3, -2, -1]) {
                    interpolate(simd, &lines[row], x, direction).store_slice(&mut quarter[row][x..x + BLOCK_COLUMNS]);
                }
            }
        }
        for (x, direction) in (0..).step_by(BLOCK_COLUMNS).zip(directions) {
            let count = BLOCK_COLUMNS.min(columns - first - x);
            if chooses {
                *direction = choose(simd, &quarters, &bases[..rows], x, count);
            }
            for row in 0..rows {
                let sum =
                    interpolate(simd, &lines[row], x, *direction) + interpolate(simd, &lines[row + 1], x, -*direction);
                let (low, high) =
                    (load(simd, &bases[row], x) + ((sum + step.rounding) >> step.shift) * step.sign).split();
                let (lifted, to): (i16x16<S>, _) = (low.narrow(high), &mut band.lifted[row * columns + first + x..]);
                match count {
                    BLOCK_COLUMNS => lifted.store_slice(&mut to[..BLOCK_COLUMNS]),
                    _ => to[..count].copy_from_slice(&{ lifted }.as_slice()[..count]),
                }
            }
        }
    }
}

/// The direction that leaves the least absolute residual in the first `count` columns.
#[inline(always)]
fn choose<S: Simd>(simd: S, quarters: &[Lines; 4], odd: &[[i32; LINE]], x: usize, count: usize) -> i8 {
    let (x, mut costs) = (x.min(CHUNK), [i32x16::splat(simd, 0); DIRECTIONS.len()]);
    for (row, odd) in odd.iter().enumerate().take(BLOCK_ROWS) {
        for (cost, direction) in costs.iter_mut().zip(DIRECTIONS) {
            let (above, below) = ((4 + direction) as usize, (4 - direction) as usize);
            let above = load(simd, &quarters[above % 4][row], x + above / 4);
            let below = load(simd, &quarters[below % 4][row + 1], x + below / 4);
            *cost += (load(simd, odd, x) - ((above + below) >> 7)).abs();
        }
    }
    let (mask, mut best) = (i32x16::from_fn(simd, |lane| -i32::from(lane < count)), (i32::MAX, 0));
    for (cost, direction) in costs.into_iter().zip(DIRECTIONS) {
        let cost = (cost & mask).reduce_sum();
        if cost < best.0 {
            best = (cost, direction);
        }
    }
    best.1
}

/// Like the textbook's, in squares of 8×8.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, from: Plane, first: usize, to: &mut [i16], pitch: usize) {
    let columns = to.len().div_ceil(pitch);
    if !from.rows.is_multiple_of(8) || !columns.is_multiple_of(8) {
        return super::textbook::transpose(from, first, to, pitch);
    }
    for top in (0..from.rows).step_by(8) {
        for left in (0..columns).step_by(8) {
            let mut square = [i16x8::splat(simd, 0); 8];
            for (row, vector) in square.iter_mut().enumerate() {
                *vector = i16x8::from_slice(simd, &from.values[(top + row) * from.pitch + first + left..][..8]);
            }
            for _ in 0..3 {
                let before = square;
                for row in 0..4 {
                    (square[2 * row], square[2 * row + 1]) = before[row].interleave(before[row + 4]);
                }
            }
            for (column, vector) in square.into_iter().enumerate() {
                vector.store_slice(&mut to[(left + column) * pitch + top..][..8]);
            }
        }
    }
}
