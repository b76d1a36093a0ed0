//! Turns images, which stay bytes in memory, or rows of floats into the inputs of one batch.

use std::sync::Arc;

use crate::cpu::{Buffer, LINE, Level, Selection, ViewMut, with_simd};
use crate::data::Images;
use crate::nn::Network;

pub struct Pixels {
    pub images: Arc<Images>,
    level: Level,
    /// An input is `byte * gain + offset`. Both have an entry for each input, and zeros to a whole line.
    gains: Buffer,
    offsets: Buffer,
}

impl Pixels {
    pub fn new(level: Level, network: &Network, images: &Arc<Images>) -> Self {
        let shape = network.input();
        let [mut gains, mut offsets] = [(); 2].map(|()| Buffer::zeros(shape.size().next_multiple_of(LINE)));
        for input in 0..shape.size() {
            let (gain, offset) = network.normalisation().affine(input / shape.plane());
            (gains[input], offsets[input]) = (gain as f32, offset as f32);
        }
        Self { images: network.normalisation().prepared(images), level, gains, offsets }
    }

    pub fn image(&self, sample: u32) -> &[u8] {
        self.images.image(sample as usize)
    }

    /// A sample's inputs, if they are floats.
    #[inline(always)]
    pub fn floats(&self, sample: u32) -> Option<&[f32]> {
        let size = self.images.shape().size();
        self.images.floats().map(|values| &values[sample as usize * size..][..size])
    }

    /// The gain and offset of a pixel.
    #[inline(always)]
    pub fn affine(&self, input: usize) -> (f32, f32) {
        (self.gains[input], self.offsets[input])
    }

    /// Whether there are pixels, and one of zero is an input of zero.
    pub fn keeps_zeros(&self) -> bool {
        self.images.floats().is_none() && self.offsets.iter().all(|&offset| offset == 0.0)
    }

    /// Writes a row for each sample, and selects the inputs that are not zero in all of them.
    pub fn load(&self, samples: &[u32], selection: Option<&mut Selection>, mut inputs: ViewMut) {
        if self.images.floats().is_some() {
            return with_simd!(self.level, |_simd| self.copy(samples, &mut inputs));
        }
        if let Some(selection) = selection {
            selection.select_nonzero(self.level, samples.iter().map(|&sample| self.image(sample)));
        }
        let (fours, rest) = samples.as_chunks::<4>();
        with_simd!(self.level, |_simd| {
            for (index, samples) in fours.iter().enumerate() {
                self.convert(samples, 4 * index, &mut inputs);
            }
            for (index, &sample) in rest.iter().enumerate() {
                self.convert(&[sample], 4 * fours.len() + index, &mut inputs);
            }
        });
    }

    #[inline(always)]
    fn copy(&self, samples: &[u32], inputs: &mut ViewMut) {
        for (row, &sample) in samples.iter().enumerate() {
            let (lines, rest) = self.floats(sample).unwrap_or_default().as_chunks::<LINE>();
            for (strip, line) in lines.iter().enumerate() {
                inputs.strip(strip).as_chunks_mut().0[row] = *line;
            }
            if !rest.is_empty() {
                inputs.strip(lines.len())[row * LINE..][..rest.len()].copy_from_slice(rest);
            }
        }
    }

    /// Converts several rows together, so that each strip is written in runs.
    #[inline(always)]
    fn convert<const ROWS: usize>(&self, samples: &[u32; ROWS], first: usize, inputs: &mut ViewMut) {
        let whole = self.images.shape().size() / LINE;
        let (gains, offsets) = (self.gains.as_chunks::<LINE>().0, self.offsets.as_chunks::<LINE>().0);
        let mut images: [&[[u8; LINE]]; ROWS] = [&[]; ROWS];
        for (image, &sample) in images.iter_mut().zip(samples) {
            *image = &self.image(sample).as_chunks().0[..whole];
        }
        for strip in 0..whole {
            let (gains, offsets) = (gains[strip], offsets[strip]);
            let lines = &mut inputs.strip(strip).as_chunks_mut::<LINE>().0[first..first + ROWS];
            for (line, image) in lines.iter_mut().zip(&images) {
                *line = scaled(image[strip], &gains, &offsets);
            }
        }
        if whole < gains.len() {
            for (line, &sample) in inputs.strip(whole).as_chunks_mut::<LINE>().0[first..].iter_mut().zip(samples) {
                *line = scaled(padded(&self.image(sample)[whole * LINE..]), &gains[whole], &offsets[whole]);
            }
        }
    }
}

#[inline(always)]
fn scaled(bytes: [u8; LINE], gains: &[f32; LINE], offsets: &[f32; LINE]) -> [f32; LINE] {
    let mut inputs = [0.0; LINE];
    for (lane, input) in inputs.iter_mut().enumerate() {
        *input = f32::from(bytes[lane]) * gains[lane] + offsets[lane];
    }
    inputs
}

fn padded(bytes: &[u8]) -> [u8; LINE] {
    let mut line = [0; LINE];
    line[..bytes.len()].copy_from_slice(bytes);
    line
}
