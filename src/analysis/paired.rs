//! Ratios and differences between two groups, paired by seed on one machine.

use std::collections::{BTreeMap, HashMap};

use super::group::{Clock, Group, value};
use super::interval::{Estimate, median, round_off};
use crate::store::Trial;

/// How many times faster a device is than a baseline, with the times behind it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Speedup<'a> {
    pub device: &'a str,
    pub baseline: &'a str,
    pub ratio: Estimate,
    pub device_seconds: f64,
    pub baseline_seconds: f64,
    /// Whether that side was timed on a prefix and scaled up to the whole work.
    pub device_scaled: bool,
    pub baseline_scaled: bool,
}

impl Speedup<'_> {
    pub fn is_scaled(&self) -> bool {
        self.device_scaled || self.baseline_scaled
    }
}

impl<'a> Group<'a> {
    pub fn speedup_over(&self, baseline: &Self, clock: Clock) -> Option<Speedup<'a>> {
        self.speedup_between(clock, baseline, clock)
    }

    /// As `speedup_over`, with a clock for each side.
    pub fn speedup_between(&self, clock: Clock, baseline: &Self, baseline_clock: Clock) -> Option<Speedup<'a>> {
        let times = self.pair_with(baseline, |ours, theirs| {
            Some((clock.read(ours.timed.as_ref()?), baseline_clock.read(theirs.timed.as_ref()?)))
        });
        let ratios: Vec<f64> = times.iter().map(|(ours, theirs)| theirs / ours).collect();
        Some(Speedup {
            device: &self.device.name,
            baseline: &baseline.device.name,
            ratio: Estimate::of_ratios(&ratios)?,
            device_seconds: median(times.iter().map(|pair| pair.0))?,
            baseline_seconds: median(times.iter().map(|pair| pair.1))?,
            device_scaled: self.prefix().is_some(),
            baseline_scaled: baseline.prefix().is_some(),
        })
    }

    /// This group's value less the baseline's.
    pub fn delta_from(&self, baseline: &Self, column: &str) -> Option<Estimate> {
        let difference = |ours: &Trial, theirs: &Trial| Some(round_off(value(ours, column)? - value(theirs, column)?));
        Estimate::of(&self.pair_with(baseline, difference))
    }

    /// This group's value divided by the baseline's.
    pub fn ratio_to(&self, baseline: &Self, column: &str) -> Option<Estimate> {
        let ratio = |ours: &Trial, theirs: &Trial| Some(value(ours, column)? / value(theirs, column)?);
        Estimate::of_ratios(&self.pair_with(baseline, ratio))
    }

    pub fn shares_a_machine_with(&self, other: &Self) -> bool {
        self.finished().any(|ours| other.finished().any(|theirs| ours.machine == theirs.machine))
    }

    /// At most one result a seed, since a seed run twice is not independent of itself.
    fn pair_with<T>(&self, baseline: &Self, compare: impl Fn(&Trial, &Trial) -> Option<T>) -> Vec<T> {
        if !self.is_sound() || !baseline.is_sound() {
            return Vec::new();
        }
        let partners: HashMap<_, _> = baseline.finished().map(|trial| ((trial.seed, &trial.machine), trial)).collect();
        let mut by_seed = BTreeMap::new();
        for ours in self.finished() {
            if let Some(result) = partners.get(&(ours.seed, &ours.machine)).and_then(|theirs| compare(ours, theirs)) {
                by_seed.entry(ours.seed).or_insert(result);
            }
        }
        by_seed.into_values().collect()
    }
}
