//! The fused path's rule, and how many samples and blocks work together.

use super::THREADS;
use super::memory::{Memory, StagePlan};
use crate::cuda::{Card, Program};
use crate::nn::{Network, Op, Stage};

/// A convolution holds an input row and an output row in registers, with its taps unrolled.
const WIDEST_ROW: usize = 40;
const WIDEST_WINDOW: usize = 9;

/// Every block streams all dense weights, so past this many the general path's products win.
const MOST_DENSE_WEIGHTS: usize = 1 << 20;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 16;

/// A dense stage keeps sums for all of a block's samples in registers.
const MOST_SAMPLES: usize = 20;
const MOST_TRAINING_SAMPLES: usize = 8;

/// A convolution that pools cannot split its sums among lanes, so it needs this many samples to a block.
const POOLING_SHARE: usize = 4;

/// The most weights of a dense stage that are copied to shared memory.
const LARGEST_KEPT: usize = 20_000;

/// Each size of cluster, and the multiprocessors that it may leave unused: a cluster cannot span
/// two of the card's groups.
const CLUSTERS: [(usize, usize); 3] = [(8, 20), (4, 12), (2, 4)];

/// A stage repays the barriers of being divided from this many multiply-adds. A dense stage
/// does so sooner, since it waits for each weight.
const SHARED_CONV: usize = 50_000;
const SHARED_DENSE: usize = 20_000;

fn admits(network: &Network) -> bool {
    let stages = network.stages();
    let dense_weights: usize =
        stages.iter().filter(|stage| stage.op == Op::Dense).map(|stage| stage.weights.len()).sum();
    let fits_registers = |stage: &Stage| match stage.op {
        Op::Conv(window) => window.kernel <= WIDEST_WINDOW && stage.input.width.max(stage.output.width) <= WIDEST_ROW,
        Op::Pool(_, window) => window.kernel <= WIDEST_WINDOW,
        Op::Dense | Op::Pointwise(_) | Op::Copy => true,
    };
    stages.iter().any(Stage::is_conv)
        && stages.len() <= MOST_STAGES
        && dense_weights <= MOST_DENSE_WEIGHTS
        && stages.iter().all(fits_registers)
}

fn is_large(stage: &Stage) -> bool {
    stage.multiply_adds() >= if stage.is_conv() { SHARED_CONV } else { SHARED_DENSE }
}

/// The blocks that join in on each sample.
fn cluster_size(network: &Network, batch: usize, card: Card) -> usize {
    if card.architecture < 90 || !network.stages().iter().any(is_large) {
        return 1;
    }
    let fitting = CLUSTERS.iter().find(|(size, unused)| batch * size + unused <= card.multiprocessors);
    fitting.map_or(1, |&(size, _)| size)
}

/// Whether the second stage pools the first's outputs in whole squares of two.
fn pools_in_pairs(stage: &Stage, next: &Stage) -> bool {
    let halved = next.output.height == next.input.height / 2 && next.output.width == next.input.width / 2;
    stage.is_conv() && halved && matches!(next.op, Op::Pool(_, window) if window.kernel == 2 && window.stride == 2)
}

/// A block's samples and shared memory.
pub struct Block {
    pub samples: usize,
    /// The blocks that hold the same samples and divide their large stages.
    pub cluster: usize,
    pub memory: Memory,
    training: bool,
}

impl Block {
    /// The block that takes its share of the batch in the fewest, evenest rounds.
    pub fn fitting(network: &Network, training: bool, batch: usize, card: Card) -> Option<Self> {
        if !admits(network) {
            return None;
        }
        let (stages, cluster) = (network.stages(), cluster_size(network, batch, card));
        let share = batch.div_ceil(card.multiprocessors);
        let plans = stages.iter().enumerate().map(|(index, stage)| StagePlan {
            stage,
            team: if is_large(stage) { cluster } else { 1 },
            keeps_weights: stage.is_conv(),
            pools: !training
                && share >= POOLING_SHARE
                && stages.get(index + 1).is_some_and(|next| pools_in_pairs(stage, next)),
        });
        let mut plans: Vec<_> = plans.collect();
        // In a cluster a block may write a stage ahead of one that still reads, so no memory is reused.
        let fit = |plans: &[StagePlan], samples| {
            let memory = Memory::new(plans, samples, training, !training && cluster == 1);
            (memory.bytes <= card.shared_memory).then_some(memory)
        };
        if fit(&plans, 1).is_none() {
            plans.iter_mut().for_each(|plan| plan.keeps_weights = false);
        }
        let limit = if training { MOST_TRAINING_SAMPLES } else { MOST_SAMPLES };
        let most = (1..=limit).rev().find(|&samples| fit(&plans, samples).is_some())?;
        let samples = share.div_ceil(share.div_ceil(most));

        // Memory left over goes to the dense stages that the block runs alone. The last are the smallest.
        for index in (0..stages.len()).rev() {
            if stages[index].op == Op::Dense && plans[index].team == 1 && stages[index].weights.len() <= LARGEST_KEPT {
                plans[index].keeps_weights = true;
                plans[index].keeps_weights = fit(&plans, samples).is_some();
            }
        }
        Some(Self { samples, cluster, memory: fit(&plans, samples)?, training })
    }

    /// `for_training` holds the last fields of each `StagePlace`.
    pub fn constants(&self, program: Program, for_training: impl IntoIterator<Item = [usize; 5]>) -> Program {
        let places = self.memory.stages.iter().zip(for_training);
        let places = places.map(|(&[a, b, c, d], [e, f, g, h, i])| [a, b, c, d, e, f, g, h, i]);
        program
            .int("THREADS", THREADS)
            .int("SAMPLES", self.samples)
            .int("CLUSTER", self.cluster)
            .flag("TRAINING", self.training)
            .table("TENSOR_TABLE", self.memory.tensors.iter().copied())
            .table("PLACE_TABLE", places)
    }
}
