//! The update of the weights, folded into the product that gives their gradient.

use crate::cpu::products::{Skip, fold_transposed};
use crate::cpu::{Fold, Level, Selection, Simd, States, View, ViewMut, with_simd};
use crate::nn::{SQUARES_FLOOR, Sgd, VELOCITY_FLOOR};

/// One step's update.
#[derive(Clone, Copy)]
pub enum Descent {
    Plain(Plain),
    Momentum(Momentum),
    Adam(Adam),
}

#[derive(Clone, Copy)]
pub struct Plain {
    rate: f32,
}

#[derive(Clone, Copy)]
pub struct Momentum {
    rate: f32,
    momentum: f32,
    decay: f32,
}

#[derive(Clone, Copy)]
pub struct Adam {
    /// The decay that joins the gradient, and the share of itself that a weight loses.
    decay: f32,
    shrinkage: f32,
    /// Each moment's share of the new gradient, and the second's of its old value.
    shares: [f32; 2],
    beta: f32,
    /// The rate with the first moment's correction, and the second's correction.
    step: f32,
    correction: f32,
    epsilon: f32,
}

impl Fold for Plain {
    const STATES: usize = 0;
    const IGNORES_ZERO: bool = true;

    #[inline(always)]
    fn fold<S: Simd>(self, s: S, gradient: S::Vector, weight: &mut S::Vector, _: &mut [S::Vector; 2]) {
        *weight = s.mul_add(s.splat(-self.rate), gradient, *weight);
    }
}

impl Fold for Momentum {
    const STATES: usize = 1;

    #[inline(always)]
    fn fold<S: Simd>(self, s: S, gradient: S::Vector, weight: &mut S::Vector, [velocity, _]: &mut [S::Vector; 2]) {
        let decayed = s.mul_add(s.splat(self.decay), *weight, gradient);
        *velocity = flushed(s, s.mul_add(s.splat(self.momentum), *velocity, decayed));
        *weight = s.mul_add(s.splat(-self.rate), *velocity, *weight);
    }
}

impl Fold for Adam {
    const STATES: usize = 2;

    #[inline(always)]
    fn fold<S: Simd>(self, s: S, gradient: S::Vector, weight: &mut S::Vector, [mean, square]: &mut [S::Vector; 2]) {
        let gradient = s.mul_add(s.splat(self.decay), *weight, gradient);
        *mean = flushed(s, s.mul_add(s.splat(self.shares[0]), s.sub(gradient, *mean), *mean));
        let next = s.mul_add(s.mul(s.splat(self.shares[1]), gradient), gradient, s.mul(s.splat(self.beta), *square));
        *square = s.min(s.splat(f32::MAX), s.max(s.splat(SQUARES_FLOOR), next));
        let size = s.mul_add(s.sqrt(*square), s.splat(self.correction), s.splat(self.epsilon));
        let change = s.mul_add(s.splat(self.step), s.div(*mean, size), s.mul(s.splat(self.shrinkage), *weight));
        *weight = s.sub(*weight, change);
    }
}

#[inline(always)]
fn flushed<S: Simd>(s: S, velocity: S::Vector) -> S::Vector {
    s.zero_where_less(s.abs(velocity), s.splat(VELOCITY_FLOOR), velocity)
}

/// Evaluates `$body` with `$fold` bound to the rule of a [`Descent`].
macro_rules! with_fold {
    ($descent:expr, |$fold:ident| $body:expr) => {
        match $descent {
            Descent::Plain($fold) => $body,
            Descent::Momentum($fold) => $body,
            Descent::Adam($fold) => $body,
        }
    };
}

impl Descent {
    /// How many matrices the rule keeps beside each of weights. Weight decay alone takes momentum's rule too.
    pub fn states(sgd: Sgd) -> usize {
        sgd.states().max(usize::from(!sgd.is_plain()))
    }

    /// `corrections` are the step's, of [`Sgd::corrections`].
    pub fn new(sgd: Sgd, rate: f32, corrections: Option<[f32; 2]>) -> Self {
        let [decay, own_decay] = sgd.decays();
        match sgd.adam.zip(corrections) {
            Some((adam, [first, second])) => Self::Adam(Adam {
                decay,
                shrinkage: rate * own_decay,
                shares: adam.betas.map(|beta| (1.0 - beta) as f32),
                beta: adam.betas[1] as f32,
                step: rate * first,
                correction: second,
                epsilon: adam.epsilon as f32,
            }),
            None if sgd.is_plain() => Self::Plain(Plain { rate }),
            None => Self::Momentum(Momentum { rate, momentum: sgd.momentum, decay }),
        }
    }

    /// Updates a dense block from its inputs and deltas.
    pub fn update_dense(
        self,
        level: Level,
        inputs_and_deltas: (View, View),
        skip: Skip<&Selection>,
        weights: ViewMut,
        states: States,
    ) {
        with_fold!(self, |fold| fold_transposed(level, inputs_and_deltas, skip, fold, weights, states));
    }

    /// Updates a strip of weights from the sum, in order, of the start of each of `gradients`.
    pub fn update_strip<'a>(
        self,
        level: Level,
        gradients: impl Iterator<Item = &'a [f32]> + Clone,
        strip: usize,
        weights: &mut ViewMut,
        states: &mut States,
    ) {
        let states = states.each_mut().map(|state| state.as_mut().map_or(&mut [][..], |state| state.strip(strip)));
        let weights = weights.strip(strip);
        with_fold!(self, |fold| with_simd!(level, |s| fold_flat(s, fold, gradients, weights, states)));
    }
}

/// Writes the gradient of a dense block, from its inputs and deltas.
pub fn gradient(level: Level, inputs_and_deltas: (View, View), skip: Skip<&Selection>, gradient: ViewMut) {
    #[derive(Clone, Copy)]
    struct Store;

    impl Fold for Store {
        const STATES: usize = 0;

        #[inline(always)]
        fn fold<S: Simd>(self, _: S, product: S::Vector, value: &mut S::Vector, _: &mut [S::Vector; 2]) {
            *value = product;
        }
    }
    fold_transposed(level, inputs_and_deltas, skip, Store, gradient, [None, None]);
}

/// Adds the gradient of a dense block.
pub fn add_gradient(level: Level, inputs_and_deltas: (View, View), gradient: ViewMut) {
    fold_transposed(level, inputs_and_deltas, Skip::Nothing, Plain { rate: -1.0 }, gradient, [None, None]);
}

#[inline(always)]
fn fold_flat<'a, S: Simd, F: Fold>(
    s: S,
    fold: F,
    gradients: impl Iterator<Item = &'a [f32]> + Clone,
    weights: &mut [f32],
    mut states: [&mut [f32]; 2],
) {
    for at in (0..weights.len()).step_by(S::LANES) {
        let mut weight = s.load(&weights[at..]);
        let mut kept = [weight; 2];
        for (kept, state) in kept.iter_mut().zip(&states).take(F::STATES) {
            *kept = s.load(&state[at..]);
        }
        let mut sum = s.splat(0.0);
        for gradient in gradients.clone() {
            sum = s.add(sum, s.load(&gradient[at..]));
        }
        fold.fold(s, sum, &mut weight, &mut kept);
        s.store(&mut weights[at..], weight);
        for (&kept, state) in kept.iter().zip(&mut states).take(F::STATES) {
            s.store(&mut state[at..], kept);
        }
    }
}
