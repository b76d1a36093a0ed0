//! Whether the general path would train a network more quickly than the fused one.

use super::block::Block;
use crate::cuda::Card;
use crate::nn::cuda::layered::can_stage;
use crate::nn::{Network, Op};

// Microseconds, fitted to networks and batches on an H100. Only their proportions matter.
const FUSED_ROUND: f64 = 9.0;
const FUSED_MULTIPLY_ADD: f64 = 9.2e-6;
const FUSED_DENSE_WEIGHT: f64 = 1.45e-4;
const GENERAL_LAUNCHES: f64 = 26.0;
const GENERAL_SAMPLE: f64 = 18.0;
const GENERAL_MULTIPLY_ADD: f64 = 8e-6;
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
    let (multiply_adds, dense_weights) = (multiply_adds as f64, dense_weights as f64);
    let work = block.samples as f64 * FUSED_MULTIPLY_ADD * multiply_adds + FUSED_DENSE_WEIGHT * dense_weights;
    let rounds = batch.div_ceil(block.samples * card.multiprocessors) as f64;
    let spread = (GENERAL_SAMPLE + GENERAL_MULTIPLY_ADD * multiply_adds) * batch as f64 / card.multiprocessors as f64;
    GENERAL_LAUNCHES + GENERAL_DENSE_WEIGHT * dense_weights + spread
        < rounds * (FUSED_ROUND + work / block.cluster as f64)
}
