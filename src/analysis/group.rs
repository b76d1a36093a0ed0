//! The trials of one case on one device.

use indexmap::IndexSet;

use super::interval::{Estimate, FEWEST_PAIRS, median, round_off};
use crate::sort;
use crate::store::{Answer, Case, Device, Machine, Status, Timed, Timing, Trial, probe_spread};

/// Iglewicz and Hoaglin's bound of 3.5 on the modified z-score, in median absolute deviations.
const OUTLYING_DEVIATIONS: f64 = 3.5 / 0.6745;

/// On a very steady device a harmless wobble would pass that bound, so it must also be this large.
const SMALLEST_OUTLYING_FACTOR: f64 = 1.1;

/// What a time includes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    Compute,
    WithTransfers,
    WithStartUp,
}

impl From<Timing> for Clock {
    fn from(timing: Timing) -> Self {
        match timing {
            Timing::Total => Self::WithTransfers,
            Timing::Compute => Self::Compute,
        }
    }
}

impl Clock {
    /// The time of the whole work: a prefix's computing and its transfers are each scaled up by their own share.
    pub fn read(self, timed: &Timed) -> f64 {
        let untimed = |seconds: f64, fraction: f64| seconds * (fraction.recip() - 1.0);
        let computing = untimed(timed.compute_seconds, timed.work_fraction);
        let transfers = untimed(timed.seconds - timed.compute_seconds, timed.transfer_fraction);
        match self {
            Self::Compute => timed.compute_seconds + computing,
            Self::WithTransfers => timed.seconds + computing + transfers,
            Self::WithStartUp => timed.seconds + computing + transfers + timed.setup_seconds,
        }
    }
}

pub struct Group<'a> {
    pub case: &'a Case,
    pub device: &'a Device,
    /// The machine of the first finished trial.
    pub machine: Option<&'a Machine>,
    pub trials: Vec<&'a Trial>,
}

impl<'a> Group<'a> {
    /// One failure marks the group: a ratio over the surviving seeds would flatter the device.
    pub fn status(&self) -> Status {
        if self.trials.iter().any(|trial| trial.status == Status::Failed) {
            Status::Failed
        } else if self.finished().next().is_some() {
            Status::Ok
        } else {
            Status::Skipped
        }
    }

    pub fn is_sound(&self) -> bool {
        self.status() == Status::Ok
    }

    pub fn was_tried(&self) -> bool {
        self.status() != Status::Skipped
    }

    /// Why the group failed or was skipped.
    pub fn reason(&self) -> &'a str {
        let status = self.status();
        let first = || self.trials.iter().copied().find(|trial| trial.status == status);
        self.wrong_trial().or_else(first).map_or("", |trial| &trial.reason)
    }

    pub fn wrong_trial(&self) -> Option<&'a Trial> {
        self.trials.iter().copied().find(|trial| trial.is_wrong())
    }

    /// What stands in a table where its time would.
    pub fn failure(&self) -> &'static str {
        if self.wrong_trial().is_some() { "wrong answer" } else { "failed" }
    }

    /// Whether its program printed nothing to compare in so many seeds that too few are left.
    pub fn has_empty_answers(&self) -> bool {
        let empty = self.finished().filter(|trial| trial.answer == Some(Answer::Empty)).count();
        empty > 0 && self.finished().count() - empty < FEWEST_PAIRS
    }

    /// What its answers were compared with, and to what tolerance. `None` if that is not on record.
    pub fn checked(&self) -> Option<String> {
        let texts: IndexSet<&str> =
            self.finished().map(|trial| trial.checked.as_str()).filter(|text| !text.is_empty()).collect();
        (!texts.is_empty()).then(|| Vec::from_iter(texts).join("; or "))
    }

    /// By how much the slowest CPU probe beside its trials exceeds the quickest, as a share.
    pub fn cpu_spread(&self) -> Option<f64> {
        probe_spread(self.finished().filter_map(|trial| trial.turn)).map(|factor| factor - 1.0)
    }

    /// The threads that it asks for and the fewer cores that they had, unless it allows that.
    pub fn shared_cores(&self) -> Option<(usize, usize)> {
        let counts = self.device.threads.zip(self.machine.map(|machine| machine.cores));
        counts.filter(|&(threads, cores)| threads > cores && !self.device.smt)
    }

    pub fn finished(&self) -> impl Iterator<Item = &'a Trial> {
        self.trials.iter().copied().filter(|trial| trial.status == Status::Ok && trial.timed.is_some())
    }

    pub fn timings(&self) -> impl Iterator<Item = &'a Timed> {
        self.finished().filter_map(|trial| trial.timed.as_ref())
    }

    pub fn threads(&self) -> usize {
        self.device.threads.or(self.machine.map(Machine::threads)).unwrap_or(usize::MAX)
    }

    /// The smallest share of the work that was timed, if any trial was timed on a prefix.
    pub fn prefix(&self) -> Option<f64> {
        self.timings().map(|timed| timed.work_fraction).filter(|&share| share < 1.0).min_by(f64::total_cmp)
    }

    pub fn seconds(&self, clock: Clock) -> Option<f64> {
        median(self.timings().map(|timed| clock.read(timed)))
    }

    /// A score, a measure or a time, by its column's name: one value for each seed that has it.
    pub fn values(&self, column: &str) -> Vec<f64> {
        let mut by_seed: Vec<_> =
            self.finished().filter_map(|trial| Some((trial.seed, value(trial, column)?))).collect();
        sort::by_key(&mut by_seed, |&(seed, _)| seed);
        by_seed.dedup_by_key(|&mut (seed, _)| seed);
        by_seed.into_iter().map(|(_, value)| value).collect()
    }

    pub fn median(&self, column: &str) -> Option<f64> {
        median(self.values(column))
    }

    /// A column's median over seeds, with an interval. That of a time is taken on logarithms.
    pub fn typical(&self, column: &str) -> Option<Estimate> {
        let is_time = ["step_us", "seconds", "compute_seconds"].contains(&column);
        let estimate = if is_time { Estimate::of_ratios } else { Estimate::of };
        Some(Estimate { value: self.median(column)?, ..estimate(&self.values(column))? })
    }

    /// How far apart two runs with different seeds typically fall: the median over all such pairs.
    pub fn seed_spread(&self, column: &str) -> Option<f64> {
        let values = self.values(column);
        let gaps = (0..values.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
        median(gaps.map(|(i, j)| (values[i] - values[j]).abs())).map(round_off)
    }

    /// The seeds whose time is far from the others'. They stay in every figure.
    pub fn outliers(&self) -> Vec<u64> {
        let logarithms: Vec<f64> = self.timings().map(|timed| Clock::WithTransfers.read(timed).ln()).collect();
        let Some(centre) = median(logarithms.iter().copied()) else { return Vec::new() };
        let distances: Vec<f64> = logarithms.iter().map(|logarithm| (logarithm - centre).abs()).collect();
        let usual = median(distances.iter().copied()).unwrap_or(0.0);
        let fence = (OUTLYING_DEVIATIONS * usual).max(SMALLEST_OUTLYING_FACTOR.ln());
        self.finished().zip(distances).filter(|&(_, distance)| distance > fence).map(|(trial, _)| trial.seed).collect()
    }
}

pub fn value(trial: &Trial, column: &str) -> Option<f64> {
    if let Some(&value) = trial.scores.get(column).or_else(|| trial.measures.get(column)) {
        return Some(value);
    }
    let timed = trial.timed.as_ref()?;
    match column {
        "seconds" => Some(Clock::WithTransfers.read(timed)),
        "compute_seconds" => Some(Clock::Compute.read(timed)),
        "setup_seconds" => Some(timed.setup_seconds),
        "step_us" if timed.steps > 0 => Some(1e6 * timed.compute_seconds / timed.steps as f64),
        _ => None,
    }
}
