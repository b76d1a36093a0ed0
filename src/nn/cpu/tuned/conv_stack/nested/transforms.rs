//! The ways to the points and from them. A vector spans channels or filters.
// Loops over constant ranges unroll, which is what keeps the arrays in registers.
#![allow(clippy::needless_range_loop)]

use std::ops::Range;

use super::super::maximum::{largest, route_by_number, which_largest};
use super::super::toom_cook::{Matrices, dot};
use super::points::steps;
use super::{KERNEL, Nested, PART, SIDE, TILE, Tile};
use crate::cpu::{LINE, Simd, View, ViewMut, with_simd};

type Transforms = Matrices<KERNEL, TILE, SIDE>;
type Line = [f32; LINE];
type Square<S, const N: usize> = [[<S as Simd>::Vector; N]; N];

/// The point that every output of a tile takes once. So it carries the bias, and its delta is the sum of theirs.
pub const SHARED_POINT: usize = SIDE + 1;

/// `matrix · square · matrixᵀ`.
#[inline(always)]
fn nest<S: Simd, const C: usize, const R: usize>(s: S, matrix: &[[f32; C]; R], square: &Square<S, C>) -> Square<S, R> {
    // Adding this zero changes nothing, so it costs nothing.
    let zero = s.splat(-0.0);
    let (mut columns, mut result) = ([[zero; C]; R], [[zero; R]; R]);
    for y in 0..C {
        for x in 0..R {
            columns[x][y] = dot(s, &matrix[x], &square[y], zero);
        }
    }
    for x in 0..R {
        for y in 0..R {
            result[y][x] = dot(s, &matrix[y], &columns[x], zero);
        }
    }
    result
}

/// The vectors from `lane` on, in a square of lines whose rows are `down` apart and whose columns `across`.
#[inline(always)]
fn load<S: Simd, const N: usize>(s: S, lines: &[Line], (down, across): (usize, usize), lane: usize) -> Square<S, N> {
    let mut square = [[s.splat(0.0); N]; N];
    for y in 0..N {
        let row = &lines[y * down..][..=(N - 1) * across];
        for x in 0..N {
            square[y][x] = s.load(&row[x * across][lane..]);
        }
    }
    square
}

#[inline(always)]
fn store<S: Simd, const N: usize>(
    s: S,
    lines: &mut [Line],
    (down, across): (usize, usize),
    lane: usize,
    square: &Square<S, N>,
) {
    for y in 0..N {
        let row = &mut lines[y * down..][..=(N - 1) * across];
        for x in 0..N {
            s.store(&mut row[x * across][lane..], square[y][x]);
        }
    }
}

/// How a tile's points lie among a part's.
const AMONG_POINTS: (usize, usize) = steps(PART);

/// Where each vector starts in a line.
#[inline(always)]
fn lanes<S: Simd>() -> impl Iterator<Item = usize> {
    (0..LINE / S::LANES).map(|vector| vector * S::LANES)
}

/// Runs `$body` for each tile and vector of a strip.
macro_rules! for_vectors {
    ($tiles:expr, |$at:ident, $tile:ident, $lane:ident| $body:expr) => {
        for ($at, $tile) in $tiles.iter().enumerate() {
            for $lane in lanes::<S>() {
                $body
            }
        }
    };
}

#[inline(always)]
fn lines(matrix: View<'_>, strip: usize) -> &[Line] {
    matrix.strip(strip).as_chunks().0
}

#[inline(always)]
fn lines_mut<'a>(matrix: &'a mut ViewMut, strip: usize) -> &'a mut [Line] {
    matrix.strip(strip).as_chunks_mut().0
}

impl Nested {
    pub(super) fn spread_inputs(&self, tiles: &[Tile], inputs: View, points: ViewMut) {
        with_simd!(self.level, |s| self.spread_inputs_with(s, tiles, inputs, points));
    }

    #[inline(always)]
    fn spread_inputs_with<S: Simd>(&self, s: S, tiles: &[Tile], inputs: View, mut points: ViewMut) {
        for strip in 0..inputs.strips() {
            let (inputs, points) = (lines(inputs, strip), lines_mut(&mut points, strip));
            for_vectors!(tiles, |at, tile, lane| {
                let square = load(s, &inputs[tile.input..], (self.inputs.width, 1), lane);
                store(s, &mut points[at..], AMONG_POINTS, lane, &nest(s, &Transforms::INPUTS, &square));
            });
        }
    }

    #[inline(always)]
    pub(super) fn gather_back<S: Simd>(&self, s: S, tiles: &[Tile], points: View, mut back: ViewMut) {
        for strip in 0..points.strips() {
            let (points, back) = (lines(points, strip), lines_mut(&mut back, strip));
            for_vectors!(tiles, |at, tile, lane| {
                let square = nest(s, &Transforms::INPUTS_BACK, &load(s, &points[at..], AMONG_POINTS, lane));
                for y in 0..SIDE {
                    let row = &mut back[tile.input + y * self.inputs.width..][..SIDE];
                    for x in 0..SIDE {
                        let sum = s.add(s.load(&row[x][lane..]), square[y][x]);
                        s.store(&mut row[x][lane..], sum);
                    }
                }
            });
        }
    }

    #[inline(always)]
    pub(super) fn gather_outputs<S: Simd>(&self, s: S, tiles: &[Tile], points: View, mut outputs: ViewMut) {
        for strip in 0..points.strips() {
            let (points, outputs) = (lines(points, strip), lines_mut(&mut outputs, strip));
            for_vectors!(tiles, |at, tile, lane| {
                let square = nest(s, &Transforms::OUTPUTS, &load(s, &points[at..], AMONG_POINTS, lane));
                store(s, &mut outputs[tile.output..], (self.outputs.width, 1), lane, &square);
            });
        }
    }

    #[inline(always)]
    pub(super) fn gather_pooled<S: Simd>(
        &self,
        s: S,
        tiles: &[Tile],
        points: View,
        mut outputs: ViewMut,
        mut argmax: ViewMut,
    ) {
        for strip in 0..points.strips() {
            let points = lines(points, strip);
            let (outputs, argmax) = (lines_mut(&mut outputs, strip), lines_mut(&mut argmax, strip));
            for_vectors!(tiles, |at, tile, lane| {
                let [[a, b], [c, d]] = nest(s, &Transforms::OUTPUTS, &load(s, &points[at..], AMONG_POINTS, lane));
                s.store(&mut outputs[tile.output][lane..], largest(s, [a, b, c, d]));
                s.store(&mut argmax[tile.output][lane..], which_largest(s, [a, b, c, d]));
            });
        }
    }

    /// It also adds each filter's deltas to its entry of `totals`.
    #[inline(always)]
    pub(super) fn spread_deltas<S: Simd>(
        &self,
        s: S,
        tiles: &[Tile],
        (deltas, argmax): (View, View),
        mut points: ViewMut,
        totals: &mut [f32],
    ) {
        for (strip, totals) in totals.chunks_mut(LINE).enumerate() {
            let (deltas, argmax, points) = (lines(deltas, strip), lines(argmax, strip), lines_mut(&mut points, strip));
            let mut sums = [0.0; LINE];
            for_vectors!(tiles, |at, tile, lane| {
                let square = if self.is_pooled {
                    let (number, delta) = (s.load(&argmax[tile.output][lane..]), s.load(&deltas[tile.output][lane..]));
                    let [a, b, c, d] = route_by_number(s, number, delta);
                    [[a, b], [c, d]]
                } else {
                    load(s, &deltas[tile.output..], (self.outputs.width, 1), lane)
                };
                let square = nest(s, &Transforms::VALUES, &square);
                store(s, &mut points[at..], AMONG_POINTS, lane, &square);
                let sum = s.add(s.load(&sums[lane..]), square.as_flattened()[SHARED_POINT]);
                s.store(&mut sums[lane..], sum);
            });
            totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }

    /// Where a channel's weights for a strip of filters lie, at one of the kernel's taps.
    #[inline(always)]
    fn weights_at(&self, tap: usize, channel: usize, strip: usize) -> Range<usize> {
        let row = (tap * self.channels() + channel) * self.filters();
        row + strip * LINE..row + self.filters().min((strip + 1) * LINE)
    }

    #[inline(always)]
    pub(super) fn spread_weights<S: Simd>(&self, s: S, weights: &[f32], mut points: ViewMut) {
        for strip in 0..points.view().strips() {
            let (points, mut taps) = (lines_mut(&mut points, strip), [[0.0; LINE]; KERNEL * KERNEL]);
            for channel in 0..self.channels() {
                for (tap, line) in taps.iter_mut().enumerate() {
                    let weights = &weights[self.weights_at(tap, channel, strip)];
                    match weights.first_chunk() {
                        Some(whole) => *line = *whole,
                        None => line.iter_mut().zip(weights).for_each(|(lane, weight)| *lane = *weight),
                    }
                }
                for lane in lanes::<S>() {
                    let square = nest(s, &Transforms::KERNEL, &load(s, &taps, (KERNEL, 1), lane));
                    store(s, &mut points[channel..], steps(self.channels()), lane, &square);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn gather_gradient<S: Simd>(&self, s: S, points: View, gradient: &mut [f32]) {
        for strip in 0..points.strips() {
            let (points, mut taps) = (lines(points, strip), [[0.0; LINE]; KERNEL * KERNEL]);
            for channel in 0..self.channels() {
                for lane in lanes::<S>() {
                    let square = load(s, &points[channel..], steps(self.channels()), lane);
                    store(s, &mut taps, (KERNEL, 1), lane, &nest(s, &Transforms::KERNEL_BACK, &square));
                }
                for (tap, line) in taps.iter().enumerate() {
                    let sums = &mut gradient[self.weights_at(tap, channel, strip)];
                    match sums.first_chunk_mut::<LINE>() {
                        Some(whole) => {
                            for lane in lanes::<S>() {
                                let sum = s.add(s.load(&whole[lane..]), s.load(&line[lane..]));
                                s.store(&mut whole[lane..], sum);
                            }
                        }
                        None => sums.iter_mut().zip(line).for_each(|(sum, term)| *sum += term),
                    }
                }
            }
        }
    }
}
