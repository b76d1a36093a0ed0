//! Pools, from any layout to any other. They work a cell at a time, which the compiler vectorises.
#![allow(clippy::needless_range_loop)]

use std::hint::select_unpredictable;
use std::ops::Range;

use super::layout::Layout;
use crate::data::Shape;
use crate::nn::{Pooling, Window};

pub struct Pool {
    pub pooling: Pooling,
    channels: usize,
    /// For each output, its cell and its part of `taps`.
    windows: Vec<(usize, Range<usize>)>,
    /// Cells of the input.
    taps: Vec<usize>,
    /// Floats in a channel of the input, and of the output.
    planes: (usize, usize),
}

/// Runs `$body` on each window. The 2×2 window gets a copy of its own, with the loop over taps unrolled.
macro_rules! for_windows {
    ($pool:expr, |$cell:ident, $taps:ident| $body:expr) => {
        for ($cell, taps) in &$pool.windows {
            let ($cell, $taps) = (*$cell, &$pool.taps[taps.clone()]);
            match <[usize; 4]>::try_from($taps) {
                Ok(ref $taps) => $body,
                Err(_) => $body,
            }
        }
    };
}

/// The pixels of the input that an output pools, in the order in which the argmax counts them.
pub fn pixels_in_window(window: Window, from: Shape, to: Shape, output: usize) -> impl Iterator<Item = usize> {
    let span = move |place: usize, side: usize| place * window.stride..side.min(place * window.stride + window.kernel);
    let columns = move |row| span(output % to.width, from.width).map(move |column| row * from.width + column);
    span(output / to.width, from.height).flat_map(columns)
}

impl Pool {
    pub fn new(pooling: Pooling, window: Window, input: (Shape, &Layout), output: (Shape, &Layout)) -> Self {
        let ((from, from_layout), (to, to_layout)) = (input, output);
        let (mut windows, mut taps) = (Vec::new(), Vec::new());
        for (pixel, &cell) in to_layout.cells.iter().enumerate() {
            let first = taps.len();
            taps.extend(pixels_in_window(window, from, to, pixel).map(|pixel| from_layout.cells[pixel]));
            windows.push((cell, first..taps.len()));
        }
        Self { pooling, channels: to.channels, windows, taps, planes: (from_layout.plane, to_layout.plane) }
    }

    /// The cells that a pass reads.
    pub fn taps(&self) -> usize {
        self.channels * self.taps.len()
    }

    /// A max pool notes in `argmax`, which is laid out as the outputs are, which tap gave each.
    #[inline(always)]
    pub fn forward<const G: usize>(&self, inputs: &[f32], outputs: &mut [f32], argmax: &mut [f32]) {
        let (from, to) = (self.planes.0 / G, self.planes.1 / G);
        let (inputs, outputs) = (inputs.as_chunks::<G>().0, outputs.as_chunks_mut::<G>().0);
        let argmax = argmax.as_chunks_mut::<G>().0;
        match self.pooling {
            Pooling::Average => for_windows!(self, |cell, taps| {
                let weight = 1.0 / taps.len() as f32;
                for channel in 0..self.channels {
                    let inputs = &inputs[channel * from..][..from];
                    let mut sum = inputs[taps[0]];
                    for &tap in &taps[1..] {
                        let input = inputs[tap];
                        for sample in 0..G {
                            sum[sample] += input[sample];
                        }
                    }
                    for sample in 0..G {
                        sum[sample] *= weight;
                    }
                    outputs[channel * to + cell] = sum;
                }
            }),
            Pooling::Max => for_windows!(self, |cell, taps| for channel in 0..self.channels {
                let inputs = &inputs[channel * from..][..from];
                let (mut best, mut winner, mut number) = (inputs[taps[0]], [0.0; G], 0.0);
                for &tap in &taps[1..] {
                    let input = inputs[tap];
                    number += 1.0;
                    for sample in 0..G {
                        let wins = (input[sample] > best[sample]) | input[sample].is_nan();
                        best[sample] = select_unpredictable(wins, input[sample], best[sample]);
                        winner[sample] = select_unpredictable(wins, number, winner[sample]);
                    }
                }
                (outputs[channel * to + cell], argmax[channel * to + cell]) = (best, winner);
            }),
        }
    }

    /// Adds the gradient at the inputs to `back`.
    #[inline(always)]
    pub fn backward<const G: usize>(&self, deltas: &[f32], argmax: &[f32], back: &mut [f32]) {
        let (from, to) = (self.planes.0 / G, self.planes.1 / G);
        let (deltas, argmax) = (deltas.as_chunks::<G>().0, argmax.as_chunks::<G>().0);
        let back = back.as_chunks_mut::<G>().0;
        match self.pooling {
            Pooling::Average => for_windows!(self, |cell, taps| {
                let weight = 1.0 / taps.len() as f32;
                for channel in 0..self.channels {
                    let (back, delta) = (&mut back[channel * from..][..from], deltas[channel * to + cell]);
                    for &tap in taps {
                        let mut sum = back[tap];
                        for sample in 0..G {
                            sum[sample] += delta[sample] * weight;
                        }
                        back[tap] = sum;
                    }
                }
            }),
            Pooling::Max => for_windows!(self, |cell, taps| for channel in 0..self.channels {
                let (delta, winner) = (deltas[channel * to + cell], argmax[channel * to + cell]);
                let (back, mut number) = (&mut back[channel * from..][..from], 0.0);
                for &tap in taps {
                    let mut sum = back[tap];
                    for sample in 0..G {
                        sum[sample] += select_unpredictable(winner[sample] == number, delta[sample], 0.0);
                    }
                    (back[tap], number) = (sum, number + 1.0);
                }
            }),
        }
    }
}
