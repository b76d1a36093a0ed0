//! The probes that suit any engine: primes, width 1, unusual stacks and the networks of the papers.

use super::Probe;
use crate::data::Shape;
use crate::nn::{Activation, Layer, Pointwise, Pooling};

pub const DIGIT: Shape = Shape::new(1, 28, 28);
pub const SIGMOID: Layer = Layer::Activation(Activation::Sigmoid);
pub const TANH: Layer = Layer::Activation(Activation::Tanh);
pub const RELU: Layer = Layer::Activation(Activation::Relu);
pub const GELU: Layer = Layer::Pointwise(Pointwise::Gelu);

pub const fn leaky_relu(slope: f64) -> Layer {
    Layer::Pointwise(Pointwise::LeakyRelu { slope })
}

pub const fn dropout(rate: f64) -> Layer {
    Layer::Pointwise(Pointwise::Dropout { rate })
}

pub const fn dense(units: usize) -> Layer {
    Layer::Dense { units }
}

pub const fn conv(filters: usize, kernel: usize, stride: usize, padding: usize) -> Layer {
    Layer::Conv { filters, kernel, stride, padding }
}

pub const fn max_pool(kernel: usize, stride: usize, ceil: bool) -> Layer {
    Layer::Pool { pooling: Pooling::Max, kernel, stride, ceil }
}

pub const fn avg_pool(kernel: usize, stride: usize, ceil: bool) -> Layer {
    Layer::Pool { pooling: Pooling::Average, kernel, stride, ceil }
}

pub const MLP: [Layer; 3] = [dense(300), SIGMOID, dense(10)];

#[rustfmt::skip]
pub const LENET5: [Layer; 11] = [
    conv(6, 5, 1, 2), TANH, avg_pool(2, 2, false),
    conv(16, 5, 1, 0), TANH, avg_pool(2, 2, false),
    dense(120), TANH, dense(84), TANH, dense(10),
];

#[rustfmt::skip]
pub const CAFFE_LENET: [Layer; 7] = [
    conv(20, 5, 1, 0), max_pool(2, 2, false),
    conv(50, 5, 1, 0), max_pool(2, 2, false),
    dense(500), RELU, dense(10),
];

pub fn probes() -> Vec<Probe> {
    let with_paths = super::cuda_limits::with_paths().into_iter().chain(super::features::with_paths());
    [dense_probes(), convolutional_probes(), super::cpu_limits::probes(), with_paths.map(|(probe, _)| probe).collect()]
        .concat()
}

#[rustfmt::skip]
fn dense_probes() -> Vec<Probe> {
    let (primes, colour) = (Shape::new(1, 7, 13), Shape::new(3, 5, 7));
    let deep = [dense(131), RELU, dense(97), TANH, dense(67), SIGMOID, dense(11)];
    vec![
        Probe::new("784-300-10, online", DIGIT, &MLP, 1),
        Probe::new("784-300-10, batch 64", DIGIT, &MLP, 64),
        Probe::new("primes, online", primes, &[dense(37), TANH, dense(7), SIGMOID], 1).mse().momentum().decay(),
        Probe::new("primes, batch 13", primes, &[dense(37), RELU, dense(7)], 13).momentum().decay().density(100).split(),
        Probe::new("colour, online", colour, &[dense(19), RELU, dense(3)], 1).normalised().decay(),
        Probe::new("colour, batch 2", colour, &[dense(19), dense(3), TANH], 2).normalised().mse().split(),
        Probe::new("width 1, online", Shape::flat(1), &[dense(1), TANH, dense(1)], 1).mse().density(100),
        Probe::new("width 1, batch 5", Shape::flat(1), &[dense(1), TANH, dense(2)], 5).density(100),
        Probe::new("linear, online", DIGIT, &[dense(10)], 1).momentum(),
        Probe::new("linear, batch 251", primes, &[dense(41), SIGMOID], 251).mse(),
        Probe::new("deep, online", primes, &deep, 1).momentum(),
        Probe::new("deep, batch 67", primes, &deep, 67).decay(),
        Probe::new("stacked activations", primes, &[TANH, dense(23), RELU, SIGMOID, TANH, dense(5)], 7).momentum().split(),
        Probe::new("batch 1031", primes, &[dense(53), TANH, dense(5)], 1031),
        Probe::new("perceptron, online", primes, &[dense(19), TANH, dense(7)], 1).perceptron(),
        Probe::new("perceptron, 37 classes", primes, &[dense(37)], 11).perceptron().split(),
        Probe::new("perceptron, ties", colour, &[dense(3), RELU], 5).perceptron().momentum(),
        Probe::new("long slices, and cuBLASLt", Shape::flat(7), &[dense(6), TANH, dense(3)], 12290).split(),
    ]
}

#[rustfmt::skip]
fn convolutional_probes() -> Vec<Probe> {
    let (colour, strip) = (Shape::new(3, 17, 13), Shape::new(2, 1, 23));
    let rounded = [
        conv(5, 5, 1, 2), max_pool(3, 2, true), RELU,
        conv(7, 3, 1, 1), RELU, avg_pool(3, 2, true),
        dense(13), dense(7),
    ];
    let strided = [conv(5, 4, 2, 1), SIGMOID, conv(3, 3, 3, 2), TANH, dense(5)];
    vec![
        Probe::new("LeNet-5, online", DIGIT, &LENET5, 1),
        Probe::new("LeNet-5, batch 64", DIGIT, &LENET5, 64).split(),
        Probe::new("Caffe's LeNet, batch 2", DIGIT, &CAFFE_LENET, 2).momentum().decay(),
        Probe::new("rounded-up pools, online", colour, &rounded, 1).normalised().momentum().density(100),
        Probe::new("rounded-up pools, batch 19", colour, &rounded, 19).normalised().decay().density(100).split(),
        Probe::new("strides, online", colour, &strided, 1).mse(),
        Probe::new("strides, batch 277", colour, &strided, 277).momentum(),
        Probe::new("pool first", colour, &[avg_pool(2, 1, false), max_pool(2, 3, true), conv(1, 1, 1, 0), dense(3)], 3).split(),
        Probe::new("no dense layer", colour, &[conv(11, 7, 1, 0), TANH, SIGMOID, avg_pool(7, 4, false)], 17).mse(),
        Probe::new("perceptron after a convolution", strip, &[conv(3, 1, 1, 0), TANH, dense(4)], 6).perceptron(),
        Probe::new("padding beyond the kernel", strip, &[conv(3, 2, 1, 3), TANH, conv(2, 1, 2, 0), dense(4)], 6),
    ]
}
