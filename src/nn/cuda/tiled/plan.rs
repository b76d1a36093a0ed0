//! The tiled path's rule.

use super::layout::{Layout, placements};
use super::tile::{Role, StageShape};
use super::{MOST_IN_FLIGHT, THREADS};
use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{WARP, pointwise_row, training_program};
use crate::nn::{Feature, Op, Training};
use crate::target::Precision;

/// Pointwise stages must lie between dense ones.
const SUPPORTS: &[Feature] =
    &[Feature::FloatInputs, Feature::Targets, Feature::Adam, Feature::Dropout, Feature::LeakyRelu, Feature::Gelu];

/// Past this, the general path's large products win.
const LARGEST_BATCH: usize = 256;

/// What the general path would launch in its place, with cuBLASLt.
const KERNELS_A_STAGE: usize = 4;

/// The most parameters in a stage that every owner fetches whole on each step.
const LARGEST_COPY: usize = 6144;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 8;
const MOST_POINTWISE: usize = 16;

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
        // Each dense stage with the pointwise ones that follow it.
        let chains = Vec::from_iter(stages.chunk_by(|_, next| next.pointwise().is_some()));
        let owned = batch.div_ceil(card.multiprocessors);
        let multiply_adds = batch * training.network.training_operations() as usize / 2;
        let admitted = training.needs().are_among(SUPPORTS)
            && match precision {
                Precision::Fp32 => card.favours_split_tf32(multiply_adds, KERNELS_A_STAGE * chains.len()),
                Precision::Tf32 => card.has_tf32(),
            }
            && batch <= LARGEST_BATCH
            && owned <= THREADS / WARP
            && chains.len() <= MOST_STAGES
            && stages.len() - chains.len() <= MOST_POINTWISE
            && chains.iter().all(|chain| chain[0].op == Op::Dense)
            && stages[stages.len() - 1].op == Op::Dense;
        if !admitted {
            return None;
        }
        let states = training.sgd.states();
        let input_bytes = training.images.sample_bytes() / stages[0].input.size();
        let demands = chains.iter().enumerate().map(|(index, chain)| {
            let (stage, pointwise) =
                (&chain[0], [chains[..index].iter().map(|chain| chain.len() - 1).sum(), chain.len() - 1]);
            let role = match index {
                0 => Role::First,
                _ if stage.weights.len() + stage.biases.len() <= LARGEST_COPY => Role::Copied,
                _ => Role::Inner,
            };
            StageShape {
                inputs: stage.input.size() + 1,
                units: stage.output.size(),
                batch,
                owned,
                role,
                input_bytes,
                states,
                pointwise,
            }
        });
        let demands: Vec<_> = demands.collect();
        let Layout { placed, rows, mailbox_floats, shared_floats } = placements(&demands, card.multiprocessors)
            .map(Layout::new)
            .find(|layout| layout.shared_floats * size_of::<f32>() <= card.shared_memory)?;
        let blocks =
            placed.iter().map(|stage| stage.first_block + stage.tile.count()).fold(batch.div_ceil(owned), usize::max);
        let network = training.network.with_stages(|stage| (stage.op == Op::Dense).then(|| stage.clone()));
        let program = training_program("nn/tiled/train.cu", &Training { network, ..training.clone() })
            .flag("HAS_POINTWISE", stages.len() > chains.len())
            // A C++ array cannot be empty.
            .table("POINTWISE_TABLE", stages.iter().filter_map(pointwise_row).chain([[0; 5]]))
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
