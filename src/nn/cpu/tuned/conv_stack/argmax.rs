//! The backward pass through a max pool and the convolution before it, through the argmax outputs only.
//!
//! The others have a delta of exactly zero: three in four with a 2×2 pool. Samples and filters have different
//! maxima, so a vector spans the inputs under a row of the kernel, for which the channels must lie side by side.

use std::ops::Range;

use super::super::cost;
use super::channels_last::ChannelsLast;
use super::layout::{Layout, corner, pitch};
use super::pool::pixels_in_window;
use crate::cpu::{Buffer, Level, Sparse, odd_lines};
use crate::nn::{Activation, Op, Pooling, Stage};

/// The convolution's outputs that are taken at a time, few enough for their inputs to stay in L1.
const PART_OUTPUTS: usize = 256;

pub struct ArgmaxBackward {
    level: Level,
    pub weights: Range<usize>,
    biases: Range<usize>,
    kernel: usize,
    inputs: ChannelsLast,
    outputs: ChannelsLast,
    /// Where each window's deltas and maxima lie in a sample.
    windows: Vec<usize>,
    /// For each window, where the inputs of each output in it start.
    corners: Vec<usize>,
    /// The outputs in a whole window.
    area: usize,
    /// Where a filter's vectors lie among the inputs, from a corner, and among its padded weights.
    in_image: Vec<usize>,
    in_filter: Vec<usize>,
    /// Where each filter's padded weights start.
    filters: Vec<usize>,
    padded_floats: usize,
}

/// One thread's scratch space for the pass.
pub struct Scratch {
    /// The inputs, and then the gradient at them.
    images: Buffer,
    deltas: Buffer,
    argmax: Buffer,
    /// The gradient of the weights, and then the weights, with each row of a kernel padded to whole vectors.
    padded: Buffer,
    /// The deltas of a part, with a row to a filter and with a row to an output of the convolution.
    by_filter: Sparse,
    by_output: Sparse,
    /// The corner of each row of `by_output`.
    corners: Vec<usize>,
}

impl ArgmaxBackward {
    /// None unless the stages are a convolution and a max pool with nothing between them.
    pub fn new(
        level: Level,
        group: usize,
        (conv, input): (&Stage, &Layout),
        (pool, output): (&Stage, &Layout),
    ) -> Option<Self> {
        let (Op::Conv(window), Op::Pool(Pooling::Max, square)) = (conv.op, pool.op) else { return None };
        let (inputs, outputs) = (ChannelsLast::new(level, input, group), ChannelsLast::new(level, output, group));
        let (lanes, channels, kernel) = (level.lanes(), input.channels, window.kernel);
        let across = (kernel * channels).div_ceil(lanes);
        let filter = odd_lines(kernel * across * lanes);
        let padded_floats = filter * output.channels;
        if conv.activation != Activation::Identity || u32::try_from(inputs.floats().max(padded_floats)).is_err() {
            return None;
        }
        let pixels = |window| pixels_in_window(square, pool.input, pool.output, window);
        let corner = |at| corner(conv, window, at / pool.input.width, at % pool.input.width) * channels;
        let (area, row) = (pixels(0).count(), pitch(conv.input, window) * channels);
        let corners = |window| pixels(window).map(corner).chain(std::iter::repeat(0)).take(area);
        Some(Self {
            level,
            weights: conv.weights.clone(),
            biases: conv.biases.clone(),
            kernel,
            inputs,
            outputs,
            windows: output.cells.iter().map(|cell| cell * output.channels).collect(),
            corners: (0..output.cells.len()).flat_map(corners).collect(),
            area,
            in_image: (0..kernel * across).map(|vector| vector / across * row + vector % across * lanes).collect(),
            in_filter: (0..kernel * across).map(|vector| vector * lanes).collect(),
            filters: (0..padded_floats).step_by(filter).collect(),
            padded_floats,
        })
    }

    /// A filter's weights must be kept as `[row][column][channel]`. This gives each one's place in the network's order.
    pub fn tap_order(&self) -> Vec<usize> {
        let (channels, area) = (self.inputs.channels, self.kernel * self.kernel);
        (0..channels * area).map(|tap| tap % channels * area + tap / channels).collect()
    }

    /// The floats of its scratch space.
    pub fn floats(&self) -> usize {
        self.inputs.floats() + 2 * self.outputs.floats() + self.padded_floats
    }

    pub fn scratch(&self) -> Scratch {
        let (filters, outputs) = (self.filters.len(), self.part() * self.area);
        let last_corner = self.inputs.floats() - self.inputs.image + self.corners.iter().max().unwrap_or(&0);
        Scratch {
            images: Buffer::zeros(self.inputs.floats()),
            deltas: Buffer::zeros(self.outputs.floats()),
            argmax: Buffer::zeros(self.outputs.floats()),
            padded: Buffer::zeros(self.padded_floats),
            by_filter: Sparse::new(filters, self.part(), last_corner as u32),
            by_output: Sparse::new(outputs, filters, self.filters[filters - 1] as u32),
            corners: Vec::with_capacity(outputs),
        }
    }

    /// The cost of the pass, with or without the gradient at the inputs.
    pub fn cycles(&self, goes_back: bool) -> f64 {
        let (windows, filters, vectors) =
            (self.inputs.group * self.windows.len(), self.filters.len(), self.in_image.len());
        let terms = (windows * filters) as f64 * (cost::TERM + vectors as f64 * cost::LOADED_MULTIPLY_ADD);
        let row = vectors as f64 * cost::L2_LINE;
        let weights = ((self.parts().count() + 2) * filters) as f64 * row + 2.0 * self.outputs.cycles();
        let lists = (windows * self.area) as f64 * (row + Sparse::passes(vectors) as f64 * cost::BRANCH_MISS);
        let either = terms + self.inputs.cycles();
        either + weights + if goes_back { either + lists + filters as f64 * row } else { 0.0 }
    }

    /// Adds to `gradient`, and sets `back`, the gradient at the inputs, from `deltas`, that at the pool's outputs.
    /// `argmax` is laid out as those are, and numbers the outputs in each window.
    pub fn backward(
        &self,
        scratch: &mut Scratch,
        parameters: &[f32],
        inputs: &[f32],
        (deltas, argmax): (&[f32], &[f32]),
        gradient: &mut [f32],
        back: Option<&mut [f32]>,
    ) {
        self.outputs.transpose(deltas, &mut scratch.deltas);
        self.outputs.transpose(argmax, &mut scratch.argmax);
        self.inputs.transpose(inputs, &mut scratch.images);
        self.add_gradient(scratch, gradient);
        if let Some(back) = back {
            self.find_input_gradient(scratch, &parameters[self.weights.clone()]);
            self.inputs.transpose_back(&scratch.images, back);
        }
    }

    fn add_gradient(&self, scratch: &mut Scratch, gradient: &mut [f32]) {
        let Scratch { images, deltas, argmax, padded, by_filter, .. } = scratch;
        padded.fill(0.0);
        for part in self.parts() {
            by_filter.clear();
            for (cell, image, corners) in part {
                for (filter, (&delta, &winner)) in deltas[cell.clone()].iter().zip(&argmax[cell.clone()]).enumerate() {
                    by_filter.push(filter, (image + corners[number(winner)]) as u32, delta);
                }
                add(&deltas[cell], &mut gradient[self.biases.clone()]);
            }
            by_filter.add_product(self.level, (images, &self.in_image), (padded, &self.in_filter), &self.filters);
        }
        for (row, start) in self.kernel_rows() {
            add(&padded[start..], &mut gradient[self.weights.clone()][row]);
        }
    }

    /// Leaves it in the scratch space's images.
    fn find_input_gradient(&self, scratch: &mut Scratch, weights: &[f32]) {
        let Scratch { images, deltas, argmax, padded, by_output, corners, .. } = scratch;
        padded.fill(0.0);
        for (row, start) in self.kernel_rows() {
            padded[start..][..row.len()].copy_from_slice(&weights[row]);
        }
        images.fill(0.0);
        for part in self.parts() {
            by_output.clear();
            corners.clear();
            for (cell, image, in_window) in part {
                for ((&delta, &winner), &filter) in deltas[cell.clone()].iter().zip(&argmax[cell]).zip(&self.filters) {
                    by_output.push(corners.len() + number(winner), filter as u32, delta);
                }
                corners.extend(in_window.iter().map(|corner| image + corner));
            }
            by_output.add_product(self.level, (padded, &self.in_filter), (images, &self.in_image), corners);
        }
    }

    /// The windows in a part.
    fn part(&self) -> usize {
        PART_OUTPUTS.div_ceil(self.area)
    }

    /// The group's windows, a part at a time: where each one's deltas lie, where its sample starts, and its corners.
    fn parts(&self) -> impl Iterator<Item = impl Iterator<Item = (Range<usize>, usize, &[usize])>> {
        let (each, all) = (self.windows.len(), self.inputs.group * self.windows.len());
        let window = move |index: usize| {
            let (sample, window) = (index / each, index % each);
            let cell = sample * self.outputs.image + self.windows[window];
            (
                cell..cell + self.filters.len(),
                sample * self.inputs.image,
                &self.corners[window * self.area..][..self.area],
            )
        };
        (0..all).step_by(self.part()).map(move |first| (first..all.min(first + self.part())).map(window))
    }

    /// Each row of each filter's kernel: where it lies among the weights, and where it starts among the padded ones.
    fn kernel_rows(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        let (row, starts) =
            (self.kernel * self.inputs.channels, self.in_filter.iter().step_by(self.in_filter.len() / self.kernel));
        let starts = self.filters.iter().flat_map(move |filter| starts.clone().map(move |start| filter + start));
        starts.enumerate().map(move |(index, start)| (index * row..(index + 1) * row, start))
    }
}

/// A whole number below 2²³, without the range checks of a cast.
#[inline(always)]
fn number(winner: f32) -> usize {
    const SHIFT: f32 = (1 << 23) as f32;
    ((winner + SHIFT).to_bits() - SHIFT.to_bits()) as usize
}

#[inline(always)]
fn add(terms: &[f32], sums: &mut [f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
