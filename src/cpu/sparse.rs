//! The product of a sparse matrix, kept as a list of terms for each row, with a dense one.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use super::{Level, Simd, with_simd};

/// The most vectors that are summed at a time. Each needs its address in a register.
const WIDEST_RUN: usize = 8;

/// A scale for the vectors at an offset.
#[derive(Debug, Clone, Copy, Default)]
struct Term {
    offset: u32,
    scale: f32,
}

#[derive(Debug)]
pub struct Sparse {
    terms: Vec<Term>,
    lengths: Vec<u32>,
    /// The terms that a row has room for.
    capacity: usize,
    /// No term's offset is greater.
    furthest: u32,
}

impl Sparse {
    /// Empty rows, for offsets up to `furthest`.
    pub fn new(rows: usize, capacity: usize, furthest: u32) -> Self {
        Self { terms: vec![Term::default(); rows * capacity], lengths: vec![0; rows], capacity, furthest }
    }

    /// How many times a product of so many vectors goes through the terms.
    pub fn passes(vectors: usize) -> usize {
        vectors.div_ceil(WIDEST_RUN)
    }

    pub fn clear(&mut self) {
        self.lengths.fill(0);
    }

    /// Adds a term to a row that has room for it, unless its scale is zero. No branch depends on that.
    #[inline(always)]
    pub fn push(&mut self, row: usize, offset: u32, scale: f32) {
        let length = self.lengths[row];
        assert!(offset <= self.furthest);
        self.terms[row * self.capacity + length as usize] = Term { offset, scale };
        self.lengths[row] = length + u32::from(scale != 0.0);
    }

    /// For each row and each vector `v`, adds `Σ scale * source[offset + from[v]..]` to `target[starts[row] +
    /// to[v]..]`. The terms are summed in the order in which they came. Targets may overlap.
    pub fn add_product(
        &self,
        level: Level,
        (source, from): (&[f32], &[usize]),
        (target, to): (&mut [f32], &[usize]),
        starts: &[usize],
    ) {
        let run = from.len().div_ceil(Self::passes(from.len()));
        for (from, to) in from.chunks(run).zip(to.chunks(run)) {
            macro_rules! add_run {
                ($($width:literal)*) => {
                    match from.len() {
                        $($width => with_simd!(level, |s| {
                            self.add_run::<_, $width>(s, (source, from), (target, to), starts)
                        }),)*
                        other => unreachable!("no run has {other} vectors"),
                    }
                };
            }
            add_run!(1 2 3 4 5 6 7 8);
        }
    }

    #[inline(always)]
    fn add_run<S: Simd, const V: usize>(
        &self,
        s: S,
        (source, from): (&[f32], &[usize]),
        (target, to): (&mut [f32], &[usize]),
        starts: &[usize],
    ) {
        let sources: [_; V] = from_fn(|v| source[from[v]..][..self.furthest as usize + S::LANES].as_ptr());
        let to: [usize; V] = from_fn(|v| to[v]);
        let reach = to.into_iter().max().unwrap_or(0).saturating_add(S::LANES);
        for ((terms, &length), &start) in self.terms.chunks_exact(self.capacity).zip(&self.lengths).zip(starts) {
            if length == 0 {
                continue;
            }
            let mut sums = [s.splat(0.0); V];
            for term in &terms[..length as usize] {
                let scale = s.splat(term.scale);
                for v in 0..V {
                    // SAFETY: each source was cut to hold a vector at the furthest offset, and `push` let in none
                    // beyond.
                    sums[v] = s.mul_add(scale, unsafe { s.read(sources[v].add(term.offset as usize)) }, sums[v]);
                }
            }
            let target = target[start..][..reach].as_mut_ptr();
            for v in 0..V {
                // SAFETY: the slice has just been cut to hold the furthest vector.
                unsafe { s.write(target.add(to[v]), s.add(s.read(target.add(to[v])), sums[v])) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::cpu::LINE;
    use crate::testing::seeded;

    const REACH: usize = 40;
    const FLOATS: usize = 2 * REACH + LINE;

    proptest! {
        #![proptest_config(seeded(100))]

        // Small whole numbers make every sum exact.
        #[test]
        fn a_product_is_the_sum_of_its_terms(
            source in vec(-9i8..9, FLOATS),
            vectors in vec((0..=REACH, 0..=REACH), 1..20),
            starts in vec(0..=REACH, 3),
            terms in vec((0..3usize, 0..=REACH, -2i8..3), 0..12),
        ) {
            let source: Vec<f32> = source.into_iter().map(f32::from).collect();
            let (from, to): (Vec<_>, Vec<_>) = vectors.iter().copied().unzip();
            let mut sparse = Sparse::new(3, 12, REACH as u32);
            sparse.push(1, 0, 5.0);
            sparse.clear();
            terms.iter().for_each(|&(row, offset, scale)| sparse.push(row, offset as u32, scale.into()));
            for level in Level::testable() {
                let (mut target, mut expected) = ([1.0; FLOATS], [1.0; FLOATS]);
                sparse.add_product(level, (&source, &from), (&mut target, &to), &starts);
                for &(row, offset, scale) in &terms {
                    for ((from, to), lane) in vectors.iter().flat_map(|pair| (0..level.lanes()).map(move |lane| (pair, lane))) {
                        expected[starts[row] + to + lane] += f32::from(scale) * source[offset + from + lane];
                    }
                }
                prop_assert_eq!(target, expected);
            }
        }
    }

    #[test]
    fn a_scale_of_nan_is_not_taken_for_zero() {
        let (mut sparse, mut target) = (Sparse::new(1, 1, 0), [0.0; LINE]);
        sparse.push(0, 0, f32::NAN);
        sparse.add_product(Level::testable()[0], (&[1.0; LINE], &[0]), (&mut target, &[0]), &[0]);
        assert!(target[0].is_nan());
    }
}
