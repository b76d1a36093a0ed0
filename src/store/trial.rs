//! What is stored of each trial.

use std::process;
use std::time::SystemTime;

use indexmap::IndexMap;

use crate::hash;

pub const SITTING_LENGTH: usize = 17;

/// A name for this run. Its first letter keeps a spreadsheet from taking it for a number.
pub fn new_sitting() -> String {
    format!("s{}", hash::digest([format!("{} {:?}", process::id(), SystemTime::now())]))
}

/// One case on one device with one seed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trial {
    pub case: String,
    pub device: String,
    pub seed: u64,
    pub status: Status,
    pub reason: String,
    /// Which kernels ran.
    pub path: String,
    /// A `Machine::id`. No ratio is taken across machines.
    pub machine: String,
    /// The run that made it. Only trials of one sitting took turns, and so are paired. Empty in format 1.
    pub sitting: String,
    /// Present when it was timed, except in format 1.
    pub turn: Option<Turn>,
    /// Absent when it gave no answer, and in format 1.
    pub answer: Option<Answer>,
    /// What the answer was compared with, and to what tolerance.
    pub checked: String,
    /// Present when the status is `Ok`.
    pub timed: Option<Timed>,
    /// Empty for a trial timed on a prefix.
    pub scores: IndexMap<String, f64>,
    /// The workload's measures, then the GPU's readings, such as `energy_joules`.
    pub measures: IndexMap<String, f64>,
    pub epochs: Vec<Epoch>,
}

impl Trial {
    pub fn is_wrong(&self) -> bool {
        self.answer == Some(Answer::Wrong)
    }
}

/// When a trial ran among those of its case and seed, and under what conditions.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Turn {
    /// Both from 1.
    pub order: u64,
    pub attempt: u64,
    /// The CPU probe's seconds before the turn and after it.
    pub probes: [f64; 2],
}

/// The slowest of the turns' probes over the quickest. `None` if there are no turns.
pub fn probe_spread(turns: impl IntoIterator<Item = Turn>) -> Option<f64> {
    let readings = turns.into_iter().flat_map(|turn| turn.probes).map(|seconds| (seconds, seconds));
    readings.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).map(|(least, most)| most / least)
}

/// How a trial's answer fared in its check.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Answer {
    #[default]
    Passed,
    /// The status is then `Failed`.
    Wrong,
    /// There was nothing on either side to compare.
    Empty,
    /// The experiment asks for no comparison.
    Unchecked,
}

impl Answer {
    pub const ALL: [Self; 4] = [Self::Passed, Self::Wrong, Self::Empty, Self::Unchecked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Wrong => "wrong",
            Self::Empty => "empty",
            Self::Unchecked => "unchecked",
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Ok,
    Skipped,
    Failed,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::Ok, Self::Skipped, Self::Failed];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Timed {
    /// The medians of `samples`, as measured: a prefix is not scaled up here.
    pub seconds: f64,
    pub compute_seconds: f64,
    /// What a first run of the device would pay before its first step. It is the same on each seed's row.
    pub setup_seconds: f64,
    pub steps: u64,
    /// The share of the whole trial's work that was timed; below 1 for a prefix.
    pub work_fraction: f64,
    /// The same for its transfers: 1 where they are paid once, however long the work.
    pub transfer_fraction: f64,
    pub samples: Vec<Sample>,
}

/// One timed repeat.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sample {
    pub seconds: f64,
    pub compute_seconds: f64,
}

/// The state after an epoch or a block of iterations. Times count from the trial's start.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Epoch {
    pub epoch: u64,
    pub steps: u64,
    pub seconds: f64,
    pub scores: IndexMap<String, f64>,
}

/// NaN if there are no values.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    match sorted.len() {
        0 => f64::NAN,
        count => sorted[(count - 1) / 2].midpoint(sorted[count / 2]),
    }
}
