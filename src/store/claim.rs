//! A published claim, validated and in the form that `run.json` keeps.

use serde::{Deserialize, Serialize};

/// What memory layout and drift do to a ratio of two identical devices' times.
const DEFAULT_MARGIN: f64 = 0.03;

/// A column with one of these among the words of its name is a time or a rate.
const CLOCK_UNITS: [&str; 10] =
    ["seconds", "second", "ms", "us", "ns", "time", "latency", "throughput", "flops", "gflops"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub source: String,
    /// The claim in a few words, in the paper's own terms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub says: Option<String>,
    /// `speedup`, `accuracy_delta`, or the name of a score or measure. With a baseline, a name
    /// ending in `_delta` is a paired difference and one ending in `_ratio` a paired ratio.
    pub metric: String,
    /// Absent only when `not_run` is given.
    pub device: Option<String>,
    /// Absent when the claim is on a score itself.
    pub baseline: Option<String>,
    /// The claimed range; `None` leaves that end open.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The paper's "up to" figure, from which the range and `over` were made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_to: Option<f64>,
    /// The paper's figure, where the range is that give or take a tolerance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
    /// In place of the metric's usual margin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    pub over: Over,
    /// The resolved names of the cases that the claim covers.
    pub cases: Vec<String>,
    pub timing: Timing,
    pub not_run: Option<String>,
    pub quote: Option<String>,
    pub hardware: Option<String>,
    pub assumptions: Option<String>,
}

impl Claim {
    /// An open end is infinite.
    pub fn range(&self) -> (f64, f64) {
        (self.low.unwrap_or(f64::NEG_INFINITY), self.high.unwrap_or(f64::INFINITY))
    }

    /// 1 for a ratio and 0 for a difference. A claim on a score itself has none.
    pub fn no_effect(&self) -> Option<f64> {
        let is_paired = self.baseline.is_some() || ["speedup", "accuracy_delta"].contains(&&*self.metric);
        is_paired.then_some(if self.metric.ends_with("_delta") { 0.0 } else { 1.0 })
    }

    /// Only a ratio of times or rates has one unasked.
    pub fn margin(&self) -> Option<f64> {
        let is_timed = self.metric == "speedup" || self.metric.split('_').any(|word| CLOCK_UNITS.contains(&word));
        self.margin.or(is_timed.then_some(DEFAULT_MARGIN)).filter(|_| self.no_effect() == Some(1.0))
    }

    /// Whether it claims more than no effect, or less. `None` if it has no direction.
    pub fn is_upwards(&self) -> Option<bool> {
        let (no_effect, (least, most)) =
            (self.no_effect()?, self.up_to.map_or(self.range(), |figure| (figure, figure)));
        Some(most > no_effect).filter(|&is_above| is_above != (least < no_effect))
    }

    /// Why no measurement could bear it out or refute it, with the remedy.
    pub fn flaw(&self) -> Option<String> {
        let (least, most) = self.range();
        if self.metric == "speedup" && self.over == Over::Best && self.low.is_none() && self.high > Some(1.0) {
            return Some(format!(
                "even a slower device is at most {most}× at its best; for \"up to {most}×\" write `up_to = {most}`"
            ));
        }
        let margin = self.margin()?;
        let is_in_band = least * (1.0 + margin) >= 1.0 && most <= 1.0 + margin;
        let has_direction = self.up_to.is_some() || !(least < 1.0 && 1.0 < most);
        (is_in_band && has_direction).then(|| {
            format!(
                "the range lies within the margin of {margin}, by which two identical devices may differ; \
                 lower `margin`, or for \"no difference\" give a range around 1"
            )
        })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Over {
    #[default]
    Each,
    /// For "up to": only the best case is judged.
    Best,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// With transfers.
    #[default]
    Total,
    Compute,
}
