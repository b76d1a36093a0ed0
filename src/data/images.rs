//! Labelled images in memory, a byte to a pixel.

use std::fmt;

/// The size of one sample, laid out as channel, row, column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Shape {
    pub const fn new(channels: usize, height: usize, width: usize) -> Self {
        Self { channels, height, width }
    }

    pub const fn flat(size: usize) -> Self {
        Self::new(size, 1, 1)
    }

    /// Values in one channel.
    pub const fn plane(self) -> usize {
        self.height * self.width
    }

    pub const fn size(self) -> usize {
        self.channels * self.plane()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.plane() {
            1 => write!(f, "{}", self.channels),
            _ => write!(f, "{}×{}×{}", self.channels, self.height, self.width),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Split {
    Train,
    Test,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Images {
    shape: Shape,
    pixels: Vec<u8>,
    labels: Vec<u32>,
    /// By label. A class beyond them goes by its number.
    class_names: Vec<String>,
    /// If not, every label is 0.
    is_labelled: bool,
}

impl Images {
    pub fn new(shape: Shape, pixels: Vec<u8>, labels: Vec<u32>) -> Self {
        assert_eq!(pixels.len(), labels.len() * shape.size(), "a label to an image");
        Self { shape, pixels, labels, class_names: Vec::new(), is_labelled: true }
    }

    pub fn named(self, class_names: Vec<String>) -> Self {
        Self { class_names, ..self }
    }

    pub(super) fn unlabelled(self) -> Self {
        Self { is_labelled: false, ..self }
    }

    pub fn is_labelled(&self) -> bool {
        self.is_labelled
    }

    /// With rows and columns swapped.
    pub(super) fn transposed(mut self) -> Self {
        let Shape { channels, height, width } = self.shape;
        let mut old = vec![0; self.shape.plane()];
        for plane in self.pixels.chunks_mut(old.len()) {
            old.copy_from_slice(plane);
            for (column, line) in plane.chunks_mut(height).enumerate() {
                line.iter_mut().zip(old[column..].iter().step_by(width)).for_each(|(to, &from)| *to = from);
            }
        }
        Self { shape: Shape::new(channels, width, height), ..self }
    }

    /// For labels that count from 1. `None` if one is 0.
    pub(super) fn numbered_from_zero(self) -> Option<Self> {
        Some(Self { labels: self.labels.iter().map(|label| label.checked_sub(1)).collect::<Option<_>>()?, ..self })
    }

    pub fn class_name(&self, label: u32) -> String {
        self.class_names.get(label as usize).cloned().unwrap_or_else(|| label.to_string())
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn count(&self) -> usize {
        self.labels.len()
    }

    pub fn pixels(&self) -> &[u8] {
        &self.pixels
    }

    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    pub fn image(&self, index: usize) -> &[u8] {
        &self.pixels[index * self.shape.size()..][..self.shape.size()]
    }
}
