//! The launches for `kernels/nn/pool.cu`.

use super::{Backward, Forward, Pass};
use crate::cuda::{Address, Gpu, Launch, Module, Program};
use crate::error::Result;
use crate::nn::cuda::layout::{activation_code, stage_row};
use crate::nn::{Activation, Op, Stage, Window};

const THREADS: usize = 256;

/// A thread takes several elements once there are this many, to keep enough loads under way.
const MANY: usize = 1 << 19;

fn each(stage: &Stage, rows: usize) -> usize {
    if rows * stage.input.size() >= MANY { 4 } else { 1 }
}

/// Whether its windows are 2×2, and cover its input just once.
pub fn takes_pairs(Stage { op, input, output, .. }: &Stage) -> bool {
    matches!(op, Op::Pool(_, Window { kernel: 2, stride: 2, .. }))
        && input.plane() == 4 * output.plane()
        && input.width == 2 * output.width
}

/// The forward pass needs neither activation.
pub fn program(stage: &Stage, rows: usize, pending: Activation, earlier: Activation) -> Program {
    let program = Program::new("nn/pool.cu").table("STAGE_TABLE", [stage_row(stage)]);
    let program = program.int("THREADS", THREADS).int("EACH", each(stage, rows)).flag("PAIRS", takes_pairs(stage));
    program.int("PENDING", activation_code(pending)).int("EARLIER", activation_code(earlier))
}

fn launch(gpu: &Gpu, program: &Program, name: &str, at: Forward, count: usize) -> Result<Launch> {
    let kernel = Module::load(gpu, program)?.overlapping().kernel(name)?;
    let launch = kernel.grid(count.div_ceil(THREADS * each(at.stage, at.rows)), THREADS).arg(count as u64);
    Ok(launch.arg(at.inputs).arg(at.outputs).arg(at.choices))
}

pub fn forward(gpu: &Gpu, pass: &mut Pass, at: Forward) -> Result<()> {
    let program = program(at.stage, at.rows, Activation::Identity, Activation::Identity);
    pass.launch(launch(gpu, &program, "forward", at, at.rows * at.stage.output.size())?);
    Ok(())
}

pub fn backward(gpu: &Gpu, pass: &mut Pass, at: Forward, to: Backward, back: Address) -> Result<()> {
    let program = program(at.stage, at.rows, to.pending, to.earlier);
    let elements = if takes_pairs(at.stage) { at.stage.output } else { at.stage.input };
    pass.launch(launch(gpu, &program, "backward", at, at.rows * elements.size())?.arg(to.deltas).arg(back));
    Ok(())
}
