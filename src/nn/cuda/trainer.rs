//! What all CUDA training paths share: the run's device memory, its transfers and its clock.

use std::sync::Arc;
use std::time::Instant;

use crate::cuda::{Address, Buffer, Gpu, Pinned, Struct};
use crate::data::Images;
use crate::error::Result;
use crate::nn::{Sgd, Span, Steps, Trained, Trainer, Training};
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
    targets: Option<Buffer<f32>>,
    order: Buffer<u32>,
    rates: Buffer<f32>,
    corrections: Buffer<[f32; 2]>,
    pub parameters: Buffer<f32>,
    velocity: Buffer<f32>,
    squares: Buffer<f32>,
    losses: Buffer<f64>,
    progress: Buffer<u32>,
}

impl RunBuffers {
    fn new(gpu: &Gpu, training: &Training) -> Result<Self> {
        let (samples, batch) = (training.images.count(), training.sgd.batch);
        let for_adam = |len: usize| training.sgd.adam.map_or(0, |_| len);
        Ok(Self {
            pixels: Buffer::zeroed(gpu, training.images.bytes().len())?,
            labels: Buffer::zeroed(gpu, samples)?,
            targets: training.images.targets().map(|targets| Buffer::zeroed(gpu, targets.len())).transpose()?,
            order: Buffer::zeroed(gpu, samples)?,
            rates: Buffer::zeroed(gpu, samples.div_ceil(batch))?,
            corrections: Buffer::zeroed(gpu, for_adam(samples.div_ceil(batch)))?,
            parameters: Buffer::zeroed(gpu, training.network.parameter_count())?,
            velocity: Buffer::zeroed(gpu, training.network.parameter_count())?,
            squares: Buffer::zeroed(gpu, for_adam(training.network.parameter_count()))?,
            losses: Buffer::zeroed(gpu, batch)?,
            progress: Buffer::zeroed(gpu, 3)?,
        })
    }

    /// `Run` of `kernels/nn/stage.cuh`.
    pub fn argument(&self) -> Struct {
        let targets = self.targets.as_ref().map_or(Address::NULL, Buffer::address);
        let samples = Struct::default().field(&self.pixels).field(&self.labels).field(targets);
        let steps = samples.field(&self.order).field(&self.rates).field(&self.corrections);
        steps
            .field(&self.parameters)
            .field(&self.velocity)
            .field(&self.squares)
            .field(&self.losses)
            .field(&self.progress)
    }
}

/// The pixels or floats on the host: as they are for the textbook engine, page-locked for the tuned one.
pub enum HostPixels {
    Pageable(Arc<Images>),
    Locked(Pinned<u8>),
}

impl HostPixels {
    pub fn new(gpu: &Gpu, images: &Arc<Images>, engine: Engine) -> Result<Self> {
        Ok(match engine {
            Engine::Textbook => Self::Pageable(images.clone()),
            Engine::Tuned => Self::Locked(Pinned::from_slice(gpu, images.bytes())?),
        })
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Pageable(images) => images.bytes(),
            Self::Locked(pixels) => pixels,
        }
    }
}

/// A run's memory on one card, and the transfers to and from it.
pub struct DeviceMemory {
    pub buffers: RunBuffers,
    pixels: HostPixels,
    images: Arc<Images>,
    sgd: Sgd,
    /// The steps loaded since the start.
    taken: u64,
    pub gpu: Gpu,
}

impl DeviceMemory {
    pub fn new(gpu: Gpu, training: &Training, engine: Engine) -> Result<Self> {
        let images = training.network.normalisation().prepared(&training.images);
        let (buffers, pixels) = (RunBuffers::new(&gpu, training)?, HostPixels::new(&gpu, &images, engine)?);
        Ok(Self { buffers, pixels, images, sgd: training.sgd, taken: 0, gpu })
    }

    pub fn start(&mut self, parameters: &[f32]) -> Result<()> {
        self.taken = 0;
        self.buffers.velocity.clear()?;
        if self.sgd.adam.is_some() {
            self.buffers.squares.clear()?;
        }
        if let Some((buffer, targets)) = self.buffers.targets.as_ref().zip(self.images.targets()) {
            buffer.upload(targets)?;
        }
        self.buffers.pixels.upload(self.pixels.bytes())?;
        self.buffers.labels.upload(self.images.labels())?;
        self.buffers.parameters.upload(parameters)
    }

    pub fn load(&mut self, steps: Steps) -> Result<()> {
        self.buffers.losses.clear()?;
        self.buffers.order.upload(steps.order)?;
        self.buffers.rates.upload(steps.rates)?;
        if self.sgd.adam.is_some() {
            self.buffers.corrections.upload(&self.sgd.corrections(self.taken, steps.rates.len()))?;
        }
        self.taken += steps.rates.len() as u64;
        self.buffers.progress.upload(&[steps.order.len() as u32, 0, steps.mask_seed])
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
