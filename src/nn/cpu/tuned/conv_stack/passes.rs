//! One group's way through the conv stack and back.

use super::super::elementwise::{activate, add_totals, apply_slope, sum_strips};
use super::super::pixels::Pixels;
use super::super::pointwise::{self, Draw};
use super::argmax::{ArgmaxBackward, Scratch};
use super::layout::Layout;
use super::pooled::Keep;
use super::{ConvStack, Operation, nested};
use crate::cpu::{Buffer, LINE, Simd, View, ViewMut, with_simd};
use crate::nn::Pooling;
use crate::nn::dropout::Mask;

/// Evaluates `$body` with the size of the conv stack's group as the constant `$size`.
macro_rules! with_group {
    ($conv_stack:expr, |$size:ident| $body:expr) => {
        with_group!($conv_stack, $size, $body, 1 2 4 8 16)
    };
    ($conv_stack:expr, $size:ident, $body:expr, $($group:literal)*) => {
        match $conv_stack.group {
            $($group => {
                const $size: usize = $group;
                with_simd!($conv_stack.level, |_simd| $body)
            })*
            other => unreachable!("no conv stack has groups of {other}"),
        }
    };
}

/// Where a forward pass takes its inputs from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// From one sample to a group of them.
    Images {
        pixels: &'a Pixels,
        samples: &'a [u32],
        mask_seed: u32,
    },
    Planes(&'a [f32]),
}

/// One thread's scratch space for a group.
pub struct Planes {
    /// The images, then each step's outputs.
    values: Vec<Buffer>,
    /// The gradient at each step's outputs.
    deltas: Vec<Buffer>,
    /// The outputs of each convolution that is joined with a pool.
    joined: Vec<Buffer>,
    /// For each max pool, the argmax of each window.
    argmax: Vec<Buffer>,
    /// For each pointwise step, its derivatives.
    slopes: Vec<Buffer>,
    rooms: Vec<Option<Scratch>>,
    nested: Vec<Option<nested::Scratch>>,
    training: bool,
}

impl Planes {
    pub fn new(conv_stack: &ConvStack, training: bool) -> Self {
        let outputs = || conv_stack.steps.iter().zip(&conv_stack.layouts[1..]);
        let joined = conv_stack.steps.iter().map(|step| match &step.operation {
            Operation::Pooled(pooled) => pooled.scratch(),
            _ => 0,
        });
        let argmax = outputs().map(|(step, layout)| match &step.operation {
            Operation::Pool(pool) if pool.pooling == Pooling::Max => layout.floats(),
            Operation::Pooled(_) if step.argmax.is_some() => layout.floats(),
            _ => 0,
        });
        let nested = conv_stack.steps.iter().map(|step| match &step.operation {
            Operation::Nested(nested) => Some(nested.scratch(training)),
            _ => None,
        });
        Self {
            nested: nested.collect(),
            values: conv_stack.layouts.iter().map(|layout| Buffer::zeros(layout.floats())).collect(),
            deltas: outputs().filter(|_| training).map(|(_, layout)| Buffer::zeros(layout.floats())).collect(),
            joined: joined.map(Buffer::zeros).collect(),
            argmax: argmax.map(Buffer::zeros).collect(),
            slopes: outputs()
                .map(|(step, layout)| Buffer::zeros(step.pointwise.map_or(0, |_| layout.floats())))
                .collect(),
            rooms: conv_stack.steps.iter().map(|step| step.argmax.as_ref().map(ArgmaxBackward::scratch)).collect(),
            training,
        }
    }

    pub fn clear(&mut self) {
        self.values.iter_mut().for_each(|values| values.fill(0.0));
    }
}

impl ConvStack {
    pub fn gives_planes(&self) -> bool {
        self.gives_planes
    }

    /// Writes a row of features for each sample or, for another segment, one strip of planes.
    pub fn forward(&self, planes: &mut Planes, parameters: &[f32], source: Source, mut result: ViewMut) {
        let inputs = &mut *planes.values[0];
        match source {
            Source::Images { pixels, samples, .. } => {
                with_group!(self, |G| self.interleave::<G>(pixels, samples, inputs))
            }
            Source::Planes(values) => inputs.copy_from_slice(values),
        }
        for (index, step) in self.steps.iter().enumerate() {
            let (before, after) = planes.values.split_at_mut(index + 1);
            let (inputs, outputs, argmax) = (&*before[index], &mut *after[0], &mut *planes.argmax[index]);
            match &step.operation {
                Operation::Conv { correlation, weights, biases } => {
                    correlation.forward(&parameters[weights.clone()], &parameters[biases.clone()], inputs, outputs);
                }
                Operation::Pool(pool) => with_group!(self, |G| pool.forward::<G>(inputs, outputs, argmax)),
                Operation::Pooled(pooled) => {
                    let keep = match step.argmax {
                        Some(_) => Keep::ArgmaxBackward(argmax),
                        None if planes.training => Keep::Values,
                        None => Keep::Nothing,
                    };
                    pooled.forward(parameters, inputs, &mut planes.joined[index], outputs, keep);
                }
                Operation::Nested(nested) => {
                    planes.nested[index]
                        .iter_mut()
                        .for_each(|scratch| nested.forward(scratch, parameters, inputs, outputs));
                }
            }
            if let Some((op, layer)) = step.pointwise {
                let slopes = &mut *planes.slopes[index];
                if let Some(draw) = Draw::of(op) {
                    with_group!(self, |G| draw_group::<G>(draw, source, layer, &self.layouts[index + 1], slopes));
                }
                pointwise::apply(self.level, op, outputs, slopes);
            }
            activate(self.level, step.activation, outputs);
        }
        let outputs = &*planes.values[self.steps.len()];
        if self.gives_planes {
            return result.strip(0).copy_from_slice(&outputs[..outputs.len() - LINE]);
        }
        for (strip, places) in self.features.chunks(LINE).enumerate() {
            // A group of 16 samples makes a square with each strip.
            if let Ok(lines) = result.strip(strip).try_into() {
                with_simd!(self.level, |s| {
                    let mut cells = [0.0; LINE * LINE];
                    for (cell, &place) in cells.chunks_exact_mut(LINE).zip(places) {
                        cell.copy_from_slice(&outputs[place..][..LINE]);
                    }
                    s.transpose(&cells, lines);
                });
                continue;
            }
            for (sample, line) in result.strip(strip).chunks_exact_mut(LINE).enumerate() {
                for (feature, place) in line.iter_mut().zip(places) {
                    *feature = outputs[place + sample];
                }
            }
        }
    }

    /// Sets the gradient at the outputs: from a row for each sample, whose features start at column `first`,
    /// or from the next segment's partial sums, a strip to each.
    pub fn take_deltas(&self, planes: &mut Planes, from: View, first: usize) {
        let deltas = &mut *planes.deltas[self.steps.len() - 1];
        if self.gives_planes {
            return sum_strips(self.level, from, &mut deltas[..from.rows() * LINE]);
        }
        // Floats that hold no sample's pixel must have no gradient.
        deltas.fill(0.0);
        let (mut places, mut column) = (&self.features[..], first);
        while !places.is_empty() {
            let run = places.split_off(..places.len().min(LINE - column % LINE)).unwrap_or_default();
            let lines = from.strip(column / LINE);
            if let Ok(lines) = lines.try_into() {
                with_simd!(self.level, |s| {
                    let mut cells = [0.0; LINE * LINE];
                    s.transpose(lines, &mut cells);
                    for (cell, &place) in cells.chunks_exact(LINE).skip(column % LINE).zip(run) {
                        deltas[place..][..LINE].copy_from_slice(cell);
                    }
                });
            } else {
                for (sample, line) in lines.chunks_exact(LINE).enumerate() {
                    for (&delta, place) in line[column % LINE..].iter().zip(run) {
                        deltas[place + sample] = delta;
                    }
                }
            }
            column += run.len();
        }
    }

    /// Adds to `gradient` that of the samples which last went forward.
    /// A slice that takes planes also writes the gradient at those to `at_inputs`.
    pub fn backward(
        &self,
        planes: &mut Planes,
        parameters: &[f32],
        gradient: &mut [f32],
        mut at_inputs: Option<&mut [f32]>,
    ) {
        let first = self.first_trained();
        for (index, step) in self.steps.iter().enumerate().skip(first).rev() {
            let (before, after) = planes.deltas.split_at_mut(index);
            apply_slope(self.level, step.activation, &planes.values[index + 1], &mut after[0]);
            if step.pointwise.is_some() {
                pointwise::go_back(self.level, &planes.slopes[index], &mut after[0]);
            }
            if self.conv_before(index).is_some_and(|conv| self.steps[conv].argmax.is_some()) {
                continue;
            }
            let inputs = &*planes.values[index];
            let mut back = if index == first { at_inputs.take() } else { Some(&mut *before[index - 1]) };
            if let (Some(argmax), Some(scratch)) = (&step.argmax, &mut planes.rooms[index]) {
                let pool = usize::from(matches!(step.operation, Operation::Conv { .. }));
                argmax.backward(
                    scratch,
                    parameters,
                    inputs,
                    (&after[pool], &planes.argmax[index + pool]),
                    gradient,
                    back,
                );
                continue;
            }
            if let (Operation::Nested(nested), Some(scratch)) = (&step.operation, &mut planes.nested[index]) {
                nested.backward(scratch, &after[0], gradient, back);
                continue;
            }
            let (deltas, joined, argmax) = (&*after[0], &mut *planes.joined[index], &*planes.argmax[index]);
            back.iter_mut().for_each(|back| back.fill(0.0));
            match (&step.operation, back) {
                (Operation::Conv { correlation, weights, biases }, back) => {
                    correlation.add_weight_gradient(inputs, deltas, &mut gradient[weights.clone()]);
                    add_totals(self.level, deltas, correlation.plane(), &mut gradient[biases.clone()]);
                    if let Some(back) = back {
                        correlation.add_input_gradient(&parameters[weights.clone()], deltas, back);
                    }
                }
                (Operation::Pooled(pooled), back) => {
                    pooled.backward(parameters, inputs, joined, deltas, gradient, back)
                }
                (Operation::Pool(pool), Some(back)) => with_group!(self, |G| pool.backward::<G>(deltas, argmax, back)),
                (Operation::Pool(_), None) | (Operation::Nested(_), _) => {}
            }
        }
    }

    /// A short group repeats its last sample.
    #[inline(always)]
    fn interleave<const G: usize>(&self, pixels: &Pixels, samples: &[u32], inputs: &mut [f32]) {
        let layout = &self.layouts[0];
        let area = layout.cells.len();
        if pixels.images.floats().is_some() {
            for slot in 0..G {
                let values = pixels.floats(samples[slot.min(samples.len() - 1)]).unwrap_or_default();
                for (values, inputs) in values.chunks(area).zip(inputs.chunks_mut(layout.plane)) {
                    values.iter().zip(&layout.cells).for_each(|(&value, cell)| inputs[cell * G + slot] = value);
                }
            }
            return;
        }
        for channel in 0..layout.channels {
            let (gain, offset) = pixels.affine(channel * area);
            let mut images: [&[u8]; G] = [&[]; G];
            for (slot, image) in images.iter_mut().enumerate() {
                *image = &pixels.image(samples[slot.min(samples.len() - 1)])[channel * area..][..area];
            }
            let inputs = inputs[channel * layout.plane..].as_chunks_mut::<G>().0;
            let mut convert = |cell: usize, words: &[u32; G], byte: usize| {
                let mut converted = [0.0; G];
                for (input, word) in converted.iter_mut().zip(words) {
                    *input = (word >> (8 * byte) & 0xff) as f32 * gain + offset;
                }
                inputs[cell] = converted;
            };
            // Gathering from the images is the costly part, so it takes four pixels at a time.
            let ((fours, rest), mut words) = (layout.cells.as_chunks::<4>(), [0; G]);
            for (four, cells) in fours.iter().enumerate() {
                for (word, image) in words.iter_mut().zip(&images) {
                    *word = u32::from_le_bytes(image.as_chunks().0[four]);
                }
                for (byte, &cell) in cells.iter().enumerate() {
                    convert(cell, &words, byte);
                }
            }
            for (pixel, &cell) in (4 * fours.len()..).zip(rest) {
                for (word, image) in words.iter_mut().zip(&images) {
                    *word = image[pixel].into();
                }
                convert(cell, &words, 0);
            }
        }
    }
}

/// Draws a group's dropout masks. A short group repeats its last sample.
#[inline(always)]
fn draw_group<const G: usize>(draw: Draw, source: Source, layer: usize, layout: &Layout, slopes: &mut [f32]) {
    let Source::Images { samples, mask_seed, .. } = source else { unreachable!("no slice takes dropout") };
    let masks: [Mask; G] =
        std::array::from_fn(|slot| Mask::new(mask_seed, samples[slot.min(samples.len() - 1)], layer));
    for (channel, slopes) in slopes.chunks_exact_mut(layout.plane).take(layout.channels).enumerate() {
        let slopes = slopes.as_chunks_mut::<G>().0;
        for (place, &cell) in (channel * layout.cells.len()..).zip(&layout.cells) {
            for (slope, &mask) in slopes[cell].iter_mut().zip(&masks) {
                *slope = draw.slope(mask, place);
            }
        }
    }
}
