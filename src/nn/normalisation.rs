//! How stored pixels or floats become a network's inputs.

use std::sync::Arc;

use crate::data::Images;

/// An input is `(pixel / 255 - mean) / deviation` or `(float - mean) / deviation`, with one mean and deviation to a channel.
#[derive(Debug, Clone, PartialEq)]
pub struct Normalisation {
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
}

impl Normalisation {
    pub fn none(channels: usize) -> Self {
        Self { mean: vec![0.0; channels], deviation: vec![1.0; channels] }
    }

    /// The gain and offset that turn a channel's byte into an input: `byte * gain + offset`.
    pub fn affine(&self, channel: usize) -> (f64, f64) {
        let deviation = self.deviation[channel];
        (1.0 / (255.0 * deviation), (0.0 - self.mean[channel]) / deviation)
    }

    /// The set as engines take it: pixels as they are, and floats normalised. That is done here in float64, since a
    /// gain and an offset in float32 would lose the digits of a column whose mean dwarfs its deviation.
    pub fn prepared(&self, images: &Arc<Images>) -> Arc<Images> {
        let shape = images.shape();
        let Some(values) = images.floats().filter(|_| *self != Self::none(shape.channels)) else {
            return images.clone();
        };
        let planes = values.chunks(shape.plane()).zip(self.mean.iter().zip(&self.deviation).cycle());
        let inputs = planes.flat_map(|(plane, (mean, deviation))| {
            plane.iter().map(move |&value| ((f64::from(value) - mean) / deviation) as f32)
        });
        Arc::new(images.with_floats(inputs.collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;

    #[test]
    fn floats_are_normalised_by_channel_and_keep_their_digits() {
        let rows = Images::of_floats(Shape::new(2, 1, 2), vec![16_000_001.0, 15_999_998.0, 1.0, 5.0], vec![0]);
        let normalisation = Normalisation { mean: vec![16e6, 1.0], deviation: vec![3.0, 2.0] };
        assert_eq!(normalisation.prepared(&Arc::new(rows)).floats().unwrap(), [1.0 / 3.0, -2.0 / 3.0, 0.0, 2.0]);
    }
}
