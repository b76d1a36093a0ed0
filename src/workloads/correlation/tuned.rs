//! The tuned CPU engines.

use fearless_simd::Level;
use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::RUN;
use crate::cpu::fft::{self, Transform};
use crate::cpu::{Buffer, ThreadPool, dispatch, lanes};
use crate::workloads::simple::{Array, CpuEngine};

/// A register tile has so many vectors of lags, and takes so many samples at once, a vector's length apart.
const TILE: [usize; 2] = [8, 4];
/// The lags of the widest tile.
const TASK_LAGS: usize = TILE[0] * 16;
/// Longer blocks would leave a core's L2.
const LONGEST_BLOCK: usize = 1 << 15;
const COPIED: usize = 1 << 14;

/// Runs `correlate` with the longer signal first. Swapping the signals reverses the lags.
fn longer_first(
    path: String,
    mut correlate: impl FnMut(&ThreadPool, [&[f32]; 2], &mut [f32]) + Send + 'static,
) -> CpuEngine<'static> {
    CpuEngine::new(path, move |pool, inputs: &[Array], outputs| {
        let (x, y, values) = (inputs[0].values(), inputs[1].values(), outputs[0].values_mut());
        correlate(pool, if x.len() < y.len() { [y, x] } else { [x, y] }, values);
        if x.len() < y.len() {
            values.reverse();
        }
        Ok(())
    })
}

pub fn direct(level: Level, lengths: [usize; 2]) -> CpuEngine<'static> {
    let short = lengths[0].min(lengths[1]);
    let mut padded = [lengths[0] + lengths[1] + short + TASK_LAGS + RUN, short + RUN].map(Buffer::zeros);
    longer_first(lanes::name(level).into(), move |pool, [x, y], values| {
        let copy = |part, to: &mut [f32]| to.copy_from_slice(&x[part * COPIED..][..to.len()]);
        pool.for_rows(&mut padded[0][short - 1..][..x.len()], COPIED, COPIED, copy);
        padded[1][..short].copy_from_slice(y);
        pool.for_rows(values, TASK_LAGS, TASK_LAGS * short / 16, |task, values| {
            // The samples of `y` that meet `x` at any of these lags.
            let first = task * TASK_LAGS;
            let samples = short.saturating_sub(first + TASK_LAGS)..short.min(x.len() + short - 1 - first);
            let (x, y) = (&padded[0][first + samples.start..], &padded[1][samples.start..]);
            dispatch!(level, simd => sum_lags(simd, x, y, samples.len(), values));
        });
    })
}

/// Each load of `x` serves up to four products, since most such loads cross a cache line.
#[inline(always)]
fn sum_lags<S: Simd>(simd: S, x: &[f32], y: &[f32], samples: usize, values: &mut [f32]) {
    let lanes = S::f32s::LEN;
    for (tile, values) in values.chunks_mut(TILE[0] * lanes).enumerate() {
        let mut totals = [0f64; TASK_LAGS];
        for run in (0..samples).step_by(RUN) {
            let mut sums = [S::f32s::splat(simd, 0.0); TILE[0]];
            for group in (run..samples.min(run + RUN)).step_by(TILE[1] * lanes) {
                let x = &x[tile * TILE[0] * lanes + group..][..(TILE[0] + TILE[1]) * lanes];
                let y = &y[group..][..TILE[1] * lanes];
                for offset in 0..lanes {
                    let factors = [y[offset], y[lanes + offset], y[2 * lanes + offset], y[3 * lanes + offset]];
                    // The compiler would not unroll a loop this long, and the sums would leave their registers.
                    macro_rules! for_vectors {
                        ($($vector:literal)*) => {$(
                            let loaded = S::f32s::from_slice(simd, &x[$vector * lanes + offset..][..lanes]);
                            for (sample, &factor) in factors.iter().enumerate() {
                                if let Some(sum) = sums.get_mut(usize::wrapping_sub($vector, sample)) {
                                    *sum = loaded.mul_add(factor, *sum);
                                }
                            }
                        )*};
                    }
                    for_vectors!(0 1 2 3 4 5 6 7 8 9 10);
                }
            }
            for (totals, sum) in totals.chunks_exact_mut(lanes).zip(sums) {
                totals.iter_mut().zip(sum.as_slice()).for_each(|(total, &sum)| *total += f64::from(sum));
            }
        }
        values.iter_mut().zip(totals).for_each(|(value, total)| *value = total as f32);
    }
}

pub fn by_fft(level: Level, lengths: [usize; 2]) -> CpuEngine<'static> {
    let (short, lags) = (lengths[0].min(lengths[1]), lengths[0] + lengths[1] - 1);
    if 2 * short <= LONGEST_BLOCK {
        let enough = (lags.div_ceil(2) + short).min(8 * short.max(256));
        in_blocks(level, short, enough.next_power_of_two().min(LONGEST_BLOCK))
    } else {
        whole(level, lags.next_power_of_two() / 2)
    }
}

/// Overlap-save, with two blocks as the real and the imaginary part of each transform.
fn in_blocks(level: Level, short: usize, block: usize) -> CpuEngine<'static> {
    let (transform, hop) = (Transform::new(block), block + 1 - short);
    longer_first(format!("rustfft, overlap-save in blocks of {block}"), move |pool, [x, y], values| {
        let mut filter = Vec::from_iter(y.iter().map(|&sample| Complex32::from(sample / block as f32)));
        filter.resize(block, Complex32::ZERO);
        transform.forward(&mut filter, &mut Vec::new());
        filter.iter_mut().for_each(|value| *value = value.conj());
        let pairs = values.len().div_ceil(2 * hop).div_ceil(4 * pool.threads());
        pool.for_rows(values, 2 * hop * pairs, 16 * block, |task, values| {
            let (mut pair, mut scratch) = (vec![Complex32::ZERO; block], Vec::new());
            for (values, at) in values.chunks_mut(2 * hop).zip(task * pairs..) {
                let first = (2 * hop * at) as isize + 1 - short as isize;
                pack(&mut pair, x, [first, first + hop as isize]);
                transform.forward(&mut pair, &mut scratch);
                fft::multiply(level, &mut pair, &filter);
                transform.inverse(&mut pair, &mut scratch);
                let (real, imaginary) = values.split_at_mut(hop.min(values.len()));
                real.iter_mut().zip(&pair).for_each(|(value, pair)| *value = pair.re);
                imaginary.iter_mut().zip(&pair).for_each(|(value, pair)| *value = pair.im);
            }
        });
    })
}

/// The real and the imaginary parts are the signal from these two places on, with zeros outside it.
fn pack(values: &mut [Complex32], signal: &[f32], firsts: [isize; 2]) {
    let inside = firsts.map(|first| signal.get(usize::try_from(first).ok()?..)?.get(..values.len()));
    if let [Some(real), Some(imaginary)] = inside {
        return values
            .iter_mut()
            .zip(real.iter().zip(imaginary))
            .for_each(|(to, (&re, &im))| *to = Complex32::new(re, im));
    }
    values.fill(Complex32::ZERO);
    let [real, imaginary] = firsts.map(|first| {
        ((-first).clamp(0, values.len() as isize) as usize, signal.get(first.max(0) as usize..).unwrap_or_default())
    });
    values[real.0..].iter_mut().zip(real.1).for_each(|(to, &sample)| to.re = sample);
    values[imaginary.0..].iter_mut().zip(imaginary.1).for_each(|(to, &sample)| to.im = sample);
}

/// A right-angle convolution: a real one of twice the `length` is a complex one whose values turn by a quarter turn in
/// all. Each transform is in four steps, so that threads share it and its parts stay in their caches.
fn whole(level: Level, length: usize) -> CpuEngine<'static> {
    let rows = 1 << (length.ilog2() / 2 - 1);
    let width = length / rows;
    let (down, across) = (Transform::new(rows), Transform::new(width));
    let (mut spectra, mut reversed) = ([2 * length; 2].map(Buffer::zeros), Vec::new());
    CpuEngine::new("rustfft, right-angle convolution in four steps", move |pool, inputs, outputs| {
        let [of_x, of_y] = spectra.each_mut().map(|spectrum| bytemuck::cast_slice_mut::<_, Complex32>(spectrum));
        let weights = |sign: f64| [0.0, sign * 0.25 / rows as f64, 0.0];
        let twiddles =
            |sign: f64, column: usize| [0.25, -1.0, 0.0].map(|turns| sign * turns * column as f64 / length as f64);
        let y = inputs[1].values::<f32>();
        reversed.resize(y.len(), 0.0);
        pool.for_rows(&mut reversed, COPIED, COPIED, |part, to| {
            to.iter_mut().zip(y.iter().rev().skip(part * COPIED)).for_each(|(to, from)| *to = from / length as f32);
        });
        for (signal, spectrum) in [(inputs[0].values(), &mut *of_x), (&reversed[..], &mut *of_y)] {
            let firsts = |row: usize| [row * width, row * width + length].map(|first| first as isize);
            pool.for_rows(spectrum, width, width, |row, values| pack(values, signal, firsts(row)));
            fft::map_columns(pool, None, spectrum, width, &|column, values, scratch| {
                fft::rotate(level, values, 0, weights(1.0));
                down.forward(values, scratch);
                fft::rotate(level, values, 0, twiddles(1.0, column));
            });
        }
        let mut pairs = Vec::from_iter(of_x.chunks_mut(4 * width).zip(of_y.chunks_mut(4 * width)));
        pool.for_rows(&mut pairs, 1, 64 * width, |_, pair| {
            let ((x, y), scratch) = (&mut pair[0], &mut Vec::new());
            for (x, y) in x.chunks_mut(width).zip(y.chunks_mut(width)) {
                across.forward(x, scratch);
                across.forward(y, scratch);
                fft::multiply(level, x, y);
                across.inverse(x, scratch);
            }
        });
        fft::map_columns(pool, None, of_x, width, &|column, values, scratch| {
            fft::rotate(level, values, 0, twiddles(-1.0, column));
            down.inverse(values, scratch);
            fft::rotate(level, values, 0, weights(-1.0));
        });
        pool.for_rows(outputs[0].values_mut::<f32>(), width, width, |row, values| {
            let pairs = values.iter_mut().zip(&of_x[row % rows * width..]);
            pairs.for_each(|(value, pair)| *value = if row < rows { pair.re } else { pair.im });
        });
        Ok(())
    })
}
