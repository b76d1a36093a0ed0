//! Whether the fused path trains a network more quickly than the path that would otherwise take it.

use super::block::{Block, is_conv};
use crate::cuda::Card;
use crate::nn::cuda::layered::can_stage;
use crate::nn::{Network, Op};

// Microseconds, fitted to 15 networks and batches on an H100. Only their proportions matter.
const A_MULTIPLY_ADD: f64 = 7.3e-6;
const A_DENSE_WEIGHT: f64 = 1e-4;
const FUSED_ROUND: f64 = 10.0;
const CLUSTER_BARRIERS: f64 = 15.0;
const GENERAL_LAUNCHES: f64 = 45.0;
const GENERAL_SAMPLE: f64 = 20.0;

// Fitted to 36 dense networks on an H100.
const FEWEST_LATER_WEIGHTS: usize = 10_000;
const MOST_WEIGHTS: usize = 125_000;

pub fn is_quickest(network: &Network, batch: usize, block: &Block, card: Card) -> bool {
    if network.stages().iter().any(is_conv) {
        !general_is_quicker(network, batch, block, card)
    } else {
        beats_tiles(network, batch, card)
    }
}

/// Tiles send a whole batch through every later stage, which costs more than each block reading a few weights.
fn beats_tiles(network: &Network, batch: usize, card: Card) -> bool {
    let weights = || network.stages().iter().map(|stage| stage.weights.len());
    batch.div_ceil(card.multiprocessors) == 2
        && weights().skip(1).sum::<usize>() >= FEWEST_LATER_WEIGHTS
        && weights().sum::<usize>() <= MOST_WEIGHTS
}

/// It can be where samples are heavy, and the batch leaves some of the fused path's blocks idle:
/// each takes whole samples, while tiles spread evenly over the card.
fn general_is_quicker(network: &Network, batch: usize, block: &Block, card: Card) -> bool {
    let (mut multiply_adds, mut dense_weights) = (0, 0);
    for (index, stage) in network.stages().iter().enumerate() {
        match stage.op {
            Op::Conv(window) if !can_stage(window, card) => return false,
            Op::Conv(_) => multiply_adds += stage.multiply_adds() * if index > network.first_trained() { 3 } else { 2 },
            _ => dense_weights += stage.weights.len(),
        }
    }
    // Each is what one multiprocessor would take.
    let (sample, dense) = (A_MULTIPLY_ADD * multiply_adds as f64, A_DENSE_WEIGHT * dense_weights as f64);
    let round = FUSED_ROUND + (block.samples as f64 * sample + dense) / block.cluster as f64;
    let rounds = batch.div_ceil(block.samples * card.multiprocessors) as f64;
    let fused = rounds * round + if block.cluster > 1 { CLUSTER_BARRIERS } else { 0.0 };
    GENERAL_LAUNCHES + (GENERAL_SAMPLE + sample) * batch as f64 / (card.multiprocessors as f64) < fused
}
