//! The launches for `kernels/nn/fused/*.cu`: networks whose samples fit in shared memory whole.

mod block;
mod cost_model;
mod memory;
mod plan;
mod slices;

pub use plan::Plan;

use super::predictor::{InferenceBuffers, InferencePath};
use super::trainer::{RunBuffers, Schedule};
use crate::cuda::{Buffer, Gpu, Launch, Module};
use crate::error::Result;

const THREADS: usize = 512;

pub struct FusedSteps {
    launch: Launch,
    path: String,
}

impl FusedSteps {
    /// `None` if the card cannot hold all the teams at once.
    pub fn new(gpu: &Gpu, plan: &Plan, buffers: &RunBuffers) -> Result<Option<Self>> {
        let kernel = Module::load(gpu, &plan.program)?.kernel("train")?.with_shared(plan.shared_bytes)?;
        let room = if plan.cluster > 1 { kernel.clusters_that_fit(plan.cluster, THREADS)? } else { plan.clusters };
        if room < plan.teams {
            return Ok(None);
        }
        let (scratch, barrier) = (Buffer::<f32>::zeroed(gpu, plan.scratch_floats)?, Buffer::<u32>::zeroed(gpu, 1)?);
        let grid = kernel.grid(plan.clusters.min(room) * plan.cluster, THREADS).cooperative();
        Ok(Some(Self { launch: grid.arg(buffers.argument()).arg(&scratch).arg(&barrier), path: plan.path.clone() }))
    }
}

impl Schedule for FusedSteps {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn enqueue(&self, _steps: usize) -> Result<()> {
        self.launch.enqueue()
    }
}

pub struct FusedInference {
    launch: Launch,
    path: String,
}

impl FusedInference {
    pub fn new(gpu: &Gpu, plan: &Plan, buffers: &InferenceBuffers) -> Result<Self> {
        let kernel = Module::load(gpu, &plan.program)?.kernel("infer")?.with_shared(plan.shared_bytes)?;
        let grid = kernel.grid(plan.clusters * plan.cluster, THREADS);
        let launch = grid.arg(&buffers.parameters).arg(&buffers.pixels).arg(&buffers.outputs);
        Ok(Self { launch, path: plan.path.clone() })
    }
}

impl InferencePath for FusedInference {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn enqueue(&self, images: usize) -> Result<()> {
        self.launch.enqueue_with([images])
    }
}
