//! What every engine does. The seam is a block of steps, so that an engine may fuse all of it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Loss, Network};
use crate::data::Images;
use crate::error::{Error, Result};

/// Every engine sets a smaller velocity to zero. Left to decay it would become denormal, which slows
/// a CPU but not a GPU and so would inflate the speed-up.
pub const VELOCITY_FLOOR: f32 = 1e-30;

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

/// `g += weight_decay * w; v = momentum * v + g; w -= rate * v`, with `g` averaged over the batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sgd {
    pub loss: Loss,
    pub batch: usize,
    pub momentum: f32,
    pub weight_decay: f32,
}

impl Sgd {
    /// Without momentum or decay there is no velocity, and a weight with no gradient stays as it is.
    pub fn is_plain(self) -> bool {
        self.momentum == 0.0 && self.weight_decay == 0.0
    }
}

/// Consecutive steps, at least one and at most an epoch of them.
#[derive(Debug, Clone, Copy)]
pub struct Steps<'a> {
    /// Sample numbers, a batch to a step. The last batch may be short.
    pub order: &'a [u32],
    /// A learning rate for each step.
    pub rates: &'a [f32],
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

    /// Begins a run from `parameters` with no velocity. A device uploads the images here.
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
