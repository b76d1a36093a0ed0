//! The fused path's rule, and its layout of memory. `kernels/fused/layout.cuh` reads it.

use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{Arena, WARP, network_program, training_program};
use crate::nn::{Inference, Network, Op, Pooling, Stage, Training};

pub(super) const THREADS: usize = 512;

/// A convolution holds an input row and an output row in registers, with its taps unrolled.
const WIDEST_ROW: usize = 40;
const WIDEST_WINDOW: usize = 9;

/// Every block streams all dense weights, so past this many the general path's products win.
const MOST_DENSE_WEIGHTS: usize = 1 << 19;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 16;

/// A dense stage keeps sums for all of a block's samples in registers.
const MOST_SAMPLES: usize = 8;

pub struct Plan {
    pub program: Program,
    pub(super) blocks: usize,
    pub(super) shared_bytes: usize,
    pub(super) descent_blocks: usize,
    pub(super) scratch_floats: usize,
    samples: usize,
}

impl Plan {
    pub fn for_training(training: &Training, card: Card) -> Option<Self> {
        let (network, batch) = (&training.network, training.sgd.batch);
        let layout = SharedLayout::fitting(network, true, batch.div_ceil(card.multiprocessors), card.shared_memory)?;
        let blocks = batch.div_ceil(layout.samples).min(card.multiprocessors);
        let unit_tile = THREADS / WARP;

        let conv_parameters = |stage: &Stage| if is_conv(stage) { stage.biases.end - stage.weights.start } else { 0 };
        let mut gradient = Arena::of_lines();
        let gradients: Vec<_> = network.stages().iter().map(|stage| gradient.take(conv_parameters(stage))).collect();
        let mut scratch = Arena::of_lines();
        scratch.take(blocks * gradient.floats());
        let mut descent_blocks = 0;
        let mut places = Vec::new();
        for ((stage, &kept), gradient) in network.stages().iter().zip(&layout.kept).zip(gradients) {
            let (inputs, units) = (stage.input.size(), stage.output.size());
            let rows = if stage.op == Op::Dense { batch.next_multiple_of(layout.samples) } else { 0 };
            places.push([
                kept,
                gradient,
                scratch.take(rows * inputs),
                scratch.take(rows * units.next_multiple_of(unit_tile)),
            ]);
            descent_blocks += match stage.op {
                Op::Dense => (inputs + 1).div_ceil(WARP) * units.div_ceil(unit_tile),
                _ => conv_parameters(stage).div_ceil(WARP),
            };
        }
        // The kernels index the scratch space with 32-bit integers.
        i32::try_from(scratch.floats()).ok()?;

        let program = layout
            .constants(training_program("fused_train.cu", training), places)
            .int("BLOCKS", blocks)
            .int("FIRST_TRAINED", network.first_trained())
            .int("CONV_PARAMETERS", gradient.floats());
        let (samples, shared_bytes) = (layout.samples, layout.bytes);
        Some(Self { program, blocks, shared_bytes, descent_blocks, scratch_floats: scratch.floats(), samples })
    }

    pub fn for_inference(Inference { network, batch, .. }: &Inference, card: Card) -> Option<Self> {
        let layout = SharedLayout::fitting(network, false, batch.div_ceil(card.multiprocessors), card.shared_memory)?;
        let places = layout.kept.iter().map(|&kept| [kept, 0, 0, 0]).collect();
        let program = layout.constants(network_program("fused_infer.cu", network), places);
        let (samples, shared_bytes) = (layout.samples, layout.bytes);
        let blocks = batch.div_ceil(samples).min(card.multiprocessors);
        Some(Self { program, blocks, shared_bytes, descent_blocks: 0, scratch_floats: 0, samples })
    }

    pub(super) fn path(&self) -> String {
        format!("fused ({} blocks of {})", self.blocks, self.samples)
    }
}

fn is_conv(stage: &Stage) -> bool {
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

/// A block's shared memory.
struct SharedLayout {
    samples: usize,
    training: bool,
    /// The fields of each `TensorPlace`.
    tensors: Vec<[usize; 3]>,
    kept: Vec<usize>,
    bytes: usize,
}

impl SharedLayout {
    /// The layout that takes a block's `share` of the batch in the fewest, evenest rounds.
    fn fitting(network: &Network, training: bool, share: usize, limit: usize) -> Option<Self> {
        if !admits(network) {
            return None;
        }
        let most = (1..=MOST_SAMPLES).rev().find(|&samples| Self::new(network, training, samples).bytes <= limit)?;
        Some(Self::new(network, training, share.div_ceil(share.div_ceil(most))))
    }

    fn new(network: &Network, training: bool, samples: usize) -> Self {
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
        let offsets: Vec<_> = if training {
            pitches.iter().map(|(_, sample)| shared.take(samples * sample)).collect()
        } else {
            // Recognition needs only a stage's input and output, so two regions take turns.
            let largest = |first| pitches.iter().skip(first).step_by(2).map(|&(_, sample)| sample).max().unwrap_or(0);
            let regions = [0, 1].map(|first| shared.take(samples * largest(first)));
            regions.into_iter().cycle().take(pitches.len()).collect()
        };
        let kept = stages.iter().map(|stage| {
            shared.take(match stage.op {
                Op::Conv(_) => stage.biases.end - stage.weights.start,
                Op::Pool(Pooling::Max, _) if training => (samples * stage.output.size()).div_ceil(size_of::<f32>()),
                _ => stage.biases.len(),
            })
        });
        let kept = kept.collect();
        let tensors = offsets.into_iter().zip(pitches).map(|(offset, (row, sample))| [offset, row, sample]).collect();
        Self { samples, training, tensors, kept, bytes: shared.bytes() }
    }

    fn constants(&self, program: Program, places: Vec<[usize; 4]>) -> Program {
        program
            .int("THREADS", THREADS)
            .int("SAMPLES", self.samples)
            .flag("TRAINING", self.training)
            .table("TENSOR_TABLE", self.tensors.iter().copied())
            .table("PLACE_TABLE", places)
    }
}
