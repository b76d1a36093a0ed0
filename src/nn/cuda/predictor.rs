//! What all CUDA inference paths share: the batch's device memory, its transfers and its clock.

use std::ops::Range;
use std::time::Duration;

use super::trainer::HostPixels;
use crate::cuda::{Buffer, Gpu, Pinned, Stopwatch};
use crate::error::Result;
use crate::nn::{Inference, Predictor};
use crate::target::Engine;

/// A path's way from the pixels in `InferenceBuffers` to the outputs there.
pub trait InferencePath {
    fn path(&self) -> String;
    fn enqueue(&self, images: usize) -> Result<()>;
}

pub struct InferenceBuffers {
    pub parameters: Buffer<f32>,
    pub pixels: Buffer<u8>,
    pub outputs: Buffer<f32>,
}

impl InferenceBuffers {
    pub fn new(gpu: &Gpu, Inference { network, images, batch }: &Inference) -> Result<Self> {
        Ok(Self {
            parameters: Buffer::zeroed(gpu, network.parameter_count())?,
            pixels: Buffer::zeroed(gpu, batch * images.sample_bytes())?,
            outputs: Buffer::zeroed(gpu, batch * network.outputs())?,
        })
    }
}

pub struct CudaPredictor {
    inference_path: Box<dyn InferencePath>,
    buffers: InferenceBuffers,
    pixels: HostPixels,
    sample_bytes: usize,
    landing: Pinned<f32>,
    stopwatch: Stopwatch,
}

impl CudaPredictor {
    pub fn new(
        gpu: &Gpu,
        inference: &Inference,
        engine: Engine,
        buffers: InferenceBuffers,
        inference_path: Box<dyn InferencePath>,
    ) -> Result<Self> {
        Ok(Self {
            inference_path,
            buffers,
            pixels: HostPixels::new(gpu, &inference.network.normalisation().prepared(&inference.images), engine)?,
            sample_bytes: inference.images.sample_bytes(),
            landing: Pinned::from_slice(gpu, &vec![0.0; inference.batch * inference.network.outputs()])?,
            stopwatch: Stopwatch::new(gpu)?,
        })
    }
}

impl Predictor for CudaPredictor {
    fn path(&self) -> String {
        self.inference_path.path()
    }

    fn load(&mut self, parameters: &[f32]) -> Result<()> {
        self.buffers.parameters.upload(parameters)
    }

    fn predict(&mut self, images: Range<usize>, outputs: &mut [f32]) -> Result<Duration> {
        let pixels = &self.pixels.bytes()[images.start * self.sample_bytes..images.end * self.sample_bytes];
        let landing = &mut self.landing[..outputs.len()];
        self.buffers.pixels.upload_then(pixels, || {
            self.stopwatch.around(|| self.inference_path.enqueue(images.len()))?;
            self.buffers.outputs.download(landing)
        })?;
        outputs.copy_from_slice(landing);
        self.stopwatch.elapsed()
    }
}
