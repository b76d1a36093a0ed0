//! Probes on each side of the limits of the tuned CPU engine's kernels.

use super::Probe;
use super::probes::{RELU, SIGMOID, TANH, avg_pool, conv, dense, max_pool};
use crate::data::Shape;

pub fn probes() -> Vec<Probe> {
    [dense_limits(), convolutional_limits()].concat()
}

#[rustfmt::skip]
fn dense_limits() -> Vec<Probe> {
    let (whole, over) = (Shape::flat(48), Shape::flat(49));
    let (at_panel, past_panel) = ([dense(64), TANH, dense(16)], [dense(65), TANH, dense(17)]);
    vec![
        // Lines of 16 floats and panels of 64. From 12 rows the backward product transposes its deltas,
        // and from 17 its weights.
        Probe::new("whole panels, batch 11", whole, &at_panel, 11),
        Probe::new("past a panel, batch 12", over, &past_panel, 12).density(3),
        Probe::new("past a panel, batch 16", over, &past_panel, 16),
        Probe::new("past a panel, batch 17", over, &past_panel, 17),
        // The loss takes 16 rows at a time, and inference 48.
        Probe::new("whole panels, batch 48", whole, &at_panel, 48).momentum().density(1),
        Probe::new("past a panel, batch 49", over, &past_panel, 49).mse(),
        // A single row takes eight vectors at a time. Columns of zeros are skipped up to a density of 85%.
        Probe::new("7 and 8 lines, 80% nonzero", over, &[dense(112), TANH, dense(128), TANH, dense(33)], 1).density(80),
        Probe::new("9 and 5 lines, 90% nonzero", over, &[dense(129), TANH, dense(80), TANH, dense(2)], 1).density(90),
        // A product takes about 65,536 inputs at a time, and at least 256 of each row.
        Probe::new("one block of inputs", over, &[dense(65), TANH, dense(256), TANH, dense(65)], 256),
        Probe::new("past a block of inputs", over, &[dense(65), TANH, dense(257), TANH, dense(65)], 256),
        Probe::new("few weights, batch 1,009", Shape::flat(301), &[dense(13), TANH, dense(3)], 1009).momentum(),
        Probe::new("blank images", over, &past_panel, 2).density(0),
    ]
}

#[rustfmt::skip]
fn convolutional_limits() -> Vec<Probe> {
    let small = Shape::new(2, 7, 6);
    let pooled = [conv(8, 3, 1, 1), TANH, max_pool(2, 2, true), conv(7, 2, 1, 0), RELU, dense(3)];
    let padded = [conv(2, 3, 1, 0), conv(3, 3, 1, 1), avg_pool(2, 1, false), SIGMOID, conv(9, 3, 2, 1), dense(3)];
    let pointwise = [conv(5, 1, 1, 0), TANH, avg_pool(8, 8, true), dense(3)];
    // The first pool leaves out a row and a column. Blank patches make ties for the max pool.
    let odd = Shape::new(3, 21, 19);
    let joined = [conv(7, 3, 1, 1), TANH, avg_pool(2, 2, false), conv(5, 3, 1, 1), RELU, max_pool(2, 2, false), dense(3)];
    let strided = [conv(3, 3, 2, 0), max_pool(2, 2, false), conv(9, 2, 1, 1), SIGMOID, avg_pool(2, 2, false), TANH];
    let many = |kernel, activation| [conv(13, 1, 1, 0), conv(17, kernel, 1, 1), activation, avg_pool(2, 2, false), dense(3)];
    let late_relu = [&many(5, TANH)[..4], &[conv(5, 1, 1, 0), RELU, dense(3)]].concat();
    let stacked = [conv(31, 1, 1, 0), RELU, conv(48, 3, 1, 1), RELU, conv(47, 3, 1, 1), RELU, max_pool(2, 2, false), dense(3)];
    vec![
        // Groups hold 1, 2, 4, 8 or 16 samples.
        Probe::new("a group of 2", small, &pooled, 2),
        Probe::new("a group of 4", small, &padded, 4).momentum(),
        Probe::new("a group of 8", small, &pooled, 8).normalised(),
        Probe::new("a group of 16", small, &padded, 16),
        Probe::new("past a group of 16", small, &pooled, 17).decay(),
        // A group that fills a vector takes a convolution and a 2×2 pool as one step.
        Probe::new("joined pools, batch 32", odd, &joined, 32).density(5),
        Probe::new("joined pools, batch 523", odd, &strided, 523).momentum().normalised(),
        // With many channels, that step goes by Winograd's tiles of four outputs, or half of one at a row's end.
        Probe::new("whole tiles, kernel of 3", Shape::new(1, 6, 9), &many(3, TANH), 32).momentum(),
        Probe::new("half a tile, kernel of 5", Shape::new(1, 9, 8), &many(5, TANH), 31).density(100),
        // With no biases, a blank patch must give exactly zero, or a ReLU lets its delta through.
        Probe::new("blank patches, then a ReLU", Shape::new(1, 9, 18), &many(5, RELU), 32).density(4).zero_biases(),
        Probe::new("blank patches, a later ReLU", Shape::new(1, 9, 18), &late_relu, 32).density(4).zero_biases(),
        // Many channels under a 3×3 kernel go in tiles of 2×2, which odd sides cut short.
        Probe::new("nested tiles, blank patches", Shape::new(1, 7, 9), &stacked, 9).density(4).zero_biases().fp32(),
        // The weight gradient takes 1,024 floats of a filter's output at a time.
        Probe::new("one run of outputs", Shape::new(3, 32, 32), &pointwise, 1),
        Probe::new("past a run of outputs", Shape::new(3, 25, 41), &pointwise, 1),
    ]
}
