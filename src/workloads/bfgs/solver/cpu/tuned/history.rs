//! L-BFGS's two loops. Each thread keeps a slice of every pair, and each pass also takes the next one's dot product.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{slices, threads_for};
use crate::cpu::{Level, SpinPool, maths64, with_simd};
use crate::workloads::bfgs::solver::cpu::{Inverse, Pair, add_scaled};

const LEAST_WEIGHTS: usize = 4096;

pub struct SlicedHistory {
    limit: usize,
    threads: usize,
    level: Level,
    pool: Rc<SpinPool>,
    pairs: VecDeque<Pair>,
}

impl SlicedHistory {
    pub fn new(weights: usize, limit: usize, level: Level, pool: Rc<SpinPool>) -> Self {
        Self { limit, threads: threads_for(&pool, weights, LEAST_WEIGHTS), level, pool, pairs: VecDeque::new() }
    }

    /// Sets `direction` to `scale * (direction + factor * added)`, and returns its dot product with `next`.
    fn pass(&self, direction: &mut [f64], (factor, added): (f64, &[f64]), scale: f64, next: &[f64]) -> f64 {
        let mut parts: Vec<_> = slices(direction, self.threads).into_iter().map(|part| (part, 0.0)).collect();
        let level = self.level;
        self.pool.run(&mut parts, |_, ((first, values), dot)| {
            with_simd!(level, |s| {
                add_scaled(values, factor, &added[*first..]);
                if scale != 1.0 {
                    values.iter_mut().for_each(|value| *value *= scale);
                }
                *dot = maths64::dot(s, values, &next[*first..]);
            });
        });
        parts.iter().map(|&(_, dot)| dot).sum()
    }

    fn remember(&mut self, pair: &Pair) {
        let oldest = if self.pairs.len() == self.limit { self.pairs.pop_front() } else { None };
        let mut kept = oldest.unwrap_or_default();
        kept.moved.clone_from(&pair.moved);
        kept.change.clone_from(&pair.change);
        self.pairs.push_back(Pair { curvature: pair.curvature, ..kept });
    }
}

impl Inverse for SlicedHistory {
    fn restart(&mut self) {
        self.pairs.clear();
    }

    fn turn(&mut self, pair: Option<&Pair>, gradient: &[f64], direction: &mut [f64]) {
        pair.inspect(|pair| self.remember(pair));
        direction.fill(0.0);
        let (mut addition, mut shares) = ((-1.0, gradient), Vec::new());
        for pair in self.pairs.iter().rev() {
            let share = self.pass(direction, addition, 1.0, &pair.moved) / pair.curvature;
            addition = (-share, &pair.change);
            shares.push(share);
        }
        let mut scale = self.pairs.back().map_or(1.0, |newest| {
            newest.curvature / with_simd!(self.level, |s| maths64::dot(s, &newest.change, &newest.change))
        });
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            let dot = self.pass(direction, addition, std::mem::replace(&mut scale, 1.0), &pair.change);
            addition = (share - dot / pair.curvature, &pair.moved);
        }
        self.pass(direction, addition, 1.0, gradient);
    }
}
