//! For each descriptor of the first picture, the nearest of the second, if that is clearly nearer than the next.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::LENGTH;
use crate::cpu::dot::add_pairs;
use crate::cpu::{ThreadPool, dispatch};

type Descriptor = [u8; LENGTH];

/// Above any squared distance.
const FAR: i32 = 1 << 29;
const PAIRS: usize = LENGTH / 2;
/// A tile of distances: queries, by vectors of candidates. A task's queries stay in the L1 cache.
const TILE_QUERIES: usize = 6;
const TILE_VECTORS: usize = 2;
const TASK_QUERIES: usize = 8 * TILE_QUERIES;

/// The two least squared distances, and whose the least is.
#[derive(Clone, Copy)]
struct Nearest {
    least: i32,
    next: i32,
    index: i32,
}

impl Nearest {
    const NONE: Self = Self { least: FAR, next: FAR, index: -1 };

    fn merge(self, other: Self) -> Self {
        let (near, far) = if other.least < self.least { (other, self) } else { (self, other) };
        Self { next: near.next.min(far.least), ..near }
    }

    fn decide(self, ratio: f64) -> i32 {
        if self.next < FAR / 2 && f64::from(self.least) < ratio * ratio * f64::from(self.next) {
            self.index
        } else {
            -1
        }
    }
}

pub fn nearest(query: &Descriptor, candidates: &[Descriptor], ratio: f64) -> i32 {
    let distance =
        |other: &Descriptor| query.iter().zip(other).map(|(&a, &b)| (i32::from(a) - i32::from(b)).pow(2)).sum();
    let each = candidates.iter().zip(0..).map(|(other, index)| Nearest { least: distance(other), next: FAR, index });
    each.fold(Nearest::NONE, Nearest::merge).decide(ratio)
}

pub fn textbook(pool: &ThreadPool, first: &[Descriptor], second: &[Descriptor], ratio: f64, matches: &mut [i32]) {
    pool.for_rows(matches, 1, second.len() * LENGTH, |at, found| found[0] = nearest(&first[at], second, ratio));
}

/// A squared distance is |a|² + |b|² − 2 a·b, and the products are those of two matrices.
pub fn tuned(
    pool: &ThreadPool,
    level: Level,
    first: &[Descriptor],
    second: &[Descriptor],
    ratio: f64,
    matches: &mut [i32],
) {
    let width = TILE_VECTORS * dispatch!(level, simd => lanes(simd));
    // A panel has a row for each pair of bytes of its candidates, and then a row of their squared lengths.
    let mut panels = vec![0; second.len().div_ceil(width) * (PAIRS + 1) * width];
    pool.for_rows(&mut panels, (PAIRS + 1) * width, LENGTH * width, |index, panel| {
        panel[PAIRS * width..].fill(FAR);
        for (column, descriptor) in second[index * width..].iter().take(width).enumerate() {
            let values = paired(descriptor).into_iter().chain([squared_length(descriptor)]);
            panel[column..].iter_mut().step_by(width).zip(values).for_each(|(to, value)| *to = value);
        }
    });
    pool.for_rows(matches, TASK_QUERIES, usize::MAX, |task, matches| {
        let queries = &first[task * TASK_QUERIES..][..matches.len()];
        dispatch!(level, simd => search(simd, queries, &panels, ratio, matches));
    });
}

fn lanes<S: Simd>(_: S) -> usize {
    S::i32s::LEN
}

fn paired(descriptor: &Descriptor) -> [i32; PAIRS] {
    std::array::from_fn(|at| i32::from(descriptor[2 * at]) | i32::from(descriptor[2 * at + 1]) << 16)
}

fn squared_length(descriptor: &Descriptor) -> i32 {
    descriptor.iter().map(|&byte| i32::from(byte).pow(2)).sum()
}

#[inline(always)]
fn search<S: Simd>(simd: S, queries: &[Descriptor], panels: &[i32], ratio: f64, matches: &mut [i32]) {
    let (lanes, mut pairs) = (S::i32s::LEN, [[0; PAIRS]; TASK_QUERIES]);
    pairs.iter_mut().zip(queries).for_each(|(pairs, query)| *pairs = paired(query));
    // Each lane keeps its own `Nearest`, short of the query's squared length.
    let mut kept = [[S::i32s::splat(simd, FAR); 3]; TASK_QUERIES];
    for (number, panel) in panels.chunks_exact((PAIRS + 1) * TILE_VECTORS * lanes).enumerate() {
        let (rows, lengths) = panel.split_at(PAIRS * TILE_VECTORS * lanes);
        for (pairs, kept) in pairs.as_chunks::<TILE_QUERIES>().0.iter().zip(kept.as_chunks_mut::<TILE_QUERIES>().0) {
            let mut sums = [[S::i32s::splat(simd, 0); TILE_VECTORS]; TILE_QUERIES];
            for (pair, row) in (0..PAIRS).zip(rows.chunks_exact(TILE_VECTORS * lanes)) {
                for (sums, pairs) in sums.iter_mut().zip(pairs) {
                    for (sum, values) in sums.iter_mut().zip(row.chunks_exact(lanes)) {
                        *sum =
                            add_pairs(simd, *sum, S::i32s::splat(simd, pairs[pair]), S::i32s::from_slice(simd, values));
                    }
                }
            }
            for (sums, [least, next, index]) in sums.into_iter().zip(kept) {
                for (vector, sum) in sums.into_iter().enumerate() {
                    let distance = S::i32s::from_slice(simd, &lengths[vector * lanes..][..lanes]) - sum - sum;
                    let first = S::i32s::splat(simd, ((number * TILE_VECTORS + vector) * lanes) as i32);
                    *index = distance.simd_lt(*least).select(first, *index);
                    (*next, *least) = (SimdBase::min(*next, distance.max(*least)), distance.min(*least));
                }
            }
        }
    }
    for ((found, query), kept) in matches.iter_mut().zip(queries).zip(kept) {
        let (own, [least, next, index]) = (squared_length(query), kept.each_ref().map(|vector| vector.as_slice()));
        let each =
            (0..lanes).map(|at| Nearest { least: least[at] + own, next: next[at] + own, index: index[at] + at as i32 });
        *found = each.fold(Nearest::NONE, Nearest::merge).decide(ratio);
    }
}
