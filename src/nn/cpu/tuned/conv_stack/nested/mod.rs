//! A 3×3 convolution by Winograd's minimal filtering, nested in both dimensions, with any 2×2 max pool after it.
//!
//! A tile of 2×2 outputs takes 16 products, not 36. Inputs and weights are transformed to 16 points, and at each point
//! there is a matrix product: tiles × channels times channels × filters. The gradients take the same ways backwards.
//!
//! Unlike a larger tile's, each output is made only from the inputs under its own kernel. So a blank patch gives
//! exactly the bias, and a flat one exact ties, on which the gradients of a ReLU and a max pool turn.

mod pixel_rows;
mod points;
#[cfg(test)]
mod tests;
mod transforms;

use std::ops::Range;

use super::super::{cost, descent};
use super::layout::Layout;
use crate::cpu::products::{Skip, multiply, transpose};
use crate::cpu::{LINE, Level, Matrix, share, with_simd};
use crate::nn::{Activation, Op, Pooling, Stage};
use pixel_rows::PixelRows;
use points::Points;

const KERNEL: usize = 3;
const TILE: usize = 2;
/// The side of a tile's inputs, and of its points.
const SIDE: usize = KERNEL + TILE - 1;
const POINTS: usize = SIDE * SIDE;

/// The tiles that are taken at a time, so that their points stay in the core's own cache.
const PART: usize = 48;
/// The height of a register tile, in whole multiples of which the parts are cut.
const GRAIN: usize = 6;

/// A vector's way to or from a point.
const TRANSFORM: f64 = 2.5;
/// Storing a product costs as much as this many more terms in it.
const STORING: usize = 4;

pub struct Nested {
    level: Level,
    weights: Range<usize>,
    biases: Range<usize>,
    inputs: PixelRows,
    /// The convolution's, or the pool's.
    outputs: PixelRows,
    is_pooled: bool,
    tiles: Vec<Tile>,
}

/// The row of a tile's top left pixel, among the inputs and the outputs.
#[derive(Clone, Copy)]
struct Tile {
    input: usize,
    output: usize,
}

/// One thread's scratch space.
pub struct Scratch {
    inputs: Matrix,
    outputs: Matrix,
    /// Laid out as the outputs are, the number of each window's maximum.
    argmax: Matrix,
    biases: Matrix,
    /// Each point's weights, with a row to a channel.
    weights: Points,
    /// A part's tiles at each point: the inputs or the gradient at those, and likewise the outputs.
    input_points: Points,
    output_points: Points,
    training: Option<Training>,
}

struct Training {
    deltas: Matrix,
    back: Matrix,
    /// Each point's weights, with a row to a filter.
    transposed: Points,
    gradient: Points,
}

impl Nested {
    /// How many of the stages it can take as one step: none, the convolution, or that and its pool.
    pub fn takes(stages: &[Stage]) -> usize {
        match stages {
            [conv @ Stage { op: Op::Conv(window), .. }, rest @ ..] if (window.kernel, window.stride) == (KERNEL, 1) => {
                let pooling = rest.first().and_then(Stage::pooling_of_whole_squares);
                1 + usize::from(conv.activation == Activation::Identity && pooling == Some(Pooling::Max))
            }
            _ => 0,
        }
    }

    /// For the stages that it [takes](Self::takes). Any layouts will do, padded or not.
    pub fn new(level: Level, group: usize, stages: &[Stage], input: &Layout, output: &Layout) -> Self {
        let (conv, is_pooled, made) = (&stages[0], stages.len() > 1, stages[stages.len() - 1].output);
        let Op::Conv(window) = conv.op else { unreachable!("it takes only convolutions") };
        let step = if is_pooled { 1 } else { TILE };
        let [down, across] = [made.height, made.width].map(|side| side.div_ceil(step));
        // A last tile may reach one pixel beyond the padding.
        let padded =
            [conv.input.height, conv.input.width].map(|side| (side + 2 * window.padding).next_multiple_of(TILE));
        let inputs = PixelRows::new(level, (input, group), conv.input, padded, window.padding);
        let outputs = PixelRows::new(level, (output, group), made, [down * step, across * step], 0);
        let tile = |at: usize| {
            let (sample, row, column) = (at / (down * across), at / across % down, at % across);
            Tile {
                input: inputs.row(sample, TILE * row, TILE * column),
                output: outputs.row(sample, step * row, step * column),
            }
        };
        let tiles = (0..group * down * across).map(tile).collect();
        Self { level, weights: conv.weights.clone(), biases: conv.biases.clone(), inputs, outputs, is_pooled, tiles }
    }

    fn channels(&self) -> usize {
        self.inputs.channels
    }

    fn filters(&self) -> usize {
        self.outputs.channels
    }

    /// Its weights must be kept as `[row][column][channel][filter]`. This gives each one's place in the network's order.
    pub fn order_weights(&self, places: &mut [usize]) {
        let (channels, filters) = (self.channels(), self.filters());
        for (at, place) in places[self.weights.clone()].iter_mut().enumerate() {
            let (tap, channel, filter) = (at / (channels * filters), at / filters % channels, at % filters);
            *place = self.weights.start + (filter * channels + channel) * KERNEL * KERNEL + tap;
        }
    }

    pub fn scratch(&self, training: bool) -> Scratch {
        let (channels, filters) = (self.channels(), self.filters());
        Scratch {
            inputs: self.inputs.matrix(),
            outputs: self.outputs.matrix(),
            argmax: if self.is_pooled { self.outputs.matrix() } else { Matrix::zeros(0, filters) },
            biases: Matrix::zeros(1, filters),
            weights: Points::new(channels, filters),
            input_points: Points::new(PART, channels),
            output_points: Points::new(PART, filters),
            training: training.then(|| Training {
                deltas: self.outputs.matrix(),
                back: self.inputs.matrix(),
                transposed: Points::new(filters.next_multiple_of(LINE), channels),
                gradient: Points::new(channels, filters),
            }),
        }
    }

    /// The floats of its scratch space.
    pub fn floats(&self, training: bool) -> usize {
        let (pixels, weights) =
            (self.inputs.floats() + self.outputs.floats(), POINTS * self.channels() * self.filters());
        let points = POINTS * self.tiles.len().min(PART) * (self.channels() + self.filters());
        points + if training { 2 * pixels + 3 * weights } else { pixels + weights }
    }

    /// The cost of the forward pass, and of the backward pass with or without the gradient at the inputs. A line of
    /// the points' weights costs `line` to reach.
    pub fn cycles(&self, goes_back: bool, line: f64) -> (f64, f64) {
        let (channels, filters, tiles) = (self.channels(), self.filters(), self.tiles.len());
        let product = |depth, columns| POINTS as f64 * cost::product(self.level, tiles, depth + STORING, columns, 0.0);
        let lines = |rows, columns| POINTS as f64 * cost::lines(rows, columns);
        let transform = |rows, columns| lines(rows, columns) * (LINE / self.level.lanes()) as f64 * TRANSFORM;
        let weights = 2.0 * transform(channels, filters) + lines(channels, filters) * line;
        let (inputs, outputs) = (transform(tiles, channels), transform(tiles, filters));
        let either = product(channels, filters) + weights + inputs + outputs + self.outputs.cycles();
        let back = product(filters, channels) + weights + 2.0 * inputs + self.inputs.cycles();
        (either + self.inputs.cycles(), either + if goes_back { back } else { 0.0 })
    }

    fn parts(&self) -> impl Iterator<Item = &[Tile]> {
        let parts = self.tiles.len().div_ceil(PART);
        (0..parts).map(move |part| &self.tiles[share(self.tiles.len(), GRAIN, parts, part)])
    }

    pub fn forward(&self, scratch: &mut Scratch, parameters: &[f32], inputs: &[f32], outputs: &mut [f32]) {
        let level = self.level;
        let Scratch { weights, input_points, output_points, .. } = scratch;
        with_simd!(level, |s| self.spread_weights(s, &parameters[self.weights.clone()], weights.matrix.view_mut()));
        for (strip, biases) in parameters[self.biases.clone()].chunks(LINE).enumerate() {
            scratch.biases.view_mut().strip(strip)[..biases.len()].copy_from_slice(biases);
        }
        self.inputs.transpose(inputs, scratch.inputs.view_mut());
        for tiles in self.parts() {
            self.spread_inputs(tiles, scratch.inputs.view(), input_points.matrix.view_mut());
            for point in 0..POINTS {
                let (inputs, weights) = (input_points.at(point, tiles.len()), weights.at(point, self.channels()));
                let biases = (point == transforms::SHARED_POINT).then(|| scratch.biases.view());
                multiply(level, inputs, weights, biases, Skip::Nothing, output_points.at_mut(point, tiles.len()));
            }
            let (points, made) = (output_points.matrix.view(), scratch.outputs.view_mut());
            if self.is_pooled {
                with_simd!(level, |s| self.gather_pooled(s, tiles, points, made, scratch.argmax.view_mut()));
            } else {
                with_simd!(level, |s| self.gather_outputs(s, tiles, points, made));
            }
        }
        self.outputs.transpose_back(scratch.outputs.view(), outputs);
    }

    /// Adds to `gradient`, and sets `back`, the gradient at the inputs, from `deltas`, that at the outputs. It uses
    /// what the forward pass left in the scratch space.
    pub fn backward(&self, scratch: &mut Scratch, deltas: &[f32], gradient: &mut [f32], back: Option<&mut [f32]>) {
        let (level, channels, filters) = (self.level, self.channels(), self.filters());
        let Scratch { inputs, argmax, weights, input_points, output_points, training, .. } = scratch;
        let training = training.as_mut().expect("the scratch space is for training");
        self.outputs.transpose(deltas, training.deltas.view_mut());
        if back.is_some() {
            training.back.clear();
            for point in 0..POINTS {
                let transposed = training.transposed.at_mut(point, filters.next_multiple_of(LINE));
                transpose(level, weights.at(point, channels), transposed);
            }
        }
        for (part, tiles) in self.parts().enumerate() {
            self.spread_inputs(tiles, inputs.view(), input_points.matrix.view_mut());
            let (deltas, totals) = ((training.deltas.view(), argmax.view()), &mut gradient[self.biases.clone()]);
            with_simd!(level, |s| self.spread_deltas(s, tiles, deltas, output_points.matrix.view_mut(), totals));
            for point in 0..POINTS {
                let (inputs, deltas) = (input_points.at(point, tiles.len()), output_points.at(point, tiles.len()));
                let sums = training.gradient.at_mut(point, channels);
                match part {
                    0 => descent::gradient(level, (inputs, deltas), Skip::Nothing, sums),
                    _ => descent::add_gradient(level, (inputs, deltas), sums),
                }
                if back.is_some() {
                    let weights = training.transposed.at(point, filters);
                    multiply(level, deltas, weights, None, Skip::Nothing, input_points.at_mut(point, tiles.len()));
                }
            }
            if back.is_some() {
                with_simd!(level, |s| self.gather_back(s, tiles, input_points.matrix.view(), training.back.view_mut()));
            }
        }
        let (points, sums) = (training.gradient.matrix.view(), &mut gradient[self.weights.clone()]);
        with_simd!(level, |s| self.gather_gradient(s, points, sums));
        if let Some(back) = back {
            self.inputs.transpose_back(training.back.view(), back);
        }
    }
}
