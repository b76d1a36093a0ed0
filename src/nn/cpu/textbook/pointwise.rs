//! Dropout, leaky ReLU and GELU.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::layers::Real;
use crate::cpu::ThreadPool;
use crate::nn::dropout::{self, Mask};
use crate::nn::{Pointwise, Stage};

/// Roughly, in multiply-adds.
const COST: usize = 10;

/// The value at `x`, which is `x` times a factor, as that factor and the derivative.
fn factor_and_slope<T: Real>(pointwise: Pointwise, x: T, mask: Option<Mask>, place: usize) -> (T, T) {
    let factor = match (pointwise, mask) {
        (Pointwise::Dropout { rate }, Some(mask)) if mask.keeps(place, dropout::threshold(rate)) => {
            T::of(dropout::scale(rate))
        }
        (Pointwise::Dropout { .. }, Some(_)) => T::zero(),
        (Pointwise::LeakyRelu { slope }, _) if x <= T::zero() => T::of(slope),
        (Pointwise::Dropout { .. } | Pointwise::LeakyRelu { .. }, _) => T::one(),
        (Pointwise::Gelu, _) => {
            let below = T::of(0.5) * (x * T::of(-FRAC_1_SQRT_2)).erfc();
            let density = (T::of(-0.5) * x * x).exp() / T::of(TAU.sqrt());
            return (below, below + x * density);
        }
    };
    (factor, factor)
}

/// Writes the stage's outputs, and the operation's derivatives. `masks` has one for each row in training,
/// and is empty in inference.
pub fn forward<T: Real>(
    threads: &ThreadPool,
    (stage, pointwise): (&Stage, Pointwise),
    masks: &[Mask],
    inputs: &[T],
    outputs: &mut [T],
    slopes: &mut [T],
) {
    let size = stage.input.size();
    let mut rows = Vec::from_iter(outputs.chunks_mut(size).zip(slopes.chunks_mut(size)));
    threads.for_rows(&mut rows, 1, COST * size, |row, own| {
        let (outputs, slopes) = &mut own[0];
        for (place, &x) in inputs[row * size..][..size].iter().enumerate() {
            let (factor, slope) = factor_and_slope(pointwise, x, masks.get(row).copied(), place);
            (outputs[place], slopes[place]) = (super::layers::activate(stage.activation, x * factor), slope);
        }
    });
}
