//! The losses and their gradients.

use std::ops::Range;

use super::elementwise::replace;
use crate::cpu::{LINE, Level, Simd, View, ViewMut, maths, with_simd};
use crate::nn::Loss;

/// A class this far below the peak gets no share, or its gradient would become denormal further back.
const NEGLIGIBLE: f32 = -40.0;

/// Up to this many classes, a vector holds one class of many rows, where a row would leave it nearly empty.
const FEW_CLASSES: usize = 4;

/// What the rows' outputs should be.
pub enum Wanted<'a> {
    Labels(Loss, &'a [u32]),
    /// The whole set's targets, and each row's sample.
    Targets(&'a [f32], &'a [u32]),
}

/// Writes the gradient at `outputs` of the mean loss of `batch` samples, with zeros beyond the last class.
/// Returns the summed loss of the rows in `counted`.
pub fn gradient(
    level: Level,
    outputs: View,
    wanted: Wanted,
    batch: usize,
    counted: Range<usize>,
    mut deltas: ViewMut,
) -> f64 {
    let weight = 1.0 / batch as f32;
    with_simd!(level, |s| match wanted {
        Wanted::Labels(Loss::CrossEntropy, labels) if outputs.columns() <= FEW_CLASSES => {
            cross_entropy_of_few(s, outputs, labels, weight, counted, &mut deltas)
        }
        Wanted::Labels(Loss::CrossEntropy, labels) => cross_entropy(s, outputs, labels, weight, counted, &mut deltas),
        Wanted::Labels(Loss::Perceptron, labels) => perceptron(outputs, labels, weight, counted, &mut deltas),
        Wanted::Labels(Loss::Mse, labels) => {
            let target = |row: usize, class| f32::from(class == labels[row] as usize);
            half_squares(outputs, target, weight, counted, &mut deltas)
        }
        Wanted::Targets(targets, samples) => {
            let target = |row: usize, column| targets[samples[row] as usize * outputs.columns() + column];
            half_squares(outputs, target, weight, counted, &mut deltas)
        }
    })
}

/// The values of a row in one strip, without the padding.
#[inline(always)]
fn classes(view: View<'_>, strip: usize, row: usize) -> &[f32] {
    &view.strip(strip)[row * LINE..][..LINE.min(view.columns() - strip * LINE)]
}

#[inline(always)]
fn cross_entropy<S: Simd>(
    s: S,
    outputs: View,
    labels: &[u32],
    weight: f32,
    counted: Range<usize>,
    deltas: &mut ViewMut,
) -> f64 {
    /// Rows go through each pass together, so that their long chains of operations overlap.
    const TOGETHER: usize = 16;
    let mut loss = 0.0;
    let (strips, used) = (outputs.strips(), (outputs.columns() - 1) % LINE + 1);
    // Added to the last strip, this leaves the padding no share.
    let last_mask: [f32; LINE] = std::array::from_fn(|lane| if lane < used { 0.0 } else { f32::NEG_INFINITY });
    for first in (0..outputs.rows()).step_by(TOGETHER) {
        let rows = first..outputs.rows().min(first + TOGETHER);
        let (mut peaks, mut totals) = ([f32::NEG_INFINITY; TOGETHER], [0.0; TOGETHER]);
        for strip in 0..strips {
            for (row, peak) in rows.clone().zip(&mut peaks) {
                *peak = classes(outputs, strip, row).iter().fold(*peak, |peak, &y| if y > peak { y } else { peak });
            }
        }
        for strip in 0..strips {
            let mask = if strip + 1 == strips { &last_mask } else { &[0.0; LINE] };
            for ((row, &peak), total) in rows.clone().zip(&peaks).zip(&mut totals) {
                let (logits, mut sum) = (&outputs.strip(strip)[row * LINE..][..LINE], s.splat(0.0));
                replace!(s, deltas.strip(strip)[row * LINE..][..LINE], |at, _old| {
                    let below = s.sub(s.add(s.load(&logits[at..]), s.load(&mask[at..])), s.splat(peak));
                    let share = s.zero_where_less(below, s.splat(NEGLIGIBLE), maths::exp(s, below));
                    sum = s.add(sum, share);
                    share
                });
                *total += s.totals([sum; 4])[0];
            }
        }
        for ((row, peak), total) in rows.zip(peaks).zip(totals) {
            let label = labels[row] as usize;
            let own = deltas.view().get(row, label) / total;
            for strip in 0..strips {
                replace!(s, deltas.strip(strip)[row * LINE..][..LINE], |_, share| s
                    .mul(share, s.splat(weight / total)));
            }
            deltas.set(row, label, (own - 1.0) * weight);
            if counted.contains(&row) {
                loss += f64::from(total.ln() + (peak - outputs.get(row, label)));
            }
        }
    }
    loss
}

#[inline(always)]
fn cross_entropy_of_few<S: Simd>(
    s: S,
    outputs: View,
    labels: &[u32],
    weight: f32,
    counted: Range<usize>,
    deltas: &mut ViewMut,
) -> f64 {
    let (mut loss, logits) = (0.0, outputs.strip(0).as_chunks::<LINE>().0);
    let groups = logits.chunks(LINE).zip(deltas.strip(0).as_chunks_mut::<LINE>().0.chunks_mut(LINE));
    for (first, (logits, deltas)) in (0..).step_by(LINE).zip(groups) {
        let (mut shares, mut peaks, mut totals) = ([[0.0; LINE]; FEW_CLASSES], [0.0; LINE], [0.0; LINE]);
        for (class, shares) in shares.iter_mut().enumerate().take(outputs.columns()) {
            shares.iter_mut().zip(logits).for_each(|(share, row)| *share = row[class]);
        }
        for at in (0..LINE).step_by(S::LANES).take(logits.len().div_ceil(S::LANES)) {
            let (classes, mut total) = (&mut shares[..outputs.columns()], s.splat(0.0));
            let mut peak = s.splat(f32::NEG_INFINITY);
            for class in &*classes {
                peak = s.max(s.load(&class[at..]), peak);
            }
            for class in &mut *classes {
                let below = s.sub(s.load(&class[at..]), peak);
                let share = s.zero_where_less(below, s.splat(NEGLIGIBLE), maths::exp(s, below));
                total = s.add(total, share);
                s.store(&mut class[at..], share);
            }
            for class in classes {
                let share = s.div(s.load(&class[at..]), total);
                s.store(&mut class[at..], share);
            }
            s.store(&mut peaks[at..], peak);
            s.store(&mut totals[at..], total);
        }
        // Each total is from 1 to the number of classes, so their product is safe and one logarithm does.
        let mut product = 1.0;
        for (row, (logits, deltas)) in logits.iter().zip(deltas).enumerate() {
            let label = labels[first + row] as usize;
            *deltas = [0.0; LINE];
            deltas.iter_mut().zip(&shares).for_each(|(delta, shares)| *delta = shares[row] * weight);
            deltas[label] = (shares[label][row] - 1.0) * weight;
            if counted.contains(&(first + row)) {
                product *= f64::from(totals[row]);
                loss += f64::from(peaks[row] - logits[label]);
            }
        }
        loss += f64::ln(product);
    }
    loss
}

#[inline(always)]
fn half_squares(
    outputs: View,
    target: impl Fn(usize, usize) -> f32,
    weight: f32,
    counted: Range<usize>,
    deltas: &mut ViewMut,
) -> f64 {
    let mut loss = 0.0;
    for strip in 0..outputs.strips() {
        for (row, line) in deltas.strip(strip).chunks_exact_mut(LINE).enumerate() {
            let mut squares = 0.0;
            for (lane, (delta, &y)) in line.iter_mut().zip(classes(outputs, strip, row)).enumerate() {
                let error = y - target(row, strip * LINE + lane);
                squares += error * error;
                *delta = error * weight;
            }
            if counted.contains(&row) {
                loss += f64::from(0.5 * squares);
            }
        }
    }
    loss
}

#[inline(always)]
fn perceptron(outputs: View, labels: &[u32], weight: f32, counted: Range<usize>, deltas: &mut ViewMut) -> f64 {
    (0..outputs.strips()).for_each(|strip| deltas.strip(strip).fill(0.0));
    let mut loss = 0.0;
    for (row, &label) in labels[..outputs.rows()].iter().enumerate() {
        let values = (0..outputs.strips()).flat_map(|strip| classes(outputs, strip, row)).copied().enumerate();
        let (answer, peak) =
            values.fold((0, outputs.get(row, 0)), |best, next| if next.1 > best.1 { next } else { best });
        if answer != label as usize {
            deltas.set(row, answer, weight);
            deltas.set(row, label as usize, -weight);
        }
        if counted.contains(&row) {
            loss += f64::from(peak - outputs.get(row, label as usize));
        }
    }
    loss
}
