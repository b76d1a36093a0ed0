//! Where each pixel of a group of samples lies.
//!
//! A pixel is a cell of one float for each sample of the group. A vector then spans samples, or
//! neighbouring pixels, or both, and the same kernels serve every size of group.

use crate::cpu::{Correlation, LINE, Level, odd_lines};
use crate::data::Shape;
use crate::nn::{Stage, Window};

#[derive(Debug)]
pub struct Layout {
    pub channels: usize,
    /// Floats from one channel to the next.
    pub plane: usize,
    /// Each pixel's cell in its channel. All other floats are padding, or lanes that fell between rows.
    pub cells: Vec<usize>,
}

/// The window that leaves an image as it is.
pub const POINT: Window = Window { kernel: 1, stride: 1, padding: 0 };

/// Cells from one row to the next. Rows share the padding between them, while outputs stay distinct.
pub fn pitch(shape: Shape, window: Window) -> usize {
    shape.width + window.padding.max((2 * window.padding + 1).saturating_sub(window.kernel))
}

/// The cells of a channel that `window` is to slide over.
pub fn padded_cells(shape: Shape, window: Window) -> usize {
    (shape.height + 2 * window.padding) * pitch(shape, window) + window.padding
}

/// The first cell of the padded input that an output of a convolution reads.
pub fn corner(stage: &Stage, window: Window, row: usize, column: usize) -> usize {
    (row * pitch(stage.input, window) + column) * window.stride
}

impl Layout {
    /// Rows in order, with the zeros that `window` needs around them.
    pub fn padded(shape: Shape, window: Window, group: usize) -> Self {
        let pitch = pitch(shape, window);
        let cell = |pixel| (pixel / shape.width + window.padding) * pitch + pixel % shape.width + window.padding;
        let plane = odd_lines(padded_cells(shape, window) * group);
        Self { channels: shape.channels, plane, cells: (0..shape.plane()).map(cell).collect() }
    }

    /// The convolution of this padded layout, and the layout of its outputs.
    pub fn convolved(&self, level: Level, stage: &Stage, window: Window, group: usize) -> (Correlation, Self) {
        let lanes = level.lanes();
        // A new vector starts at each output that the last one did not reach.
        let (mut places, mut cells) = (Vec::<usize>::new(), Vec::new());
        for pixel in 0..stage.output.plane() {
            let corner = corner(stage, window, pixel / stage.output.width, pixel % stage.output.width) * group;
            match places.last() {
                Some(last) if corner < last + lanes => cells.push(((places.len() - 1) * lanes + corner - last) / group),
                _ => {
                    cells.push(places.len() * lanes / group);
                    places.extend((corner..corner + group).step_by(lanes));
                }
            }
        }
        let correlation = self.correlation(level, stage, window, group, places);
        let plane = correlation.plane();
        (correlation, Self { channels: stage.output.channels, plane, cells })
    }

    /// The convolution of this padded layout at some places.
    pub fn correlation(
        &self,
        level: Level,
        stage: &Stage,
        window: Window,
        group: usize,
        places: Vec<usize>,
    ) -> Correlation {
        let (pitch, kernel) = (pitch(stage.input, window), window.kernel);
        let tap =
            |tap: usize| tap / (kernel * kernel) * self.plane + (tap / kernel % kernel * pitch + tap % kernel) * group;
        Correlation::new(level, stage.output.channels, self.channels, (0..stage.fan_in()).map(tap).collect(), places)
    }

    /// With a line to spare, which the last vector of a convolution may reach into.
    pub fn floats(&self) -> usize {
        self.channels * self.plane + LINE
    }
}
