//! Transposes a group's planes into a matrix with a row to a pixel and a column to a channel, and back.

use super::super::super::cost;
use super::super::layout::Layout;
use crate::cpu::{LINE, Level, Matrix, Simd, View, ViewMut, with_simd};
use crate::data::Shape;

/// Each sample's image lies in a frame, whose other pixels are never written.
pub struct PixelRows {
    level: Level,
    pub channels: usize,
    height: usize,
    pub width: usize,
    /// The row of each float in a plane. Those that hold no pixel share the last.
    rows: Vec<[usize; LINE]>,
    count: usize,
}

impl PixelRows {
    /// The image starts `margin` pixels into a frame of this height and width.
    pub fn new(
        level: Level,
        (layout, group): (&Layout, usize),
        image: Shape,
        [height, width]: [usize; 2],
        margin: usize,
    ) -> Self {
        let spare = group * height * width;
        let mut rows = vec![[spare; LINE]; layout.plane / LINE];
        for (pixel, cell) in layout.cells.iter().enumerate() {
            let first = (pixel / image.width + margin) * width + pixel % image.width + margin;
            for (sample, row) in rows.as_flattened_mut()[cell * group..][..group].iter_mut().enumerate() {
                *row = sample * height * width + first;
            }
        }
        Self { level, channels: layout.channels, height, width, rows, count: spare + 1 }
    }

    /// The row of a pixel in a sample's frame.
    pub fn row(&self, sample: usize, y: usize, x: usize) -> usize {
        (sample * self.height + y) * self.width + x
    }

    pub fn matrix(&self) -> Matrix {
        Matrix::zeros(self.count, self.channels)
    }

    pub fn floats(&self) -> usize {
        self.count * self.channels.next_multiple_of(LINE)
    }

    /// The cost of a transpose, either way.
    pub fn cycles(&self) -> f64 {
        (self.channels.div_ceil(LINE) * self.rows.len()) as f64 * cost::TRANSPOSE
    }

    pub fn transpose(&self, planes: &[f32], mut matrix: ViewMut) {
        let plane = self.rows.len();
        with_simd!(self.level, |s| for (strip, planes) in
            planes.as_chunks::<LINE>().0[..self.channels * plane].chunks(LINE * plane).enumerate()
        {
            let (mut square, mut transposed) = ([0.0; LINE * LINE], [0.0; LINE * LINE]);
            let lines = matrix.strip(strip).as_chunks_mut::<LINE>().0;
            for (at, rows) in self.rows.iter().enumerate() {
                for (channel, line) in square.as_chunks_mut().0.iter_mut().enumerate() {
                    *line = planes.get(channel * plane + at).copied().unwrap_or([0.0; LINE]);
                }
                s.transpose(&square, &mut transposed);
                for (line, &row) in transposed.as_chunks().0.iter().zip(rows) {
                    lines[row] = *line;
                }
            }
        });
    }

    /// Floats that hold no pixel become zero, if the matrix has never been the target of a transpose.
    pub fn transpose_back(&self, matrix: View, planes: &mut [f32]) {
        let plane = self.rows.len();
        with_simd!(self.level, |s| for (strip, planes) in
            planes.as_chunks_mut::<LINE>().0[..self.channels * plane].chunks_mut(LINE * plane).enumerate()
        {
            let (mut square, mut transposed) = ([0.0; LINE * LINE], [0.0; LINE * LINE]);
            let lines = matrix.strip(strip).as_chunks::<LINE>().0;
            for (at, rows) in self.rows.iter().enumerate() {
                for (line, &row) in transposed.as_chunks_mut().0.iter_mut().zip(rows) {
                    *line = lines[row];
                }
                s.transpose(&transposed, &mut square);
                for (channel, line) in square.as_chunks().0.iter().enumerate() {
                    if let Some(target) = planes.get_mut(channel * plane + at) {
                        *target = *line;
                    }
                }
            }
        });
    }
}
