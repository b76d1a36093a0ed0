//! Dropout, leaky ReLU and GELU, over whole cache lines. Each keeps zero at zero.

use super::elementwise::replace;
use crate::cpu::{LINE, Level, Simd, ViewMut, maths, with_simd};
use crate::nn::Pointwise;
use crate::nn::dropout::{self, Mask};

/// Dropout at a rate, as it is drawn.
#[derive(Clone, Copy)]
pub struct Draw {
    threshold: u32,
    scale: f32,
}

impl Draw {
    /// `None` for the other operations.
    pub fn of(pointwise: Pointwise) -> Option<Self> {
        let Pointwise::Dropout { rate } = pointwise else { return None };
        Some(Self { threshold: dropout::threshold(rate), scale: dropout::scale(rate) as f32 })
    }

    #[inline(always)]
    pub fn slope(self, mask: Mask, place: usize) -> f32 {
        if mask.keeps(place, self.threshold) { self.scale } else { 0.0 }
    }

    /// Draws a row for each mask. The block starts at the sample's value `first`.
    pub fn rows(self, level: Level, masks: &[Mask], first: usize, slopes: &mut ViewMut) {
        with_simd!(level, |_simd| for strip in 0..slopes.view().strips() {
            for (line, &mask) in slopes.strip(strip).as_chunks_mut::<LINE>().0.iter_mut().zip(masks) {
                for (lane, slope) in line.iter_mut().enumerate() {
                    *slope = self.slope(mask, first + strip * LINE + lane);
                }
            }
        });
    }
}

/// Applies the operation in place, and writes its derivatives to `slopes`. Dropout's must be drawn there beforehand.
pub fn apply(level: Level, pointwise: Pointwise, values: &mut [f32], slopes: &mut [f32]) {
    with_simd!(level, |s| apply_with(s, pointwise, values, slopes));
}

#[inline(always)]
fn apply_with<S: Simd>(s: S, pointwise: Pointwise, values: &mut [f32], slopes: &mut [f32]) {
    match pointwise {
        Pointwise::Dropout { .. } => multiply_with(s, slopes, values),
        Pointwise::LeakyRelu { slope } => replace!(s, values, |at, x| {
            let is_positive = s.zero_where_less(x, s.splat(f32::MIN_POSITIVE), s.splat(1.0));
            let slope = s.mul_add(s.sub(s.splat(1.0), is_positive), s.splat(slope as f32), is_positive);
            s.store(&mut slopes[at..], slope);
            s.mul(x, slope)
        }),
        Pointwise::Gelu => replace!(s, values, |at, x| {
            let (value, slope) = maths::gelu(s, x);
            s.store(&mut slopes[at..], slope);
            value
        }),
    }
}

/// Takes `deltas` back through the operation that left `slopes`.
pub fn go_back(level: Level, slopes: &[f32], deltas: &mut [f32]) {
    with_simd!(level, |s| multiply_with(s, slopes, deltas));
}

#[inline(always)]
fn multiply_with<S: Simd>(s: S, factors: &[f32], values: &mut [f32]) {
    replace!(s, values, |at, value| s.mul(value, s.load(&factors[at..])));
}
