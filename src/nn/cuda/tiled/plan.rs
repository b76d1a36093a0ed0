//! The tiled path's rule.

use super::layout::{Layout, placements};
use super::tile::{Role, StageShape};
use super::{MOST_IN_FLIGHT, THREADS};
use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{WARP, training_program};
use crate::nn::{Op, Training};
use crate::target::Precision;

/// Past this, the general path's large products win.
const LARGEST_BATCH: usize = 256;

/// The most parameters in a stage that every owner fetches whole on each step.
const LARGEST_COPY: usize = 6144;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 8;

pub struct Plan {
    pub program: Program,
    pub(super) blocks: usize,
    pub(super) shared_bytes: usize,
    pub(super) mailbox_floats: usize,
    pub(super) path: String,
}

impl Plan {
    pub fn new(training: &Training, precision: Precision, card: Card) -> Option<Self> {
        let (stages, batch) = (training.network.stages(), training.sgd.batch);
        let owned = batch.div_ceil(card.multiprocessors);
        let admitted = card.architecture >= 80
            && batch <= LARGEST_BATCH
            && owned <= THREADS / WARP
            && stages.len() <= MOST_STAGES
            && stages.iter().all(|stage| stage.op == Op::Dense);
        if !admitted {
            return None;
        }
        let demands = stages.iter().enumerate().map(|(index, stage)| {
            let role = match index {
                0 => Role::First,
                _ if stage.weights.len() + stage.biases.len() <= LARGEST_COPY => Role::Copied,
                _ => Role::Inner,
            };
            StageShape { inputs: stage.input.size() + 1, units: stage.output.size(), batch, owned, role }
        });
        let demands: Vec<_> = demands.collect();
        let has_momentum = training.sgd.momentum != 0.0;
        let Layout { placed, rows, mailbox_floats, shared_floats } = placements(&demands, card.multiprocessors)
            .map(|placed| Layout::new(placed, has_momentum))
            .find(|layout| layout.shared_floats * size_of::<f32>() <= card.shared_memory)?;
        let blocks =
            placed.iter().map(|stage| stage.first_block + stage.tile.count()).fold(batch.div_ceil(owned), usize::max);
        let program = training_program("nn/tiled/train.cu", training)
            .int("THREADS", THREADS)
            .int("OWNED", owned)
            .int("MOST_IN_FLIGHT", MOST_IN_FLIGHT)
            .int("SHARED_FLOATS", shared_floats)
            .flag("TF32", precision == Precision::Tf32)
            .table("TILING_TABLE", rows);
        let sizes: Vec<_> = placed.iter().map(|stage| format!("{}×{}", stage.tile.units, stage.tile.inputs)).collect();
        let path = format!("tiled ({blocks} blocks; tiles {})", sizes.join(" "));
        Some(Self { program, blocks, shared_bytes: shared_floats * size_of::<f32>(), mailbox_floats, path })
    }
}
