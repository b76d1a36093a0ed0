//! Sliding filters, computed directly from tables of offsets, and their two gradients.
//!
//! `outputs[f][p] = biases[f] + Σ weights[f][t] * inputs[taps[t] + places[p]]`, where each place
//! starts a vector of neighbouring floats. What those floats are, pixels or samples, is the caller's choice.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use super::tile::{Dotted, Tiled, add_outer, cover, cover_dots};
use super::{Level, Simd, odd_lines, with_simd};
use crate::sort;

/// The floats of each filter's output that the weight gradient takes at a time, to keep them in L1.
const GRADIENT_RUN: usize = 1024;

/// The fewest channels whose taps are interleaved in the input gradient. With fewer, a write overlaps the last
/// and waits for it. With many more, the lines of weights leave L1 before their other taps are reached.
const BAND: usize = 4;

#[derive(Debug)]
pub struct Correlation {
    level: Level,
    filters: usize,
    taps: Vec<usize>,
    /// The taps' numbers, ordered so that neighbours seldom write to overlapping inputs.
    scattered: Vec<usize>,
    places: Vec<usize>,
    /// The floats of input that the offsets reach.
    reach: usize,
    plane: usize,
}

impl Correlation {
    /// `taps` lists `channels` equal runs, one to each input channel.
    pub fn new(level: Level, filters: usize, channels: usize, taps: Vec<usize>, places: Vec<usize>) -> Self {
        let last = |offsets: &[usize]| offsets.iter().copied().max().unwrap_or(0);
        let reach = last(&taps).saturating_add(last(&places)).saturating_add(level.lanes());
        let plane = odd_lines(places.len() * level.lanes());
        assert!(filters.checked_mul(plane.max(taps.len())).is_some());
        let mut scattered: Vec<usize> = (0..taps.len()).collect();
        let (area, bands) = (taps.len() / channels, (channels / BAND).max(1));
        sort::by_key(&mut scattered, |tap| (tap / area * bands / channels, tap % area));
        Self { level, filters, taps, scattered, places, reach, plane }
    }

    /// Makes each filter take, as its weight number `t`, that of the tap which was number `order[t]`.
    pub fn reorder_taps(&mut self, order: &[usize]) {
        assert_eq!(order.len(), self.taps.len());
        self.taps = order.iter().map(|&tap| self.taps[tap]).collect();
    }

    pub fn filters(&self) -> usize {
        self.filters
    }

    pub fn taps(&self) -> usize {
        self.taps.len()
    }

    /// Floats from one filter's outputs to the next's.
    pub fn plane(&self) -> usize {
        self.plane
    }

    /// Vector multiply-adds in any one of the three passes.
    pub fn multiply_adds(&self) -> usize {
        self.filters * self.taps.len() * self.places.len()
    }

    pub fn forward(&self, weights: &[f32], biases: &[f32], inputs: &[f32], outputs: &mut [f32]) {
        Part { shape: self, places: &self.places }.forward(weights, biases, inputs, outputs);
    }

    /// Adds the gradient at the inputs to `back`, from `deltas`, the gradient at the outputs.
    pub fn add_input_gradient(&self, weights: &[f32], deltas: &[f32], back: &mut [f32]) {
        Part { shape: self, places: &self.places }.add_input_gradient(weights, deltas, back);
    }

    pub fn add_weight_gradient(&self, inputs: &[f32], deltas: &[f32], gradient: &mut [f32]) {
        let lanes = self.level.lanes();
        for (first, part) in self.parts(GRADIENT_RUN / lanes, 1) {
            part.add_weight_gradient(inputs, &deltas[first * lanes..], gradient);
        }
    }

    pub fn first(&self, places: usize) -> Part<'_> {
        Part { shape: self, places: &self.places[..places] }
    }

    /// Even parts of up to `most` places, rounded up to a multiple of `grain`, each with its first place.
    pub fn parts(&self, most: usize, grain: usize) -> impl Iterator<Item = (usize, Part<'_>)> {
        let parts = self.places.len().div_ceil(most.max(1)).max(1);
        let each = self.places.len().div_ceil(parts).max(1).next_multiple_of(grain);
        self.places.chunks(each).enumerate().map(move |(index, places)| (index * each, Part { shape: self, places }))
    }
}

/// Some neighbouring places of a correlation. Each filter's outputs, or deltas, start with the first of them.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    shape: &'a Correlation,
    places: &'a [usize],
}

impl Part<'_> {
    pub fn places(self) -> usize {
        self.places.len()
    }

    fn check(self, weights: &[f32], inputs: &[f32], outputs: &[f32]) {
        let Correlation { level, filters, ref taps, reach, plane, .. } = *self.shape;
        assert!(weights.len() == filters * taps.len() && inputs.len() >= reach);
        assert!(outputs.len() >= filters.saturating_sub(1) * plane + self.places.len() * level.lanes());
    }

    pub fn forward(self, weights: &[f32], biases: &[f32], inputs: &[f32], outputs: &mut [f32]) {
        self.check(weights, inputs, outputs);
        let Self { shape, places } = self;
        let pass = Forward { shape, places, weights, biases, inputs, outputs: outputs.as_mut_ptr() };
        // SAFETY: the outputs have a row for each filter and a vector for each place.
        with_simd!(shape.level, |s| unsafe { cover(s, &pass, shape.filters, places.len()) });
    }

    pub fn add_input_gradient(self, weights: &[f32], deltas: &[f32], back: &mut [f32]) {
        self.check(weights, back, deltas);
        let Self { shape, places } = self;
        let pass = Backward { shape, places, weights, deltas, back: back.as_mut_ptr() };
        // SAFETY: this pass has a row for each tap and a vector for each place.
        with_simd!(shape.level, |s| unsafe { cover(s, &pass, shape.taps.len(), places.len()) });
    }

    pub fn add_weight_gradient(self, inputs: &[f32], deltas: &[f32], gradient: &mut [f32]) {
        self.check(gradient, inputs, deltas);
        let Correlation { level, filters, ref taps, plane, .. } = *self.shape;
        let mut pass = Gradient { taps, plane, places: self.places, inputs, deltas, gradient };
        // SAFETY: `check` found room for every tap at every place, and for every filter's deltas.
        with_simd!(level, |s| unsafe { cover_dots(s, &mut pass, filters, taps.len()) });
    }
}

struct Forward<'a> {
    shape: &'a Correlation,
    places: &'a [usize],
    weights: &'a [f32],
    biases: &'a [f32],
    inputs: &'a [f32],
    outputs: *mut f32,
}

impl Tiled for Forward<'_> {
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&self, s: S, filter: usize, place: usize) {
        let (taps, plane, outputs) = (&self.shape.taps[..], self.shape.plane, self.outputs);
        let (places, biases) = (&self.places[place..place + V], &self.biases[filter..filter + R]);
        let scalars = from_fn(|r| self.weights.as_ptr().wrapping_add((filter + r) * taps.len()));
        let vectors = from_fn(|v| self.inputs.as_ptr().wrapping_add(places[v]));
        let mut sums = [[s.splat(0.0); V]; R];
        for r in 0..R {
            sums[r] = [s.splat(biases[r]); V];
        }
        // SAFETY: `check` found a weight for each filter and tap, and room for the inputs and outputs.
        unsafe {
            for (tap, &offset) in taps.iter().enumerate() {
                add_outer(s, &mut sums, &scalars, &vectors, (tap, offset));
            }
            for r in 0..R {
                for v in 0..V {
                    s.write(outputs.add((filter + r) * plane + (place + v) * S::LANES), sums[r][v]);
                }
            }
        }
    }
}

/// Scatters from the outputs, since gathering at the inputs would multiply a wide border of zeros.
struct Backward<'a> {
    shape: &'a Correlation,
    places: &'a [usize],
    weights: &'a [f32],
    deltas: &'a [f32],
    back: *mut f32,
}

impl Tiled for Backward<'_> {
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&self, s: S, row: usize, place: usize) {
        let Correlation { filters, ref taps, ref scattered, plane, .. } = *self.shape;
        let (numbers, places) = (&scattered[row..row + R], &self.places[place..place + V]);
        let scalars = from_fn(|r| self.weights.as_ptr().wrapping_add(numbers[r]));
        let vectors = from_fn(|v| self.deltas.as_ptr().wrapping_add((place + v) * S::LANES));
        let mut sums = [[s.splat(0.0); V]; R];
        // SAFETY: `numbers` are taps' numbers. `check` found a weight for each filter and tap, and room
        // for the inputs and outputs.
        unsafe {
            for filter in 0..filters {
                add_outer(s, &mut sums, &scalars, &vectors, (filter * taps.len(), filter * plane));
            }
            let targets: [_; V] = from_fn(|v| self.back.add(places[v]));
            let offsets: [_; R] = from_fn(|r| *taps.get_unchecked(numbers[r]));
            for r in 0..R {
                for v in 0..V {
                    let target = targets[v].add(offsets[r]);
                    s.write(target, s.add(s.read(target), sums[r][v]));
                }
            }
        }
    }
}

struct Gradient<'a> {
    taps: &'a [usize],
    plane: usize,
    places: &'a [usize],
    inputs: &'a [f32],
    deltas: &'a [f32],
    gradient: &'a mut [f32],
}

impl Dotted for Gradient<'_> {
    #[inline(always)]
    fn left(&self, filter: usize) -> *const f32 {
        self.deltas.as_ptr().wrapping_add(filter * self.plane)
    }

    #[inline(always)]
    fn right(&self, tap: usize) -> *const f32 {
        self.inputs.as_ptr().wrapping_add(self.taps[tap])
    }

    #[inline(always)]
    fn depth<S: Simd>(&self) -> impl Iterator<Item = (usize, usize)> {
        self.places.iter().enumerate().map(|(vector, &place)| (vector * S::LANES, place))
    }

    #[inline(always)]
    fn put<const C: usize>(&mut self, filter: usize, tap: usize, mut totals: [f32; C]) {
        let sums = &mut self.gradient[filter * self.taps.len() + tap..][..C];
        for c in 0..C {
            totals[c] += sums[c];
        }
        sums.copy_from_slice(&totals);
    }
}
