//! Whole batches on one stream, layer by layer.

use super::elementwise::Elementwise;
use super::general::{self, General};
use super::head::{self, Head};
use super::slice::{Slice, Task, Update, cut};
use super::textbook::Textbook;
use super::{Products, Setting};
use crate::cuda::{Card, Gpu, Program, compile_ahead};
use crate::error::Result;
use crate::nn::Training;
use crate::nn::cuda::replay::Replay;
use crate::nn::cuda::trainer::{RunBuffers, Schedule};
use crate::target::Precision;

pub struct TextbookSteps {
    batch: Slice<Textbook>,
    update: Update,
    gpu: Gpu,
}

impl TextbookSteps {
    pub fn new(gpu: &Gpu, training: &Training, buffers: &RunBuffers) -> Result<Self> {
        let batch = Slice::new(gpu, training, buffers, 0..training.sgd.batch, |kernels| Textbook::new(gpu, kernels))?;
        let kernels = Elementwise::load::<Textbook>(gpu)?;
        let update = Update::new(gpu, &kernels, training, buffers, &[batch.gradient()], None)?;
        Ok(Self { batch, update, gpu: gpu.clone() })
    }
}

impl Schedule for TextbookSteps {
    fn path(&self) -> String {
        self.batch.products.path()
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        (0..steps).try_for_each(|step| {
            self.batch.enqueue(step, &self.gpu)?;
            self.update.enqueue(step)
        })
    }
}

pub struct GeneralSteps {
    replay: Replay,
    step: GeneralStep,
}

struct GeneralStep {
    batch: Slice<General>,
    head: Option<Head>,
    update: Update,
}

impl GeneralSteps {
    pub fn programs(training: &Training, precision: Precision, card: Card) -> Vec<Program> {
        let mut programs =
            general::programs(&training.network, training.sgd.batch, true, Setting::alone(precision, card));
        programs.extend(head::program(training, precision, card));
        programs
    }

    pub fn new(gpu: &Gpu, training: &Training, precision: Precision, buffers: &RunBuffers) -> Result<Self> {
        compile_ahead(Self::programs(training, precision, gpu.card()), gpu.card());
        let batch = Slice::general(gpu, training, precision, buffers, &cut(training.sgd.batch, 1))?.remove(0);
        let head = head::program(training, precision, gpu.card());
        let head = head.map(|program| Head::new(gpu, &program, training, buffers, &batch)).transpose()?;
        let kernels = Elementwise::load::<General>(gpu)?;
        let update = Update::new(gpu, &kernels, training, buffers, &[batch.gradient()], Some(batch.gathering.clone()))?;
        let step = GeneralStep { batch, head, update };
        Ok(Self { replay: Replay::record(gpu, &buffers.argument(), |ahead| step.enqueue(gpu, ahead))?, step })
    }
}

impl GeneralStep {
    fn enqueue(&self, gpu: &Gpu, ahead: usize) -> Result<()> {
        let last = self.batch.forward.passes.len() - 1;
        for &task in &self.batch.tasks {
            match (task, &self.head) {
                // The step before has gathered this one's batch.
                (Task::Gather, _) if ahead > 0 => {}
                (Task::Forward(stage) | Task::Backward(stage), Some(_)) if stage == last => {}
                (Task::Loss, Some(head)) => head.forward_backward.enqueue_with([ahead])?,
                _ => self.batch.enqueue_task(task, ahead, gpu)?,
            }
        }
        if let Some(head) = &self.head {
            head.gradient.enqueue()?;
        }
        self.update.enqueue(ahead)
    }
}

impl Schedule for GeneralSteps {
    fn path(&self) -> String {
        self.step.batch.products.path()
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        self.replay.enqueue(steps)
    }
}
