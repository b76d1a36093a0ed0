//! Axes whose range is always finite and never empty, and which always have labels.
//! plotters' own hang or panic on such ranges, and leave a short logarithmic axis bare.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::analysis::{numbers, round_off};

/// Beyond this, the arithmetic of a range could overflow.
const LARGEST: f64 = 1e100;
const MARGIN: f64 = 0.06;
const MOST_TICKS: usize = 7;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Plain,
    Ratio,
    Seconds,
}

#[derive(Debug, Clone, Default)]
pub struct Axis {
    pub label: String,
    pub unit: Unit,
    pub logarithmic: bool,
    /// Where to put the labels, in place of round numbers, if they are few enough.
    pub ticks: Vec<f64>,
}

impl Axis {
    pub fn linear(label: &str) -> Self {
        Self { label: label.to_owned(), ..Self::default() }
    }

    pub fn logarithmic(label: &str, unit: Unit) -> Self {
        Self { unit, logarithmic: true, ..Self::linear(label) }
    }

    /// Logarithmic if the values are positive and span more than a decade.
    pub fn suiting(label: &str, values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::INFINITY, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        Self { logarithmic: low > 0.0 && high > 10.0 * low, ..Self::linear(label) }
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        value.abs() < LARGEST && (!self.logarithmic || value > LARGEST.recip())
    }

    /// `None` if there is nothing to show.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>) -> Option<Scale> {
        let mut scale = Scale { axis: self.clone(), low: 0.0, high: 0.0 };
        let places = values.filter(|&value| self.can_show(value)).map(|value| scale.place(value));
        let (low, high) = places.map(|place| (place, place)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let size = if self.logarithmic || high == 0.0 { 1.0 } else { high.abs().max(LARGEST.recip()) };
        let margin = if high - low > 1e-5 * size { MARGIN * (high - low) } else { MARGIN * size };
        (scale.low, scale.high) = (scale.value(low - margin), scale.value(high + margin));
        Some(scale)
    }
}

#[derive(Debug, Clone)]
pub(super) struct Scale {
    pub axis: Axis,
    pub low: f64,
    pub high: f64,
}

impl Scale {
    fn place(&self, value: f64) -> f64 {
        if self.axis.logarithmic { value.max(f64::MIN_POSITIVE).log10() } else { value }
    }

    fn value(&self, place: f64) -> f64 {
        if self.axis.logarithmic { 10f64.powf(place) } else { place }
    }

    /// How far along the axis a value lies, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        ((self.place(value) - self.place(self.low)) / (self.place(self.high) - self.place(self.low))).clamp(0.0, 1.0)
    }

    pub fn ticks(&self) -> Vec<f64> {
        let within = |ticks: Vec<f64>| -> Vec<f64> {
            ticks.into_iter().filter(|tick| (self.low..=self.high).contains(tick)).collect()
        };
        let given = within(self.axis.ticks.clone());
        let has_room = |pair: &[f64]| self.share(pair[1]) - self.share(pair[0]) > 0.08;
        if !given.is_empty() && given.windows(2).all(has_room) {
            return given;
        }
        let mut candidates = Vec::new();
        if self.axis.logarithmic && self.high > 5.0 * self.low {
            let decades = self.place(self.low).floor() as i32..=self.place(self.high).ceil() as i32;
            let multiples = |of: &[f64], stride: i32| -> Vec<f64> {
                let powers = decades.clone().filter(|decade| decade % stride == 0).map(|decade| 10f64.powi(decade));
                powers.flat_map(|power| of.iter().map(move |multiple| round_off(multiple * power))).collect()
            };
            candidates.extend([multiples(&[1.0, 2.0, 5.0], 1), multiples(&[1.0, 3.0], 1)]);
            candidates.extend([1, 2, 3, 5, 10, 20, 50].map(|stride| multiples(&[1.0], stride)));
        } else {
            let power = 10f64.powf(((self.high - self.low) / MOST_TICKS as f64).log10().floor());
            candidates.extend([1.0, 2.0, 5.0, 10.0, 20.0].map(|multiple| {
                let step = multiple * power;
                let counts = (self.low / step).floor() as i64..=(self.high / step).ceil() as i64;
                counts.map(|count| round_off(count as f64 * step)).collect()
            }));
        }
        // A logarithmic axis spaces its labels unevenly, so fewer fit.
        let most = MOST_TICKS - usize::from(self.axis.logarithmic);
        candidates.into_iter().map(within).find(|ticks| ticks.len() <= most).unwrap_or_default()
    }

    pub fn label(&self, value: f64) -> String {
        let (value, suffix) = match self.axis.unit {
            Unit::Ratio => (value, "×".to_owned()),
            Unit::Seconds => {
                let (value, unit) = numbers::in_time_unit(value);
                (value, format!(" {unit}"))
            }
            Unit::Plain => {
                let prefixes = [(1e12, 1e12, "T"), (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")];
                let prefix = prefixes.into_iter().find(|&(from, ..)| value.abs() >= from);
                prefix.map_or((value, String::new()), |(_, size, prefix)| (value / size, prefix.to_owned()))
            }
        };
        numbers::trimmed(value, 7) + &suffix
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.max_num_points() == 0 || hint.weight().allow_light_points() { Vec::new() } else { self.ticks() }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.label(*value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_logarithmic_axis_without_a_power_of_ten_has_labels() {
        let scale = Axis::logarithmic("", Unit::Ratio).fit([6.12, 8.17].into_iter()).unwrap();
        let labels: Vec<_> = scale.ticks().into_iter().map(|tick| scale.label(tick)).collect();
        assert_eq!(labels, ["6.5×", "7×", "7.5×", "8×"]);
    }

    #[test]
    fn values_that_are_no_numbers_give_no_axis() {
        assert!(Axis::linear("").fit([f64::NAN, f64::INFINITY].into_iter()).is_none());
        assert!(Axis::logarithmic("", Unit::Plain).fit([0.0, -1.0].into_iter()).is_none());
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_values_give_a_sound_axis_or_none(
            values in prop::collection::vec(prop_oneof![prop::num::f64::ANY, -3.0..30.0], 1..4),
            logarithmic: bool,
        ) {
            if let Some(scale) = (Axis { logarithmic, ..Axis::default() }).fit(values.iter().copied()) {
                prop_assert!(scale.low.is_finite() && scale.high.is_finite() && scale.low < scale.high, "{scale:?}");
                prop_assert!((2..=MOST_TICKS).contains(&scale.ticks().len()), "{scale:?}");
            }
        }
    }
}
