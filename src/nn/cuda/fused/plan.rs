//! The fused path's grids and scratch space.

use super::THREADS;
use super::block::Block;
use super::cost_model::general_is_quicker;
use crate::cuda::{Card, Kernel, Launch, Program};
use crate::error::Result;
use crate::nn::cuda::layout::{Arena, WARP, network_program, training_program};
use crate::nn::{Feature, Inference, Op, Stage, Training};

const SUPPORTS: &[Feature] = &[Feature::Targets, Feature::Adam];

/// The warps of a block, and so the units in a tile of a dense stage's update.
const WARPS: usize = THREADS / WARP;

/// The blocks of `descend` that a multiprocessor holds at once.
const DESCENT_BLOCKS: usize = 2;

pub struct Plan {
    pub program: Program,
    /// Clusters, or lone blocks, that work on different samples.
    teams: usize,
    block: Block,
    pub(super) descent_blocks: usize,
    pub(super) scratch_floats: usize,
}

impl Plan {
    pub fn for_training(training: &Training, card: Card) -> Option<Self> {
        let (network, batch) = (&training.network, training.sgd.batch);
        training.needs().are_among(SUPPORTS).then_some(())?;
        let block = Block::fitting(network, true, batch, card)
            .filter(|block| !general_is_quicker(network, batch, block, card))?;
        let teams = batch.div_ceil(block.samples).min(card.multiprocessors);

        let conv_parameters = |stage: &Stage| if stage.is_conv() { stage.biases.end - stage.weights.start } else { 0 };
        let mut gradient = Arena::of_lines();
        let gradients: Vec<_> = network.stages().iter().map(|stage| gradient.take(conv_parameters(stage))).collect();
        let mut scratch = Arena::of_lines();
        scratch.take(teams * gradient.floats());
        let mut descent_blocks = 0;
        let mut places = Vec::new();
        for (stage, gradient) in network.stages().iter().zip(gradients) {
            let (inputs, units) = (stage.input.size(), stage.output.size());
            let rows = if stage.op == Op::Dense { batch.next_multiple_of(block.samples) } else { 0 };
            let (blocks, sharers) = match stage.op {
                Op::Dense => dense_descent((inputs + 1).div_ceil(WARP) * units.div_ceil(WARPS), card),
                _ => (conv_parameters(stage).div_ceil(4 * WARP), WARPS),
            };
            descent_blocks += blocks;
            places.push([
                gradient,
                scratch.take(rows * inputs),
                scratch.take(rows * units.next_multiple_of(WARPS)),
                blocks,
                sharers,
            ]);
        }
        // The kernels index the scratch space with 32-bit integers.
        i32::try_from(scratch.floats()).ok()?;

        let program = block
            .constants(training_program("nn/fused/train.cu", training), places)
            .int("TEAMS", teams)
            .int("FIRST_TRAINED", network.first_trained())
            .int("CONV_PARAMETERS", gradient.floats());
        Some(Self { program, teams, block, descent_blocks, scratch_floats: scratch.floats() })
    }

    pub fn for_inference(inference @ Inference { network, batch, .. }: &Inference, card: Card) -> Option<Self> {
        inference.needs().are_among(SUPPORTS).then_some(())?;
        let block = Block::fitting(network, false, *batch, card)?;
        let program = block.constants(network_program("nn/fused/infer.cu", network), std::iter::repeat([0; 5]));
        let teams = batch.div_ceil(block.samples).min(card.multiprocessors);
        Some(Self { program, teams, block, descent_blocks: 0, scratch_floats: 0 })
    }

    pub(super) fn path(&self) -> String {
        match self.block.cluster {
            1 => format!("fused ({} blocks × {} samples)", self.teams, self.block.samples),
            blocks => format!("fused ({} clusters of {blocks})", self.teams),
        }
    }

    /// The launch of the kernel that takes samples through the network.
    pub(super) fn launch(&self, kernel: Kernel) -> Result<Launch> {
        Ok(kernel.with_shared(self.block.memory.bytes)?.grid(self.teams * self.block.cluster, THREADS))
    }
}

/// The blocks that update a dense stage's tiles, and the warps to a tile: the most that fit the card at once.
fn dense_descent(tiles: usize, card: Card) -> (usize, usize) {
    let room = (DESCENT_BLOCKS * card.multiprocessors * WARPS / tiles).clamp(1, WARPS);
    let sharers = 1 << room.ilog2();
    ((tiles * sharers).div_ceil(WARPS), sharers)
}
