//! Real numbers as bytes. Networks take a byte for each input, with a scale and an offset for each channel.

use std::collections::HashSet;

use crate::data::Shape;

const TOP: f64 = 255.0;
/// How far from a level a value may lie, as a share of the channel's range. It is below what float32 can tell.
const TOLERANCE: f64 = 1e-9;

/// A byte stands for `least + span * byte / 255`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Levels {
    pub least: f64,
    pub span: f64,
}

impl Levels {
    pub const PIXELS: Self = Self { least: 0.0, span: 1.0 };

    pub(super) fn byte(self, value: f64) -> u8 {
        ((value - self.least) / self.span * TOP).round() as u8
    }

    fn of(values: impl Iterator<Item = f64> + Clone, may_round: bool) -> Result<Self, &'static str> {
        let least = values.clone().fold(f64::INFINITY, f64::min);
        let range = values.clone().fold(f64::NEG_INFINITY, f64::max) - least;
        if range == 0.0 {
            return Ok(Self { least, ..Self::PIXELS });
        }
        if !(range as f32).is_normal() {
            return Err("has numbers too large or too small for float32; scale them");
        }
        let mut seen = HashSet::new();
        let distinct = Vec::from_iter(values.filter(|value| seen.insert(value.to_bits())).take(TOP as usize + 2));
        let fits = |steps: &f64| {
            let mut places = distinct.iter().map(|value| (value - least) / range * steps);
            distinct.len() as f64 <= steps + 1.0
                && places.all(|place| (place - place.round()).abs() <= TOLERANCE * steps)
        };
        match (1..=u8::MAX).map(f64::from).find(fits).or(may_round.then_some(TOP)) {
            Some(steps) => Ok(Self { least, span: range / steps * TOP }),
            None => Err("has values that do not lie on 256 evenly spaced levels, which is all that a network's input \
                         can hold; set `values = \"rounded\"` to move each to the nearest level"),
        }
    }
}

/// The levels of each channel. The error is a channel, and what is wrong with it.
pub fn fit(samples: &[f64], shape: Shape, may_round: bool) -> Result<Vec<Levels>, (usize, &'static str)> {
    let of_channel = |channel| {
        let planes = samples.chunks(shape.plane()).skip(channel).step_by(shape.channels);
        // Adding zero makes -0 and 0 one value.
        Levels::of(planes.flatten().map(|value| value + 0.0), may_round).map_err(|fault| (channel, fault))
    };
    (0..shape.channels).map(of_channel).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// The largest error after a round trip through bytes.
    fn error(values: &[f64], may_round: bool) -> Option<f64> {
        let levels = Levels::of(values.iter().copied(), may_round).ok()?;
        let back = |value| levels.least + levels.span * f64::from(levels.byte(value)) / TOP;
        Some(values.iter().map(|&value| (back(value) - value).abs()).fold(0.0, f64::max))
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn decimals_on_a_grid_come_back_exactly(steps in vec(0..256, 1..300), first in -999..999, unit in 1..50) {
            let values = Vec::from_iter(steps.iter().map(|step| f64::from(first + step * unit) / 100.0));
            prop_assert!(error(&values, false).unwrap() < 1e-9);
        }

        #[test]
        fn other_values_are_refused_or_move_half_a_level_at_most(values in vec(0.0..255.0, 5..300)) {
            prop_assert_eq!(error(&values, false), None);
            prop_assert!(error(&values, true).unwrap() <= 0.5);
        }
    }
}
