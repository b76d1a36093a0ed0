//! One group's way through the front and back.

use super::super::elementwise::{activate, add_totals, apply_slope};
use super::super::pixels::Pixels;
use super::{Front, Operation};
use crate::cpu::{Buffer, LINE, View, ViewMut, with_simd};
use crate::nn::Pooling;

/// Evaluates `$body` with the size of the front's group as the constant `$size`.
macro_rules! with_group {
    ($front:expr, |$size:ident| $body:expr) => {
        with_group!($front, $size, $body, 1 2 4 8 16)
    };
    ($front:expr, $size:ident, $body:expr, $($group:literal)*) => {
        match $front.group {
            $($group => {
                const $size: usize = $group;
                with_simd!($front.level, |_simd| $body)
            })*
            other => unreachable!("no front has groups of {other}"),
        }
    };
}

/// One thread's room for a group.
#[derive(Default)]
pub struct Planes {
    /// The images, then each step's outputs.
    values: Vec<Buffer>,
    /// The gradient at each step's outputs.
    deltas: Vec<Buffer>,
    winners: Vec<Buffer>,
}

impl Planes {
    pub fn new(front: &Front, training: bool) -> Self {
        let outputs = || front.steps.iter().zip(&front.layouts[1..]);
        let winners = outputs().map(|(step, layout)| match &step.operation {
            Operation::Pool(pool) if pool.pooling == Pooling::Max => Buffer::zeros(layout.floats()),
            _ => Buffer::zeros(0),
        });
        Self {
            values: front.layouts.iter().map(|layout| Buffer::zeros(layout.floats())).collect(),
            deltas: outputs().filter(|_| training).map(|(_, layout)| Buffer::zeros(layout.floats())).collect(),
            winners: winners.collect(),
        }
    }

    pub fn clear(&mut self) {
        self.values.iter_mut().for_each(|values| values.fill(0.0));
    }
}

impl Front {
    /// Writes a row of `features` for each sample, of which there are from one to a group.
    pub fn forward(
        &self,
        planes: &mut Planes,
        parameters: &[f32],
        pixels: &Pixels,
        samples: &[u32],
        mut features: ViewMut,
    ) {
        with_group!(self, |G| self.interleave::<G>(pixels, samples, &mut planes.values[0]));
        for (index, step) in self.steps.iter().enumerate() {
            let (before, after) = planes.values.split_at_mut(index + 1);
            let (inputs, outputs, winners) = (&*before[index], &mut *after[0], &mut *planes.winners[index]);
            match &step.operation {
                Operation::Conv { correlation, weights, biases } => {
                    correlation.forward(&parameters[weights.clone()], &parameters[biases.clone()], inputs, outputs);
                }
                Operation::Pool(pool) => with_group!(self, |G| pool.forward::<G>(inputs, outputs, winners)),
            }
            activate(self.level, step.activation, outputs);
        }
        let outputs = &*planes.values[self.steps.len()];
        for (strip, places) in self.features.chunks(LINE).enumerate() {
            for (sample, line) in features.strip(strip).chunks_exact_mut(LINE).enumerate() {
                for (feature, place) in line.iter_mut().zip(places) {
                    *feature = outputs[place + sample];
                }
            }
        }
    }

    /// Adds to `gradient` that of the samples which last went forward, from the gradient at their features.
    pub fn backward(&self, planes: &mut Planes, parameters: &[f32], features: View, gradient: &mut [f32]) {
        // Floats that hold no sample's pixel must have no gradient.
        let deltas = &mut *planes.deltas[self.steps.len() - 1];
        deltas.fill(0.0);
        for (strip, places) in self.features.chunks(LINE).enumerate() {
            for (sample, line) in features.strip(strip).chunks_exact(LINE).enumerate() {
                for (&delta, place) in line.iter().zip(places) {
                    deltas[place + sample] = delta;
                }
            }
        }
        let first = self.first_trained();
        for (index, step) in self.steps.iter().enumerate().skip(first).rev() {
            let (before, after) = planes.deltas.split_at_mut(index);
            let deltas = &mut *after[0];
            apply_slope(self.level, step.activation, &planes.values[index + 1], deltas);
            if let Operation::Conv { correlation, weights, biases } = &step.operation {
                correlation.add_weight_gradient(&planes.values[index], deltas, &mut gradient[weights.clone()]);
                add_totals(self.level, deltas, correlation.plane(), &mut gradient[biases.clone()]);
            }
            if index == first {
                break;
            }
            let (back, winners) = (&mut *before[index - 1], &*planes.winners[index]);
            back.fill(0.0);
            match &step.operation {
                Operation::Conv { correlation, weights, .. } => {
                    correlation.add_input_gradient(&parameters[weights.clone()], deltas, back);
                }
                Operation::Pool(pool) => with_group!(self, |G| pool.backward::<G>(deltas, winners, back)),
            }
        }
    }

    /// A short group repeats its last sample.
    #[inline(always)]
    fn interleave<const G: usize>(&self, pixels: &Pixels, samples: &[u32], inputs: &mut [f32]) {
        let layout = &self.layouts[0];
        let area = layout.cells.len();
        for channel in 0..layout.channels {
            let (gain, offset) = pixels.affine(channel * area);
            let mut images: [&[u8]; G] = [&[]; G];
            for (slot, image) in images.iter_mut().enumerate() {
                *image = &pixels.image(samples[slot.min(samples.len() - 1)])[channel * area..][..area];
            }
            let inputs = inputs[channel * layout.plane..].as_chunks_mut::<G>().0;
            for (pixel, &cell) in layout.cells.iter().enumerate() {
                let mut converted = [0.0; G];
                for (input, image) in converted.iter_mut().zip(&images) {
                    *input = f32::from(image[pixel]) * gain + offset;
                }
                inputs[cell] = converted;
            }
        }
    }
}
