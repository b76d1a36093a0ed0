//! Probes of each [`Feature`](crate::nn::Feature), on each path that supports it and beside each that does not.

use super::Probe;
use super::probes::{DIGIT, GELU, RELU, SIGMOID, TANH, avg_pool, conv, dense, dropout, leaky_relu, max_pool};
use crate::data::Shape;

/// Each probe with the CUDA path that should train it on an H100.
#[rustfmt::skip]
pub fn with_paths() -> Vec<(Probe, &'static str)> {
    let (row, colour, flat) = (Shape::flat(37), Shape::new(3, 9, 7), Shape::flat);
    let hidden = |outputs| [dense(29), TANH, dense(outputs)];
    let convolved = [conv(5, 3, 1, 1), RELU, max_pool(2, 2, false), dense(3)];
    let everyday = [dense(512), RELU, dropout(0.2), dense(512), RELU, dropout(0.2), dense(10)];
    let small = [dense(64), RELU, dense(64), RELU, dense(2)];
    let mixed = [
        dense(131), GELU, dropout(0.3), dense(97), SIGMOID, dropout(0.5), dense(19), dropout(0.1), TANH, leaky_relu(-0.2), dense(7),
    ];
    let at_the_ends = [dropout(0.2), dense(21), GELU, SIGMOID, dense(18), leaky_relu(0.01), dense(5), GELU, dropout(0.25)];
    let after_convolutions = [
        conv(9, 3, 1, 1), GELU, max_pool(2, 2, true), dropout(0.25), conv(4, 2, 1, 1), leaky_relu(0.1), SIGMOID,
        conv(3, 3, 2, 1), dropout(0.1), avg_pool(2, 1, false), dense(13), RELU, dropout(0.5), dense(3),
    ];
    let sliceable = [conv(7, 3, 1, 1), GELU, conv(5, 2, 1, 1), leaky_relu(0.3), max_pool(2, 2, false), dense(3)];
    let with_paths = vec![
        (Probe::new("floats, batch 1", row, &hidden(3), 1).floats(), "tiled"),
        (Probe::new("targets, batch 1", row, &hidden(3), 1).targets(), "tiled"),
        (Probe::new("Adam, batch 1", row, &hidden(3), 1).adam(), "tiled"),
        (Probe::new("floats and targets", row, &hidden(1), 13).floats().targets().normalised().split(), "tiled"),
        (Probe::new("many floats, batch 200", flat(604), &hidden(37), 200).floats().targets().adamw(), "tiled"),
        (Probe::new("floats and 37 targets, batch 259", flat(32), &hidden(37), 259).floats().targets(), "general"),
        (Probe::new("floats and targets, AdamW, batch 259", row, &hidden(3), 259).floats().targets().adamw(), "general"),
        (Probe::new("floats, convolved", colour, &convolved, 19).floats().normalised(), "general"),
        (Probe::new("targets of images", colour, &convolved, 5).targets().momentum(), "fused"),
        (Probe::new("Adam, convolved", colour, &convolved, 5).adam().decay(), "fused"),
        (Probe::new("AdamW, convolved", colour, &convolved, 37).adamw().split(), "fused"),
        (Probe::new("784-512-512-10, dropout and Adam", DIGIT, &everyday, 128).adam(), "tiled"),
        (Probe::new("30-64-64-2, floats and Adam", flat(30), &small, 32).floats().adam(), "tiled"),
        (Probe::new("pointwise, batch 3", row, &mixed, 3).momentum().split(), "tiled"),
        (Probe::new("pointwise, batch 141", row, &mixed, 141).floats().adamw(), "tiled"),
        (Probe::new("pointwise, batch 261", row, &mixed, 261), "general"),
        (Probe::new("pointwise at both ends", row, &at_the_ends, 11).mse().split(), "general"),
        (Probe::new("pointwise after convolutions", colour, &after_convolutions, 21).split(), "general"),
        (Probe::new("pointwise, one group", colour, &sliceable, 3).adam(), "general"),
    ];
    // So that `--probe features` chooses them all.
    with_paths.into_iter().map(|(probe, path)| (Probe { name: format!("features: {}", probe.name), ..probe }, path)).collect()
}
