//! The histograms of `histograms.rs`, with the gradients taken a vector at a time.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::LENGTH;
use super::extrema::subtract;
use super::histograms::{DIRECTIONS, Window};

/// Room for a row of the widest window, and a vector more.
const ROW: usize = 96;
/// Of x, x³ and so on, for an arctangent within 10⁻⁵ up to x = 1. Abramowitz and Stegun, 4.4.47.
const ARCTANGENT: [f32; 5] = [0.999_866, -0.330_299_5, 0.180_141, -0.085_133, 0.020_835_1];

/// The gradients of one row of a window.
struct Row<'a> {
    window: &'a Window<'a>,
    /// The Gaussian is the product of one across and one down. Both start at `first`.
    weights: [f32; ROW],
    first: isize,
    lengths: [f32; ROW],
    angles: [f32; ROW],
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn new(window: &'a Window<'a>) -> Self {
        let ends = [&window.columns, &window.rows].map(|span| span.end().max(&-span.start()).unsigned_abs());
        let (radius, mut weights) = (ends[0].max(ends[1]), [0.0; ROW]);
        for offset in 0..=radius {
            let weight = (window.falloff * (offset * offset) as f32).exp();
            (weights[radius - offset], weights[radius + offset]) = (weight, weight);
        }
        Self { window, weights, first: -(radius as isize), lengths: [0.0; ROW], angles: [0.0; ROW] }
    }

    /// Returns how many gradients there are.
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, down: isize, columns: RangeInclusive<isize>) -> usize {
        let (&Window { values, width, centre, .. }, left) = (self.window, *columns.start());
        let count = (columns.end() + 1 - left).max(0) as usize;
        let from = |step: isize| &values[centre.wrapping_add_signed(down * width + left + step)..];
        for at in (0..count).step_by(S::f32s::LEN) {
            let (x, y) = (subtract(simd, from(1), from(-1), at), subtract(simd, from(-width), from(width), at));
            let weights = S::f32s::from_slice(simd, &self.weights[(left - self.first) as usize + at..][..S::f32s::LEN]);
            let length = x.mul_add(x, y * y).sqrt() * weights * self.weights[(down - self.first) as usize];
            length.store_slice(&mut self.lengths[at..at + S::f32s::LEN]);
            angle::<S>(simd, x, y).store_slice(&mut self.angles[at..at + S::f32s::LEN]);
        }
        count
    }
}

/// In turns, from ½ to 1½.
#[inline(always)]
fn angle<S: Simd>(simd: S, x: S::f32s, y: S::f32s) -> S::f32s {
    let ratio = x.abs().min(y.abs()) / x.abs().max(y.abs()).max(f32::MIN_POSITIVE);
    let mut sum = S::f32s::splat(simd, 0.0);
    for factor in ARCTANGENT.into_iter().rev() {
        sum = sum.mul_add(ratio * ratio, factor / TAU);
    }
    let turns = sum * ratio;
    let turns = y.abs().simd_gt(x.abs()).select(-turns + 0.25, turns);
    x.simd_lt(0.0).select(-turns + 0.5, turns).copysign(y) + 1.0
}

#[inline(always)]
pub fn directions<S: Simd>(simd: S, window: &Window) -> [f32; DIRECTIONS] {
    // Two turns' worth of bins save a remainder.
    let (mut row, mut bins) = (Row::new(window), [0.0; 2 * DIRECTIONS]);
    for down in window.rows.clone() {
        let count = row.fill(simd, down, window.columns.clone());
        for (length, angle) in row.lengths.iter().zip(&row.angles[..count]) {
            bins[(angle * DIRECTIONS as f32 + 0.5) as u8 as usize] += length;
        }
    }
    std::array::from_fn(|at| bins[at] + bins[at + DIRECTIONS])
}

/// A gradient's eight shares go as one vector to the corner before it, and are dealt out at the end.
#[inline(always)]
pub fn cells<S: Simd>(simd: S, window: &Window, orientation: f32) -> [f32; LENGTH] {
    let (mut row, mut corners) = (Row::new(window), [[0.0; 8]; 5 * 5 * 8]);
    let (sine, cosine) = (orientation * TAU).sin_cos();
    let (sine, cosine, lanes) = (sine / window.cell, cosine / window.cell, S::f32s::LEN);
    let is_after: [f32x8<S>; 3] = [4, 2, 1].map(|bit| f32x8::from_fn(simd, |lane| f32::from(lane & bit != 0)));
    let (mut places, mut parts) = ([0; ROW], [[0.0; ROW]; 3]);
    for down in window.rows.clone() {
        // Where the row crosses the turned square.
        let (mut left, mut right) = (*window.columns.start() as f32, *window.columns.end() as f32);
        let starts = [down as f32 * cosine, -down as f32 * sine];
        for (start, slope) in starts.into_iter().zip([sine, cosine]) {
            let ends = [(-2.5 - start) / slope, (2.5 - start) / slope];
            (left, right) = (left.max(ends[0].min(ends[1]).ceil()), right.min(ends[0].max(ends[1]).floor()));
        }
        if left > right {
            continue;
        }
        let count = row.fill(simd, down, left as isize..=right as isize);
        for at in (0..count).step_by(lanes) {
            let across = S::f32s::from_fn(simd, |lane| lane as f32) + (left + at as f32);
            let exact = [
                across.mul_add(sine, starts[0] + 2.5).max(0.0).min(4.999_99),
                across.mul_add(cosine, starts[1] + 2.5).max(0.0).min(4.999_99),
                (S::f32s::from_slice(simd, &row.angles[at..at + lanes]) + (1.0 - orientation)) * 8.0,
            ];
            for axis in 0..3 {
                (exact[axis] - exact[axis].floor()).store_slice(&mut parts[axis][at..at + lanes]);
            }
            let cell: S::i32s = (exact[0].floor() * 40.0 + exact[1].floor() * 8.0).to_int();
            (cell + (exact[2].to_int::<S::i32s>() & 7)).store_slice(&mut places[at..at + lanes]);
        }
        for at in 0..count {
            let mut shares = f32x8::splat(simd, row.lengths[at]);
            for axis in 0..3 {
                shares *= (is_after[axis] * 2.0 - 1.0).mul_add(parts[axis][at], -is_after[axis] + 1.0);
            }
            let corner = &mut corners[places[at] as usize];
            (f32x8::from_slice(simd, corner) + shares).store_slice(corner);
        }
    }
    let mut bins = [0.0; LENGTH];
    for (cell, bins) in bins.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        for side in 0..4 {
            let corners = &corners[(cell / 4 + 1 - side / 2) * 40 + (cell % 4 + 1 - side % 2) * 8..][..8];
            for direction in 0..8 {
                bins[direction] += corners[direction][2 * side] + corners[(direction + 7) % 8][2 * side + 1];
            }
        }
    }
    bins
}
