//! Whole batches on one stream, layer by layer.

use super::Products;
use super::elementwise::Elementwise;
use super::general::General;
use super::slice::{Slice, Update, cut};
use super::textbook::Textbook;
use crate::cuda::Gpu;
use crate::error::Result;
use crate::nn::Training;
use crate::nn::cuda::replay::Replay;
use crate::nn::cuda::trainer::{RunBuffers, Schedule};
use crate::target::Precision;

struct Step<P> {
    batch: Slice<P>,
    update: Update,
    gpu: Gpu,
}

impl<P: Products> Step<P> {
    fn new(gpu: &Gpu, training: &Training, buffers: &RunBuffers, batch: Slice<P>) -> Result<Self> {
        let update = Update::new(gpu, &Elementwise::load::<P>(gpu)?, training, buffers, &[batch.gradient()])?;
        Ok(Self { batch, update, gpu: gpu.clone() })
    }

    fn enqueue(&self, ahead: usize) -> Result<()> {
        self.batch.enqueue(ahead, &self.gpu)?;
        self.update.enqueue(ahead)
    }
}

pub struct TextbookSteps(Step<Textbook>);

impl TextbookSteps {
    pub fn new(gpu: &Gpu, training: &Training, buffers: &RunBuffers) -> Result<Self> {
        let batch = Slice::new(gpu, training, buffers, 0..training.sgd.batch, |kernels| Textbook::new(gpu, kernels))?;
        Step::new(gpu, training, buffers, batch).map(Self)
    }
}

impl Schedule for TextbookSteps {
    fn path(&self) -> String {
        self.0.batch.products.path()
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        (0..steps).try_for_each(|step| self.0.enqueue(step))
    }
}

pub struct GeneralSteps {
    replay: Replay,
    step: Step<General>,
}

impl GeneralSteps {
    pub fn new(gpu: &Gpu, training: &Training, precision: Precision, buffers: &RunBuffers) -> Result<Self> {
        let batch = Slice::general(gpu, training, precision, buffers, &cut(training.sgd.batch, 1))?.remove(0);
        let step = Step::new(gpu, training, buffers, batch)?;
        Ok(Self { replay: Replay::record(gpu, buffers.argument(), |ahead| step.enqueue(ahead))?, step })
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
