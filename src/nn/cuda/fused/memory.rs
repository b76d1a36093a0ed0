//! What lies where in a block's shared memory. `kernels/nn/fused/layout.cuh` reads it.

use super::slices::{BlockStage, Role};
use crate::data::Shape;
use crate::nn::cuda::layout::Arena;
use crate::nn::{Op, Pooling, Stage};

const BANKS: usize = 32;

/// The most filters that a thread takes at once. A partial group reads on past the last.
pub const LARGEST_GROUP: usize = 8;

/// What a block's memory is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Inference,
    Training,
    /// The weights stay for a whole epoch, beside this many arrays of the optimiser's.
    Resident(usize),
}

impl Purpose {
    /// Whether deltas have memory of their own, or take the place of the values.
    pub fn has_deltas_apart(self, cluster: usize) -> bool {
        matches!(self, Self::Resident(_)) || (self == Self::Training && cluster > 1)
    }
}

pub struct Memory {
    pub bytes: usize,
    /// The fields of each `TensorPlace`.
    pub tensors: Vec<[usize; 4]>,
    /// The first fields of each `StagePlace`.
    pub stages: Vec<[usize; 8]>,
}

impl Memory {
    pub fn new(stages: &[BlockStage], samples: usize, cluster: usize, purpose: Purpose) -> Self {
        let pitches = Vec::from_iter((0..=stages.len()).map(|index| tensor_pitches(stages, index, cluster)));
        let mut shared = Arena::of_quads();
        // In a cluster a block may write a stage ahead of one that still reads, so no memory is reused.
        let offsets = if purpose == Purpose::Inference && cluster == 1 {
            alternating(&pitches, samples, &mut shared)
        } else {
            pitches.iter().map(|[_, sample]| shared.take(samples * sample)).collect()
        };
        let tensors = offsets.into_iter().zip(&pitches).enumerate().map(|(index, (values, &[row, sample]))| {
            let is_apart = index > 0 && purpose.has_deltas_apart(cluster);
            [values, if is_apart { shared.take(samples * sample) } else { values }, row, sample]
        });
        let tensors = tensors.collect();

        let places = stages.iter().zip(&pitches[1..]).map(|(block_stage, &[_, output_floats])| {
            let &BlockStage { ref stage, role, channels, keeps_weights, pools } = block_stage;
            let (line_pitch, weights) = kept_weights(stage);
            let kept = shared.take(match stage.op {
                _ if keeps_weights => weights,
                _ if purpose == Purpose::Inference => 0,
                Op::Pool(Pooling::Max, _) => (samples * stage.output.size()).div_ceil(size_of::<f32>()),
                _ if role == Role::Gather => output_floats,
                _ => 0,
            });
            let biases = shared.take(stage.biases.len());
            let state_pitch = shared.floats() - kept;
            if let (Purpose::Resident(states), true) = (purpose, keeps_weights) {
                shared.take(states * state_pitch);
            }
            [role as usize, channels, pools.into(), kept, keeps_weights.into(), line_pitch, biases, state_pitch]
        });
        let stages = places.collect();
        Self { bytes: shared.bytes(), tensors, stages }
    }
}

/// The tensors' offsets, where two regions take turns to hold a stage's input and its output.
fn alternating(pitches: &[[usize; 2]], samples: usize, shared: &mut Arena) -> Vec<usize> {
    let placed = pitches.iter().scan(0, |stored, &[_, sample]| {
        *stored += usize::from(sample > 0);
        Some((*stored % 2, sample))
    });
    let largest = |region| placed.clone().filter(|place| place.0 == region).map(|place| place.1).fold(0, usize::max);
    let regions = [0, 1].map(|region| shared.take(samples * largest(region)));
    placed.map(|(region, _)| regions[region]).collect()
}

/// The floats from line to line of a convolution's weights, and all that a stage's weights take.
fn kept_weights(stage: &Stage) -> (usize, usize) {
    let Op::Conv(window) = stage.op else { return (0, stage.weights.len()) };
    let line = odd_quads(stage.output.channels * window.kernel);
    (line, (stage.input.channels * line + LARGEST_GROUP) * window.kernel)
}

/// The floats from row to row and from sample to sample, in the tensor before stage `index`.
fn tensor_pitches(stages: &[BlockStage], index: usize, cluster: usize) -> [usize; 2] {
    let (before, after) = stages.split_at(index);
    let shape = match before.last() {
        None => after[0].stage.input,
        Some(last) if last.pools => return [0, 0],
        // The last slices may reach beyond the stage's channels.
        Some(last) if last.role == Role::Gather => {
            Shape { channels: cluster * last.stage.input.channels, ..last.stage.input }
        }
        Some(last) => last.stage.output,
    };
    // A gather moves whole rows, so they have one pitch on both its sides.
    let computes = |each: &&BlockStage| each.role != Role::Gather;
    let [producer, consumer] = [before.iter().rfind(computes), after.iter().find(computes)]
        .map(|each| each.map(|each| &each.stage).filter(|stage| stage.is_conv()));
    if producer.or(consumer).is_none() {
        return [shape.width, shape.size().next_multiple_of(4)];
    }
    let row = odd_quads(shape.width);
    let least = shape.channels * shape.height * row;
    // Going forward, neighbouring lanes take neighbouring rows, and the next sample carries on their turn through the
    // banks. Going back, they take neighbouring samples.
    let turn = |consumer: &Stage| least + (consumer.output.height * row % BANKS + BANKS - least % BANKS) % BANKS;
    [row, consumer.map_or(odd_quads(least), turn)]
}

/// Such a pitch puts eight neighbours in different banks.
fn odd_quads(floats: usize) -> usize {
    4 * (floats.div_ceil(4) | 1)
}
