//! Ratios and differences between two groups, paired by seed among trials that took turns.

use std::collections::{BTreeMap, HashMap};

use super::group::{Clock, Group, value};
use super::interval::{Estimate, median, round_off};
use crate::store::{Kind, Trial, probe_spread};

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
    /// As `Group::cpu_spread`, over both sides. Absent where both are our engines on one kind of processor.
    pub cpu_spread: Option<f64>,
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
        let pairs = self.pairs_with(baseline);
        let times = times(&pairs, clock, baseline_clock);
        let ratios: Vec<f64> = times.iter().map(|(ours, theirs)| theirs / ours).collect();
        let turns = pairs.iter().flatten().filter_map(|trial| trial.turn);
        let is_alike = self.device.kind == baseline.device.kind && self.device.kind != Kind::External;
        Some(Speedup {
            device: &self.device.name,
            baseline: &baseline.device.name,
            ratio: Estimate::of_ratios(&ratios)?,
            device_seconds: median(times.iter().map(|pair| pair.0))?,
            baseline_seconds: median(times.iter().map(|pair| pair.1))?,
            device_scaled: self.prefix().is_some(),
            baseline_scaled: baseline.prefix().is_some(),
            cpu_spread: probe_spread(turns).filter(|_| !is_alike).map(|factor| factor - 1.0),
        })
    }

    /// This group's value less the baseline's.
    pub fn delta_from(&self, baseline: &Self, column: &str) -> Option<Estimate> {
        Estimate::of(&differences(&self.pairs_with(baseline), column))
    }

    pub fn shares_a_machine_with(&self, other: &Self) -> bool {
        self.finished().any(|ours| other.finished().any(|theirs| ours.machine == theirs.machine))
    }

    /// Whether the two would have pairs, had they taken turns.
    pub fn ran_apart_from(&self, other: &Self) -> bool {
        self.pairs_with(other).is_empty() && !self.pairs_across_runs(other).is_empty()
    }

    /// Trials of one seed that took turns in one sitting.
    pub(super) fn pairs_with(&self, baseline: &Self) -> Vec<Pair<'a>> {
        self.pair_by(baseline, |trial| &trial.sitting)
    }

    /// Trials of one seed on one machine, whenever they ran.
    pub(super) fn pairs_across_runs(&self, baseline: &Self) -> Vec<Pair<'a>> {
        self.pair_by(baseline, |_| "")
    }

    /// At most one pair a seed, since a seed run twice is not independent of itself.
    fn pair_by(&self, baseline: &Self, occasion: fn(&Trial) -> &str) -> Vec<Pair<'a>> {
        if !self.is_sound() || !baseline.is_sound() {
            return Vec::new();
        }
        let key = |trial: &'a Trial| (trial.seed, &trial.machine, occasion(trial));
        let partners: HashMap<_, _> = baseline.finished().map(|trial| (key(trial), trial)).collect();
        let mut by_seed = BTreeMap::new();
        for ours in self.finished() {
            if let Some(&theirs) = partners.get(&key(ours)) {
                by_seed.entry(ours.seed).or_insert([ours, theirs]);
            }
        }
        by_seed.into_values().collect()
    }
}

/// The device's trial, then the baseline's.
pub(super) type Pair<'a> = [&'a Trial; 2];

fn times(pairs: &[Pair], clock: Clock, baseline_clock: Clock) -> Vec<(f64, f64)> {
    let read =
        |[ours, theirs]: &Pair| Some((clock.read(ours.timed.as_ref()?), baseline_clock.read(theirs.timed.as_ref()?)));
    pairs.iter().filter_map(read).collect()
}

pub(super) fn speedups(pairs: &[Pair], clock: Clock) -> Vec<f64> {
    times(pairs, clock, clock).into_iter().map(|(ours, theirs)| theirs / ours).collect()
}

pub(super) fn differences(pairs: &[Pair], column: &str) -> Vec<f64> {
    pairs.iter().filter_map(|[ours, theirs]| Some(round_off(value(ours, column)? - value(theirs, column)?))).collect()
}

pub(super) fn ratios(pairs: &[Pair], column: &str) -> Vec<f64> {
    pairs.iter().filter_map(|[ours, theirs]| Some(value(ours, column)? / value(theirs, column)?)).collect()
}
