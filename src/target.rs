//! The hardware and engine that a workload is asked to run on.

use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::error::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Cpu {
        engine: Engine,
        threads: usize,
    },
    Cuda {
        engine: Engine,
        precision: Precision,
        gpu: usize,
    },
    /// The tuned CUDA engine's general path, with the batch cut into slices.
    Streams {
        precision: Precision,
        gpu: usize,
        pipeline: Pipeline,
    },
    /// A replica of the tuned CUDA engine on each of the cards.
    Cards {
        precision: Precision,
        cards: Cards,
        spread: Partition,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pipeline {
    pub slices: usize,
    pub stream_per: StreamPer,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StreamPer {
    #[default]
    Layer,
    Slice,
}

/// What is divided among several cards. Results store it under the values of the `spread` key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Partition {
    /// The data that stays on the cards. Each works on every request.
    #[default]
    #[serde(rename = "database")]
    Resident,
    /// The requests. Each card holds all the data.
    #[serde(rename = "queries")]
    Requests,
}

/// A card, as a run records it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuModel {
    pub name: String,
    pub compute_capability: String,
    pub multiprocessors: usize,
    pub memory_bytes: u64,
}

/// The index of each replica's card. A card may come more than once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cards {
    indices: [u16; Self::MOST],
    count: usize,
}

impl Cards {
    pub const MOST: usize = 32;
    pub const LAST_INDEX: usize = u16::MAX as usize;

    /// Keeps the first [`Self::MOST`].
    pub fn new(cards: impl IntoIterator<Item = usize>) -> Self {
        let (mut indices, mut count) = ([0; Self::MOST], 0);
        for (index, card) in indices.iter_mut().zip(cards) {
            (*index, count) = (card.min(Self::LAST_INDEX) as u16, count + 1);
        }
        Self { indices, count }
    }

    pub fn to_vec(self) -> Vec<usize> {
        self.indices[..self.count].iter().map(|&index| index.into()).collect()
    }

    /// How many of the replicas are on this card.
    pub fn replicas_on(self, card: usize) -> usize {
        self.to_vec().into_iter().filter(|&other| other == card).count()
    }

    pub fn any_is_shared(self) -> bool {
        self.to_vec().into_iter().any(|card| self.replicas_on(card) > 1)
    }
}

impl fmt::Display for Cards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => f.write_str("1 card"),
            count if self.any_is_shared() => write!(f, "{count} replicas sharing a card"),
            count => write!(f, "{count} cards"),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// The fastest that we can write.
    #[default]
    Tuned,
    /// Plain loops and a kernel to an operation, never slowed on purpose.
    Textbook,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    #[default]
    Fp32,
    /// Matrix products may round their inputs to 10 bits of mantissa.
    Tf32,
}

impl Target {
    /// The plain engines, on all cores or on one card, by the names that the commands know them by.
    pub fn plain(gpu: usize) -> [(&'static str, Self); 4] {
        let cpu = |engine| Self::Cpu { engine, threads: usable_threads() };
        let cuda = |engine| Self::Cuda { engine, precision: Precision::Fp32, gpu };
        [
            ("cpu", cpu(Engine::Tuned)),
            ("cpu-textbook", cpu(Engine::Textbook)),
            ("cuda", cuda(Engine::Tuned)),
            ("cuda-textbook", cuda(Engine::Textbook)),
        ]
    }

    pub fn is_split(self) -> bool {
        matches!(self, Self::Streams { .. } | Self::Cards { .. })
    }

    /// For a workload that cannot cut up its work as the target asks.
    pub fn refusal(self, workload: &str) -> Error {
        let key = if matches!(self, Self::Streams { .. }) { "`streams`" } else { "several `gpus`" };
        Error::Input(format!("`{workload}` cannot use {key}; remove that key"))
    }

    pub fn precision(self) -> Precision {
        match self {
            Self::Cpu { .. } => Precision::Fp32,
            Self::Cuda { precision, .. } | Self::Streams { precision, .. } | Self::Cards { precision, .. } => precision,
        }
    }
}

/// The number of threads that this process may run at once, after affinity and cgroup limits.
pub fn usable_threads() -> usize {
    // Asked once, since a device's turn may narrow the affinity.
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}
