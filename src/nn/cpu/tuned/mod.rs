//! The tuned CPU engine. `docs/cpu-engine.md` gives its paths and the rules that choose among them.
//!
//! A network is a conv stack (every stage before the first dense one) and a dense head (the rest).

mod autotune;
mod conv_stack;
mod cost;
mod descent;
mod elementwise;
mod loss;
mod pixels;
mod plan;
mod pointwise;
mod predictor;
mod sparsity;
#[cfg(test)]
mod tests;
mod trainer;
mod weights;
mod worker;

use crate::cpu::Level;
use crate::error::Result;
use crate::nn::{Inference, Network, Op, Predictor, Stage, Trainer, Training};
use plan::Problem;
use predictor::TunedPredictor;
use trainer::TunedTrainer;

/// Uses at most `threads` threads.
pub fn trainer(training: &Training, threads: usize) -> Result<Box<dyn Trainer>> {
    let problem = Problem::new(Level::chosen()?, training)?;
    Ok(Box::new(TunedTrainer::new(&problem, problem.best_design(threads))?))
}

/// Uses at most `threads` threads.
pub fn predictor(inference: &Inference, threads: usize) -> Result<Box<dyn Predictor>> {
    Ok(Box::new(TunedPredictor::new(Level::chosen()?, inference, threads)?))
}

fn conv_stack_and_head(network: &Network) -> (&[Stage], &[Stage]) {
    let stages = network.stages();
    stages.split_at(stages.iter().position(|stage| stage.op == Op::Dense).unwrap_or(stages.len()))
}

/// The values that enter each stage of the dense head, and that leave the last.
fn head_widths(network: &Network) -> impl Iterator<Item = usize> {
    conv_stack_and_head(network).1.iter().map(|stage| stage.input.size()).chain([network.outputs()])
}

/// What the name of some kernels ends with.
fn skipping_zeros(skips: bool) -> &'static str {
    if skips { ", skipping zeros" } else { "" }
}

/// The record of what ran: the kernels, then the instruction set and the threads.
fn path(kernels: impl IntoIterator<Item = String>, level: Level, threads: usize) -> String {
    let kernels: Vec<String> = kernels.into_iter().collect();
    format!("{}; {}; {threads} thread{}", kernels.join(" + "), level.name(), if threads == 1 { "" } else { "s" })
}
