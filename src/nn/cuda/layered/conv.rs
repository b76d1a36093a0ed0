//! The launches for `kernels/conv.cu`.

use super::{Backward, Forward, Pass};
use crate::cuda::{Buffer, Gpu, Launch, Module, Program};
use crate::error::{Error, Result};
use crate::nn::Stage;
use crate::nn::cuda::layout::stage_row;

const THREADS: usize = 256;
const TILE_COLUMNS: usize = 64;

/// Fewer places than this do not repay a partial gradient of their own.
const LEAST_PLACES: usize = 128;

pub fn program(stage: &Stage) -> Program {
    Program::new("conv.cu")
        .table("STAGE_TABLE", [stage_row(stage)])
        .int("COLUMNS", TILE_COLUMNS)
        .int("FILTER_ROWS", tile_rows(stage.output.channels))
        .int("CHANNEL_ROWS", tile_rows(stage.input.channels))
}

fn tile_rows(rows: usize) -> usize {
    rows.next_power_of_two().clamp(16, 64)
}

fn tiles(rows: usize, columns: usize) -> usize {
    rows.div_ceil(tile_rows(rows)) * columns.div_ceil(TILE_COLUMNS)
}

pub struct Convolutions {
    gpu: Gpu,
    partial_gradients: Vec<Buffer<f32>>,
}

impl Convolutions {
    pub fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), partial_gradients: Vec::new() }
    }

    pub fn forward(&self, pass: &mut Pass, at: Forward) -> Result<()> {
        let Forward { stage, rows, .. } = at;
        if i32::try_from(2 * rows * stage.input.plane().max(stage.output.plane())).is_err() {
            let layer = stage.layer;
            return Err(Error::Failed(format!("a batch has over 2^30 pixels at layer {layer}; use a smaller batch")));
        }
        let module = Module::load(&self.gpu, &program(stage))?.overlapping();
        let launch = launch(&module, "forward", tiles(stage.output.channels, rows * stage.output.plane()), rows)?;
        pass.launch(launch.arg(at.parameters.address()).arg(at.inputs).arg(at.outputs));
        Ok(())
    }

    pub fn backward(&mut self, pass: &mut Pass, at: Forward, to: Backward) -> Result<()> {
        let Forward { stage, rows, .. } = at;
        let module = Module::load(&self.gpu, &program(stage))?.overlapping();
        let parameters = stage.weights.len() + stage.biases.len();
        let gradient_tiles = tiles(stage.output.channels, stage.fan_in() + 1);
        let parts = (4 * self.gpu.card().multiprocessors / gradient_tiles)
            .min(rows * stage.output.plane() / LEAST_PLACES)
            .max(1);
        let partials = Buffer::zeroed(&self.gpu, parts * parameters)?;
        let partial = launch(&module, "partial_gradients", gradient_tiles * parts, rows)?;
        pass.launch(partial.int(parts).arg(at.inputs).arg(to.deltas).arg(partials.address()));
        let sum = module.kernel("sum_gradients")?.over(parameters);
        pass.launch(sum.int(parts).arg(partials.address()).arg(to.gradient.address()));
        self.partial_gradients.push(partials);

        if let Some(back) = to.back {
            let launch = launch(&module, "backward", tiles(stage.input.channels, rows * stage.input.plane()), rows)?;
            pass.launch(launch.arg(at.parameters.address()).arg(to.deltas).arg(back));
        }
        Ok(())
    }
}

fn launch(module: &Module, name: &str, blocks: usize, rows: usize) -> Result<Launch> {
    Ok(module.kernel(name)?.grid(blocks, THREADS).int(rows))
}
