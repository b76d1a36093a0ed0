//! Activations, their slopes and sums, over whole cache lines.

use crate::cpu::{LINE, Level, Simd, View, ViewMut, maths, with_simd};
use crate::nn::Activation;

/// Replaces each vector `$x` of `$values`, which starts at `$at`, with `$new`.
macro_rules! replace {
    ($s:ident, $values:expr, |$at:pat_param, $x:ident| $new:expr) => {
        for (index, lanes) in $values.chunks_exact_mut(S::LANES).enumerate() {
            let ($at, $x) = (index * S::LANES, $s.load(lanes));
            $s.store(lanes, $new);
        }
    };
}
pub(super) use replace;

/// Evaluates `$body` with the activation as the constant `$name`, so that its loops do not branch on it.
macro_rules! with_activation {
    ($activation:expr, |$name:ident| $body:expr) => {
        with_activation!($activation, $name, $body, Identity Sigmoid Tanh Relu)
    };
    ($activation:expr, $name:ident, $body:expr, $($kind:ident)*) => {
        match $activation {
            $(Activation::$kind => {
                const $name: Activation = Activation::$kind;
                $body
            })*
        }
    };
}
pub(super) use with_activation;

pub fn activate(level: Level, activation: Activation, values: &mut [f32]) {
    with_simd!(level, |s| activate_with(s, activation, values));
}

pub fn activate_view(level: Level, activation: Activation, mut values: ViewMut) {
    with_simd!(level, |s| for strip in 0..values.view().strips() {
        activate_with(s, activation, values.strip(strip));
    });
}

#[inline(always)]
pub fn activate_with<S: Simd>(s: S, activation: Activation, values: &mut [f32]) {
    match activation {
        Activation::Identity => {}
        Activation::Sigmoid => replace!(s, values, |_, x| maths::sigmoid(s, x)),
        Activation::Tanh => replace!(s, values, |_, x| maths::tanh(s, x)),
        Activation::Relu => replace!(s, values, |_, x| s.max(s.splat(0.0), x)),
    }
}

/// Takes `deltas` back through the activation that gave `outputs`.
pub fn apply_slope(level: Level, activation: Activation, outputs: &[f32], deltas: &mut [f32]) {
    with_simd!(level, |s| slope_with(s, activation, outputs, deltas));
}

pub fn apply_slope_view(level: Level, activation: Activation, outputs: View, mut deltas: ViewMut) {
    with_simd!(level, |s| for strip in 0..outputs.strips() {
        slope_with(s, activation, outputs.strip(strip), deltas.strip(strip));
    });
}

#[inline(always)]
fn slope_with<S: Simd>(s: S, activation: Activation, outputs: &[f32], deltas: &mut [f32]) {
    match activation {
        Activation::Identity => {}
        _ => with_activation!(activation, |A| replace!(s, deltas, |at, delta| {
            sloped(s, A, s.load(&outputs[at..]), delta)
        })),
    }
}

/// Takes `delta` back through the activation that gave `y`.
#[inline(always)]
pub fn sloped<S: Simd>(s: S, activation: Activation, y: S::Vector, delta: S::Vector) -> S::Vector {
    let one = s.splat(1.0);
    match activation {
        Activation::Identity => delta,
        Activation::Sigmoid => s.mul(delta, s.mul(y, s.sub(one, y))),
        Activation::Tanh => s.mul(delta, s.mul(s.add(one, y), s.sub(one, y))),
        Activation::Relu => s.zero_where_less(y, s.splat(f32::MIN_POSITIVE), delta),
    }
}

/// Sums, in order, the blocks of `parts` that start every `spacing` rows.
pub fn sum_parts(level: Level, parts: View, spacing: usize, mut sums: ViewMut) {
    with_simd!(level, |s| for strip in 0..parts.strips() {
        let (first, others) = parts.strip(strip).split_at(spacing * LINE);
        let sums = sums.strip(strip);
        sums.copy_from_slice(&first[..sums.len()]);
        for part in others.chunks_exact(spacing * LINE) {
            add_with(s, part, sums);
        }
    });
}

/// The same bits as `sum_parts` gives for each run of so many blocks, and then for those sums.
pub fn sum_runs(level: Level, parts: View, spacing: usize, runs: &[usize], mut sums: ViewMut) {
    #[inline(always)]
    fn add_run<S: Simd>(s: S, parts: &[f32], stride: usize, count: usize, sums: &mut [f32]) {
        replace!(s, sums, |at, sum| {
            let mut run = s.load(&parts[at..]);
            for part in 1..count {
                run = s.add(run, s.load(&parts[part * stride + at..]));
            }
            s.add(sum, run)
        });
    }
    with_simd!(level, |s| for strip in 0..parts.strips() {
        let (sums, mut rest) = (sums.strip(strip), parts.strip(strip));
        // Adding to this changes no number, not even a zero's sign.
        sums.fill(-0.0);
        for &count in runs {
            add_run(s, rest, spacing * LINE, count, sums);
            rest = &rest[count * spacing * LINE..];
        }
    });
}

/// Sums, in order, the strips of `parts`.
pub fn sum_strips(level: Level, parts: View, sums: &mut [f32]) {
    sums.copy_from_slice(parts.strip(0));
    with_simd!(level, |s| for strip in 1..parts.strips() {
        add_with(s, parts.strip(strip), sums);
    });
}

/// Copies `part` into `whole`, from column `first` on.
pub fn place_columns(part: View, first: usize, whole: &mut ViewMut) {
    let mut column = 0;
    while column < part.columns() {
        let (from, to) = (column % LINE, (first + column) % LINE);
        let run = (LINE - from.max(to)).min(part.columns() - column);
        let lines = whole.strip((first + column) / LINE).chunks_exact_mut(LINE);
        for (line, source) in lines.zip(part.strip(column / LINE).chunks_exact(LINE)) {
            line[to..to + run].copy_from_slice(&source[from..from + run]);
        }
        column += run;
    }
}

#[inline(always)]
fn add_with<S: Simd>(s: S, terms: &[f32], sums: &mut [f32]) {
    replace!(s, sums, |at, sum| s.add(sum, s.load(&terms[at..])));
}

/// Adds the total of each plane of `values` to its entry of `totals`.
pub fn add_totals(level: Level, values: &[f32], plane: usize, totals: &mut [f32]) {
    #[inline(always)]
    fn total<S: Simd>(s: S, values: &[f32]) -> f32 {
        let mut sums = [s.splat(0.0); 4];
        let mut fours = values.chunks_exact(4 * S::LANES);
        for four in &mut fours {
            for (index, sum) in sums.iter_mut().enumerate() {
                *sum = s.add(*sum, s.load(&four[index * S::LANES..]));
            }
        }
        for lanes in fours.remainder().chunks_exact(S::LANES) {
            sums[0] = s.add(sums[0], s.load(lanes));
        }
        s.totals(sums).iter().sum()
    }
    with_simd!(level, |s| for (sum, values) in totals.iter_mut().zip(values.chunks_exact(plane)) {
        *sum += total(s, values);
    });
}
