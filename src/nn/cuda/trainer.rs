//! What all CUDA training paths share: the run's device memory, its transfers and its clock.

use std::sync::Arc;
use std::time::Instant;

use crate::cuda::{Buffer, Gpu, Pinned, Struct};
use crate::data::Images;
use crate::error::Result;
use crate::nn::{Span, Steps, Trained, Trainer, Training};
use crate::target::Engine;

/// A path's way of running the steps whose order and rates lie in `RunBuffers`.
pub trait Schedule {
    fn path(&self) -> String;
    fn enqueue(&self, steps: usize) -> Result<()>;

    /// As [`Trainer::trace`], of the first step.
    fn trace(&self) -> Result<Vec<Span>> {
        Ok(Vec::new())
    }
}

pub struct RunBuffers {
    pixels: Buffer<u8>,
    labels: Buffer<u32>,
    order: Buffer<u32>,
    rates: Buffer<f32>,
    pub parameters: Buffer<f32>,
    velocity: Buffer<f32>,
    losses: Buffer<f64>,
    progress: Buffer<i32>,
}

impl RunBuffers {
    fn new(gpu: &Gpu, training: &Training) -> Result<Self> {
        let (samples, batch) = (training.images.count(), training.sgd.batch);
        Ok(Self {
            pixels: Buffer::zeroed(gpu, training.images.pixels().len())?,
            labels: Buffer::zeroed(gpu, samples)?,
            order: Buffer::zeroed(gpu, samples)?,
            rates: Buffer::zeroed(gpu, samples.div_ceil(batch))?,
            parameters: Buffer::zeroed(gpu, training.network.parameter_count())?,
            velocity: Buffer::zeroed(gpu, training.network.parameter_count())?,
            losses: Buffer::zeroed(gpu, batch)?,
            progress: Buffer::zeroed(gpu, 2)?,
        })
    }

    /// `Run` of `kernels/nn/stage.cuh`.
    pub fn argument(&self) -> Struct {
        let inputs = Struct::default().field(&self.pixels).field(&self.labels).field(&self.order).field(&self.rates);
        inputs.field(&self.parameters).field(&self.velocity).field(&self.losses).field(&self.progress)
    }
}

/// The pixels on the host: as they are for the textbook engine, page-locked for the tuned one.
pub enum HostPixels {
    Pageable(Arc<Images>),
    Locked(Pinned<u8>),
}

impl HostPixels {
    pub fn new(gpu: &Gpu, images: &Arc<Images>, engine: Engine) -> Result<Self> {
        Ok(match engine {
            Engine::Textbook => Self::Pageable(images.clone()),
            Engine::Tuned => Self::Locked(Pinned::from_slice(gpu, images.pixels())?),
        })
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Pageable(images) => images.pixels(),
            Self::Locked(pixels) => pixels,
        }
    }
}

/// A run's memory on one card, and the transfers to and from it.
pub struct DeviceMemory {
    pub buffers: RunBuffers,
    pixels: HostPixels,
    images: Arc<Images>,
    pub gpu: Gpu,
}

impl DeviceMemory {
    pub fn new(gpu: Gpu, training: &Training, engine: Engine) -> Result<Self> {
        let (buffers, pixels) = (RunBuffers::new(&gpu, training)?, HostPixels::new(&gpu, &training.images, engine)?);
        Ok(Self { buffers, pixels, images: training.images.clone(), gpu })
    }

    pub fn start(&self, parameters: &[f32]) -> Result<()> {
        self.buffers.velocity.clear()?;
        self.buffers.pixels.upload(self.pixels.bytes())?;
        self.buffers.labels.upload(self.images.labels())?;
        self.buffers.parameters.upload(parameters)
    }

    pub fn load(&self, steps: Steps) -> Result<()> {
        self.buffers.losses.clear()?;
        self.buffers.order.upload(steps.order)?;
        self.buffers.rates.upload(steps.rates)?;
        self.buffers.progress.upload(&[steps.order.len() as i32, 0])
    }

    pub fn loss(&self) -> Result<f64> {
        Ok(self.buffers.losses.to_vec()?.iter().sum())
    }
}

pub struct CudaTrainer {
    pub schedule: Box<dyn Schedule>,
    pub memory: DeviceMemory,
}

impl Trainer for CudaTrainer {
    fn path(&self) -> String {
        self.schedule.path()
    }

    fn start(&mut self, parameters: &[f32]) -> Result<()> {
        self.memory.start(parameters)
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        self.memory.load(steps)?;
        let clock = Instant::now();
        self.schedule.enqueue(steps.rates.len())?;
        self.memory.gpu.wait()?;
        let compute = clock.elapsed();
        Ok(Trained { loss: self.memory.loss()?, compute })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        self.memory.buffers.parameters.to_vec()
    }

    fn trace(&mut self, step: Steps) -> Result<Vec<Span>> {
        self.memory.load(step)?;
        self.schedule.trace()
    }
}
