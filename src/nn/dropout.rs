//! Dropout's masks. Each bit is a hash of the epoch's mask seed, the sample, the layer and the value's place, so every
//! device draws the same masks, in any order. `kernels/nn/pointwise.cuh` and `docs/peers.md` repeat the rule.

use crate::random::mix;

/// One sample's mask at one layer.
#[derive(Debug, Clone, Copy)]
pub struct Mask {
    key: u32,
}

impl Mask {
    /// `layer` is the stage's `number`.
    #[inline(always)]
    pub fn new(mask_seed: u32, sample: u32, layer: usize) -> Self {
        Self { key: mix(mix(mask_seed.wrapping_add(sample)).wrapping_add(layer as u32)) }
    }

    #[inline(always)]
    pub fn keeps(self, place: usize, threshold: u32) -> bool {
        mix(self.key.wrapping_add(place as u32)) >= threshold
    }
}

/// For an epoch, numbered from 0.
pub fn mask_seed(seed: u64, epoch: u64) -> u32 {
    mix(mix((seed ^ seed >> 32) as u32).wrapping_add(epoch as u32))
}

/// A value is dropped if its hash is below this.
pub fn threshold(rate: f64) -> u32 {
    (rate * 2f64.powi(32)) as u32
}

/// What the other values are multiplied by.
pub fn scale(rate: f64) -> f64 {
    1.0 / (1.0 - rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether each of 512 values of 256 samples is kept.
    fn masks(seed: u32, layer: usize, rate: f64) -> Vec<bool> {
        (0..1 << 17).map(|at| Mask::new(seed, at as u32 / 512, layer).keeps(at % 512, threshold(rate))).collect()
    }

    fn share(bits: impl Iterator<Item = bool>) -> f64 {
        let (set, all) = bits.fold((0.0, 0.0), |(set, all), bit| (set + f64::from(bit), all + 1.0));
        set / all
    }

    #[test]
    fn values_are_dropped_at_the_rate() {
        for rate in [0.0, 0.1, 0.5, 0.9] {
            let dropped = share(masks(1, 2, rate).into_iter().map(|kept| !kept));
            assert!((dropped - rate).abs() <= 0.05 * rate * (1.0 - rate), "{dropped} for {rate}");
        }
    }

    #[test]
    fn neighbours_samples_layers_and_seeds_are_independent() {
        let own = masks(1, 2, 0.5);
        for other in [&own[1..], &own[2..], &own[16..], &own[512..], &masks(1, 3, 0.5), &masks(2, 2, 0.5)] {
            let agreeing = share(own.iter().zip(other).map(|(a, b)| a == b));
            assert!((agreeing - 0.5).abs() < 0.005, "{agreeing}");
        }
    }
}
