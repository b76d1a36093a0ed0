//! Neural networks: their description, the engines that run them, and the check on those engines.
//!
//! Nothing here knows of experiment files, result files or reports.

pub mod check;
mod cpu;
mod cuda;
mod engine;
mod feature;
mod layer;
mod network;
pub mod random;
pub mod verify;
pub mod weights;

pub use cuda::activation_code;
pub use engine::{Inference, Phase, Predictor, Sgd, Span, Steps, Trained, Trainer, Training, VELOCITY_FLOOR};
pub use feature::Feature;
pub use layer::{Activation, Layer, Loss, Pooling, Window};
pub use network::{Network, Normalisation, Op, Stage, Tensor};

use crate::error::{Error, Result};
use crate::target::{Engine, Target};

/// For an engine that supports no feature.
pub fn refuse_any(needs: &[Feature]) -> Result<()> {
    needs.first().map_or(Ok(()), |need| Err(Error::Unavailable(format!("it does not take {need}; use a CPU device"))))
}

/// Sets up an engine for training: threads, device memory and compiled kernels.
pub fn trainer(target: Target, training: &Training) -> Result<Box<dyn Trainer>> {
    training.validate()?;
    if !matches!(target, Target::Cpu { .. }) {
        refuse_any(&training.needs())?;
    }
    match target {
        Target::Cpu { engine: Engine::Textbook, threads } => cpu::textbook::trainer(training, threads),
        Target::Cpu { engine: Engine::Tuned, threads } => cpu::tuned::trainer(training, threads),
        Target::Cuda { engine, precision, gpu } => cuda::trainer(training, engine, precision, gpu),
        Target::Streams { precision, gpu, pipeline } => cuda::stream_trainer(training, precision, gpu, pipeline),
        Target::Cards { precision, cards, .. } => cuda::replica_trainer(training, precision, cards),
    }
}

/// Sets up an engine for inference.
pub fn predictor(target: Target, inference: &Inference) -> Result<Box<dyn Predictor>> {
    if !matches!(target, Target::Cpu { .. }) {
        refuse_any(&inference.needs())?;
    }
    match target {
        Target::Cpu { engine: Engine::Textbook, threads } => cpu::textbook::predictor(inference, threads),
        Target::Cpu { engine: Engine::Tuned, threads } => cpu::tuned::predictor(inference, threads),
        Target::Cuda { engine, precision, gpu } => cuda::predictor(inference, engine, precision, gpu),
        Target::Streams { .. } | Target::Cards { .. } => Err(target.refusal("infer")),
    }
}
