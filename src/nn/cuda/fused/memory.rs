//! What lies where in a block's shared memory. `kernels/nn/fused/layout.cuh` reads it.

use crate::data::Shape;
use crate::nn::cuda::layout::Arena;
use crate::nn::{Op, Pooling, Stage};

const BANKS: usize = 32;

/// A stage, and how a block runs it.
pub struct StagePlan<'a> {
    pub stage: &'a Stage,
    /// The blocks that share it out.
    pub team: usize,
    /// Whether its weights are in shared memory, or come through the caches.
    pub keeps_weights: bool,
    /// Whether it is a convolution that does the following pool's work too, and so stores no output of its own.
    pub pools: bool,
}

pub struct Memory {
    pub bytes: usize,
    /// The fields of each `TensorPlace`.
    pub tensors: Vec<[usize; 3]>,
    /// The first fields of each `StagePlace`.
    pub stages: Vec<[usize; 4]>,
}

impl Memory {
    /// With `reuse`, two regions alternate to hold a stage's input and its output.
    pub fn new(plans: &[StagePlan], samples: usize, training: bool, reuse: bool) -> Self {
        let stage = |index: usize| plans.get(index).map(|plan| plan.stage);
        let shapes = std::iter::once(plans[0].stage.input).chain(plans.iter().map(|plan| plan.stage.output));
        let pitches = shapes.enumerate().map(|(index, shape)| match index.checked_sub(1) {
            Some(producer) if plans[producer].pools => (0, 0),
            producer => pitches(shape, producer.and_then(stage), stage(index)),
        });
        let pitches: Vec<_> = pitches.collect();

        let mut shared = Arena::of_quads();
        let offsets: Vec<_> = if reuse {
            let placed = pitches.iter().scan(0, |stored, &(_, sample)| {
                *stored += usize::from(sample > 0);
                Some((*stored % 2, sample))
            });
            let largest =
                |region| placed.clone().filter(|place| place.0 == region).map(|place| place.1).fold(0, usize::max);
            let regions = [0, 1].map(|region| shared.take(samples * largest(region)));
            placed.map(|(region, _)| regions[region]).collect()
        } else {
            pitches.iter().map(|(_, sample)| shared.take(samples * sample)).collect()
        };
        let stages = plans.iter().map(|&StagePlan { stage, team, keeps_weights, pools }| {
            let kept = shared.take(match stage.op {
                Op::Pool(Pooling::Max, _) if training => (samples * stage.output.size()).div_ceil(size_of::<f32>()),
                _ if keeps_weights => stage.weights.len() + stage.biases.len(),
                _ => stage.biases.len(),
            });
            [team, kept, keeps_weights.into(), pools.into()]
        });
        let stages = stages.collect();
        let tensors = offsets.into_iter().zip(pitches).map(|(offset, (row, sample))| [offset, row, sample]).collect();
        Self { bytes: shared.bytes(), tensors, stages }
    }
}

/// The floats from row to row and from sample to sample, in a tensor between two stages.
fn pitches(shape: Shape, producer: Option<&Stage>, consumer: Option<&Stage>) -> (usize, usize) {
    // Neighbouring lanes of a convolution take neighbouring rows: this many, and then the next sample's.
    let lane_rows = match (producer.filter(|stage| stage.is_conv()), consumer.filter(|stage| stage.is_conv())) {
        (_, Some(consumer)) => consumer.output.height,
        (Some(producer), None) => producer.input.height,
        (None, None) => return (shape.width, shape.size().next_multiple_of(4)),
    };
    // An odd number of quads puts eight neighbouring rows in different banks, and the next sample carries that on.
    let row = 4 * (shape.width.div_ceil(4) | 1);
    let least = shape.channels * shape.height * row;
    (row, least + (lane_rows * row % BANKS + BANKS - least % BANKS) % BANKS)
}
