//! Probes on each side of every limit of the CUDA fast paths, as those fall on an H100.

use super::Probe;
use super::probes::{DIGIT, LENET5, MLP, RELU, SIGMOID, TANH, avg_pool, conv, dense, max_pool};
use crate::data::Shape;

/// Each probe with the path that should train it.
#[rustfmt::skip]
pub fn with_paths() -> Vec<(Probe, &'static str)> {
    let (small, flat) = (Shape::new(1, 5, 9), Shape::flat);
    let hidden = |units, classes| [dense(units), TANH, dense(classes)];
    let stack = |depth| [dense(9), TANH].repeat(depth);
    let convs = |depth| [conv(1, 1, 1, 0), TANH].repeat(depth);
    let narrow = |kernel| [conv(3, kernel, 1, 0), RELU, dense(5)];
    let pooled = |kernel| [conv(3, 2, 1, 0), max_pool(kernel, 2, true), TANH, dense(5)];
    let large = [conv(37, 3, 2, 1), TANH, conv(67, 3, 1, 1), avg_pool(3, 2, true), SIGMOID, dense(7)];
    let beyond = [conv(41, 1, 1, 0), TANH, avg_pool(5, 4, true), conv(9, 3, 2, 1), conv(67, 3, 1, 1), SIGMOID, dense(7)];
    let tiny = [conv(3, 3, 1, 1), TANH, avg_pool(2, 2, false), conv(2, 2, 1, 0), TANH, dense(5)];
    let paired = [conv(5, 3, 1, 0), TANH, max_pool(2, 2, false), conv(7, 3, 1, 1), avg_pool(2, 2, false), SIGMOID, dense(6)];
    let squares = [
        conv(5, 3, 1, 1), RELU, max_pool(2, 2, false), conv(9, 3, 1, 1), TANH,
        conv(7, 3, 1, 0), TANH, avg_pool(2, 2, false), TANH, conv(2, 1, 1, 0), TANH, max_pool(2, 2, false), SIGMOID, dense(3),
    ];
    let joined = [
        conv(37, 3, 1, 1), max_pool(2, 2, false), RELU, conv(5, 3, 1, 1), SIGMOID, avg_pool(2, 2, false), dense(3),
    ];
    let fours = [conv(11, 3, 1, 1), max_pool(2, 2, false), SIGMOID, conv(15, 3, 1, 1), TANH, conv(4, 2, 1, 0), RELU, dense(5)];
    let sliced = [conv(5, 3, 1, 1), RELU, max_pool(2, 2, true), conv(9, 2, 1, 0), TANH, dense(59), SIGMOID, TANH, dense(7)];
    let grouped = [conv(28, 3, 1, 1), TANH, conv(28, 3, 1, 0), RELU, max_pool(2, 2, false), dense(5)];
    vec![
        (Probe::new("512 units, online", DIGIT, &hidden(512, 10), 1), "online"),
        (Probe::new("513 units, online", small, &hidden(513, 10), 1), "tiled"),
        (Probe::new("32 classes, online", small, &hidden(25, 32), 1), "online"),
        (Probe::new("33 classes, online", small, &hidden(25, 33), 1), "tiled"),
        (Probe::new("1279 inputs, online", flat(1279), &hidden(7, 3), 1), "online"),
        (Probe::new("1280 inputs, online", flat(1280), &hidden(7, 3), 1), "tiled"),
        (Probe::new("momentum in registers, online", DIGIT, &MLP, 1).momentum(), "online"),
        (Probe::new("momentum beyond registers, online", DIGIT, &hidden(457, 10), 1).momentum(), "tiled"),
        (Probe::new("batch 256", small, &hidden(29, 5), 256).momentum(), "tiled"),
        (Probe::new("batch 257", small, &hidden(29, 5), 257).momentum(), "general"),
        (Probe::new("the largest copied stage", small, &hidden(127, 48), 133), "tiled"),
        (Probe::new("the smallest uncopied stage", small, &hidden(128, 48), 132), "tiled"),
        (Probe::new("a copied stage of many units", small, &[dense(17), TANH, dense(339), TANH, dense(401), dense(3)], 135), "tiled"),
        (Probe::new("dense after a pool", small, &[max_pool(2, 2, true), dense(101), RELU, SIGMOID, dense(99)], 135).normalised(), "general"),
        (Probe::new("sums of many parts", flat(601), &[dense(125), RELU, dense(397), TANH, dense(1)], 255).mse(), "tiled"),
        (Probe::new("8 dense stages", small, &stack(8), 3), "tiled"),
        (Probe::new("9 dense stages", small, &stack(9), 3), "general"),
        (Probe::new("tiles that fill shared memory", flat(901), &hidden(1999, 3), 3).momentum(), "tiled"),
        (Probe::new("tiles beyond shared memory", flat(1701), &hidden(1999, 3), 3).momentum(), "general"),
        (Probe::new("large tiles, and cuBLASLt for TF32", flat(512), &[dense(516), RELU, dense(5)], 1020), "general"),
        (Probe::new("a long batch, and cuBLASLt", small, &[dense(12), TANH, dense(8), RELU, SIGMOID, dense(3)], 4096), "general"),
        (Probe::new("stacked activations, batch 300", small, &[dense(12), RELU, TANH, dense(8), SIGMOID], 300).mse(), "general"),
        (Probe::new("widened sigmoids, and 16 classes", small, &[dense(37), SIGMOID, dense(13), RELU, dense(16), TANH], 259).mse().momentum(), "general"),
        (Probe::new("17 classes", small, &hidden(22, 17), 259).decay(), "general"),
        (Probe::new("decay keeps a sigmoid narrow", small, &[dense(37), SIGMOID, dense(7)], 258).perceptron().decay(), "general"),
        (Probe::new("a last stage of 2048 inputs", flat(5), &hidden(2048, 16), 257), "general"),
        (Probe::new("a last stage of 2049 inputs", flat(5), &hidden(2049, 2), 257), "general"),
        (Probe::new("widened filters, staged in fours", Shape::new(3, 6, 43), &fours, 9).momentum(), "general"),
        (Probe::new("rows of 40", Shape::new(2, 4, 40), &narrow(3), 3), "fused"),
        (Probe::new("rows of 41", Shape::new(2, 4, 41), &narrow(3), 3), "general"),
        (Probe::new("a kernel of 9", Shape::new(1, 11, 12), &narrow(9), 2), "fused"),
        (Probe::new("a kernel of 10", Shape::new(1, 11, 12), &narrow(10), 2), "general"),
        (Probe::new("a pool of 9", Shape::new(1, 13, 14), &pooled(9), 2), "fused"),
        (Probe::new("a pool of 10", Shape::new(1, 13, 14), &pooled(10), 2), "general"),
        (Probe::new("16 stages", Shape::new(1, 2, 3), &convs(16), 2), "fused"),
        (Probe::new("17 stages", Shape::new(1, 2, 3), &convs(17), 2), "general"),
        (Probe::new("the most dense weights", Shape::new(1, 16, 16), &[conv(4, 1, 1, 0), dense(1024)], 2), "fused"),
        (Probe::new("too many dense weights", Shape::new(1, 16, 16), &[conv(4, 1, 1, 0), dense(1025)], 2), "general"),
        (Probe::new("a sample that fills shared memory", Shape::new(3, 23, 23), &large, 2).normalised(), "fused"),
        (Probe::new("a sample beyond shared memory", Shape::new(3, 39, 37), &beyond, 2).normalised(), "general"),
        (Probe::new("filters beyond shared memory", Shape::new(43, 5, 6), &[conv(55, 5, 1, 1), TANH, conv(2, 1, 1, 0)], 2), "fused"),
        (Probe::new("pools within convolutions", Shape::new(2, 21, 17), &paired, 531), "fused"),
        (Probe::new("LeNet-5, clusters of 4", DIGIT, &LENET5, 15), "fused"),
        (Probe::new("LeNet-5, too many for clusters", DIGIT, &LENET5, 65), "fused"),
        (Probe::new("resident slices, with AdamW", Shape::new(2, 9, 11), &sliced, 1).adamw(), "fused"),
        (Probe::new("slices too large to be resident", Shape::new(1, 16, 16), &[conv(3, 1, 1, 0), dense(331), RELU], 1).mse().momentum(), "fused"),
        (Probe::new("one gather, as the last stage", Shape::new(3, 13, 14), &[conv(13, 5, 1, 0), TANH, avg_pool(9, 2, false)], 1).mse(), "fused"),
        (Probe::new("quicker layer by layer", Shape::new(1, 16, 16), &[conv(4, 1, 1, 0), dense(512)], 65), "general"),
        (Probe::new("2×2 pools, and pieces in turn", Shape::new(3, 12, 44), &squares, 201).momentum(), "general"),
        (Probe::new("2×2 pools within tiles", Shape::new(2, 28, 48), &joined, 5).density(100), "general"),
        (Probe::new("2×2 pools, and a short last tile", Shape::new(1, 43, 15), &[conv(5, 10, 1, 0), TANH, avg_pool(2, 2, false), dense(3)], 7).decay(), "general"),
        (Probe::new("an image too large to stage", Shape::new(67, 3, 301), &[conv(2, 3, 1, 1), TANH, dense(3)], 2), "general"),
        (Probe::new("warpgroups, on convolutions", Shape::new(3, 8, 42), &grouped, 67), "general"),
        (Probe::new("warpgroups, with one panel", Shape::new(2, 42, 42), &[conv(120, 3, 1, 0), TANH, avg_pool(2, 2, false), dense(3)], 9), "general"),
        (Probe::new("warpgroups, going back", flat(20), &[dense(900), TANH, dense(516), TANH, dense(3)], 515), "general"),
        (Probe::new("several rounds a block", Shape::new(1, 6, 7), &tiny, 2647), "fused"),
    ]
}
