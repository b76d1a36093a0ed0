//! Full-batch BFGS on dense networks in float64: one optimiser, the engines that it drives, and their check.
//!
//! Nothing here knows of experiment files, result files or reports.

pub mod check;
mod cpu;
mod cuda;
mod engine;
mod line_search;
pub mod memory;
mod minimise;
#[cfg(test)]
mod nist;
pub mod probes;
#[cfg(test)]
mod tests;

pub use cpu::textbook::predict;
pub use engine::{Engine, Problem, Samples, Spent, Turn, Vector};
pub use minimise::{Goals, Minimised, Stop, minimise};

use crate::error::Result;
use crate::target::{self, Target};

/// Sets up an engine: threads, memory and compiled kernels.
pub fn engine(target: Target, problem: &Problem) -> Result<Box<dyn Engine>> {
    match target {
        Target::Cpu { engine: target::Engine::Textbook, threads } => cpu::textbook::engine(problem, threads),
        Target::Cpu { engine: target::Engine::Tuned, threads } => {
            cpu::tuned::engine(problem, threads, crate::cpu::Level::chosen()?)
        }
        Target::Cuda { engine, gpu, .. } => cuda::engine(problem, engine, gpu),
        Target::Streams { .. } | Target::Cards { .. } => Err(target.refusal("bfgs")),
    }
}
