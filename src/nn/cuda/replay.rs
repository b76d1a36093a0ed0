//! Steps of several kernels each, replayed from graphs.

use super::layered::LAYERS;
use super::layout::Run;
use crate::cuda::{Gpu, Graph, Module, Program};
use crate::error::Result;

/// Steps in a graph: enough that the gap between graphs hardly shows.
const UNROLLED: usize = 8;

pub struct Replay {
    long: Graph,
    single: Graph,
    _advance: Module,
}

impl Replay {
    /// `enqueue_step(ahead)` queues the step that lies `ahead` steps past the run's progress.
    pub fn record(gpu: &Gpu, run: Run, enqueue_step: impl Fn(usize) -> Result<()>) -> Result<Self> {
        let module = Module::load(gpu, &Program::new(LAYERS))?;
        let advance = module.kernel("advance")?;
        let record = |steps| {
            Graph::record(gpu, || {
                (0..steps).try_for_each(&enqueue_step)?;
                advance.grid(1, 1).arg(run).int(steps).enqueue()
            })
        };
        Ok(Self { long: record(UNROLLED)?, single: record(1)?, _advance: module })
    }

    pub fn enqueue(&self, steps: usize) -> Result<()> {
        (0..steps / UNROLLED).try_for_each(|_| self.long.enqueue())?;
        (0..steps % UNROLLED).try_for_each(|_| self.single.enqueue())
    }
}
