//! The rules by which a step's gradient changes the weights. Their arithmetic is PyTorch's.

use super::Loss;

/// Every engine sets a smaller velocity or first moment to zero. Left to decay it would become denormal, which slows
/// a CPU but not a GPU and so would inflate the speed-up.
pub const VELOCITY_FLOOR: f32 = 1e-30;

/// Adam's second moment is kept from falling below this, for the same reason. Zero would let a step grow without bound.
pub const SQUARES_FLOOR: f32 = 1e-35;

/// `g += weight_decay * w; v = momentum * v + g; w -= rate * v`, with `g` averaged over the batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sgd {
    pub loss: Loss,
    pub batch: usize,
    pub momentum: f32,
    pub weight_decay: f32,
    /// It takes the place of `momentum`, which is then zero.
    pub adam: Option<Adam>,
}

/// `m += (1 - β₁)(g - m); v = β₂ v + (1 - β₂) g²; w -= rate * m̂ / (√v̂ + ε)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Adam {
    pub betas: [f64; 2],
    pub epsilon: f64,
    /// AdamW: `w -= rate * weight_decay * w`, and the decay stays out of `g`.
    pub decouples_decay: bool,
}

impl Sgd {
    pub fn plain(loss: Loss, batch: usize) -> Self {
        Self { loss, batch, momentum: 0.0, weight_decay: 0.0, adam: None }
    }

    /// There is no velocity, and a weight with no gradient stays as it is.
    pub fn is_plain(self) -> bool {
        self.momentum == 0.0 && self.weight_decay == 0.0 && self.adam.is_none()
    }

    /// The arrays that the rule keeps beside the weights.
    pub fn states(self) -> usize {
        if self.adam.is_some() { 2 } else { usize::from(self.momentum != 0.0) }
    }

    /// The decay that joins the gradient, and the one that acts on the weights alone. One of them is zero.
    pub fn decays(self) -> [f32; 2] {
        match self.adam {
            Some(Adam { decouples_decay: true, .. }) => [0.0, self.weight_decay],
            _ => [self.weight_decay, 0.0],
        }
    }

    /// [`Adam::corrections`] for each of `count` steps after the first `taken`. Empty without Adam.
    pub fn corrections(self, taken: u64, count: usize) -> Vec<[f32; 2]> {
        let of = |adam: Adam| (taken..).take(count).map(move |taken| adam.corrections(taken).map(|it| it as f32));
        self.adam.into_iter().flat_map(of).collect()
    }
}

impl Adam {
    pub const DEFAULT: Self = Self { betas: [0.9, 0.999], epsilon: 1e-8, decouples_decay: false };

    /// What turns `m` into `m̂`, and `√v` into `√v̂`, in the step after the first `taken`.
    pub fn corrections(self, taken: u64) -> [f64; 2] {
        let [first, second] = self.betas.map(|beta| 1.0 - beta.powf(taken as f64 + 1.0));
        [first.recip(), second.sqrt().recip()]
    }
}
