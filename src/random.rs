//! Random numbers that stay the same from release to release.
//!
//! Only ChaCha's raw words are used: that stream is stable, while `rand`'s distributions may change.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

pub struct Stream(ChaCha8Rng);

impl Stream {
    /// One of the seed's independent streams.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(stream);
        Self(generator)
    }

    /// Uniform in `0..bound`, with a bias below `bound / 2^64`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        self.0.fill_bytes(bytes);
    }

    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn symmetric(&mut self, bound: f64) -> f64 {
        (2.0 * self.unit() - 1.0) * bound
    }

    pub fn normal(&mut self, deviation: f64) -> f64 {
        let radius = (-2.0 * (1.0 - self.unit()).ln()).sqrt();
        deviation * radius * (std::f64::consts::TAU * self.unit()).cos()
    }
}

/// MurmurHash3's finaliser, for draws that any device can make in any order. `kernels/common/random.cuh` repeats it.
#[inline(always)]
pub fn mix(x: u32) -> u32 {
    let x = (x ^ x >> 16).wrapping_mul(0x85eb_ca6b);
    let x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
    x ^ x >> 16
}

/// The draw with that number from a key's series. It may be the key of another series.
#[inline(always)]
pub fn draw(key: u32, number: usize) -> u32 {
    mix(key ^ (number as u32).wrapping_add(1).wrapping_mul(0x9e37_79b9))
}

/// A draw, scaled to `0..bound`.
#[inline(always)]
pub fn below(draw: u32, bound: u32) -> u32 {
    ((u64::from(draw) * u64::from(bound)) >> 32) as u32
}

/// The key of a seed's series.
pub fn key(seed: u64) -> u32 {
    draw(mix(seed as u32), (seed >> 32) as usize)
}
