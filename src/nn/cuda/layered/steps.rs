//! A training step, layer by layer. Finding a batch's gradient and applying it are kept apart.

use super::Products;
use super::general::{self, General};
use super::passes::{BackwardPass, Elementwise, ForwardPass, Planner};
use super::textbook::Textbook;
use crate::cuda::{Buffer, Gpu, Launch, compile_ahead};
use crate::error::Result;
use crate::nn::Training;
use crate::nn::cuda::layout::{WARP, loss_code, sgd_argument, shape_argument};
use crate::nn::cuda::replay::Replay;
use crate::nn::cuda::trainer::{RunBuffers, Schedule};
use crate::target::Precision;

const GATHER_THREADS: usize = 128;
const LOSS_WARPS: usize = 8;

struct Step<P> {
    forward: ForwardPass,
    backward: BackwardPass,
    // These three lack their last argument: how far the step lies past the run's progress.
    gather: Launch,
    loss: Launch,
    update: Launch,
    products: P,
    _outputs: Buffer<f32>,
}

impl<P: Products> Step<P> {
    fn new(
        gpu: &Gpu,
        Training { network, sgd, .. }: &Training,
        buffers: &RunBuffers,
        products: impl FnOnce(&Elementwise) -> Result<P>,
    ) -> Result<Self> {
        let kernels = Elementwise::load::<P>(gpu)?;
        let module = &kernels.0;
        let (mut products, run, rows) = (products(&kernels)?, buffers.argument(), sgd.batch);
        let outputs = Buffer::zeroed(gpu, rows * network.outputs())?;
        let planner = Planner { network, rows, parameters: &buffers.parameters, outputs: outputs.address() };
        let forward = planner.forward(gpu, &kernels, &mut products)?;
        let backward = planner.backward(gpu, &kernels, &mut products, &forward)?;

        let gather =
            module.kernel("gather_batch")?.grid(rows, GATHER_THREADS).arg(run).arg(shape_argument(network.input()));
        let loss = module
            .kernel("loss_gradient")?
            .grid(rows.div_ceil(LOSS_WARPS), LOSS_WARPS * WARP)
            .arg(run)
            .int(rows)
            .int(loss_code(sgd.loss))
            .int(network.outputs());
        let update = module.kernel("update_parameters")?.over(network.parameter_count().div_ceil(4)).arg(run);
        Ok(Self {
            gather: gather.arg(forward.scaling.address()).arg(forward.inputs[0].address()),
            loss: loss.arg(outputs.address()).arg(backward.deltas[backward.deltas.len() - 1].address()),
            update: update.int(network.parameter_count()).arg(sgd_argument(*sgd)).arg(backward.gradient.address()),
            forward,
            backward,
            products,
            _outputs: outputs,
        })
    }

    fn enqueue_gradient(&self, ahead: usize) -> Result<()> {
        self.gather.clone().int(ahead).enqueue()?;
        self.forward.pass.enqueue()?;
        self.loss.clone().int(ahead).enqueue()?;
        self.backward.pass.enqueue()
    }

    fn enqueue(&self, ahead: usize) -> Result<()> {
        self.enqueue_gradient(ahead)?;
        self.update.clone().int(ahead).enqueue()
    }
}

pub struct TextbookSteps(Step<Textbook>);

impl TextbookSteps {
    pub fn new(gpu: &Gpu, training: &Training, buffers: &RunBuffers) -> Result<Self> {
        Step::new(gpu, training, buffers, |kernels| Textbook::new(gpu, kernels)).map(Self)
    }
}

impl Schedule for TextbookSteps {
    fn path(&self) -> String {
        self.0.products.path()
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        (0..steps).try_for_each(|step| self.0.enqueue(step))
    }
}

pub struct GeneralSteps {
    replay: Replay,
    step: Step<General>,
}

impl GeneralSteps {
    pub fn new(gpu: &Gpu, training: &Training, precision: Precision, buffers: &RunBuffers) -> Result<Self> {
        compile_ahead(
            general::programs(&training.network, training.sgd.batch, true, precision, gpu.card()),
            gpu.card(),
        );
        let step = Step::new(gpu, training, buffers, |kernels| Ok(General::new(gpu, kernels, precision)))?;
        Ok(Self { replay: Replay::record(gpu, buffers.argument(), |ahead| step.enqueue(ahead))?, step })
    }
}

impl Schedule for GeneralSteps {
    fn path(&self) -> String {
        self.step.products.path()
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        self.replay.enqueue(steps)
    }
}
