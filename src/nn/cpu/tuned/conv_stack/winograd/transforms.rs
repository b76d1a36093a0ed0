//! The ways to the points and from them.
// Loops over constant ranges unroll, which is what keeps the arrays in registers.
#![allow(clippy::needless_range_loop)]

use std::ops::Range;

use super::super::toom_cook::{Matrices, dot};
use super::{TILE, Winograd};
use crate::cpu::{LINE, Simd};

/// Equal runs of floats, one to each point.
pub struct Points<'a> {
    pub floats: &'a mut [f32],
    pub each: usize,
}

impl Points<'_> {
    pub fn at(&mut self, point: usize) -> &mut [f32] {
        &mut self.floats[point * self.each..][..self.each]
    }

    #[inline(always)]
    fn load<S: Simd, const N: usize>(&self, s: S, at: usize) -> [S::Vector; N] {
        let mut vectors = [s.splat(0.0); N];
        for point in 0..N {
            vectors[point] = s.load(&self.floats[point * self.each + at..]);
        }
        vectors
    }

    #[inline(always)]
    fn store<S: Simd, const C: usize, const N: usize>(
        &mut self,
        s: S,
        at: usize,
        matrix: &[[f32; C]; N],
        vectors: &[S::Vector; C],
    ) {
        for point in 0..N {
            s.store(&mut self.floats[point * self.each + at..], dot(s, &matrix[point], vectors, s.splat(0.0)));
        }
    }
}

impl Winograd {
    /// For each channel and column of tiles: where it starts among the inputs and at a point, and its floats in a row.
    fn input_columns(&self, band: &Range<usize>) -> impl Iterator<Item = (usize, usize, usize)> {
        let lanes = self.level.lanes();
        (0..self.channels).flat_map(move |channel| {
            band.clone().step_by(TILE).enumerate().map(move |(tile, column)| {
                let at_point = channel * self.point_plane + tile * self.input_rows() * lanes;
                let width = TILE.min(band.end - column) + self.kernel - 1;
                (channel * self.input_plane + column * lanes, at_point, width * lanes)
            })
        })
    }

    /// For each filter and column of tiles: the filter, where it starts among the outputs and at a point, and its
    /// width.
    fn output_columns(&self, band: &Range<usize>) -> impl Iterator<Item = (usize, usize, usize, usize)> {
        let floats = self.output.height * self.level.lanes();
        (0..self.output.channels).flat_map(move |filter| {
            (0..band.len()).step_by(TILE).map(move |column| {
                let at_point = filter * self.correlation.plane() + column / TILE * floats;
                (filter, filter * self.output_plane + column * floats, at_point, TILE.min(band.len() - column))
            })
        })
    }

    /// Where an output lies in its column of tiles, in vectors.
    #[inline(always)]
    fn in_windows(&self, row: usize, column: usize) -> usize {
        (column / 2 * self.output.height + row) * 2 + column % 2
    }

    #[inline(always)]
    pub fn spread_inputs<S: Simd, const K: usize, const N: usize>(
        &self,
        s: S,
        band: &Range<usize>,
        inputs: &[f32],
        points: &mut Points,
    ) {
        for (start, at_point, width) in self.input_columns(band) {
            for row in 0..self.input_rows() {
                let (floats, mut tile) = (&inputs[start + row * self.pitch..][..width], [s.splat(0.0); N]);
                for column in 0..N {
                    if let Some(vector) = floats.get(column * S::LANES..(column + 1) * S::LANES) {
                        tile[column] = s.load(vector);
                    }
                }
                points.store(s, at_point + row * S::LANES, &Matrices::<K, TILE, N>::INPUTS, &tile);
            }
        }
    }

    #[inline(always)]
    pub fn gather_back<S: Simd, const K: usize, const N: usize>(
        &self,
        s: S,
        band: &Range<usize>,
        points: &Points,
        back: &mut [f32],
    ) {
        for (start, at_point, width) in self.input_columns(band) {
            for row in 0..self.input_rows() {
                let floats = &mut back[start + row * self.pitch..][..width];
                let tile = points.load::<S, N>(s, at_point + row * S::LANES);
                for column in 0..N {
                    if let Some(vector) = floats.get_mut(column * S::LANES..(column + 1) * S::LANES) {
                        s.store(vector, dot(s, &Matrices::<K, TILE, N>::INPUTS_BACK[column], &tile, s.load(vector)));
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn gather_outputs<S: Simd, const K: usize, const N: usize>(
        &self,
        s: S,
        band: &Range<usize>,
        biases: &[f32],
        points: &Points,
        outputs: &mut [f32],
    ) {
        for (filter, start, at_point, width) in self.output_columns(band) {
            for row in 0..self.output.height {
                let tile = points.load::<S, N>(s, at_point + row * S::LANES);
                for column in 0..TILE {
                    if column < width {
                        let output = dot(s, &Matrices::<K, TILE, N>::OUTPUTS[column], &tile, s.splat(biases[filter]));
                        s.store(&mut outputs[start + self.in_windows(row, column) * S::LANES..], output);
                    }
                }
            }
        }
    }

    #[inline(always)]
    pub fn spread_deltas<S: Simd, const K: usize, const N: usize>(
        &self,
        s: S,
        band: &Range<usize>,
        deltas: &[f32],
        points: &mut Points,
    ) {
        for (_, start, at_point, width) in self.output_columns(band) {
            for row in 0..self.output.height {
                let mut tile = [s.splat(0.0); TILE];
                for column in 0..TILE {
                    if column < width {
                        tile[column] = s.load(&deltas[start + self.in_windows(row, column) * S::LANES..]);
                    }
                }
                points.store(s, at_point + row * S::LANES, &Matrices::<K, TILE, N>::VALUES, &tile);
            }
        }
    }
}

/// A vector spans rows of kernels here.
#[inline(always)]
pub fn spread_weights<S: Simd, const K: usize, const N: usize>(s: S, weights: &[f32], points: &mut Points) {
    for (index, rows) in weights.as_chunks::<K>().0.chunks(S::LANES).enumerate() {
        let (mut columns, mut vectors) = ([[0.0; LINE]; K], [s.splat(0.0); K]);
        for (lane, row) in rows.iter().enumerate() {
            for column in 0..K {
                columns[column][lane] = row[column];
            }
        }
        for column in 0..K {
            vectors[column] = s.load(&columns[column]);
        }
        points.store(s, index * S::LANES, &Matrices::<K, TILE, N>::KERNEL, &vectors);
    }
}

#[inline(always)]
pub fn gather_gradient<S: Simd, const K: usize, const N: usize>(s: S, points: &Points, gradient: &mut [f32]) {
    for (index, rows) in gradient.as_chunks_mut::<K>().0.chunks_mut(S::LANES).enumerate() {
        let (mut columns, vectors) = ([[0.0; LINE]; K], points.load::<S, N>(s, index * S::LANES));
        for column in 0..K {
            s.store(&mut columns[column], dot(s, &Matrices::<K, TILE, N>::KERNEL_BACK[column], &vectors, s.splat(0.0)));
        }
        for (lane, row) in rows.iter_mut().enumerate() {
            for column in 0..K {
                row[column] += columns[column][lane];
            }
        }
    }
}
