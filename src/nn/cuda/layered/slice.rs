//! The two halves of a step: the gradient of a slice of the batch, and the update from the sum of such gradients.

use std::ops::Range;

use super::elementwise::Elementwise;
use super::general::{self, General};
use super::passes::{BackwardPass, ForwardPass, Planner};
use super::{Pass, Products, Setting};
use crate::cuda::{Address, Buffer, Gpu, Launch, Struct, compile_ahead};
use crate::error::Result;
use crate::nn::Training;
use crate::nn::cuda::layout::{WARP, adam_argument, loss_code, sgd_argument, shape_argument};
use crate::nn::cuda::trainer::RunBuffers;
use crate::target::Precision;

const PIXELS_A_THREAD: usize = 4;
const UPDATE_THREADS: usize = 256;
const LOSS_WARPS: usize = 8;

/// Divides a batch's rows as evenly as can be. A part with no row of its own gets one beyond
/// the batch, which like those beyond a short batch has no gradient.
pub fn cut(batch: usize, parts: usize) -> Vec<Range<usize>> {
    let start = |part: usize| part * (batch / parts) + part.min(batch % parts);
    (0..parts).map(|part| start(part)..start(part + 1).max(start(part) + 1)).collect()
}

/// Compiles the general path's kernels for these slices, on all the cores.
pub fn compile(training: &Training, setting: Setting, slices: &[Range<usize>]) {
    let programs = |rows: &Range<usize>| general::programs(&training.network, rows.len(), true, setting);
    compile_ahead(slices.iter().flat_map(programs).collect(), setting.card);
}

#[derive(Clone)]
pub struct Gather {
    rows: usize,
    /// `Gather` of `kernels/nn/layers.cu`.
    argument: Struct,
}

impl Gather {
    fn new(slice: [i32; 3], shape: [i32; 3], [scaling, inputs, keys]: [Address; 3]) -> Self {
        Self { rows: slice[2] as usize, argument: Struct::of([slice, shape]).field(scaling).field(inputs).field(keys) }
    }
}

/// A slice's work at one layer. Each needs the one before it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Task {
    Gather,
    Forward(usize),
    Loss,
    Backward(usize),
}

/// Some rows of each batch, with activations and a gradient of their own. That is scaled by the
/// whole batch, so the slices' gradients need only be added.
pub struct Slice<P> {
    pub tasks: Vec<Task>,
    pub products: P,
    pub forward: ForwardPass,
    pub backward: BackwardPass,
    pub gathering: Gather,
    // These two lack their last argument: how far the step lies past the run's progress.
    gather: Launch,
    loss: Launch,
}

impl Slice<General> {
    pub fn general(
        gpu: &Gpu,
        training: &Training,
        precision: Precision,
        buffers: &RunBuffers,
        slices: &[Range<usize>],
    ) -> Result<Vec<Self>> {
        let setting = Setting { precision, card: gpu.card(), is_concurrent: slices.len() > 1 };
        compile(training, setting, slices);
        let products = |kernels: &Elementwise| Ok(General::new(gpu, kernels, setting));
        slices.iter().map(|rows| Self::new(gpu, training, buffers, rows.clone(), products)).collect()
    }
}

impl<P: Products> Slice<P> {
    pub fn new(
        gpu: &Gpu,
        Training { network, images, sgd }: &Training,
        buffers: &RunBuffers,
        of_batch: Range<usize>,
        products: impl FnOnce(&Elementwise) -> Result<P>,
    ) -> Result<Self> {
        let kernels = Elementwise::load::<P>(gpu)?;
        let (mut products, run, rows) = (products(&kernels)?, buffers.argument(), of_batch.len());
        let outputs = Buffer::<f32>::zeroed(gpu, rows * network.outputs())?;
        let planner =
            Planner { network, rows, training: true, parameters: &buffers.parameters, outputs: outputs.address() };
        let forward = planner.forward(gpu, &kernels, &mut products)?;
        let backward = planner.backward(gpu, &kernels, &mut products, &forward)?;

        let slice = [sgd.batch, of_batch.start, rows].map(|count| count as i32);
        let threads = network.input().size().div_ceil(PIXELS_A_THREAD).next_multiple_of(WARP).min(1024);
        let arrays = [forward.scaling(images), forward.inputs[0].address(), forward.keys.address()];
        let gathering = Gather::new(slice, shape_argument(network.input()), arrays);
        let loss = kernels.kernel("loss_gradient")?.grid(rows.div_ceil(LOSS_WARPS), LOSS_WARPS * WARP);
        let loss = loss.arg(&run).arg(slice).int(loss_code(sgd.loss)).int(network.outputs());
        let stages = 0..network.stages().len();
        let out = [Task::Gather].into_iter().chain(stages.clone().map(Task::Forward));
        let back = stages.rev().take(backward.passes.len()).map(Task::Backward);
        Ok(Self {
            tasks: out.chain([Task::Loss]).chain(back).collect(),
            gather: kernels.kernel("gather_batch")?.grid(rows, threads).arg(&run).arg(&gathering.argument),
            gathering,
            loss: loss.arg(&outputs).arg(&backward.deltas[backward.deltas.len() - 1]),
            forward,
            backward,
            products,
        })
    }

    pub fn gradient(&self) -> Address<'_> {
        self.backward.gradient.address()
    }

    pub fn enqueue_task(&self, task: Task, ahead: usize, stream: &Gpu) -> Result<()> {
        let backward = |stage: usize| -> &Pass { &self.backward.passes[self.forward.passes.len() - 1 - stage] };
        match task {
            Task::Gather => self.gather.enqueue_on_with(stream, [ahead]),
            Task::Forward(stage) => self.forward.passes[stage].enqueue(stream),
            Task::Loss => self.loss.enqueue_on_with(stream, [ahead]),
            Task::Backward(stage) => backward(stage).enqueue(stream),
        }
    }

    pub fn enqueue(&self, ahead: usize, stream: &Gpu) -> Result<()> {
        self.tasks.iter().try_for_each(|&task| self.enqueue_task(task, ahead, stream))
    }
}

pub struct Update {
    /// It lacks its last argument, as a slice's launches do.
    launch: Launch,
}

impl Update {
    /// The gradients are added in the order given. There must be at least one.
    /// Given `next`, the update also gathers that slice for the step after it.
    pub fn new(
        gpu: &Gpu,
        kernels: &Elementwise,
        Training { network, sgd, .. }: &Training,
        buffers: &RunBuffers,
        gradients: &[Address],
        next: Option<Gather>,
    ) -> Result<Self> {
        let (count, others) = (network.parameter_count(), Buffer::of_addresses(gpu, &gradients[1..])?);
        let gradient = Struct::of([gradients[0], others.address()]).field(gradients.len() as u64 - 1);
        let (quads, next) =
            (count.div_ceil(4), next.unwrap_or_else(|| Gather::new([0; 3], [0; 3], [Address::NULL; 3])));
        let blocks = quads.div_ceil(UPDATE_THREADS).max(next.rows);
        let (name, rule) = match sgd.adam {
            Some(adam) => ("update_by_adam", Struct::of(adam_argument(*sgd, adam))),
            None => ("update_by_sgd", Struct::of(sgd_argument(*sgd))),
        };
        let launch = kernels.kernel(name)?.grid(blocks, UPDATE_THREADS).arg(quads as u64).arg(buffers.argument());
        let launch = launch.int(count).arg(rule).arg(gradient).arg(next.argument);
        Ok(Self { launch })
    }

    pub fn enqueue(&self, ahead: usize) -> Result<()> {
        self.launch.enqueue_with([ahead])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn each_row_is_in_one_slice_and_no_slice_is_empty(batch in 1..70usize, parts in 1..20usize) {
            let slices = cut(batch, parts);
            prop_assert_eq!(slices.len(), parts);
            prop_assert!(slices.iter().cloned().flatten().filter(|&row| row < batch).eq(0..batch));
            prop_assert!(slices.iter().all(|rows| ((batch / parts).max(1)..=batch.div_ceil(parts)).contains(&rows.len())));
        }
    }
}
