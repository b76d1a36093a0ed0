//! Inference: threads take blocks of images through the whole network, and share only the weights.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::conv_stack::{Aim, ConvStack, Planes, Source, arranged};
use super::elementwise::{activate_view, sum_parts};
use super::pixels::Pixels;
use super::sparsity::{Block, InputSparsity};
use super::{conv_stack_and_head, cost, pointwise, skipping_zeros, weights};
use crate::cpu::products::{Skip, multiply};
use crate::cpu::{Buffer, LINE, Level, Matrix, Selection, SpinPool};
use crate::error::Result;
use crate::nn::{Inference, Predictor, Stage};

/// The most images in a block: whole groups and whole register tiles, and few enough to stay in cache.
const BLOCK: usize = 48;

pub struct TunedPredictor {
    model: Model,
    pool: SpinPool,
    workers: Vec<Worker>,
    block: usize,
}

struct Model {
    level: Level,
    pixels: Pixels,
    /// Of the dense head's first stage.
    skip: Skip,
    conv_stack: Option<ConvStack>,
    conv_stack_parameters: Buffer,
    /// Each stage, with its weights and biases if it has any.
    head: Vec<(Stage, Option<[Matrix; 2]>)>,
    outputs: usize,
}

#[repr(align(128))]
struct Worker {
    samples: [u32; BLOCK],
    selection: Selection,
    planes: Option<Planes>,
    /// The dense head's inputs, then each stage's outputs.
    values: Vec<Matrix>,
    /// A strip of a pointwise stage's derivatives, which inference does not use.
    slopes: Buffer,
}

impl TunedPredictor {
    pub fn new(level: Level, inference: &Inference, most_threads: usize) -> Result<Self> {
        let Inference { ref network, ref images, batch } = inference.without_dropout();
        let (conv_stack, head) = conv_stack_and_head(network);
        let conv_stacks = ConvStack::choices(level, &arranged(conv_stack)?, Aim::Inference);
        let conv_stack_cycles = |conv_stack: &ConvStack, images: usize| {
            images.div_ceil(conv_stack.group()) as f64 * conv_stack.cycles(false)
        };
        let product = |stage: &Stage| cost::product(level, batch, stage.fan_in(), stage.output.size(), 0.0);
        let cycles = head.iter().map(product).sum::<f64>()
            + conv_stacks.iter().map(|conv_stack| conv_stack_cycles(conv_stack, batch)).reduce(f64::min).unwrap_or(0.0);
        let threads = ((cycles / cost::WAKE) as usize).clamp(1, most_threads.max(1));
        let block = batch.div_ceil(threads).min(BLOCK);
        let threads = threads.min(batch.div_ceil(block));
        let conv_stack =
            conv_stacks.into_iter().min_by(|a, b| conv_stack_cycles(a, block).total_cmp(&conv_stack_cycles(b, block)));

        let widths = || super::head_widths(network);
        let workers = (0..threads).map(|_| Worker {
            samples: [0; BLOCK],
            selection: Selection::new(network.input().size()),
            planes: conv_stack.as_ref().map(|conv_stack| Planes::new(conv_stack, false)),
            values: widths().map(|width| Matrix::zeros(block, width)).collect(),
            slopes: Buffer::zeros(block * LINE),
        });
        let workers = workers.collect();
        let parameters = |stage: &Stage| [stage.fan_in(), 1].map(|rows| Matrix::zeros(rows, stage.output.size()));
        let pixels = Pixels::new(level, network, images);
        let skip = head.first().filter(|stage| conv_stack.is_none() && stage.has_parameters()).map_or(
            Skip::Nothing,
            |stage| {
                let (inputs, units, line) = (stage.input.size(), stage.output.size(), cost::line(stage.weights.len()));
                InputSparsity::of(level, &pixels, block)
                    .selecting()
                    .forward(Block { samples: block, inputs, units, line })
                    .0
            },
        );
        let model = Model {
            level,
            skip,
            pixels,
            conv_stack_parameters: Buffer::zeros(conv_stack.as_ref().map_or(0, ConvStack::parameters)),
            conv_stack,
            head: head.iter().map(|stage| (stage.clone(), stage.has_parameters().then(|| parameters(stage)))).collect(),
            outputs: network.outputs(),
        };
        Ok(Self { model, pool: SpinPool::new(threads)?, workers, block })
    }
}

impl Predictor for TunedPredictor {
    fn path(&self) -> String {
        let Model { level, skip, conv_stack, head, .. } = &self.model;
        let dense = format!("dense layers in blocks of {}{}", self.block, skipping_zeros(*skip != Skip::Nothing));
        let kernels = conv_stack.iter().map(ConvStack::describe).chain((!head.is_empty()).then_some(dense));
        super::path(kernels, *level, self.workers.len())
    }

    fn load(&mut self, parameters: &[f32]) -> Result<()> {
        let places = self.model.conv_stack.iter().flat_map(ConvStack::parameter_order);
        self.model.conv_stack_parameters.iter_mut().zip(places).for_each(|(value, place)| *value = parameters[place]);
        for (stage, matrices) in &mut self.model.head {
            for (matrix, range) in matrices.iter_mut().flatten().zip([&stage.weights, &stage.biases]) {
                weights::import(&parameters[range.clone()], matrix);
            }
        }
        Ok(())
    }

    fn predict(&mut self, images: Range<usize>, outputs: &mut [f32]) -> Result<Duration> {
        let clock = Instant::now();
        let (model, threads) = (&self.model, self.workers.len().min(images.len().div_ceil(self.block)));
        let blocks = outputs[..images.len() * model.outputs].chunks_mut(self.block * model.outputs);
        // No output depends on which thread computes it, so a thread that is delayed simply takes fewer.
        let blocks = Mutex::new(images.step_by(self.block).zip(blocks));
        let next = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.pool.broadcast(&mut self.workers[..threads], |_, worker| {
            while let Some((first, outputs)) = next() {
                worker.infer(model, first, outputs);
            }
        });
        Ok(clock.elapsed())
    }
}

impl Worker {
    fn infer(&mut self, model: &Model, first: usize, outputs: &mut [f32]) {
        let (level, rows) = (model.level, outputs.len() / model.outputs);
        self.samples = std::array::from_fn(|row| (first + row) as u32);
        let (samples, mut inputs) = (&self.samples[..rows], self.values[0].view_mut().top(rows));
        match model.conv_stack.as_ref().zip(self.planes.as_mut()) {
            None => {
                model.pixels.load(samples, (model.skip == Skip::Columns(())).then_some(&mut self.selection), inputs)
            }
            Some((conv_stack, planes)) => {
                for (row, samples) in (0..).step_by(conv_stack.group()).zip(samples.chunks(conv_stack.group())) {
                    let features = inputs.reborrow().part(row..row + samples.len(), 0..conv_stack.features());
                    conv_stack.forward(
                        planes,
                        &model.conv_stack_parameters,
                        Source::Images { pixels: &model.pixels, samples, mask_seed: 0 },
                        features,
                    );
                }
            }
        }
        for (index, (stage, parameters)) in model.head.iter().enumerate() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let (inputs, mut outputs) = (before[index].view().top(rows), after[0].view_mut().top(rows));
            match parameters {
                Some([weights, biases]) => {
                    let skip = if index == 0 { model.skip.with(&self.selection) } else { Skip::Nothing };
                    multiply(level, inputs, weights.view(), Some(biases.view()), skip, outputs.reborrow());
                }
                None => sum_parts(level, inputs, rows, outputs.reborrow()),
            }
            if let Some(op) = stage.pointwise() {
                (0..inputs.strips())
                    .for_each(|strip| pointwise::apply(level, op, outputs.strip(strip), &mut self.slopes));
            }
            activate_view(level, stage.activation, outputs);
        }
        let last = self.values[model.head.len()].view();
        for (row, outputs) in outputs.chunks_mut(model.outputs).enumerate() {
            for (strip, outputs) in outputs.chunks_mut(LINE).enumerate() {
                outputs.copy_from_slice(&last.strip(strip)[row * LINE..][..outputs.len()]);
            }
        }
    }
}
