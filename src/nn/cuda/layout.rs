//! Networks and runs as kernels see them. `kernels/nn/stage.cuh` mirrors these numbers.

use crate::cuda::Program;
use crate::data::Shape;
use crate::nn::{
    Activation, Adam, Loss, Network, Op, Pointwise, Pooling, SQUARES_FLOOR, Sgd, Stage, Training, VELOCITY_FLOOR,
    Window, dropout,
};

/// The kernels that all layer-by-layer and graph-replayed paths share.
pub const LAYERS: &str = "nn/layers.cu";

pub const WARP: usize = 32;

pub fn activation_code(activation: Activation) -> usize {
    match activation {
        Activation::Identity => 0,
        Activation::Sigmoid => 1,
        Activation::Tanh => 2,
        Activation::Relu => 3,
    }
}

pub fn loss_code(loss: Loss) -> usize {
    match loss {
        Loss::CrossEntropy => 0,
        Loss::Mse => 1,
        Loss::Perceptron => 2,
    }
}

#[rustfmt::skip]
pub fn stage_row(stage: &Stage) -> [usize; 13] {
    let none = Window { kernel: 1, stride: 1, padding: 0 };
    let (op, window) = match stage.op {
        Op::Dense => (0, none),
        Op::Conv(window) => (1, window),
        Op::Pool(Pooling::Max, window) => (2, window),
        Op::Pool(Pooling::Average, window) => (3, window),
        Op::Copy => (4, none),
        Op::Pointwise(_) => (5, none),
    };
    [
        op, activation_code(stage.activation),
        stage.input.channels, stage.input.height, stage.input.width,
        stage.output.channels, stage.output.height, stage.output.width,
        window.kernel, window.stride, window.padding,
        stage.weights.start, stage.biases.start,
    ]
}

pub fn stage_argument(stage: &Stage) -> [i32; 13] {
    stage_row(stage).map(|field| field as i32)
}

/// `Pointwise` of `kernels/nn/pointwise.cuh`, for a stage that is one.
pub fn pointwise_row(stage: &Stage) -> Option<[usize; 5]> {
    let (kind, threshold, factor) = match stage.pointwise()? {
        Pointwise::Dropout { rate } => (0, dropout::threshold(rate), dropout::scale(rate)),
        Pointwise::LeakyRelu { slope } => (1, 0, slope),
        Pointwise::Gelu => (2, 0, 0.0),
    };
    Some([
        kind,
        activation_code(stage.activation),
        stage.number,
        threshold as usize,
        (factor as f32).to_bits() as usize,
    ])
}

pub fn shape_argument(shape: Shape) -> [i32; 3] {
    [shape.channels, shape.height, shape.width].map(|side| side as i32)
}

pub fn sgd_argument(sgd: Sgd) -> [f32; 3] {
    [sgd.momentum, sgd.weight_decay, VELOCITY_FLOOR]
}

pub fn adam_argument(sgd: Sgd, Adam { betas, epsilon, .. }: Adam) -> [f32; 8] {
    let ([decay, own_decay], [first, second]) = (sgd.decays(), betas.map(|beta| (1.0 - beta) as f32));
    [decay, own_decay, first, second, betas[1] as f32, epsilon as f32, VELOCITY_FLOOR, SQUARES_FLOOR]
}

/// Each input channel's gain and offset.
pub fn scaling(network: &Network) -> Vec<[f32; 2]> {
    let affines = (0..network.input().channels).map(|channel| network.normalisation().affine(channel));
    affines.map(|(gain, offset)| [gain as f32, offset as f32]).collect()
}

/// A program with the constants that `nn/network.cuh` reads.
pub fn network_program(file: &'static str, network: &Network) -> Program {
    let mut scaling = scaling(network);
    let same = scaling.iter().all(|affine| *affine == scaling[0]);
    if same {
        scaling.truncate(1);
    }
    Program::new(file)
        .int("STAGES", network.stages().len())
        .table("STAGE_TABLE", network.stages().iter().map(stage_row))
        .flag("SAME_SCALING", same)
        .floats("GAINS", scaling.iter().map(|[gain, _]| *gain))
        .floats("OFFSETS", scaling.iter().map(|[_, offset]| *offset))
}

/// A program with the constants that `nn/training.cuh` reads.
pub fn training_program(file: &'static str, training: &Training) -> Program {
    network_program(file, &training.network)
        .int("BATCH", training.sgd.batch)
        .int("LOSS", loss_code(training.sgd.loss))
        .floats("SGD_SETTINGS", sgd_argument(training.sgd))
        .flag("ADAM", training.sgd.adam.is_some())
        .floats("ADAM_SETTINGS", adam_argument(training.sgd, training.sgd.adam.unwrap_or(Adam::DEFAULT)))
        .flag("FLOAT_INPUTS", training.images.floats().is_some())
        .flag("REGRESSES", training.images.targets().is_some())
}

/// Lays arrays of floats end to end, each starting on a multiple of `alignment`.
#[derive(Clone)]
pub struct Arena {
    alignment: usize,
    len: usize,
}

impl Arena {
    /// For shared memory, which is read in quads.
    pub fn of_quads() -> Self {
        Self { alignment: 4, len: 0 }
    }

    /// For global memory, which moves in lines of 128 bytes.
    pub fn of_lines() -> Self {
        Self { alignment: 32, len: 0 }
    }

    /// Returns the array's offset.
    pub fn take(&mut self, floats: usize) -> usize {
        let offset = self.len;
        self.len += floats.next_multiple_of(self.alignment);
        offset
    }

    pub fn floats(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.len * size_of::<f32>()
    }
}
