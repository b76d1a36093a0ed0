//! The update of the weights, folded into the product that gives their gradient.

use crate::cpu::products::{Skip, fold_transposed};
use crate::cpu::{Fold, Level, Selection, Simd, View, ViewMut, with_simd};
use crate::nn::{Sgd, VELOCITY_FLOOR};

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
    const IGNORES_ZERO: bool = true;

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
    /// Updates a dense block from its inputs and deltas.
    pub fn update_dense(
        self,
        level: Level,
        inputs_and_deltas: (View, View),
        skip: Skip<&Selection>,
        weights: ViewMut,
        velocity: Option<ViewMut>,
    ) {
        match velocity {
            None => fold_transposed(level, inputs_and_deltas, skip, Plain { rate: self.rate }, weights, None),
            Some(_) => fold_transposed(level, inputs_and_deltas, skip, self, weights, velocity),
        }
    }

    /// Updates whole lines of weights from the sum, in order, of the start of each of `gradients`.
    pub fn update_flat<'a>(
        self,
        level: Level,
        gradients: impl Iterator<Item = &'a [f32]> + Clone,
        weights: &mut [f32],
        velocity: Option<&mut [f32]>,
    ) {
        with_simd!(level, |s| match velocity {
            None => fold_flat(s, Plain { rate: self.rate }, gradients, weights, &mut []),
            Some(velocity) => fold_flat(s, self, gradients, weights, velocity),
        });
    }
}

/// Writes the gradient of a dense block, from its inputs and deltas.
pub fn gradient(level: Level, inputs_and_deltas: (View, View), skip: Skip<&Selection>, gradient: ViewMut) {
    #[derive(Clone, Copy)]
    struct Store;

    impl Fold for Store {
        const HAS_STATE: bool = false;

        #[inline(always)]
        fn fold<S: Simd>(self, _: S, product: S::Vector, value: &mut S::Vector, _: &mut S::Vector) {
            *value = product;
        }
    }
    fold_transposed(level, inputs_and_deltas, skip, Store, gradient, None);
}

#[inline(always)]
fn fold_flat<'a, S: Simd, F: Fold>(
    s: S,
    fold: F,
    gradients: impl Iterator<Item = &'a [f32]> + Clone,
    weights: &mut [f32],
    velocities: &mut [f32],
) {
    for at in (0..weights.len()).step_by(S::LANES) {
        let mut weight = s.load(&weights[at..]);
        let mut velocity = if F::HAS_STATE { s.load(&velocities[at..]) } else { weight };
        let mut sum = s.splat(0.0);
        for gradient in gradients.clone() {
            sum = s.add(sum, s.load(&gradient[at..]));
        }
        fold.fold(s, sum, &mut weight, &mut velocity);
        s.store(&mut weights[at..], weight);
        if F::HAS_STATE {
            s.store(&mut velocities[at..], velocity);
        }
    }
}
