//! The launches for a convolution: `kernels/nn/staged/*.cu` for each pass that they admit, or else
//! `kernels/nn/conv.cu`.

use super::elementwise::Elementwise;
use super::staging::{Correlation, Staging};
use super::{Backward, Forward, Pass, Setting, pool};
use crate::cuda::{Address, Buffer, Gpu, Launch, Module, Program, Struct};
use crate::error::{Error, Result};
use crate::nn::cuda::layout::{WARP, stage_row};
use crate::nn::{Activation, Op, Pooling, Stage};

const THREADS: usize = 256;
const TILE_COLUMNS: usize = 64;

/// Fewer places than this do not repay a partial gradient of their own.
const LEAST_PLACES: usize = 128;

/// Mirrors the struct in `kernels/nn/staged/pooled.cuh`: the pool's outputs and its choices.
type PoolResults<'a> = [Address<'a>; 2];
const NO_POOL: PoolResults = [Address::NULL; 2];

/// A pass that the staged kernels take.
pub struct Staged {
    staging: Staging,
    program: Program,
    packed: [usize; 2],
}

impl Staged {
    fn correlation(of: &Correlation, staging: Staging, is_backward: bool, pool: &Stage, keeps_outputs: bool) -> Self {
        let program = staging.program("nn/staged/correlate.cu", of).flag("BACKWARD", is_backward);
        let program = program.table("POOL_TABLE", [stage_row(pool)]).flag("KEEPS_OUTPUTS", keeps_outputs);
        Self { staging, program, packed: staging.packed(of) }
    }

    fn unpooled(of: &Correlation, is_backward: bool) -> Option<Self> {
        Some(Self::correlation(of, of.for_outputs()?, is_backward, &of.stage, true))
    }

    fn forward(of: &Correlation) -> Option<Self> {
        Self::unpooled(of, false)
    }

    /// The forward pass through the next stage too, if that is a pool which is better done so.
    fn pooled(of: &Correlation, next: &Stage, training: bool) -> Option<Self> {
        let staging = pool::takes_pairs(next).then(|| of.for_pooled_outputs())??;
        // The outputs before the pool serve only for the activation's slope, and a plain max pool's show that too.
        let copies = matches!(next.op, Op::Pool(Pooling::Max, _)) && next.activation == Activation::Identity;
        let keeps_outputs = training && of.stage.activation != Activation::Identity && !copies;
        Some(Self::correlation(of, staging, false, next, keeps_outputs))
    }

    fn backward(of: &Correlation, earlier: Activation) -> Option<Self> {
        Self::unpooled(&of.mirrored(earlier)?, true)
    }

    fn gradient(of: &Correlation) -> Option<Self> {
        let staging = of.for_gradient()?;
        Some(Self { staging, program: staging.program("nn/staged/gradient.cu", of), packed: staging.packed(of) })
    }

    fn launch(&self, module: &Module, name: &str) -> Result<Launch> {
        Ok(module
            .kernel(name)?
            .with_shared(self.staging.shared_bytes)?
            .grid(self.staging.blocks, self.staging.threads()))
    }
}

/// `earlier` is the activation that the deltas go back through, if they go back at all.
pub fn programs(of: &Correlation, next: Option<&Stage>, training: bool, earlier: Option<Activation>) -> Vec<Program> {
    let mut passes = vec![next.and_then(|next| Staged::pooled(of, next, training)).or_else(|| Staged::forward(of))];
    if training {
        passes.push(Staged::gradient(of));
        passes.extend(earlier.map(|earlier| Staged::backward(of, earlier)));
    }
    passes.into_iter().map(|pass| pass.map_or_else(|| direct_program(&of.stage), |staged| staged.program)).collect()
}

fn direct_program(stage: &Stage) -> Program {
    Program::new("nn/conv.cu")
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

fn check_size(Forward { stage, rows, .. }: Forward) -> Result<()> {
    if i32::try_from(2 * rows * stage.input.plane().max(stage.output.plane())).is_err() {
        let layer = stage.layer;
        return Err(Error::Failed(format!("a batch has over 2^30 pixels at layer {layer}; use a smaller batch")));
    }
    Ok(())
}

pub struct Convolutions {
    gpu: Gpu,
    setting: Setting,
}

impl Convolutions {
    pub fn new(gpu: &Gpu, setting: Setting) -> Self {
        Self { gpu: gpu.clone(), setting }
    }

    pub fn forward(&self, pass: &mut Pass, at: Forward) -> Result<()> {
        check_size(at)?;
        if let Some(staged) = Staged::forward(&self.correlation(at)) {
            return self.staged_forward(pass, at, &staged, NO_POOL);
        }
        let blocks = tiles(at.stage.output.channels, at.rows * at.stage.output.plane());
        pass.launch(self.direct(at, "forward", blocks)?.arg(at.parameters.address()).arg(at.inputs).arg(at.outputs));
        Ok(())
    }

    /// Returns whether it planned both stages. If not, it planned neither.
    pub fn forward_pooled(&self, pass: &mut Pass, at: Forward, next: Forward, training: bool) -> Result<bool> {
        check_size(at)?;
        let Some(staged) = Staged::pooled(&self.correlation(at), next.stage, training) else { return Ok(false) };
        self.staged_forward(pass, at, &staged, [next.outputs, next.choices]).map(|()| true)
    }

    fn staged_forward(&self, pass: &mut Pass, at: Forward, staged: &Staged, pooled: PoolResults) -> Result<()> {
        let launch = self.pack(pass, at, staged)?.arg(at.inputs).arg(at.parameters.at(at.stage.biases.start));
        pass.launch(launch.arg(at.outputs).arg(Struct::of(pooled)));
        Ok(())
    }

    /// Returns whether the deltas went on through the earlier activation.
    pub fn backward(&self, kernels: &Elementwise, pass: &mut Pass, at: Forward, to: Backward) -> Result<bool> {
        let (Forward { stage, rows, .. }, correlation) = (at, self.correlation(at));
        let staged = to.back.and_then(|_| Staged::backward(&correlation, to.earlier));
        let back = match (to.back, &staged) {
            (Some(back), Some(staged)) => {
                Some(self.pack(pass, at, staged)?.arg(to.deltas).arg(at.inputs).arg(back).arg(Struct::of(NO_POOL)))
            }
            (Some(back), None) => {
                let launch = self.direct(at, "backward", tiles(stage.input.channels, rows * stage.input.plane()))?;
                Some(launch.arg(at.parameters.address()).arg(to.deltas).arg(back))
            }
            (None, _) => None,
        };

        let (gradient, shares) = self.gradient(at, &correlation)?;
        let parameters = stage.weights.len() + stage.biases.len();
        let partials = Buffer::<f32>::zeroed(&self.gpu, shares * parameters)?;
        pass.launch(gradient.int(shares).arg(at.inputs).arg(to.deltas).arg(&partials));
        // The staged kernel counts on coming straight after the gradient's.
        back.into_iter().for_each(|back| pass.launch(back));
        let sum = kernels.kernel("sum_gradients")?.grid(parameters.div_ceil(WARP), WARP * shares.div_ceil(8).min(32));
        pass.launch(sum.int(parameters).int(shares).arg(&partials).arg(to.gradient.at(stage.weights.start)));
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
        let (module, [weights, floats]) = (self.load(&staged.program)?, staged.packed);
        let packed = Buffer::<f32>::zeroed(&self.gpu, floats)?;
        pass.launch(module.kernel("pack")?.over(weights).arg(at.parameters.address()).arg(&packed));
        Ok(staged.launch(&module, "correlate")?.arg(&packed))
    }

    fn direct(&self, at: Forward, name: &str, blocks: usize) -> Result<Launch> {
        Ok(self.load(&direct_program(at.stage))?.kernel(name)?.grid(blocks, THREADS).int(at.rows))
    }

    fn correlation(&self, Forward { stage, rows, .. }: Forward) -> Correlation {
        Correlation::new(stage, rows, self.setting)
    }

    fn load(&self, program: &Program) -> Result<Module> {
        Ok(Module::load(&self.gpu, program)?.overlapping())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::cuda::Card;
    use crate::nn::verify::cuda_limits::with_paths;
    use crate::target::Precision;

    #[test]
    fn the_probes_reach_each_choice_of_a_pooled_convolution_both_ways() {
        let mut seen = HashSet::new();
        for (probe, _) in with_paths().into_iter().filter(|&(_, path)| path == "general") {
            let training = probe.training().unwrap();
            for (conv, pool) in training.network.stages().iter().zip(&training.network.stages()[1..]) {
                let of = Correlation::new(conv, training.sgd.batch, Setting::alone(Precision::Fp32, Card::H100));
                let Some(staged) = Staged::pooled(&of, pool, true) else { continue };
                seen.extend([
                    ("max", matches!(pool.op, Op::Pool(Pooling::Max, _))),
                    ("activated before", conv.activation != Activation::Identity),
                    ("activated after", pool.activation != Activation::Identity),
                    ("runs of four", conv.output.width.is_multiple_of(4)),
                    ("several tiles", staged.staging.blocks > training.sgd.batch),
                ]);
            }
        }
        assert_eq!(seen.len(), 10, "{seen:?}");
    }

    #[test]
    fn only_a_slice_that_runs_alone_convolves_by_warpgroups() {
        let trainings = Vec::from_iter(with_paths().iter().map(|(probe, _)| probe.training().unwrap()));
        let uses_warpgroups = |is_concurrent| {
            let setting = Setting { precision: Precision::Fp32, card: Card::H100, is_concurrent };
            trainings.iter().any(|training| {
                let stages = training.network.stages().iter().filter(|stage| matches!(stage.op, Op::Conv(_)));
                let mut passes =
                    stages.filter_map(|stage| Staged::forward(&Correlation::new(stage, training.sgd.batch, setting)));
                passes.any(|pass| format!("{:?}", pass.program).contains("WARPGROUPS = true"))
            })
        };
        assert_eq!([false, true].map(uses_warpgroups), [true, false]);
    }
}
