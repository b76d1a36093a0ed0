//! Performs the tasks of a plan.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::conv_stack::{ConvStack, Planes, Source};
use super::descent::{self, Descent};
use super::elementwise::{activate_view, apply_slope_view, place_columns, sum_parts, sum_runs};
use super::loss::{self, Wanted};
use super::pixels::Pixels;
use super::plan::{Job, Work};
use super::pointwise::{self, Draw};
use crate::cpu::products::{Skip, TransposeScratch, multiply, multiply_transposed};
use crate::cpu::{LINE, Level, Matrix, Operands, Selection, States, prefetch};
use crate::nn::dropout::Mask;
use crate::nn::{Sgd, Steps, Training};

/// Images are fetched a step ahead only up to this many bytes; more would push the weights out.
const PREFETCHED_BYTES: usize = 64 << 10;

/// What all threads share during a call.
pub struct Context<'a> {
    pub level: Level,
    pub sgd: Sgd,
    pub steps: Steps<'a>,
    /// Adam's, for each step.
    pub corrections: &'a [[f32; 2]],
    pub pixels: &'a Pixels,
    pub loss_sums: &'a [LossSum],
}

/// A sum of losses, on cache lines of its own. The schedule orders the tasks that add to it.
#[derive(Default)]
#[repr(align(128))]
pub struct LossSum(AtomicU64);

impl LossSum {
    fn add(&self, loss: f64) {
        self.0.store((f64::from_bits(self.0.load(Relaxed)) + loss).to_bits(), Relaxed);
    }

    pub fn take(&mut self) -> f64 {
        f64::from_bits(std::mem::take(self.0.get_mut()))
    }
}

/// One thread's own state, on cache lines of its own.
#[repr(align(128))]
pub struct Worker {
    selection: Selection,
    transposes: TransposeScratch,
    conv_stacks: Vec<(Arc<ConvStack>, Planes)>,
    /// The input that a bias multiplies.
    ones: Matrix,
    labels: Vec<u32>,
    masks: Vec<Mask>,
}

impl Context<'_> {
    /// The samples in some rows of a step's batch, which may be short or beyond the last.
    fn samples(&self, step: usize, rows: &Range<usize>) -> &[u32] {
        let place = |row: usize| self.steps.order.len().min(step * self.sgd.batch + row);
        &self.steps.order[place(rows.start)..place(rows.end)]
    }

    fn descent(&self, step: usize) -> Descent {
        Descent::new(self.sgd, self.steps.rates[step], self.corrections.get(step).copied())
    }

    /// Shuffled samples come from main memory, which takes as long as a small step.
    fn prefetch(&self, step: usize, rows: &Range<usize>) {
        let (images, size) = (&self.pixels.images, self.pixels.images.sample_bytes());
        for &sample in self.samples(step, rows).iter().take(PREFETCHED_BYTES / size) {
            prefetch(&images.bytes()[sample as usize * size..][..size]);
            prefetch(&images.labels()[sample as usize..][..1]);
        }
    }
}

impl Worker {
    pub fn new(training: &Training, conv_stacks: &[Arc<ConvStack>]) -> Self {
        let (network, batch) = (&training.network, training.sgd.batch);
        let widest = super::conv_stack_and_head(network).1.iter().map(|stage| stage.output.size()).max();
        let mut ones = Matrix::zeros(batch, 1);
        ones.view_mut().strip(0).fill(1.0);
        Self {
            selection: Selection::new(network.input().size()),
            transposes: TransposeScratch::new(widest.unwrap_or(0)),
            conv_stacks: conv_stacks
                .iter()
                .map(|conv_stack| (conv_stack.clone(), Planes::new(conv_stack, true)))
                .collect(),
            ones,
            labels: Vec::with_capacity(batch + 2 * LINE),
            masks: Vec::with_capacity(batch + 2 * LINE),
        }
    }

    pub fn clear(&mut self) {
        self.conv_stacks.iter_mut().for_each(|(_, planes)| planes.clear());
    }

    pub fn perform(&mut self, context: &Context, step: usize, job: &Job, mut operands: Operands) {
        let Context { level, sgd, pixels, .. } = *context;
        let samples = context.samples(step, &job.rows);
        let rows = samples.len();
        match job.work {
            // A short batch may leave a thread no samples, and its gradient must then be zero.
            Work::ConvStackBackward { overwrite: true, .. } if rows == 0 => operands.write().strip(0).fill(0.0),
            Work::Gradient { skip } => {
                let (deltas, inputs) = (operands.read().top(rows), operands.try_read().unwrap_or(self.ones.view()));
                descent::gradient(level, (inputs.top(rows), deltas), skip.with(&self.selection), operands.write());
            }
            _ if rows == 0 => {}
            Work::Prefetch => context.prefetch(step + 1, &job.rows),
            Work::Load { select } => {
                pixels.load(samples, select.then_some(&mut self.selection), operands.write().top(rows));
            }
            Work::Forward { skip, activation } => {
                let (inputs, weights, biases) = (operands.read().top(rows), operands.read(), operands.try_read());
                let mut outputs = operands.write().top(rows);
                multiply(level, inputs, weights, biases, skip.with(&self.selection), outputs.reborrow());
                activate_view(level, activation, outputs);
            }
            Work::SumForward { spacing, activation } => {
                let mut outputs = operands.write().top(rows);
                sum_parts(level, operands.read(), spacing, outputs.reborrow());
                activate_view(level, activation, outputs);
            }
            Work::SumRuns { spacing, ref runs, activation } => {
                let mut outputs = operands.write().top(rows);
                sum_runs(level, operands.read(), spacing, runs, outputs.reborrow());
                activate_view(level, activation, outputs);
            }
            Work::Pointwise { op, layer, first, activation } => {
                let inputs = operands.read().top(rows);
                let (mut outputs, mut slopes) = (operands.write().top(rows), operands.write().top(rows));
                if let Some(draw) = Draw::of(op) {
                    self.masks.clear();
                    self.masks.extend(samples.iter().map(|&sample| Mask::new(context.steps.mask_seed, sample, layer)));
                    draw.rows(level, &self.masks, first, &mut slopes);
                }
                for strip in 0..inputs.strips() {
                    outputs.strip(strip).copy_from_slice(inputs.strip(strip));
                    pointwise::apply(level, op, outputs.strip(strip), slopes.strip(strip));
                }
                activate_view(level, activation, outputs);
            }
            Work::PointwiseBackward { activation } => {
                let (deltas, slopes, mut back) =
                    (operands.read().top(rows), operands.read().top(rows), operands.write().top(rows));
                for strip in 0..deltas.strips() {
                    back.strip(strip).copy_from_slice(deltas.strip(strip));
                    pointwise::go_back(level, slopes.strip(strip), back.strip(strip));
                }
                apply_slope_view(level, activation, operands.read().top(rows), back);
            }
            Work::Loss { ref counted, activation } => {
                let (outputs, mut deltas) = (operands.read().top(rows), operands.write().top(rows));
                let batch = context.samples(step, &(0..sgd.batch)).len();
                self.labels.clear();
                self.labels.extend(samples.iter().map(|&sample| pixels.images.labels()[sample as usize]));
                let wanted = match pixels.images.targets() {
                    Some(targets) => Wanted::Targets(targets, samples),
                    None => Wanted::Labels(sgd.loss, &self.labels),
                };
                let loss = loss::gradient(level, outputs, wanted, batch, counted.clone(), deltas.reborrow());
                context.loss_sums[job.loss_slot].add(loss);
                apply_slope_view(level, activation, outputs, deltas);
            }
            Work::Backward { activation } => {
                let (deltas, weights, mut back) =
                    (operands.read().top(rows), operands.read(), operands.write().top(rows));
                multiply_transposed(level, deltas, weights, &mut self.transposes, back.reborrow());
                if let Some(inputs) = operands.try_read() {
                    apply_slope_view(level, activation, inputs.top(rows), back);
                }
            }
            Work::SumBackward { spacing, activation } => {
                let mut deltas = operands.write().top(rows);
                sum_parts(level, operands.read(), spacing, deltas.reborrow());
                apply_slope_view(level, activation, operands.read().top(rows), deltas);
            }
            Work::Update { skip } => {
                let (factors, skip) =
                    ((operands.read().top(rows), operands.read().top(rows)), skip.with(&self.selection));
                context.descent(step).update_dense(level, factors, skip, operands.write(), states(&mut operands));
            }
            Work::UpdateBiases => {
                let factors = (self.ones.view().top(rows), operands.read().top(rows));
                context.descent(step).update_dense(
                    level,
                    factors,
                    Skip::Nothing,
                    operands.write(),
                    states(&mut operands),
                );
            }
            Work::SumUpdate { spacing } => {
                let (gradients, mut weights, mut states) = (operands.read(), operands.write(), states(&mut operands));
                for strip in 0..gradients.strips() {
                    let parts = gradients.strip(strip).chunks(spacing * LINE);
                    context.descent(step).update_strip(level, parts, strip, &mut weights, &mut states);
                }
            }
            Work::ConvStackForward { slot } => {
                let ((conv_stack, planes), parameters) = (&mut self.conv_stacks[slot], operands.read().strip(0));
                let source = operands.try_read().map(|inputs| Source::Planes(inputs.strip(0))).unwrap_or_else(|| {
                    context.prefetch(step + 1, &job.rows);
                    Source::Images { pixels, samples, mask_seed: context.steps.mask_seed }
                });
                let result = if conv_stack.gives_planes() { operands.write() } else { operands.write().top(rows) };
                conv_stack.forward(planes, parameters, source, result);
            }
            Work::Join => {
                let (mut features, mut first) = (operands.write().top(rows), 0);
                while let Some(part) = operands.try_read() {
                    place_columns(part, first, &mut features);
                    first += part.columns();
                }
            }
            Work::ConvStackBackward { slot, overwrite, first_feature } => {
                let ((conv_stack, planes), parameters) = (&mut self.conv_stacks[slot], operands.read().strip(0));
                let deltas = if conv_stack.gives_planes() { operands.read() } else { operands.read().top(rows) };
                let (mut gradient, mut at_inputs) = (operands.write(), operands.try_write());
                if overwrite {
                    gradient.strip(0).fill(0.0);
                }
                conv_stack.take_deltas(planes, deltas, first_feature);
                conv_stack.backward(
                    planes,
                    parameters,
                    gradient.strip(0),
                    at_inputs.as_mut().map(|view| view.strip(0)),
                );
            }
            Work::FrontUpdate => {
                let (gradients, mut parameters, mut states) =
                    (operands.read(), operands.write(), states(&mut operands));
                let parts = (0..gradients.strips()).map(|strip| gradients.strip(strip));
                context.descent(step).update_strip(level, parts, 0, &mut parameters, &mut states);
            }
        }
    }
}

/// The writes that follow an update's weights.
fn states<'a>(operands: &mut Operands<'a>) -> States<'a> {
    [operands.try_write(), operands.try_write()]
}
