//! Turns a group's planes into an image for each sample whose channels lie side by side, and back.

use super::super::cost;
use super::layout::Layout;
use crate::cpu::{LINE, Level, Simd, with_simd};

/// A layout, as `[sample][cell][channel]`.
#[derive(Clone, Copy)]
pub struct Turned {
    level: Level,
    pub group: usize,
    pub channels: usize,
    plane: usize,
    /// Floats from one sample to the next, with a line to spare for vectors that reach past the last cell.
    pub image: usize,
}

impl Turned {
    pub fn new(level: Level, layout: &Layout, group: usize) -> Self {
        let Layout { channels, plane, .. } = *layout;
        let image = (((plane / group * channels).div_ceil(LINE) + 1) | 1) * LINE;
        Self { level, group, channels, plane, image }
    }

    pub fn floats(self) -> usize {
        self.group * self.image
    }

    /// The cost of a turn, either way.
    pub fn cycles(self) -> f64 {
        (self.channels.div_ceil(LINE) * self.plane / LINE) as f64 * cost::SQUARE
    }

    /// Where the channels from `first` on lie, for the float at `at` in a plane.
    #[inline(always)]
    fn place(self, at: usize, first: usize) -> usize {
        (at & (self.group - 1)) * self.image + (at >> self.group.trailing_zeros()) * self.channels + first
    }

    pub fn turn(self, planes: &[f32], images: &mut [f32]) {
        let (mut square, mut turned) = ([0.0; LINE * LINE], [0.0; LINE * LINE]);
        // The last channels go first, since their line spills into the next cell.
        with_simd!(self.level, |s| for first in (0..self.channels).step_by(LINE).rev() {
            for start in (0..self.plane).step_by(LINE) {
                for (line, channel) in square.chunks_exact_mut(LINE).zip(first..self.channels) {
                    line.copy_from_slice(&planes[channel * self.plane + start..][..LINE]);
                }
                s.transpose(&square, &mut turned);
                for (line, at) in turned.chunks_exact(LINE).zip(start..) {
                    images[self.place(at, first)..][..LINE].copy_from_slice(line);
                }
            }
        });
    }

    pub fn turn_back(self, images: &[f32], planes: &mut [f32]) {
        let (mut square, mut turned) = ([0.0; LINE * LINE], [0.0; LINE * LINE]);
        with_simd!(self.level, |s| for first in (0..self.channels).step_by(LINE) {
            for start in (0..self.plane).step_by(LINE) {
                for (line, at) in turned.chunks_exact_mut(LINE).zip(start..) {
                    line.copy_from_slice(&images[self.place(at, first)..][..LINE]);
                }
                s.transpose(&turned, &mut square);
                for (line, channel) in square.chunks_exact(LINE).zip(first..self.channels) {
                    planes[channel * self.plane + start..][..LINE].copy_from_slice(line);
                }
            }
        });
    }
}
