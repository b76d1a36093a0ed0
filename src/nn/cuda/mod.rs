//! The CUDA engines. The tuned one takes the first path whose rule admits the network and card.

mod fused;
mod layered;
mod layout;
mod online;
mod predictor;
mod replay;
mod tiled;
mod trainer;
mod widened;

#[cfg(test)]
mod tests;

pub use layout::activation_code;

use self::layered::{GeneralSteps, LayeredInference, Replicas, StreamSteps, TextbookSteps};
use self::predictor::{CudaPredictor, InferencePath};
use self::trainer::{CudaTrainer, DeviceMemory, RunBuffers, Schedule};
use self::widened::Widening;
use super::{Inference, Predictor, Trainer, Training};
use crate::cuda::{Card, Gpu};
use crate::error::Result;
use crate::target::{Cards, Engine, Pipeline, Precision};

pub fn trainer(training: &Training, engine: Engine, precision: Precision, gpu: usize) -> Result<Box<dyn Trainer>> {
    let gpu = Gpu::open_for(gpu, precision)?;
    let takes_general = engine == Engine::Tuned && Path::choose(training, precision, gpu.card()).next().is_none();
    let widening = takes_general.then(|| Widening::new(training)).flatten();
    let training = widening.as_ref().map_or(training, |widening| &widening.wide);
    let memory = DeviceMemory::new(gpu, training, engine)?;
    let DeviceMemory { gpu, buffers, .. } = &memory;
    let schedule: Box<dyn Schedule> = match engine {
        Engine::Textbook => Box::new(TextbookSteps::new(gpu, training, buffers)?),
        Engine::Tuned if takes_general => Box::new(GeneralSteps::new(gpu, training, precision, buffers)?),
        Engine::Tuned => tuned_schedule(gpu, training, precision, buffers)?,
    };
    let trainer = Box::new(CudaTrainer { schedule, memory });
    Ok(match widening {
        Some(widening) => widening.around(trainer),
        None => trainer,
    })
}

pub fn stream_trainer(
    training: &Training,
    precision: Precision,
    gpu: usize,
    pipeline: Pipeline,
) -> Result<Box<dyn Trainer>> {
    let memory = DeviceMemory::new(Gpu::open_for(gpu, precision)?, training, Engine::Tuned)?;
    let schedule = Box::new(StreamSteps::new(&memory.gpu, training, precision, &memory.buffers, pipeline)?);
    Ok(Box::new(CudaTrainer { schedule, memory }))
}

pub fn replica_trainer(training: &Training, precision: Precision, cards: Cards) -> Result<Box<dyn Trainer>> {
    Ok(Box::new(Replicas::new(training, precision, cards)?))
}

/// A specialised way to train.
enum Path {
    Online(online::Plan),
    Tiled(tiled::Plan),
    Fused(fused::Plan),
}

impl Path {
    /// The paths that admit the job, the fastest first.
    fn choose(training: &Training, precision: Precision, card: Card) -> impl Iterator<Item = Self> {
        let paths = [
            online::Plan::new(training, card).map(Self::Online),
            tiled::Plan::new(training, precision, card).map(Self::Tiled),
        ];
        paths.into_iter().flatten().chain(fused::Plan::for_training(training, card).map(Self::Fused))
    }
}

fn tuned_schedule(
    gpu: &Gpu,
    training: &Training,
    precision: Precision,
    buffers: &RunBuffers,
) -> Result<Box<dyn Schedule>> {
    for path in Path::choose(training, precision, gpu.card()) {
        match path {
            Path::Online(plan) => {
                if let Some(schedule) = plan.load(gpu, buffers)? {
                    return Ok(Box::new(schedule));
                }
            }
            Path::Tiled(plan) => return Ok(Box::new(tiled::Tiled::new(gpu, &plan, buffers)?)),
            Path::Fused(plan) => {
                if let Some(schedule) = fused::FusedSteps::new(gpu, &plan, buffers)? {
                    return Ok(Box::new(schedule));
                }
            }
        }
    }
    Ok(Box::new(GeneralSteps::new(gpu, training, precision, buffers)?))
}

pub fn predictor(
    inference: &Inference,
    engine: Engine,
    precision: Precision,
    gpu: usize,
) -> Result<Box<dyn Predictor>> {
    let (gpu, inference) = (Gpu::open_for(gpu, precision)?, &inference.without_dropout());
    let buffers = predictor::InferenceBuffers::new(&gpu, inference)?;
    let inference_path: Box<dyn InferencePath> = match (engine, fused::Plan::for_inference(inference, gpu.card())) {
        (Engine::Textbook, _) => Box::new(LayeredInference::textbook(&gpu, inference, &buffers)?),
        (Engine::Tuned, Some(plan)) => Box::new(fused::FusedInference::new(&gpu, &plan, &buffers)?),
        (Engine::Tuned, None) => Box::new(LayeredInference::general(&gpu, inference, precision, &buffers)?),
    };
    Ok(Box::new(CudaPredictor::new(&gpu, inference, engine, buffers, inference_path)?))
}
