//! The `normalise` key of `[data]`.

use serde::de::{IgnoredAny, IntoDeserializer};
use serde::{Deserialize, Deserializer};

use crate::data::{Images, outliers};
use crate::error::Result;
use crate::nn::Normalisation;
use crate::settings::{Form, Node, NonEmpty, expected, field};

/// What is not given is measured on the training images.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Normalise {
    #[serde(deserialize_with = "one_or_list::<_, f64>")]
    mean: Option<Vec<f64>>,
    #[serde(deserialize_with = "one_or_list::<_, Positive>")]
    deviation: Option<Vec<f64>>,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Positive(#[serde(deserialize_with = "field::positive")] f64);

impl From<Positive> for f64 {
    fn from(Positive(number): Positive) -> Self {
        number
    }
}

fn one_or_list<'de, D: Deserializer<'de>, T: Deserialize<'de> + Into<f64>>(
    from: D,
) -> Result<Option<Vec<f64>>, D::Error> {
    let numbers = match Form::<NonEmpty<T>>::deserialize(from)? {
        Form::List(NonEmpty(numbers)) => numbers,
        other => {
            let number = other.number().ok_or_else(|| expected("a finite number, or a list of them"))?;
            vec![T::deserialize(number.into_deserializer())?]
        }
    };
    Ok(Some(numbers.into_iter().map(T::into).collect()))
}

impl Normalise {
    pub fn if_wanted<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Self>, D::Error> {
        match Form::<IgnoredAny, Self>::deserialize(from)? {
            Form::Flag(wanted) => Ok(wanted.then(Self::default)),
            Form::Table(given) => Ok(Some(given)),
            _ => Err(expected("true, false, or a table of `mean` and `deviation`")),
        }
    }

    pub fn measures_deviation(&self) -> bool {
        self.deviation.is_none()
    }

    /// `measured` is asked for what is not given.
    pub fn resolve(
        &self,
        node: &Node,
        channels: usize,
        measured: impl FnOnce() -> Result<Normalisation>,
    ) -> Result<Normalisation> {
        let complete = self.mean.is_some() && self.deviation.is_some();
        let measured = if complete { Normalisation::none(channels) } else { measured()? };
        let for_each_channel = |given: &Option<Vec<f64>>, measured: Vec<f64>| match given.as_deref() {
            None => Ok(measured),
            Some(each) if [1, channels].contains(&each.len()) => {
                Ok(each.iter().copied().cycle().take(channels).collect())
            }
            Some(each) => Err(node.error(format!(
                "`normalise` gives {} figures for samples of {channels} channels; give one, or one a channel",
                each.len()
            ))),
        };
        Ok(Normalisation {
            mean: for_each_channel(&self.mean, measured.mean)?,
            deviation: for_each_channel(&self.deviation, measured.deviation)?,
        })
    }
}

/// Each channel's mean and standard deviation. Pixels are first divided by 255.
pub(super) fn measure(images: &Images) -> Normalisation {
    let shape = images.shape();
    if let Some(values) = images.floats() {
        let planes = |channel: usize| values.chunks(shape.plane()).skip(channel).step_by(shape.channels);
        let moments = |channel| outliers::moments(planes(channel).flatten().map(|&value| value.into()));
        let (mean, deviation) = (0..shape.channels).map(moments).unzip();
        return Normalisation { mean, deviation };
    }
    let mut sums = vec![(0u64, 0u64); shape.channels];
    for (index, plane) in images.pixels().chunks(shape.plane()).enumerate() {
        let (sum, squares) = &mut sums[index % shape.channels];
        *sum += plane.iter().map(|&pixel| u64::from(pixel)).sum::<u64>();
        *squares += plane.iter().map(|&pixel| u64::from(pixel).pow(2)).sum::<u64>();
    }
    let count = (images.count() * shape.plane()) as f64;
    let moments = sums.into_iter().map(|(sum, squares)| {
        let mean = sum as f64 / count;
        let variance = squares as f64 / count - mean * mean;
        // A constant channel has nothing to scale.
        (mean / 255.0, if variance > 0.0 { variance.sqrt() / 255.0 } else { 1.0 })
    });
    let (mean, deviation) = moments.unzip();
    Normalisation { mean, deviation }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;

    #[test]
    fn real_numbers_are_measured_as_they_are() {
        let rows = Images::of_floats(Shape::flat(2), vec![16e6, 0.1, 16_000_004.0, 0.1], vec![0, 0]);
        assert_eq!(
            measure(&rows),
            Normalisation { mean: vec![16_000_002.0, 0.1f32.into()], deviation: vec![2.0, 1.0] }
        );
    }

    #[test]
    fn each_channel_is_measured_apart() {
        let images = Images::new(Shape::new(2, 1, 2), vec![0, 255, 51, 51, 255, 0, 51, 51], vec![0, 0]);
        assert_eq!(measure(&images), Normalisation { mean: vec![0.5, 0.2], deviation: vec![0.5, 1.0] });
    }
}
