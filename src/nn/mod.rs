//! Neural networks: their description, the engines that run them, and the check on those engines.
//!
//! Nothing here knows of experiment files, result files or reports.

pub mod check;
mod cpu;
mod cuda;
mod dropout;
mod engine;
mod feature;
mod layer;
mod network;
mod normalisation;
mod optimiser;
pub mod random;
pub mod verify;
pub mod weights;

pub use cuda::activation_code;
pub use engine::{Inference, Phase, Predictor, Span, Steps, Trained, Trainer, Training};
pub use feature::{Feature, Needs};
pub use layer::{Activation, Layer, Loss, Pointwise, Pooling, Window};
pub use network::{Network, Op, Stage, Tensor};
pub use normalisation::Normalisation;
pub use optimiser::{Adam, SQUARES_FLOOR, Sgd, VELOCITY_FLOOR};

use crate::error::Result;
use crate::target::{Engine, Target};

/// Sets up an engine for training: threads, device memory and compiled kernels.
pub fn trainer(target: Target, training: &Training) -> Result<Box<dyn Trainer>> {
    training.validate()?;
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
    match target {
        Target::Cpu { engine: Engine::Textbook, threads } => cpu::textbook::predictor(inference, threads),
        Target::Cpu { engine: Engine::Tuned, threads } => cpu::tuned::predictor(inference, threads),
        Target::Cuda { engine, precision, gpu } => cuda::predictor(inference, engine, precision, gpu),
        Target::Streams { .. } | Target::Cards { .. } => Err(target.refusal("infer")),
    }
}
