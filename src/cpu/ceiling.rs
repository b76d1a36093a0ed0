//! The measured limits of this CPU, for a roofline.

use std::hint::black_box;
use std::time::{Duration, Instant};

use super::{Buffer, Level, Simd, SpinPool, with_simd};
use crate::error::Result;

/// Larger than most last-level caches.
const STREAMED_BYTES: usize = 192 << 20;

/// Each limit is the best of the tries that fit in this time, and of at least one.
const BUDGET: Duration = Duration::from_millis(40);

/// Enough independent sums to hide the latency of a multiply-add.
const CHAINS: usize = 12;
const ROUNDS: usize = 1 << 20;

/// The fp32 GFLOP/s and the GB/s read from memory that `threads` threads reach together.
pub fn ceiling(threads: usize) -> Result<(f64, f64)> {
    let (level, pool) = (Level::chosen()?, SpinPool::new(threads)?);
    let threads = pool.threads();
    let length = STREAMED_BYTES / size_of::<f32>() / threads;
    let mut buffers: Vec<Buffer> = (0..threads).map(|_| Buffer::zeros(length)).collect();
    // Until a page is written to, it is the system's one page of zeros.
    pool.broadcast(&mut buffers, |_, buffer| buffer.iter_mut().step_by(1024).for_each(|value| *value = 1.0));

    let computing = best_seconds(|| pool.broadcast(&mut buffers, |_, _| with_simd!(level, |s| multiply_add(s))));
    let reading = best_seconds(|| pool.broadcast(&mut buffers, |_, buffer| with_simd!(level, |s| stream(s, buffer))));
    let operations = 2.0 * (CHAINS * ROUNDS * level.lanes()) as f64 * threads as f64;
    Ok((operations / computing / 1e9, STREAMED_BYTES as f64 / reading / 1e9))
}

fn best_seconds(mut work: impl FnMut()) -> f64 {
    let (began, mut best) = (Instant::now(), Duration::MAX);
    while best == Duration::MAX || began.elapsed() < BUDGET {
        let clock = Instant::now();
        work();
        best = best.min(clock.elapsed());
    }
    best.as_secs_f64()
}

#[inline(always)]
fn multiply_add<S: Simd>(s: S) {
    let half = s.splat(black_box(0.5));
    let mut sums = black_box([half; CHAINS]);
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = s.mul_add(*sum, half, half);
        }
    }
    black_box(sums);
}

/// Reads four streams at once, as one alone leaves the prefetchers idle.
#[inline(always)]
fn stream<S: Simd>(s: S, values: &[f32]) {
    let quarter = values.len() / 4;
    let mut sums = [s.splat(0.0); 4];
    for vector in 0..quarter / S::LANES {
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = s.add(*sum, s.load(&values[part * quarter + vector * S::LANES..]));
        }
    }
    black_box(sums);
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_limits_are_positive_and_finite() {
        let (gflops, bandwidth) = super::ceiling(2).unwrap();
        assert!(gflops.is_normal() && gflops > 0.0 && bandwidth.is_normal() && bandwidth > 0.0);
    }
}
