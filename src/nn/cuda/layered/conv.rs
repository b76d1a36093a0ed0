//! The launches for a convolution: `kernels/staged_*.cu` for each pass that they admit, or else `kernels/conv.cu`.

use super::elementwise::Elementwise;
use super::staging::{Correlation, Staging};
use super::{Backward, Forward, Pass};
use crate::cuda::{Gpu, Launch, Module, Program};
use crate::error::{Error, Result};
use crate::nn::cuda::layout::{WARP, stage_row};
use crate::nn::{Activation, Stage};
use crate::target::Precision;

const THREADS: usize = 256;
const TILE_COLUMNS: usize = 64;

/// Fewer places than this do not repay a partial gradient of their own.
const LEAST_PLACES: usize = 128;

/// A pass that the staged kernels take.
pub struct Staged {
    staging: Staging,
    program: Program,
    filters: usize,
}

impl Staged {
    fn correlation(of: &Correlation, is_backward: bool) -> Option<Self> {
        let staging = of.for_outputs()?;
        let program = staging.program("staged_correlate.cu", of).flag("BACKWARD", is_backward);
        Some(Self { staging, program, filters: of.stage.output.channels })
    }

    fn forward(of: &Correlation) -> Option<Self> {
        Self::correlation(of, false)
    }

    fn backward(of: &Correlation, earlier: Activation) -> Option<Self> {
        Self::correlation(&of.mirrored(earlier)?, true)
    }

    fn gradient(of: &Correlation) -> Option<Self> {
        let staging = of.for_gradient()?;
        Some(Self { staging, program: staging.program("staged_gradient.cu", of), filters: of.stage.output.channels })
    }

    fn launch(&self, module: &Module, name: &str) -> Result<Launch> {
        Ok(module
            .kernel(name)?
            .with_shared(self.staging.shared_bytes)?
            .grid(self.staging.blocks, self.staging.threads()))
    }
}

/// `earlier` is the activation that the deltas go back through, if they go back at all.
pub fn programs(of: &Correlation, training: bool, earlier: Option<Activation>) -> Vec<Program> {
    let mut passes = vec![Staged::forward(of)];
    if training {
        passes.push(Staged::gradient(of));
        passes.extend(earlier.map(|earlier| Staged::backward(of, earlier)));
    }
    passes.into_iter().map(|pass| pass.map_or_else(|| direct_program(&of.stage), |staged| staged.program)).collect()
}

fn direct_program(stage: &Stage) -> Program {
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
    precision: Precision,
}

impl Convolutions {
    pub fn new(gpu: &Gpu, precision: Precision) -> Self {
        Self { gpu: gpu.clone(), precision }
    }

    pub fn forward(&self, pass: &mut Pass, at: Forward) -> Result<()> {
        let Forward { stage, rows, .. } = at;
        if i32::try_from(2 * rows * stage.input.plane().max(stage.output.plane())).is_err() {
            let layer = stage.layer;
            return Err(Error::Failed(format!("a batch has over 2^30 pixels at layer {layer}; use a smaller batch")));
        }
        let launch = match Staged::forward(&self.correlation(at)) {
            Some(staged) => self.pack(pass, at, &staged)?.arg(at.inputs).arg(at.parameters.at(stage.biases.start)),
            None => {
                let blocks = tiles(stage.output.channels, rows * stage.output.plane());
                self.direct(at, "forward", blocks)?.arg(at.parameters.address()).arg(at.inputs)
            }
        };
        pass.launch(launch.arg(at.outputs));
        Ok(())
    }

    /// Returns whether the deltas went on through the earlier activation.
    pub fn backward(&self, kernels: &Elementwise, pass: &mut Pass, at: Forward, to: Backward) -> Result<bool> {
        let (Forward { stage, rows, .. }, correlation) = (at, self.correlation(at));
        let staged = to.back.and_then(|_| Staged::backward(&correlation, to.earlier));
        let back = match (to.back, &staged) {
            (Some(back), Some(staged)) => Some(self.pack(pass, at, staged)?.arg(to.deltas).arg(at.inputs).arg(back)),
            (Some(back), None) => {
                let launch = self.direct(at, "backward", tiles(stage.input.channels, rows * stage.input.plane()))?;
                Some(launch.arg(at.parameters.address()).arg(to.deltas).arg(back))
            }
            (None, _) => None,
        };

        let (gradient, shares) = self.gradient(at, &correlation)?;
        let parameters = stage.weights.len() + stage.biases.len();
        let partials = pass.scratch(&self.gpu, shares * parameters)?;
        pass.launch(gradient.int(shares).arg(at.inputs).arg(to.deltas).arg(partials));
        // The staged kernel counts on coming straight after the gradient's.
        back.into_iter().for_each(|back| pass.launch(back));
        let sum = kernels.kernel("sum_gradients")?.grid(parameters.div_ceil(WARP), WARP * shares.div_ceil(8).min(32));
        pass.launch(sum.int(parameters).int(shares).arg(partials).arg(to.gradient.at(stage.weights.start)));
        Ok(staged.is_some())
    }

    /// The launch that makes partial gradients, and how many.
    fn gradient(&self, at: Forward, correlation: &Correlation) -> Result<(Launch, usize)> {
        if let Some(staged) = Staged::gradient(correlation) {
            let launch = staged.launch(&self.load(&staged.program)?, "partial_gradients")?;
            return Ok((launch.int(at.rows), staged.staging.shares));
        }
        let (tiles, places) =
            (tiles(at.stage.output.channels, at.stage.fan_in() + 1), at.rows * at.stage.output.plane());
        let shares = (4 * self.gpu.card().multiprocessors / tiles).min(places / LEAST_PLACES).max(1);
        Ok((self.direct(at, "partial_gradients", tiles * shares)?, shares))
    }

    /// Adds the packing of the weights to the pass, and returns the launch that takes them.
    fn pack(&self, pass: &mut Pass, at: Forward, staged: &Staged) -> Result<Launch> {
        let (module, floats) = (self.load(&staged.program)?, staged.staging.packed(staged.filters));
        let packed = pass.scratch(&self.gpu, floats)?;
        pass.launch(module.kernel("pack")?.over(floats).arg(at.parameters.address()).arg(packed));
        Ok(staged.launch(&module, "correlate")?.arg(packed))
    }

    fn direct(&self, at: Forward, name: &str, blocks: usize) -> Result<Launch> {
        Ok(self.load(&direct_program(at.stage))?.kernel(name)?.grid(blocks, THREADS).int(at.rows))
    }

    fn correlation(&self, Forward { stage, rows, .. }: Forward) -> Correlation {
        Correlation::new(stage, rows, self.precision, self.gpu.card())
    }

    fn load(&self, program: &Program) -> Result<Module> {
        Ok(Module::load(&self.gpu, program)?.overlapping())
    }
}
