//! The launches for `kernels/nn/dense/head.cu`, which stand in for three tasks of a whole batch.

use super::dense::Dense;
use super::slice::Slice;
use crate::cuda::{Card, Gpu, Launch, Module, Program};
use crate::error::Result;
use crate::nn::cuda::layout::{WARP, activation_code, loss_code};
use crate::nn::cuda::trainer::RunBuffers;
use crate::nn::{Op, Stage, Training};
use crate::target::Precision;

// A thread's weights must fit in registers, and each row's block fetches them anew.
const INPUTS_A_THREAD: usize = 4;
const MOST_INPUTS: usize = 2048;
const MOST_UNITS: usize = 16;
const MOST_ROWS: usize = 1024;

// A block of the gradient's kernel.
const COLUMNS: usize = 8;
const SHARERS: usize = 32;

pub struct Head {
    /// It lacks its last argument, as a slice's launches do.
    pub forward_backward: Launch,
    /// Must come after the backward pass, and straight before the update.
    pub gradient: Launch,
}

fn threads(stage: &Stage) -> usize {
    stage.input.size().div_ceil(INPUTS_A_THREAD).next_multiple_of(WARP)
}

pub fn program(Training { network, sgd, .. }: &Training, precision: Precision, card: Card) -> Option<Program> {
    let [.., before, stage] = &network.stages()[network.first_trained()..] else { return None };
    let (inputs, units) = (stage.input.size(), stage.output.size());
    if stage.op != Op::Dense || inputs > MOST_INPUTS || units > MOST_UNITS || sgd.batch > MOST_ROWS {
        return None;
    }
    // The stage before is planned for what it gets from this kernel: deltas already through its activation.
    Dense { stage, rows: sgd.batch, precision, card }.backward(Some(before.activation))?;
    let program = Program::new("nn/dense/head.cu")
        .int("THREADS", threads(stage))
        .int("COLUMNS", COLUMNS)
        .int("SHARERS", SHARERS)
        .int("BATCH", sgd.batch)
        .int("INPUTS", inputs)
        .int("UNITS", units)
        .int("ACTIVATION", activation_code(stage.activation))
        .int("EARLIER", activation_code(before.activation));
    Some(program)
}

impl Head {
    pub fn new<P>(
        gpu: &Gpu,
        program: &Program,
        Training { network, sgd, .. }: &Training,
        buffers: &RunBuffers,
        batch: &Slice<P>,
    ) -> Result<Self> {
        let (module, last) = (Module::load(gpu, program)?.overlapping(), network.stages().len() - 1);
        let (stage, inputs) = (&network.stages()[last], batch.forward.inputs[last].address());
        let [back, deltas] = [last - 1, last].map(|index| batch.backward.deltas[index].address());
        let forward_backward = module
            .kernel("forward_backward")?
            .grid(sgd.batch, threads(stage))
            .arg(buffers.argument())
            .int(loss_code(sgd.loss));
        let gradient =
            module.kernel("find_gradient")?.grid((stage.input.size() + 1).div_ceil(COLUMNS), COLUMNS * SHARERS);
        Ok(Self {
            forward_backward: forward_backward
                .arg(inputs)
                .arg(buffers.parameters.at(stage.weights.start))
                .arg(deltas)
                .arg(back),
            gradient: gradient.arg(inputs).arg(deltas).arg(batch.backward.gradient.at(stage.weights.start)),
        })
    }
}
