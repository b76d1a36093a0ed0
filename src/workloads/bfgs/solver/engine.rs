//! What the optimiser asks of a device. Vectors stay there, and only a few numbers come back.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use crate::error::Result;
use crate::nn::Network;

#[derive(Debug, Clone)]
pub struct Problem {
    /// Of dense layers and activations only.
    pub network: Network,
    pub rows: usize,
    /// The pairs that L-BFGS keeps, or `None` for the whole matrix.
    pub memory: Option<usize>,
}

/// Scaled values, row by row.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Samples {
    pub inputs: Vec<f64>,
    pub targets: Vec<f64>,
}

/// An engine holds a point, its gradient, a direction, and an estimate H of the inverse Hessian.
pub trait Engine {
    /// Which kernels run, for the record.
    fn path(&self) -> String;

    /// Takes the data and the point to start from. A probe at step 0 and a restart follow.
    fn start(&mut self, samples: &Samples, parameters: &[f64]) -> Result<()>;

    /// Evaluates the trial point, `point + step * direction`. At step 0 that is the point, whatever the direction
    /// holds.
    fn probe(&mut self, step: f64) -> Result<Reading>;

    /// Moves to the latest trial point, and sets the direction to `-H * gradient`.
    fn advance(&mut self, turn: Turn) -> Result<()>;

    /// Waits for the device, and says where the time since the start went.
    fn spent(&mut self) -> Result<Spent>;

    fn read(&mut self, vector: Vector) -> Result<Vec<f64>>;
}

/// What a probe finds. `kernels/bfgs/common.cuh` mirrors it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Reading {
    /// Half the squared error, summed over outputs and averaged over rows.
    pub loss: f64,
    /// The absolute error, summed and averaged likewise.
    pub error: f64,
    /// Of the loss along the direction, at the trial point.
    pub slope: f64,
    /// The same at the point.
    pub start_slope: f64,
    /// The move to the trial point, times the gradient's change: s · y.
    pub curvature: f64,
    /// Of the trial point's gradient.
    pub squared_norm: f64,
}

/// What becomes of H in an advance. `kernels/bfgs/common.cuh` mirrors it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// It becomes the identity.
    Restart,
    Keep,
    /// It takes the BFGS update for this move.
    Learn,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vector {
    Point,
    Gradient,
    Direction,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    pub loss_and_gradient: Duration,
    pub direction_and_update: Duration,
}

impl Problem {
    pub fn weights(&self) -> usize {
        self.network.parameter_count()
    }

    /// For an engine's path.
    pub(super) fn method(&self, matrix: &str) -> String {
        self.memory.map_or(matrix.into(), |pairs| format!("L-BFGS, memory {pairs}"))
    }
}

impl Spent {
    pub(super) fn clock<T>(module: &mut Duration, work: impl FnOnce() -> T) -> T {
        let clock = std::time::Instant::now();
        let result = work();
        *module += clock.elapsed();
        result
    }
}
