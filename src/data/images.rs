//! A network's samples in memory: images as bytes or rows as floats, with labels or targets.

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

#[derive(Debug, Clone, PartialEq)]
enum Inputs {
    Pixels(Vec<u8>),
    Floats(Vec<f32>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Images {
    shape: Shape,
    inputs: Inputs,
    labels: Vec<u32>,
    /// What a regression's outputs should be, a row to a sample.
    targets: Option<Vec<f32>>,
    /// By label. A class beyond them goes by its number.
    class_names: Vec<String>,
    /// If not, every label is 0.
    is_labelled: bool,
}

impl Images {
    pub fn new(shape: Shape, pixels: Vec<u8>, labels: Vec<u32>) -> Self {
        assert_eq!(pixels.len(), labels.len() * shape.size(), "a label to an image");
        Self::of(shape, Inputs::Pixels(pixels), labels)
    }

    /// Of real numbers, which are not divided by 255.
    pub fn of_floats(shape: Shape, values: Vec<f32>, labels: Vec<u32>) -> Self {
        assert_eq!(values.len(), labels.len() * shape.size(), "a label to a row");
        Self::of(shape, Inputs::Floats(values), labels)
    }

    fn of(shape: Shape, inputs: Inputs, labels: Vec<u32>) -> Self {
        Self { shape, inputs, labels, targets: None, class_names: Vec::new(), is_labelled: true }
    }

    /// For regression. The targets take the labels' place, and engines use them as they are.
    pub fn with_targets(self, targets: Vec<f32>) -> Self {
        assert!(targets.len().is_multiple_of(self.count()), "a row of targets to a sample");
        Self { labels: vec![0; self.count()], targets: Some(targets), is_labelled: false, ..self }
    }

    /// The same samples with other inputs.
    pub fn with_floats(&self, values: Vec<f32>) -> Self {
        let (targets, class_names) = (self.targets.clone(), self.class_names.clone());
        let samples = Self::of_floats(self.shape, values, self.labels.clone());
        Self { targets, class_names, is_labelled: self.is_labelled, ..samples }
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
        match &mut self.inputs {
            Inputs::Pixels(pixels) => transpose(pixels, height, width),
            Inputs::Floats(values) => transpose(values, height, width),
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

    /// `None` for pixels.
    pub fn floats(&self) -> Option<&[f32]> {
        match &self.inputs {
            Inputs::Pixels(_) => None,
            Inputs::Floats(values) => Some(values),
        }
    }

    /// The inputs of either kind, as they lie in memory.
    pub fn bytes(&self) -> &[u8] {
        match &self.inputs {
            Inputs::Pixels(pixels) => pixels,
            Inputs::Floats(values) => bytemuck::cast_slice(values),
        }
    }

    /// How many of those a sample takes.
    pub fn sample_bytes(&self) -> usize {
        self.shape.size() * self.floats().map_or(1, |_| size_of::<f32>())
    }

    /// Only for a set that has no [`Self::floats`].
    pub fn pixels(&self) -> &[u8] {
        assert!(self.floats().is_none(), "floats are not pixels");
        self.bytes()
    }

    /// `None` unless the set is for regression.
    pub fn targets(&self) -> Option<&[f32]> {
        self.targets.as_deref()
    }

    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    pub fn image(&self, index: usize) -> &[u8] {
        &self.pixels()[index * self.shape.size()..][..self.shape.size()]
    }
}

fn transpose<T: Copy + Default>(planes: &mut [T], height: usize, width: usize) {
    let mut old = vec![T::default(); height * width];
    for plane in planes.chunks_mut(old.len()) {
        old.copy_from_slice(plane);
        for (column, line) in plane.chunks_mut(height).enumerate() {
            line.iter_mut().zip(old[column..].iter().step_by(width)).for_each(|(to, &from)| *to = from);
        }
    }
}
