//! The launch for `kernels/nn/tiled/train.cu`: dense networks whose weights stay in shared memory.

mod layout;
mod plan;
mod tile;

pub use plan::Plan;

use super::trainer::{RunBuffers, Schedule};
use crate::cuda::{Buffer, Gpu, Launch, Module};
use crate::error::Result;

const THREADS: usize = 256;

/// Quads that a thread polls at once; each takes four registers.
const MOST_IN_FLIGHT: usize = 16;

pub struct Tiled {
    launch: Launch,
    mailboxes: Buffer<f32>,
    path: String,
}

impl Tiled {
    pub fn new(gpu: &Gpu, plan: &Plan, buffers: &RunBuffers) -> Result<Self> {
        let kernel = Module::load(gpu, &plan.program)?.kernel("train")?.with_shared(plan.shared_bytes)?;
        let mailboxes = Buffer::zeroed(gpu, plan.mailbox_floats)?;
        let launch = kernel.grid(plan.blocks, THREADS).cooperative().arg(buffers.argument()).arg(&mailboxes);
        Ok(Self { launch, mailboxes, path: plan.path.clone() })
    }
}

impl Schedule for Tiled {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn enqueue(&self, _steps: usize) -> Result<()> {
        self.mailboxes.clear()?;
        self.launch.enqueue()
    }
}
