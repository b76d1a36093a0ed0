//! Transposes a group's planes into a channels-last image for each sample, and back.

use super::super::cost;
use super::layout::Layout;
use crate::cpu::{LINE, Level, Simd, odd_lines, with_simd};

/// A layout, as `[sample][cell][channel]`.
#[derive(Clone, Copy)]
pub struct ChannelsLast {
    level: Level,
    pub group: usize,
    pub channels: usize,
    plane: usize,
    /// Floats from one sample to the next, with a line to spare for vectors that reach past the last cell.
    pub image: usize,
}

impl ChannelsLast {
    pub fn new(level: Level, layout: &Layout, group: usize) -> Self {
        let Layout { channels, plane, .. } = *layout;
        let image = odd_lines(plane / group * channels + LINE);
        Self { level, group, channels, plane, image }
    }

    pub fn floats(self) -> usize {
        self.group * self.image
    }

    /// The cost of a transpose, either way.
    pub fn cycles(self) -> f64 {
        (self.channels.div_ceil(LINE) * self.plane / LINE) as f64 * cost::TRANSPOSE
    }

    /// Where the channels from `first` on lie, for the float at `at` in a plane.
    #[inline(always)]
    fn place(self, at: usize, first: usize) -> usize {
        (at & (self.group - 1)) * self.image + (at >> self.group.trailing_zeros()) * self.channels + first
    }

    pub fn transpose(self, planes: &[f32], images: &mut [f32]) {
        let (mut square, mut transposed) = ([0.0; LINE * LINE], [0.0; LINE * LINE]);
        // The last channels go first, since their line spills into the next cell.
        with_simd!(self.level, |s| for first in (0..self.channels).step_by(LINE).rev() {
            for start in (0..self.plane).step_by(LINE) {
                for (line, channel) in square.chunks_exact_mut(LINE).zip(first..self.channels) {
                    line.copy_from_slice(&planes[channel * self.plane + start..][..LINE]);
                }
                s.transpose(&square, &mut transposed);
                for (line, at) in transposed.chunks_exact(LINE).zip(start..) {
                    images[self.place(at, first)..][..LINE].copy_from_slice(line);
                }
            }
        });
    }

    pub fn transpose_back(self, images: &[f32], planes: &mut [f32]) {
        let (mut square, mut transposed) = ([0.0; LINE * LINE], [0.0; LINE * LINE]);
        with_simd!(self.level, |s| for first in (0..self.channels).step_by(LINE) {
            for start in (0..self.plane).step_by(LINE) {
                for (line, at) in transposed.chunks_exact_mut(LINE).zip(start..) {
                    line.copy_from_slice(&images[self.place(at, first)..][..LINE]);
                }
                s.transpose(&transposed, &mut square);
                for (line, channel) in square.chunks_exact(LINE).zip(first..self.channels) {
                    planes[channel * self.plane + start..][..LINE].copy_from_slice(line);
                }
            }
        });
    }
}
