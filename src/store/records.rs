//! One experiment's results in memory.

use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::{Claim, Figure, Setup, Sharding, Trial};
use crate::target::{Cards, Engine, GpuModel, Partition, Pipeline, Precision, Target, usable_threads};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Results {
    /// The experiment file's stem, which names its folder.
    pub name: String,
    pub run: Run,
    pub trials: Vec<Trial>,
    /// Attempts at a seed that a steadier one replaced. They are in no figure.
    pub superseded: Vec<Trial>,
    pub figures: Vec<Figure>,
}

/// The content of `run.json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub format_version: u32,
    /// The version and source hash of the program that ran the trials.
    pub build: String,
    /// Of the workload's code and the shared code. Stored trials stay valid while this is unchanged. Empty in format 1.
    #[serde(default)]
    pub code_hash: String,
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
    /// By case and device, a hash of the code and the question behind a wrong answer, which stands until that changes.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub wrong_answers: IndexMap<String, IndexMap<String, String>>,
}

/// An interval takes time and memory that grow with the square of this.
pub const MAX_SEEDS: usize = 1000;

/// The experiment with every overlay, sweep and default resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    pub title: String,
    /// Of the paper that it reruns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub citation: Option<String>,
    /// Of the file's text, by which a bundled experiment is known to be unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file_hash: Option<String>,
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
    /// How its data was read, such as which columns are inputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub settings: serde_json::Value,
    pub data_hash: String,
    /// Arithmetic operations in a whole trial, where the workload can count them.
    pub operations: Option<f64>,
    /// The fewest bytes that a whole trial must move through main memory.
    pub bytes: Option<f64>,
    /// Why it cannot run, if its optional data is absent. Its settings are then unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<String>,
    /// By device, the threads that it has in this case in place of its own.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub threads: IndexMap<String, usize>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub kind: Kind,
    pub engine: Engine,
    /// `None` is all that the process may use.
    pub threads: Option<usize>,
    /// Whether claims on it stand even if its threads share cores.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub smt: bool,
    pub precision: Precision,
    /// The index of a CUDA device's card.
    pub gpu: usize,
    /// In place of `gpu`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<Gpus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<Partition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pipeline: Option<Pipeline>,
    /// Another way to arrange the engine's work, by the workload's name for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The cases that it runs. Empty means all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<String>,
    /// Only this many items of a trial are timed, except in `finish_cases`.
    pub prefix_items: Option<usize>,
    pub finish_cases: Vec<String>,
    /// The program and its arguments, for a device that is another program.
    pub command: Vec<String>,
    /// The seconds that the program may take over one request.
    pub time_limit: Option<f64>,
    /// A hash of the files that `command` names, and of the program whose output it must match.
    pub program_hash: Option<String>,
    #[serde(default, skip_serializing_if = "Setup::is_plain")]
    pub setup: Setup,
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

/// The measures of a device that compiles kernels: that part of its start-up, and 1 if any came from the cache.
pub const COMPILE_SECONDS: &str = "gpu_compile_seconds";
pub const KERNELS_CACHED: &str = "gpu_kernels_cached";

impl Device {
    /// `None` for an external device. The runner turns `"all"` and `"auto"` into indices first.
    pub fn target(&self) -> Option<Target> {
        let Self { engine, precision, gpu, .. } = *self;
        match self.kind {
            Kind::Cpu => Some(Target::Cpu { engine, threads: self.threads.unwrap_or_else(usable_threads) }),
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

    pub fn runs(&self, case: &str) -> bool {
        self.cases.is_empty() || self.cases.iter().any(|own| own == case)
    }

    pub fn threads_in(&self, case: &Case) -> Option<usize> {
        case.threads.get(&self.name).copied().or(self.threads)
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
    /// The same for machines with the same CPU model, SIMD level, number of hardware threads, GPU model and versions.
    pub id: String,
    pub cpu: String,
    pub simd: String,
    /// The physical cores that the process may use. Format 1 counted hardware threads here.
    pub cores: usize,
    /// Absent in format 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hardware_threads: Option<usize>,
    pub os: String,
    pub gpus: Vec<GpuModel>,
    /// Why CUDA is unusable, with the remedy, if it is.
    pub cuda_unusable: Option<String>,
    /// Driver and library versions, by name.
    pub versions: IndexMap<String, String>,
    /// Measured limits for the roofline, by the name of the device that they bound.
    pub ceilings: IndexMap<String, Ceiling>,
}

impl Machine {
    pub fn threads(&self) -> usize {
        self.hardware_threads.unwrap_or(self.cores)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Ceiling {
    pub gflops: f64,
    pub gigabytes_per_second: f64,
    /// For a card, where the workload computes in float64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub float64_gflops: Option<f64>,
}
