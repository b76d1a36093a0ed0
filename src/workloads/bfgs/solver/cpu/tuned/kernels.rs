//! A dense layer's three products and its activation, on a block of samples that lie side by side in vectors.

use crate::cpu::{Simd64, maths64};
use crate::nn::Activation;

/// Samples in a block. A layer of a few dozen units then stays in the L1 cache.
pub const BLOCK: usize = 128;
/// Kernels take samples in multiples of this.
pub const GRAIN: usize = 32;
/// Units in a register tile. A layer's lines are padded to a multiple of it.
pub const UNITS: usize = 4;
/// The spare cache line spreads a column of lines over all of the cache's sets.
pub const STRIDE: usize = BLOCK + 8;

/// One unit's value in each sample.
pub type Line = [f64; STRIDE];

/// `panels` holds, for each tile of output units, their biases and then their weights for each input.
#[inline(always)]
pub fn multiply<S: Simd64>(s: S, panels: &[[f64; UNITS]], inputs: &[Line], outputs: &mut [Line], samples: usize) {
    if S::REGISTERS >= 32 {
        multiply_in_tiles::<S, 4>(s, panels, inputs, outputs, samples);
    } else {
        multiply_in_tiles::<S, 2>(s, panels, inputs, outputs, samples);
    }
}

#[inline(always)]
fn multiply_in_tiles<S: Simd64, const VECTORS: usize>(
    s: S,
    panels: &[[f64; UNITS]],
    inputs: &[Line],
    outputs: &mut [Line],
    samples: usize,
) {
    for tile in 0..samples.min(BLOCK) / (VECTORS * S::LANES) {
        let at = |vector: usize| (tile * VECTORS + vector) * S::LANES;
        for (panel, outputs) in panels.chunks_exact(1 + inputs.len()).zip(outputs.as_chunks_mut::<UNITS>().0) {
            let mut sums = [[s.splat(0.0); VECTORS]; UNITS];
            for unit in 0..UNITS {
                sums[unit] = [s.splat(panel[0][unit]); VECTORS];
            }
            for (weights, input) in panel[1..].iter().zip(inputs) {
                for vector in 0..VECTORS {
                    let values = s.load(&input[at(vector)..]);
                    for (sums, &weight) in sums.iter_mut().zip(weights) {
                        sums[vector] = s.mul_add(s.splat(weight), values, sums[vector]);
                    }
                }
            }
            for (output, sums) in outputs.iter_mut().zip(&sums) {
                for (vector, &sum) in sums.iter().enumerate() {
                    s.store(&mut output[at(vector)..], sum);
                }
            }
        }
    }
}

/// `gradient` holds a row for each line of `deltas`, with a column for each line of `inputs`.
#[inline(always)]
pub fn add_weight_gradient<S: Simd64>(
    s: S,
    deltas: &[Line],
    inputs: &[Line],
    gradient: &mut [[f64; UNITS]],
    samples: usize,
) {
    if S::REGISTERS >= 32 {
        add_in_tiles::<S, 4>(s, deltas, inputs, gradient, samples);
    } else {
        add_in_tiles::<S, 2>(s, deltas, inputs, gradient, samples);
    }
}

#[inline(always)]
fn add_in_tiles<S: Simd64, const ROWS: usize>(
    s: S,
    deltas: &[Line],
    inputs: &[Line],
    gradient: &mut [[f64; UNITS]],
    samples: usize,
) {
    let tiles = inputs.as_chunks::<UNITS>().0;
    for (deltas, gradient) in deltas.as_chunks::<ROWS>().0.iter().zip(gradient.chunks_exact_mut(ROWS * tiles.len())) {
        for (tile, inputs) in tiles.iter().enumerate() {
            let mut sums = [[s.splat(0.0); UNITS]; ROWS];
            for vector in 0..samples.min(BLOCK) / S::LANES {
                for (column, input) in inputs.iter().enumerate() {
                    let values = s.load(&input[vector * S::LANES..]);
                    for (sums, delta) in sums.iter_mut().zip(deltas) {
                        sums[column] = s.mul_add(s.load(&delta[vector * S::LANES..]), values, sums[column]);
                    }
                }
            }
            for (row, &sums) in sums.iter().enumerate() {
                let (entries, totals) = (&mut gradient[row * tiles.len() + tile], s.totals(sums));
                *entries =
                    [entries[0] + totals[0], entries[1] + totals[1], entries[2] + totals[2], entries[3] + totals[3]];
            }
        }
    }
}

#[inline(always)]
pub fn add_bias_gradient<S: Simd64>(s: S, deltas: &[Line], gradient: &mut [[f64; UNITS]], samples: usize) {
    for (deltas, entries) in deltas.as_chunks::<UNITS>().0.iter().zip(gradient) {
        let mut sums = [s.splat(0.0); UNITS];
        for vector in 0..samples.min(BLOCK) / S::LANES {
            for (sum, delta) in sums.iter_mut().zip(deltas) {
                *sum = s.add(*sum, s.load(&delta[vector * S::LANES..]));
            }
        }
        entries.iter_mut().zip(s.totals(sums)).for_each(|(entry, total)| *entry += total);
    }
}

/// Replaces each vector of `$lines` by `$value`, in which `$old` is that vector and `$at` its place.
macro_rules! replace {
    ($s:ident, $lines:ident, $samples:ident, |$old:ident, $at:pat_param| $value:expr) => {
        for (unit, line) in $lines.iter_mut().enumerate() {
            for vector in 0..$samples.min(BLOCK) / S::LANES {
                let ($old, $at) = ($s.load(&line[vector * S::LANES..]), (unit, vector * S::LANES));
                $s.store(&mut line[vector * S::LANES..], $value);
            }
        }
    };
}

#[inline(always)]
pub fn activate<S: Simd64>(s: S, activation: Activation, lines: &mut [Line], samples: usize) {
    match activation {
        Activation::Identity => {}
        Activation::Sigmoid => replace!(s, lines, samples, |sum, _| maths64::sigmoid(s, sum)),
        Activation::Tanh => replace!(s, lines, samples, |sum, _| maths64::tanh(s, sum)),
        Activation::Relu => replace!(s, lines, samples, |sum, _| s.max(s.splat(0.0), sum)),
    }
}

/// Carries `deltas` back through the activation whose results were `outputs`.
#[inline(always)]
pub fn carry_back<S: Simd64>(s: S, activation: Activation, outputs: &[Line], deltas: &mut [Line], samples: usize) {
    let one = s.splat(1.0);
    match activation {
        Activation::Identity => {}
        Activation::Sigmoid => replace!(s, deltas, samples, |delta, (unit, at)| {
            let y = s.load(&outputs[unit][at..]);
            s.mul(s.mul(delta, y), s.sub(one, y))
        }),
        Activation::Tanh => replace!(s, deltas, samples, |delta, (unit, at)| {
            let y = s.load(&outputs[unit][at..]);
            s.mul(delta, s.sub(one, s.mul(y, y)))
        }),
        Activation::Relu => replace!(s, deltas, samples, |delta, (unit, at)| {
            s.where_greater(s.load(&outputs[unit][at..]), s.splat(0.0), delta)
        }),
    }
}

/// Sets `misses` to the outputs less the targets in the first `real` samples, and to zero in the rest.
/// Returns the sums of their squares and of their sizes.
#[inline(always)]
pub fn compare<S: Simd64>(s: S, outputs: &[Line], targets: &[Line], misses: &mut [Line], real: usize) -> [f64; 2] {
    let zero = s.splat(0.0);
    let (mut squares, mut sizes, vectors) = (zero, zero, real.next_multiple_of(GRAIN).min(BLOCK) / S::LANES);
    for ((output, target), miss) in outputs.iter().zip(targets).zip(misses) {
        for at in (0..vectors).map(|vector| vector * S::LANES) {
            s.store(&mut miss[at..], s.sub(s.load(&output[at..]), s.load(&target[at..])));
        }
        miss[real..vectors * S::LANES].fill(0.0);
        for vector in 0..vectors {
            let miss = s.load(&miss[vector * S::LANES..]);
            (squares, sizes) = (s.mul_add(miss, miss, squares), s.add(sizes, s.abs(miss)));
        }
    }
    let [squares, sizes, ..] = s.totals([squares, sizes, zero, zero]);
    [squares, sizes]
}
