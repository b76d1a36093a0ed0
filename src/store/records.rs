//! One experiment's results in memory.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::{Claim, Figure, Sharding};
use crate::target::{Cards, Engine, GpuModel, Pipeline, Precision, Spread, Target, usable_cores};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Results {
    /// The experiment file's stem, which names its folder.
    pub name: String,
    pub run: Run,
    pub trials: Vec<Trial>,
    pub figures: Vec<Figure>,
}

/// The content of `run.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub format_version: u32,
    /// The version and source hash of the program that ran the trials.
    pub build: String,
    /// The arguments that repeat the run, starting with `repro`.
    pub command: Vec<String>,
    pub experiment: Experiment,
    pub data_hash: String,
    pub machines: Vec<Machine>,
    /// What a reader should know, such as that the machine was busy.
    pub warnings: Vec<String>,
    /// How `--shard` cut the trials. Merged folders may have been cut in several ways.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shardings: Vec<Sharding>,
}

/// The experiment with every overlay, sweep and default resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    pub title: String,
    pub workload: String,
    pub assumptions: Option<String>,
    pub seeds: Vec<u64>,
    pub cases: Vec<Case>,
    pub devices: Vec<Device>,
    pub claims: Vec<Claim>,
    /// The keys of the work, the devices and the claims that `--set` or `--data` gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<String>,
    /// The workload's scores, in column order. The first is the one that `accuracy_delta` compares.
    pub scores: Vec<Quantity>,
    /// The workload's further measures, such as throughput. Unlike scores they depend on the clock.
    pub measures: Vec<Quantity>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Quantity {
    pub column: String,
    /// For people, with the unit: `Test accuracy (%)`.
    pub label: String,
    pub higher_is_better: bool,
}

impl Quantity {
    pub fn higher(column: &str, label: &str) -> Self {
        Self { column: column.into(), label: label.into(), higher_is_better: true }
    }

    pub fn lower(column: &str, label: &str) -> Self {
        Self { higher_is_better: false, ..Self::higher(column, label) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// Such as `online,filters=6`.
    pub name: String,
    /// The `[[case]]` that it was swept from, such as `online`.
    pub family: String,
    /// The value of each swept key, by its full name.
    pub swept: IndexMap<String, serde_json::Value>,
    /// One line for people: `784-300-10, batch 64, 10 epochs`.
    pub summary: String,
    pub settings: serde_json::Value,
    pub data_hash: String,
    /// Arithmetic operations in a whole trial, where the workload can count them.
    pub operations: Option<f64>,
    /// The fewest bytes that a whole trial must move through main memory.
    pub bytes: Option<f64>,
    /// Why it cannot run, if its optional data is absent. Its settings are then unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub kind: Kind,
    pub engine: Engine,
    /// `None` is all that the process may use.
    pub threads: Option<usize>,
    pub precision: Precision,
    /// The index of a CUDA device's card.
    pub gpu: usize,
    /// In place of `gpu`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<Gpus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<Pipeline>,
    /// Only this many items of a trial are timed, except in `finish_cases`.
    pub prefix_items: Option<usize>,
    pub finish_cases: Vec<String>,
    /// The program and its arguments, for a device that is another program.
    pub command: Vec<String>,
    /// The seconds that the program may take over one request.
    pub time_limit: Option<f64>,
    /// A hash of the files that `command` names, and of the program whose output it must match.
    pub program_hash: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gpus {
    All,
    /// The one that is freest when the run starts.
    Auto,
    #[serde(untagged)]
    Listed(Vec<usize>),
}

/// The measures of a device that lists its cards.
pub const REPLICAS: &str = "replicas";
pub const SHARES_CARD: &str = "shares_card";
pub const COMMUNICATION: &str = "communication_seconds";

impl Device {
    /// `None` for an external device. The runner turns `"all"` and `"auto"` into indices first.
    pub fn target(&self) -> Option<Target> {
        let Self { engine, precision, gpu, .. } = *self;
        match self.kind {
            Kind::Cpu => Some(Target::Cpu { engine, threads: self.threads.unwrap_or_else(usable_cores) }),
            Kind::Cuda => Some(match (&self.gpus, self.pipeline) {
                (Some(Gpus::Listed(cards)), _) => Target::Cards {
                    precision,
                    cards: Cards::new(cards.clone()),
                    spread: self.spread.unwrap_or_default(),
                },
                (_, Some(pipeline)) => Target::Streams { precision, gpu, pipeline },
                (_, None) => Target::Cuda { engine, precision, gpu },
            }),
            Kind::External => None,
        }
    }

    /// The cards that it uses, each once.
    pub fn cards(&self) -> Vec<usize> {
        match &self.gpus {
            _ if self.kind != Kind::Cuda => Vec::new(),
            Some(Gpus::Listed(cards)) => IndexSet::<usize>::from_iter(cards.clone()).into_iter().collect(),
            _ => vec![self.gpu],
        }
    }

    /// Whether our own CUDA engines run it, and not another program.
    pub fn is_own_cuda(&self) -> bool {
        self.kind == Kind::Cuda && self.command.is_empty()
    }

    pub fn patience(&self) -> Duration {
        self.time_limit.map_or(Duration::MAX, Duration::from_secs_f64)
    }

    pub fn prefix_in(&self, case: &str) -> Option<usize> {
        self.prefix_items.filter(|_| self.finish_cases.iter().all(|finished| finished != case))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Cpu,
    Cuda,
    External,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The same for machines with the same CPU model, SIMD level, core count, GPU model and versions.
    pub id: String,
    pub cpu: String,
    pub simd: String,
    pub cores: usize,
    pub os: String,
    pub gpus: Vec<GpuModel>,
    /// Why CUDA is unusable, with the remedy, if it is.
    pub cuda_unusable: Option<String>,
    /// Driver and library versions, by name.
    pub versions: IndexMap<String, String>,
    /// Measured limits for the roofline, by the name of the device that they bound.
    pub ceilings: IndexMap<String, Ceiling>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    pub gflops: f64,
    pub gigabytes_per_second: f64,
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
    /// Present when the status is `Ok`.
    pub timed: Option<Timed>,
    /// Empty for a trial timed on a prefix.
    pub scores: IndexMap<String, f64>,
    /// The workload's measures, then the GPU's readings, such as `energy_joules`.
    pub measures: IndexMap<String, f64>,
    pub epochs: Vec<Epoch>,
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
    /// Context and compilation, paid once for a case and device and repeated on each of their rows.
    pub setup_seconds: f64,
    pub steps: u64,
    /// The share of the whole trial's work that was timed; below 1 for a prefix.
    pub work_fraction: f64,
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
