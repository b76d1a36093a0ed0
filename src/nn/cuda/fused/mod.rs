//! The launches for `kernels/nn/fused/*.cu`: networks whose samples fit in shared memory whole.

mod block;
mod cost_model;
mod memory;
mod plan;

pub use plan::Plan;

use super::predictor::{InferenceBuffers, InferencePath};
use super::replay::Replay;
use super::trainer::{RunBuffers, Schedule};
use crate::cuda::{Buffer, Gpu, Launch, Module};
use crate::error::Result;

const THREADS: usize = 512;

pub struct FusedSteps {
    replay: Replay,
    path: String,
}

impl FusedSteps {
    pub fn new(gpu: &Gpu, plan: &Plan, buffers: &RunBuffers) -> Result<Self> {
        let kernels = Module::load(gpu, &plan.program)?.overlapping();
        let propagate = plan.launch(kernels.kernel("propagate")?)?;
        let descend = kernels.kernel("descend")?.grid(plan.descent_blocks, THREADS);
        let (run, scratch) = (buffers.argument(), Buffer::<f32>::zeroed(gpu, plan.scratch_floats)?);
        let replay = Replay::record(gpu, &run, |ahead| {
            let enqueue = |launch: &Launch| launch.clone().arg(&run).int(ahead).arg(&scratch).enqueue();
            enqueue(&propagate)?;
            enqueue(&descend)
        })?;
        Ok(Self { replay, path: plan.path() })
    }
}

impl Schedule for FusedSteps {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        self.replay.enqueue(steps)
    }
}

pub struct FusedInference {
    launch: Launch,
    path: String,
}

impl FusedInference {
    pub fn new(gpu: &Gpu, plan: &Plan, buffers: &InferenceBuffers) -> Result<Self> {
        let launch = plan
            .launch(Module::load(gpu, &plan.program)?.kernel("infer")?)?
            .arg(&buffers.parameters)
            .arg(&buffers.pixels)
            .arg(&buffers.outputs);
        Ok(Self { launch, path: plan.path() })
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
