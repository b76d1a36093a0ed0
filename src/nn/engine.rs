//! What every engine does. The seam is a block of steps, so that an engine may fuse all of it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Loss, Network, Sgd};
use crate::data::Images;
use crate::error::{Error, Result};

/// A training job. Every label is below `network.outputs()`, and the batch is at most the sample count.
#[derive(Debug, Clone)]
pub struct Training {
    pub network: Network,
    pub images: Arc<Images>,
    pub sgd: Sgd,
}

impl Training {
    /// Targets need the squared error, and an output each.
    pub fn validate(&self) -> Result<()> {
        let Some(targets) = self.images.targets() else { return Ok(()) };
        let (columns, outputs) = (targets.len() / self.images.count(), self.network.outputs());
        if columns != outputs {
            let fault = format!("the data has {columns} targets and the network {outputs} outputs; make them equal");
            return Err(Error::Input(fault));
        }
        if self.sgd.loss != Loss::Mse {
            return Err(Error::Input("`targets` are fitted by squared error; use loss = \"mse\"".into()));
        }
        Ok(())
    }
}

/// Consecutive steps, at least one and at most an epoch of them.
#[derive(Debug, Clone, Copy)]
pub struct Steps<'a> {
    /// Sample numbers, a batch to a step. The last batch may be short.
    pub order: &'a [u32],
    /// A learning rate for each step.
    pub rates: &'a [f32],
    /// With a sample's number, it decides that sample's dropout masks.
    pub mask_seed: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Trained {
    /// The sum over samples of the loss, each taken before its step's update.
    pub loss: f64,
    /// The time without transfers between host and device.
    pub compute: Duration,
}

/// Part of a step on a stream or a card, as the card's clock saw it.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub lane: String,
    pub work: String,
    pub phase: Phase,
    /// From the start of the step.
    pub seconds: Range<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Forward,
    Backward,
    /// Between cards, waits for slower ones included.
    Communication,
    Update,
}

/// Each call returns when its work is done, so the caller's clock gives the time with transfers.
pub trait Trainer {
    /// Which kernels run, for the record.
    fn path(&self) -> String;

    /// Begins a run from `parameters` with no velocity or moments. A device uploads the images here.
    fn start(&mut self, parameters: &[f32]) -> Result<()>;

    fn train(&mut self, steps: Steps) -> Result<Trained>;

    /// Reads the parameters back; training may go on afterwards.
    fn parameters(&mut self) -> Result<Vec<f32>>;

    /// Where the time of a typical step goes, if the engine shares the batch out. It repeats the given
    /// step several times, so the run must be started again afterwards.
    fn trace(&mut self, _step: Steps) -> Result<Vec<Span>> {
        Ok(Vec::new())
    }

    /// The time so far that calls have spent on something other than the engine's work, such as
    /// messages to another process. The caller takes it off the clock.
    fn overhead(&self) -> Duration {
        Duration::ZERO
    }
}

/// An inference job: `images` pass through `network`, at most `batch` of them in a call.
#[derive(Debug, Clone)]
pub struct Inference {
    pub network: Network,
    pub images: Arc<Images>,
    pub batch: usize,
}

impl Inference {
    pub fn without_dropout(&self) -> Self {
        Self { network: self.network.without_dropout(), ..self.clone() }
    }
}

pub trait Predictor {
    /// Which kernels run, for the record.
    fn path(&self) -> String;

    fn load(&mut self, parameters: &[f32]) -> Result<()>;

    /// Writes the last layer's outputs, a row to an image. A device uploads those images and
    /// downloads the outputs on every call; the time returned leaves both transfers out.
    fn predict(&mut self, images: Range<usize>, outputs: &mut [f32]) -> Result<Duration>;

    /// As [`Trainer::overhead`].
    fn overhead(&self) -> Duration {
        Duration::ZERO
    }
}
