//! Whether the general path would train a network more quickly than the fused one.

use super::block::Block;
use crate::cuda::Card;
use crate::nn::cuda::layered::can_stage;
use crate::nn::{Network, Op};

// Microseconds, fitted to 29 networks and batches on an H100. Only their proportions matter.
const PER_MULTIPLY_ADD: f64 = 8e-6;
const PER_DENSE_WEIGHT: f64 = 1e-4;
const FUSED_ROUND: f64 = 11.5;
const CLUSTER_BARRIERS: f64 = 8.0;
const GENERAL_LAUNCHES: f64 = 26.0;
const GENERAL_SAMPLE: f64 = 18.0;
const GENERAL_DENSE_WEIGHT: f64 = 8e-6;

/// It can be where samples are heavy, and the batch leaves some of the fused path's blocks idle:
/// each takes whole samples, while tiles spread evenly over the card.
pub fn general_is_quicker(network: &Network, batch: usize, block: &Block, card: Card) -> bool {
    let (mut multiply_adds, mut dense_weights) = (0, 0);
    for (index, stage) in network.stages().iter().enumerate() {
        match stage.op {
            Op::Conv(window) if !can_stage(window, card) => return false,
            Op::Conv(_) => multiply_adds += stage.multiply_adds() * if index > network.first_trained() { 3 } else { 2 },
            _ => dense_weights += stage.weights.len(),
        }
    }
    // Each is what one multiprocessor would take.
    let (sample, dense) = (PER_MULTIPLY_ADD * multiply_adds as f64, PER_DENSE_WEIGHT * dense_weights as f64);
    let round = FUSED_ROUND + (block.samples as f64 * sample + dense) / block.cluster as f64;
    let rounds = batch.div_ceil(block.samples * card.multiprocessors) as f64;
    let fused = rounds * round + if block.cluster > 1 { CLUSTER_BARRIERS } else { 0.0 };
    let spread = (GENERAL_SAMPLE + sample) * batch as f64 / card.multiprocessors as f64;
    GENERAL_LAUNCHES + GENERAL_DENSE_WEIGHT * dense_weights as f64 + spread < fused
}
