//! The fused path's rule, and how many samples and blocks work together.

use super::THREADS;
use super::memory::{LARGEST_GROUP, Memory, Purpose};
use super::slices::{BlockStage, Role, block_stages, is_large};
use crate::cuda::{Card, Program};
use crate::nn::{Network, Op, Stage};

/// A convolution holds an input row and an output row in registers, with its taps unrolled.
const WIDEST_ROW: usize = 40;
const WIDEST_WINDOW: usize = 9;

/// Every block streams all dense weights, so past this many the general path's products win.
const MOST_DENSE_WEIGHTS: usize = 1 << 20;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 16;

/// The samples that a block holds at once, if its shared memory allows.
const MOST_SAMPLES: usize = 20;
const MOST_TRAINING_SAMPLES: usize = 8;

/// A convolution that pools cannot split its sums among lanes, so it needs this many samples to a block.
const POOLING_SHARE: usize = 4;

/// The most weights of a whole dense stage that are copied to shared memory.
const LARGEST_KEPT: usize = 20_000;

/// The bytes of shared memory that are left for the stages' barriers.
const BARRIERS: usize = 1024;

/// Each size of cluster, and the multiprocessors that it may leave unused: a cluster cannot span
/// two of the card's groups.
const CLUSTERS: [(usize, usize); 3] = [(8, 20), (4, 12), (2, 4)];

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

/// The blocks that might join in on each sample, the best first.
pub fn cluster_sizes(network: &Network, batch: usize, card: Card) -> impl Iterator<Item = usize> {
    let is_divided = card.architecture >= 90 && network.stages().iter().any(is_large);
    let fitting = CLUSTERS.iter().find(|&&(size, _)| is_divided && batch <= most_clusters(size, card));
    fitting.map(|&(size, _)| size).into_iter().chain([1])
}

pub fn most_clusters(size: usize, card: Card) -> usize {
    let unused = CLUSTERS.iter().find(|cluster| cluster.0 == size).map_or(0, |cluster| cluster.1);
    card.multiprocessors.saturating_sub(unused) / size
}

/// A block's stages, samples and shared memory.
pub struct Block {
    pub stages: Vec<BlockStage>,
    pub samples: usize,
    /// The blocks that hold the same sample and divide its stages.
    pub cluster: usize,
    pub purpose: Purpose,
    pub memory: Memory,
}

impl Block {
    /// The block that takes its share of the batch in the fewest, evenest rounds.
    pub fn fitting(network: &Network, purpose: Purpose, batch: usize, cluster: usize, card: Card) -> Option<Self> {
        if !admits(network) {
            return None;
        }
        let (mut stages, share) = (block_stages(network, cluster), batch.div_ceil(card.multiprocessors));
        let fit = |stages: &[BlockStage], samples| {
            let memory = Memory::new(stages, samples, cluster, purpose);
            (memory.bytes + BARRIERS <= card.shared_memory).then_some(memory)
        };
        match purpose {
            Purpose::Resident(_) => stages.iter_mut().for_each(|each| each.keeps_weights = each.stage.has_parameters()),
            _ => {
                for index in (1..stages.len()).filter(|_| purpose == Purpose::Inference && share >= POOLING_SHARE) {
                    stages[index - 1].pools =
                        stages[index - 1].stage.is_conv() && stages[index].stage.pooling_of_whole_squares().is_some();
                }
                if fit(&stages, 1).is_none() {
                    stages.iter_mut().for_each(|each| each.keeps_weights = false);
                }
            }
        }
        let limit = if purpose == Purpose::Inference { MOST_SAMPLES } else { MOST_TRAINING_SAMPLES };
        let most = (1..=limit).rev().find(|&samples| fit(&stages, samples).is_some())?;
        let samples = share.div_ceil(share.div_ceil(most));

        // Memory left over goes to the dense stages. The last are the smallest.
        for index in (0..stages.len()).rev() {
            let BlockStage { stage, role, .. } = &stages[index];
            if stage.op == Op::Dense && (*role == Role::Slice || stage.weights.len() <= LARGEST_KEPT) {
                stages[index].keeps_weights = true;
                stages[index].keeps_weights = fit(&stages, samples).is_some();
            }
        }
        Some(Self { memory: fit(&stages, samples)?, stages, samples, cluster, purpose })
    }

    /// What the kernels take for the network.
    pub fn network(&self, whole: &Network) -> Network {
        whole.restaged(self.stages.iter().map(|each| each.stage.clone()).collect())
    }

    /// The clusters, or lone blocks, that work on different samples of a batch.
    pub fn teams(&self, batch: usize, card: Card) -> usize {
        batch.div_ceil(self.samples).min(card.multiprocessors)
    }

    /// `for_training` holds the last fields of each `StagePlace`.
    pub fn constants(&self, program: Program, for_training: impl IntoIterator<Item = [usize; 5]>) -> Program {
        let places = self.memory.stages.iter().zip(for_training).map(|(first, last)| [&first[..], &last].concat());
        program
            .int("THREADS", THREADS)
            .int("SAMPLES", self.samples)
            .int("CLUSTER", self.cluster)
            .int("LARGEST_GROUP", LARGEST_GROUP)
            .flag("TRAINING", self.purpose != Purpose::Inference)
            .flag("RESIDENT", matches!(self.purpose, Purpose::Resident(_)))
            .flag("DELTAS_APART", self.purpose.has_deltas_apart(self.cluster))
            // A slice's stages are short, so it has registers to spare and no time to find its indices again.
            .defined("OPAQUE_THREAD_INDEX", self.cluster == 1)
            .table("TENSOR_TABLE", self.memory.tensors.iter().copied())
            .table("PLACE_TABLE", places)
    }
}
