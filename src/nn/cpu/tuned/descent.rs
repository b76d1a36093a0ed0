//! The update of the weights, folded into the product that gives their gradient.

use super::elementwise::sum_strips;
use crate::cpu::products::{Fold, fold_transposed};
use crate::cpu::{Level, Selection, Simd, View, ViewMut, with_simd};
use crate::nn::{Sgd, VELOCITY_FLOOR};

/// Without momentum or decay there is no velocity, and a weight with no gradient stays as it is.
pub fn is_plain(sgd: Sgd) -> bool {
    sgd.momentum == 0.0 && sgd.weight_decay == 0.0
}

/// One step's update.
#[derive(Clone, Copy)]
pub struct Descent {
    pub sgd: Sgd,
    pub rate: f32,
}

#[derive(Clone, Copy)]
struct Plain {
    rate: f32,
}

impl Fold for Plain {
    const HAS_STATE: bool = false;

    #[inline(always)]
    fn fold<S: Simd>(self, s: S, gradient: S::Vector, weight: &mut S::Vector, _: &mut S::Vector) {
        *weight = s.mul_add(s.splat(-self.rate), gradient, *weight);
    }
}

impl Fold for Descent {
    const HAS_STATE: bool = true;

    #[inline(always)]
    fn fold<S: Simd>(self, s: S, gradient: S::Vector, weight: &mut S::Vector, velocity: &mut S::Vector) {
        let decayed = s.mul_add(s.splat(self.sgd.weight_decay), *weight, gradient);
        let next = s.mul_add(s.splat(self.sgd.momentum), *velocity, decayed);
        *velocity = s.zero_where_less(s.abs(next), s.splat(VELOCITY_FLOOR), next);
        *weight = s.mul_add(s.splat(-self.rate), *velocity, *weight);
    }
}

impl Descent {
    /// Updates a dense block from its inputs and deltas. A selection names the inputs that are not zero.
    pub fn update_dense(
        self,
        level: Level,
        inputs_and_deltas: (View, View),
        selection: Option<&Selection>,
        weights: ViewMut,
        velocity: Option<ViewMut>,
    ) {
        match velocity {
            None => fold_transposed(level, inputs_and_deltas, selection, Plain { rate: self.rate }, weights, None),
            Some(_) => fold_transposed(level, inputs_and_deltas, None, self, weights, velocity),
        }
    }

    /// Updates flat weights from the sum of the strips of `gradients`, for which `sum` is room.
    pub fn update_flat(
        self,
        level: Level,
        gradients: View,
        sum: &mut [f32],
        weights: &mut [f32],
        velocity: Option<&mut [f32]>,
    ) {
        let sum = &mut sum[..weights.len()];
        sum_strips(level, gradients, sum);
        with_simd!(level, |s| match velocity {
            None => fold_flat(s, Plain { rate: self.rate }, sum, weights, &mut []),
            Some(velocity) => fold_flat(s, self, sum, weights, velocity),
        });
    }
}

#[inline(always)]
fn fold_flat<S: Simd, F: Fold>(s: S, fold: F, gradient: &[f32], weights: &mut [f32], velocities: &mut [f32]) {
    for at in (0..weights.len()).step_by(S::LANES) {
        let mut weight = s.load(&weights[at..]);
        let mut velocity = if F::HAS_STATE { s.load(&velocities[at..]) } else { weight };
        fold.fold(s, s.load(&gradient[at..]), &mut weight, &mut velocity);
        s.store(&mut weights[at..], weight);
        if F::HAS_STATE {
            s.store(&mut velocities[at..], velocity);
        }
    }
}
