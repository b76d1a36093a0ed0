//! The stages that one block of a cluster runs.

use crate::data::Shape;
use crate::nn::{Activation, Network, Op, Stage};

/// A stage repays the messages of being divided from this many multiply-adds. A dense stage
/// does so sooner, since it waits for each weight.
const SLICED_CONV: usize = 50_000;
const SLICED_DENSE: usize = 8_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Every block repeats it.
    Whole,
    /// Each block has some of its filters, units or channels.
    Slice,
    /// It joins the blocks' slices.
    Gather,
}

/// A stage as a block runs it.
#[derive(Clone)]
pub struct BlockStage {
    /// Its parameters start where those of the network's stage do.
    pub stage: Stage,
    pub role: Role,
    /// The channels of all blocks' outputs.
    pub channels: usize,
    /// Whether its weights are in shared memory, or come through the caches.
    pub keeps_weights: bool,
    /// Whether it is a convolution that does the following pool's work too, and so stores no output of its own.
    pub pools: bool,
}

impl BlockStage {
    fn new(stage: Stage, role: Role, channels: usize) -> Self {
        Self { keeps_weights: stage.is_conv(), pools: false, stage, role, channels }
    }
}

pub fn is_large(stage: &Stage) -> bool {
    stage.multiply_adds() >= if stage.is_conv() { SLICED_CONV } else { SLICED_DENSE }
}

/// All weights up to the last large stage are sliced, since a whole stage could not go back from a slice's partial deltas.
pub fn block_stages(network: &Network, cluster: usize) -> Vec<BlockStage> {
    let stages = network.stages();
    let last_sliced = stages.iter().rposition(is_large).filter(|_| cluster > 1);
    let slice = |shape: Shape| Shape { channels: shape.channels.div_ceil(cluster), ..shape };
    let (mut block_stages, mut is_sliced) = (Vec::new(), false);
    for (index, whole) in stages.iter().enumerate() {
        let mut stage = whole.clone();
        if whole.has_parameters() {
            is_sliced = Some(index) <= last_sliced;
        } else if is_sliced {
            stage.input = slice(whole.input);
        }
        if is_sliced {
            stage.output = slice(whole.output);
            stage.weights.end = whole.weights.start + stage.output.channels * whole.fan_in();
            stage.biases.end = whole.biases.end.min(whole.biases.start + stage.output.channels);
        }
        let channels = whole.output.channels;
        block_stages.push(BlockStage::new(stage, if is_sliced { Role::Slice } else { Role::Whole }, channels));
        if is_sliced && stages.get(index + 1).is_none_or(Stage::has_parameters) {
            let (op, activation, input) = (Op::Copy, Activation::Identity, slice(whole.output));
            let gather = Stage { op, activation, input, weights: 0..0, biases: 0..0, ..whole.clone() };
            block_stages.push(BlockStage::new(gather, Role::Gather, channels));
        }
    }
    block_stages
}
