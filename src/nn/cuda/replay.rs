//! Steps of several kernels each, replayed from graphs.

use super::layout::LAYERS;
use crate::cuda::{Gpu, Graph, Module, Program, Struct};
use crate::error::Result;

/// Steps in each graph. The longest hides the gap between graphs, where kernels cannot overlap.
const LENGTHS: [usize; 3] = [32, 8, 1];

pub struct Replay {
    graphs: Vec<Graph>,
}

impl Replay {
    /// `enqueue_step(ahead)` queues the step that lies `ahead` steps past the run's progress.
    pub fn record(gpu: &Gpu, run: &Struct, enqueue_step: impl Fn(usize) -> Result<()>) -> Result<Self> {
        let advance = Module::load(gpu, &Program::new(LAYERS))?.kernel("advance")?;
        let record = |steps| {
            Graph::record(gpu, || {
                (0..steps).try_for_each(&enqueue_step)?;
                advance.grid(1, 1).arg(run).int(steps).enqueue()
            })
        };
        Ok(Self { graphs: LENGTHS.into_iter().map(record).collect::<Result<_>>()? })
    }

    pub fn enqueue(&self, mut steps: usize) -> Result<()> {
        for (length, graph) in LENGTHS.into_iter().zip(&self.graphs) {
            (0..steps / length).try_for_each(|_| graph.enqueue())?;
            steps %= length;
        }
        Ok(())
    }
}
