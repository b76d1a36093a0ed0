//! The CUDA engines.

mod plan;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use super::engine::{Engine, Problem, Vector};
use super::memory;
use crate::cuda::{Address, Buffer, Gpu};
use crate::error::Result;
use crate::target;

pub fn engine(problem: &Problem, engine: target::Engine, gpu: usize) -> Result<Box<dyn Engine>> {
    let gpu = Gpu::open(gpu)?;
    memory::admit(problem, engine, gpu.free_bytes()? as f64, "the GPU has free")?;
    Ok(match engine {
        target::Engine::Textbook => Box::new(textbook::Textbook::new(&gpu, problem)?),
        target::Engine::Tuned => Box::new(tuned::Tuned::new(&gpu, problem)?),
    })
}

/// `kernels/bfgs/common.cuh` mirrors the order.
struct Vectors {
    point: Buffer<f64>,
    gradient: Buffer<f64>,
    direction: Buffer<f64>,
    trial: Buffer<f64>,
    trial_gradient: Buffer<f64>,
    weights: usize,
}

impl Vectors {
    /// Each is padded with zeros to `length`.
    fn new(gpu: &Gpu, weights: usize, length: usize) -> Result<Self> {
        let new = || Buffer::zeroed(gpu, length);
        Ok(Self { point: new()?, gradient: new()?, direction: new()?, trial: new()?, trial_gradient: new()?, weights })
    }

    fn all(&self) -> [&Buffer<f64>; 5] {
        [&self.point, &self.gradient, &self.direction, &self.trial, &self.trial_gradient]
    }

    fn addresses(&self) -> [Address<'_>; 5] {
        self.all().map(Buffer::address)
    }

    fn move_to_trial(&mut self) {
        std::mem::swap(&mut self.point, &mut self.trial);
        std::mem::swap(&mut self.gradient, &mut self.trial_gradient);
    }

    fn read(&self, vector: Vector) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.weights];
        self.all()[vector as usize].download(&mut values)?;
        Ok(values)
    }
}
