//! A convolution by Winograd's minimal filtering along its rows, for groups that are one vector wide.
//!
//! A tile of four outputs takes eight products with a kernel of five, not 20, and six with a kernel of three, not 12.
//! Inputs and weights are transformed to that many points. At each point there is then a correlation with a kernel
//! one pixel wide, and the outputs are transformed from those. The gradients take the same ways backwards.
//!
//! The outputs lie window by window of a 2×2 pool, down each column of windows in turn. They are made a band of
//! columns at a time, so that a band's points stay in the core's own cache.

#[cfg(test)]
mod tests;
mod transforms;

use std::ops::Range;

use super::super::cost;
use super::cycles::{backward, product};
use super::layout::{Layout, pitch};
use crate::cpu::{Correlation, Level, odd_lines, with_simd};
use crate::data::Shape;
use crate::nn::{Stage, Window};
use transforms::{Points, gather_gradient, spread_weights};

/// The outputs in a tile. With more, the matrices' entries spread so far that fp32 loses digits.
const TILE: usize = 4;

/// The most floats that a band's points take, unless it has a single column of tiles.
const BAND_FLOATS: usize = 120_000;

/// A vector's way to or from the points, with its share of the multiply-adds.
const TRANSFORM: f64 = 5.0;

/// Evaluates `$body` with the kernel as the constant `$k`, and the number of points as `$n`.
macro_rules! with_size {
    ($winograd:expr, |$s:ident, $k:ident, $n:ident| $body:expr) => {
        with_size!($winograd, $s, $k, $n, $body, 3 5)
    };
    ($winograd:expr, $s:ident, $k:ident, $n:ident, $body:expr, $($kernel:literal)*) => {
        match $winograd.kernel {
            $($kernel => {
                const $k: usize = $kernel;
                const $n: usize = $k + TILE - 1;
                with_simd!($winograd.level, |$s| $body)
            })*
            other => unreachable!("no transform has a kernel of {other}"),
        }
    };
}

pub struct Winograd {
    level: Level,
    kernel: usize,
    channels: usize,
    /// The outputs that are wanted. Both sides are even.
    output: Shape,
    /// Floats from one row of the inputs to the next, from one channel to the next, and likewise of the outputs.
    pitch: usize,
    input_plane: usize,
    output_plane: usize,
    /// The columns of tiles in a band.
    band: usize,
    /// Floats from one channel of a point's inputs to the next.
    point_plane: usize,
    /// The work of a band at one point.
    correlation: Correlation,
    /// The biases of that work. The real ones are added to the outputs.
    zeros: Vec<f32>,
}

/// A thread's scratch space for the points.
pub struct Scratch<'a> {
    weights: Points<'a>,
    gradient: Points<'a>,
    /// The band's inputs, then the gradient at those.
    inputs: Points<'a>,
    /// The band's outputs, or the gradient at those.
    outputs: Points<'a>,
}

impl Winograd {
    /// For the top left `output` of a convolution, whose channels lie `output_plane` apart.
    pub fn new(
        level: Level,
        (conv, window, input): (&Stage, Window, &Layout),
        output: Shape,
        output_plane: usize,
    ) -> Option<Self> {
        let (kernel, channels, lanes) = (window.kernel, input.channels, level.lanes());
        if window.stride != 1 || ![3, 5].contains(&kernel) {
            return None;
        }
        let (rows, columns) = (output.height + kernel - 1, output.width.div_ceil(TILE));
        let column_floats = (kernel + TILE - 1) * (channels * rows + output.channels * output.height) * lanes;
        let band = columns.div_ceil(columns.div_ceil((BAND_FLOATS / column_floats).max(1)));
        let point_plane = odd_lines(band * rows * lanes);
        let taps = (0..channels * kernel).map(|tap| tap / kernel * point_plane + tap % kernel * lanes);
        let places = (0..band * output.height).map(|at| (at / output.height * rows + at % output.height) * lanes);
        Some(Self {
            level,
            kernel,
            channels,
            output,
            pitch: pitch(conv.input, window) * lanes,
            input_plane: input.plane,
            output_plane,
            band,
            point_plane,
            correlation: Correlation::new(level, output.channels, channels, taps.collect(), places.collect()),
            zeros: vec![0.0; output.channels],
        })
    }

    fn points(&self) -> usize {
        self.kernel + TILE - 1
    }

    fn input_rows(&self) -> usize {
        self.output.height + self.kernel - 1
    }

    /// The rows of all kernels, which is the number of weights at a point.
    fn kernel_rows(&self) -> usize {
        self.output.channels * self.correlation.taps()
    }

    /// A point's floats in each part of the scratch space.
    fn sizes(&self) -> [usize; 4] {
        let (inputs, outputs) = (self.channels * self.point_plane, self.output.channels * self.correlation.plane());
        [self.kernel_rows(), self.kernel_rows(), inputs, outputs].map(odd_lines)
    }

    pub fn floats(&self) -> usize {
        self.points() * self.sizes().iter().sum::<usize>()
    }

    pub fn scratch<'a>(&self, mut floats: &'a mut [f32]) -> Scratch<'a> {
        let [weights, gradient, inputs, outputs] = self.sizes().map(|each| Points {
            floats: floats.split_off_mut(..self.points() * each).expect("the room is as large as `floats` says"),
            each,
        });
        Scratch { weights, gradient, inputs, outputs }
    }

    /// The columns of outputs in each band.
    pub fn bands(&self) -> impl Iterator<Item = Range<usize>> {
        let (each, width) = (self.band * TILE, self.output.width);
        (0..width).step_by(each).map(move |first| first..width.min(first + each))
    }

    /// Where a band's outputs lie in their channel, in vectors.
    pub fn places(&self, band: &Range<usize>) -> Range<usize> {
        band.start * self.output.height..band.end * self.output.height
    }

    /// The cost of the forward pass, and of the backward pass with or without the gradient at the inputs.
    pub fn cycles(&self, goes_back: bool) -> (f64, f64) {
        let (points, columns) = (self.points(), self.output.width.div_ceil(TILE));
        let transform = |rows: usize| (rows * columns * (points + TILE)) as f64 * TRANSFORM;
        let inputs = transform(self.channels * self.input_rows());
        let either = inputs
            + transform(self.output.channels * self.output.height)
            + (self.kernel_rows() * self.kernel) as f64 * cost::LOADED_MULTIPLY_ADD;
        let correlations = (points * columns) as f64 / self.band as f64;
        let back = correlations * backward(&self.correlation, goes_back) + if goes_back { 2.0 * inputs } else { 0.0 };
        (either + correlations * product(&self.correlation), either + back)
    }

    /// Must come before the bands of a forward pass. The backward pass uses what it leaves.
    pub fn take_weights(&self, weights: &[f32], scratch: &mut Scratch) {
        with_size!(self, |s, K, N| spread_weights::<_, K, N>(s, weights, &mut scratch.weights));
    }

    /// Writes a band's outputs from the start of each channel of `outputs`.
    pub fn forward(
        &self,
        band: &Range<usize>,
        biases: &[f32],
        inputs: &[f32],
        outputs: &mut [f32],
        scratch: &mut Scratch,
    ) {
        with_size!(self, |s, K, N| self.spread_inputs::<_, K, N>(s, band, inputs, &mut scratch.inputs));
        let part = self.correlation.first(band.len().div_ceil(TILE) * self.output.height);
        for point in 0..self.points() {
            let weights = &scratch.weights.at(point)[..self.kernel_rows()];
            part.forward(weights, &self.zeros, scratch.inputs.at(point), scratch.outputs.at(point));
        }
        with_size!(self, |s, K, N| self.gather_outputs::<_, K, N>(s, band, biases, &scratch.outputs, outputs));
    }

    /// Adds a band's share to the weights' gradient in the scratch space, and to `back`, the gradient at the inputs.
    pub fn backward(
        &self,
        band: &Range<usize>,
        inputs: &[f32],
        deltas: &[f32],
        back: Option<&mut [f32]>,
        scratch: &mut Scratch,
    ) {
        with_size!(self, |s, K, N| self.spread_inputs::<_, K, N>(s, band, inputs, &mut scratch.inputs));
        with_size!(self, |s, K, N| self.spread_deltas::<_, K, N>(s, band, deltas, &mut scratch.outputs));
        let (part, rows) = (self.correlation.first(band.len().div_ceil(TILE) * self.output.height), self.kernel_rows());
        for point in 0..self.points() {
            let (inputs, deltas) = (scratch.inputs.at(point), scratch.outputs.at(point));
            part.add_weight_gradient(inputs, deltas, &mut scratch.gradient.at(point)[..rows]);
            if back.is_some() {
                inputs.fill(0.0);
                part.add_input_gradient(&scratch.weights.at(point)[..rows], deltas, inputs);
            }
        }
        if let Some(back) = back {
            with_size!(self, |s, K, N| self.gather_back::<_, K, N>(s, band, &scratch.inputs, back));
        }
    }

    /// Moves what the bands of a backward pass left in the scratch space onto `gradient`.
    pub fn add_gradient(&self, gradient: &mut [f32], scratch: &mut Scratch) {
        with_size!(self, |s, K, N| gather_gradient::<_, K, N>(s, &scratch.gradient, gradient));
        scratch.gradient.floats.fill(0.0);
    }
}
