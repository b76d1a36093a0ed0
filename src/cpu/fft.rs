//! Fourier transforms through `rustfft`, and the passes that go between them.

use std::sync::Arc;

use fearless_simd::Level;
use num_complex::{Complex, Complex32};
use rustfft::algorithm::Radix4;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use super::disjoint::Columns;
use super::{ThreadPool, dispatch, prefetch};

/// The columns that are gathered at once: two cache lines of each row.
const STRIP: usize = 16;
const ROWS_AHEAD: usize = 8;
const BANDS_A_THREAD: usize = 4;

/// Both directions of one length. The inverse does not divide by it.
pub struct Transform<T = f32>([Arc<dyn Fft<T>>; 2]);

impl Transform {
    pub fn new(length: usize) -> Self {
        let mut planner = FftPlanner::new();
        Self([planner.plan_fft_forward(length), planner.plan_fft_inverse(length)])
    }
}

impl Transform<f64> {
    /// For references, of a power of two. It shares no algorithm with the planner's, and is quicker to compile.
    pub fn precise(length: usize) -> Self {
        Self(
            [FftDirection::Forward, FftDirection::Inverse]
                .map(|direction| Arc::new(Radix4::new(length, direction)) as _),
        )
    }
}

impl<T: FftNum> Transform<T> {
    /// `scratch` grows as needed.
    pub fn forward(&self, values: &mut [Complex<T>], scratch: &mut Vec<Complex<T>>) {
        run(self.0[0].as_ref(), values, scratch);
    }

    pub fn inverse(&self, values: &mut [Complex<T>], scratch: &mut Vec<Complex<T>>) {
        run(self.0[1].as_ref(), values, scratch);
    }
}

fn run<T: FftNum>(fft: &dyn Fft<T>, values: &mut [Complex<T>], scratch: &mut Vec<Complex<T>>) {
    scratch.resize(fft.get_inplace_scratch_len().max(scratch.len()), Complex::new(T::zero(), T::zero()));
    fft.process_with_scratch(values, scratch);
}

/// Takes a column's index, its values side by side, and scratch for a transform.
type OnColumn<'a, T> = dyn Fn(usize, &mut [Complex<T>], &mut Vec<Complex<T>>) + Sync + 'a;

/// Changes each column of `matrix`. With `source` the columns start from that, followed by zeros.
pub fn map_columns<T: FftNum>(
    pool: &ThreadPool,
    source: Option<&[Complex<T>]>,
    matrix: &mut [Complex<T>],
    width: usize,
    body: &OnColumn<T>,
) {
    let (rows, zero) = (matrix.len() / width, Complex::new(T::zero(), T::zero()));
    // Columns that lay a power of two apart would share their cache sets.
    let pitch = rows + 8;
    let mut bands = Columns::split(matrix, width, STRIP, BANDS_A_THREAD * pool.threads());
    pool.for_rows(&mut bands, 1, usize::MAX, |_, band| {
        let (columns, band, mut scratch) = (band[0].columns(), &mut band[0], Vec::new());
        let mut strip = vec![zero; STRIP.min(columns.len()) * pitch];
        for first in columns.clone().step_by(STRIP) {
            let count = STRIP.min(columns.end - first);
            let (within, filled) = (first - columns.start, source.map_or(rows, |source| source.len() / width));
            for row in 0..filled {
                let ahead = (row + ROWS_AHEAD).min(filled - 1);
                let from = if let Some(source) = source {
                    prefetch(&source[ahead * width + first..][..count]);
                    &source[row * width + first..][..count]
                } else {
                    prefetch(&band.row(ahead)[within..][..count]);
                    &band.row(row)[within..][..count]
                };
                from.iter().enumerate().for_each(|(at, &value)| strip[at * pitch + row] = value);
            }
            for (at, column) in strip.chunks_mut(pitch).take(count).enumerate() {
                column[filled..].fill(zero);
                body(first + at, &mut column[..rows], &mut scratch);
            }
            for row in 0..rows {
                prefetch(&band.row((row + ROWS_AHEAD).min(rows - 1))[within..][..count]);
                let to = &mut band.row(row)[within..][..count];
                to.iter_mut().enumerate().for_each(|(at, value)| *value = strip[at * pitch + row]);
            }
        }
    });
}

pub fn multiply(level: Level, values: &mut [Complex32], factors: &[Complex32]) {
    dispatch!(level, _ => multiply_all(values, factors));
}

#[inline(always)]
fn multiply_all(values: &mut [Complex32], factors: &[Complex32]) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}

/// Turns the value at `x`, which counts from `first`, by `turns[0] + turns[1] x + turns[2] x²` whole turns.
pub fn rotate(level: Level, values: &mut [Complex32], first: i32, turns: [f64; 3]) {
    dispatch!(level, _ => rotate_all(values, first, turns));
}

#[inline(always)]
fn rotate_all(values: &mut [Complex32], first: i32, turns: [f64; 3]) {
    /// Adding this leaves no bits for a fraction.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    for (at, value) in values.iter_mut().enumerate() {
        let x = f64::from(first.wrapping_add(at as i32));
        let turn = turns[0] + x * (turns[1] + x * turns[2]);
        // Taylor's series at half the angle, which is at most a quarter turn.
        let half = std::f32::consts::PI * (turn - ((turn + ROUNDER) - ROUNDER)) as f32;
        let square = half * half;
        let (mut sine, mut cosine) = (1.0, 1.0 - square * (1.0 / 132.0));
        for term in [10.0, 8.0, 6.0, 4.0, 2.0f32] {
            sine = 1.0 - square * (term * (term + 1.0)).recip() * sine;
            cosine = 1.0 - square * (term * (term - 1.0)).recip() * cosine;
        }
        sine *= half;
        *value *= Complex32::new(cosine * cosine - sine * sine, 2.0 * sine * cosine);
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex64;
    use proptest::prelude::*;

    use super::*;
    use crate::cpu::lanes;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(32))]

        #[test]
        fn rotations_stay_exact_after_many_turns(turns in prop::array::uniform3(-50.0..50.0f64), first in -999..999) {
            for level in lanes::present() {
                let mut values = [Complex32::ONE; 77];
                rotate(level, &mut values, first, turns);
                for (value, x) in values.iter().zip((first..).map(f64::from)) {
                    let right = Complex64::cis(std::f64::consts::TAU * (turns[0] + x * (turns[1] + x * turns[2])).fract());
                    prop_assert!((Complex64::new(value.re.into(), value.im.into()) - right).norm() < 1e-6);
                }
            }
        }
    }
}
