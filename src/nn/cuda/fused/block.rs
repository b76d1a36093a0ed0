//! The fused path's rule, and what a block holds. `kernels/fused/layout.cuh` reads the layout.

use super::THREADS;
use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::Arena;
use crate::nn::{Network, Op, Pooling, Stage};

/// A convolution holds an input row and an output row in registers, with its taps unrolled.
const WIDEST_ROW: usize = 40;
const WIDEST_WINDOW: usize = 9;

/// Every block streams all dense weights, so past this many the general path's products win.
const MOST_DENSE_WEIGHTS: usize = 1 << 19;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 16;

/// A dense stage keeps sums for all of a block's samples in registers.
const MOST_SAMPLES: usize = 8;

/// Clusters of 4 or 8 are quicker at the smallest batches, but have not been shown clean under
/// compute-sanitizer's racecheck, which is very slow on them.
const CLUSTER: usize = 2;

/// Clusters cannot span the card's groups of multiprocessors, which may leave this many unused.
const UNPAIRED: usize = 4;

/// A stage repays the barriers of being shared out from this many multiply-adds. A dense stage
/// does so sooner, since it waits for each weight.
const SHARED_CONV: usize = 50_000;
const SHARED_DENSE: usize = 20_000;

pub fn is_conv(stage: &Stage) -> bool {
    matches!(stage.op, Op::Conv(_))
}

fn admits(network: &Network) -> bool {
    let stages = network.stages();
    let dense_weights: usize =
        stages.iter().filter(|stage| stage.op == Op::Dense).map(|stage| stage.weights.len()).sum();
    let fits_registers = |stage: &Stage| match stage.op {
        Op::Conv(window) => window.kernel <= WIDEST_WINDOW && stage.input.width.max(stage.output.width) <= WIDEST_ROW,
        Op::Pool(_, window) => window.kernel <= WIDEST_WINDOW,
        Op::Dense | Op::Copy => true,
    };
    stages.iter().any(is_conv)
        && stages.len() <= MOST_STAGES
        && dense_weights <= MOST_DENSE_WEIGHTS
        && stages.iter().all(fits_registers)
}

fn is_large(stage: &Stage) -> bool {
    stage.multiply_adds() >= if is_conv(stage) { SHARED_CONV } else { SHARED_DENSE }
}

/// The blocks that join in on each sample.
fn cluster_size(network: &Network, batch: usize, card: Card) -> usize {
    let has_room = card.architecture >= 90 && batch * CLUSTER + UNPAIRED <= card.multiprocessors;
    if has_room && network.stages().iter().any(is_large) { CLUSTER } else { 1 }
}

/// A block's samples and shared memory.
pub struct Block {
    pub samples: usize,
    /// The blocks that hold the same samples and share out their large stages.
    pub cluster: usize,
    pub bytes: usize,
    training: bool,
    /// The fields of each `TensorPlace`.
    tensors: Vec<[usize; 3]>,
    /// Each stage's `team` and `kept`, the first fields of its `StagePlace`.
    pub stages: Vec<[usize; 2]>,
}

impl Block {
    /// The block that takes its share of the batch in the fewest, evenest rounds.
    pub fn fitting(network: &Network, training: bool, batch: usize, card: Card) -> Option<Self> {
        if !admits(network) {
            return None;
        }
        let fits = |samples, cluster| {
            Some(Self::new(network, training, samples, cluster)).filter(|block| block.bytes <= card.shared_memory)
        };
        let share = batch.div_ceil(card.multiprocessors);
        let most = (1..=MOST_SAMPLES).rev().find_map(|samples| fits(samples, 1))?.samples;
        let samples = share.div_ceil(share.div_ceil(most));
        fits(samples, cluster_size(network, batch, card)).or_else(|| fits(samples, 1))
    }

    fn new(network: &Network, training: bool, samples: usize, cluster: usize) -> Self {
        let stages = network.stages();
        let shapes = std::iter::once(network.input()).chain(stages.iter().map(|stage| stage.output));
        let pitches = shapes.enumerate().map(|(index, shape)| {
            let beside_conv = stages[index.saturating_sub(1)..stages.len().min(index + 1)].iter().any(is_conv);
            // An odd number of quads puts eight neighbouring rows in different banks.
            let row = if beside_conv { 4 * (shape.width.div_ceil(4) | 1) } else { shape.width };
            (row, (shape.channels * shape.height * row).next_multiple_of(4))
        });
        let pitches: Vec<_> = pitches.collect();

        let mut shared = Arena::of_quads();
        let offsets: Vec<_> = if training || cluster > 1 {
            pitches.iter().map(|(_, sample)| shared.take(samples * sample)).collect()
        } else {
            // Recognition needs only a stage's input and output, so two regions take turns.
            // In a cluster they cannot: a block may write a stage ahead of one that still reads.
            let largest = |first| pitches.iter().skip(first).step_by(2).map(|&(_, sample)| sample).max().unwrap_or(0);
            let regions = [0, 1].map(|first| shared.take(samples * largest(first)));
            regions.into_iter().cycle().take(pitches.len()).collect()
        };
        let places = stages.iter().map(|stage| {
            let kept = shared.take(match stage.op {
                Op::Conv(_) => stage.biases.end - stage.weights.start,
                Op::Pool(Pooling::Max, _) if training => (samples * stage.output.size()).div_ceil(size_of::<f32>()),
                _ => stage.biases.len(),
            });
            [if is_large(stage) { cluster } else { 1 }, kept]
        });
        let stages = places.collect();
        let tensors = offsets.into_iter().zip(pitches).map(|(offset, (row, sample))| [offset, row, sample]).collect();
        Self { samples, cluster, training, tensors, stages, bytes: shared.bytes() }
    }

    pub fn constants(&self, program: Program, places: Vec<[usize; 5]>) -> Program {
        program
            .int("THREADS", THREADS)
            .int("SAMPLES", self.samples)
            .int("CLUSTER", self.cluster)
            .flag("TRAINING", self.training)
            .table("TENSOR_TABLE", self.tensors.iter().copied())
            .table("PLACE_TABLE", places)
    }
}
