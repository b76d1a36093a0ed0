//! The hardware and engine that a workload is asked to run on.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Cpu { engine: Engine, threads: usize },
    Cuda { engine: Engine, precision: Precision, gpu: usize },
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
    pub fn precision(self) -> Precision {
        match self {
            Self::Cpu { .. } => Precision::Fp32,
            Self::Cuda { precision, .. } => precision,
        }
    }
}

/// The number of threads that this process may run at once, after affinity and cgroup limits.
pub fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
