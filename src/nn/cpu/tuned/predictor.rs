//! Recognition: threads take blocks of images through the whole network, and share only the weights.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::elementwise::{activate_view, sum_parts};
use super::front::{ByWinners, Front, Planes, Source, arranged};
use super::ink::{Block, Ink};
use super::pixels::Pixels;
use super::{cost, front_and_tail, skipping_zeros, weights};
use crate::cpu::products::{Skip, multiply};
use crate::cpu::{Buffer, LINE, Level, Matrix, Selection, Team};
use crate::error::Result;
use crate::nn::{Inference, Predictor, Stage};

/// The most images in a block: whole groups and whole register tiles, and few enough to stay in cache.
const BLOCK: usize = 48;

pub struct TunedPredictor {
    model: Model,
    team: Team,
    workers: Vec<Worker>,
    block: usize,
}

struct Model {
    level: Level,
    pixels: Pixels,
    /// Of the tail's first stage.
    skip: Skip,
    front: Option<Front>,
    front_parameters: Buffer,
    /// Each stage, with its weights and biases if it has any.
    tail: Vec<(Stage, Option<[Matrix; 2]>)>,
    outputs: usize,
}

#[repr(align(128))]
struct Worker {
    samples: [u32; BLOCK],
    selection: Selection,
    planes: Option<Planes>,
    /// The tail's inputs, then each stage's outputs.
    values: Vec<Matrix>,
}

impl TunedPredictor {
    pub fn new(level: Level, inference: &Inference, most_threads: usize) -> Result<Self> {
        let Inference { ref network, ref images, batch } = *inference;
        let (front, tail) = front_and_tail(network);
        let fronts = Front::choices(level, &arranged(front)?, ByWinners::None);
        let front_cycles = |front: &Front, images: usize| images.div_ceil(front.group()) as f64 * front.cycles(false);
        let product = |stage: &Stage| cost::product(level, batch, stage.fan_in(), stage.output.size(), 0.0);
        let cycles = tail.iter().map(product).sum::<f64>()
            + fronts.iter().map(|front| front_cycles(front, batch)).reduce(f64::min).unwrap_or(0.0);
        let threads = ((cycles / cost::WAKE) as usize).clamp(1, most_threads.max(1));
        let block = batch.div_ceil(threads).min(BLOCK);
        let threads = threads.min(batch.div_ceil(block));
        let front = fronts.into_iter().min_by(|a, b| front_cycles(a, block).total_cmp(&front_cycles(b, block)));

        let widths = || super::tail_widths(network);
        let workers = (0..threads).map(|_| Worker {
            samples: [0; BLOCK],
            selection: Selection::new(network.input().size()),
            planes: front.as_ref().map(|front| Planes::new(front, false)),
            values: widths().map(|width| Matrix::zeros(block, width)).collect(),
        });
        let workers = workers.collect();
        let parameters = |stage: &Stage| [stage.fan_in(), 1].map(|rows| Matrix::zeros(rows, stage.output.size()));
        let pixels = Pixels::new(level, network, images);
        let skip =
            tail.first().filter(|stage| front.is_none() && stage.has_parameters()).map_or(Skip::Nothing, |stage| {
                let (inputs, units, line) = (stage.input.size(), stage.output.size(), cost::line(stage.weights.len()));
                Ink::of(level, &pixels, block).selecting().forward(Block { samples: block, inputs, units, line }).0
            });
        let model = Model {
            level,
            skip,
            pixels,
            front_parameters: Buffer::zeros(front.as_ref().map_or(0, Front::parameters)),
            front,
            tail: tail.iter().map(|stage| (stage.clone(), stage.has_parameters().then(|| parameters(stage)))).collect(),
            outputs: network.outputs(),
        };
        Ok(Self { model, team: Team::new(threads)?, workers, block })
    }
}

impl Predictor for TunedPredictor {
    fn path(&self) -> String {
        let Model { level, skip, front, tail, .. } = &self.model;
        let dense = format!("dense layers in blocks of {}{}", self.block, skipping_zeros(*skip != Skip::Nothing));
        let kernels = front.iter().map(Front::describe).chain((!tail.is_empty()).then_some(dense));
        super::path(kernels, *level, self.workers.len())
    }

    fn load(&mut self, parameters: &[f32]) -> Result<()> {
        let front = &mut *self.model.front_parameters;
        front.copy_from_slice(&parameters[..front.len()]);
        for (stage, matrices) in &mut self.model.tail {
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
        // No output depends on which thread computes it, so a thread that is held up simply takes fewer.
        let blocks = Mutex::new(images.step_by(self.block).zip(blocks));
        let next = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
        self.team.run(&mut self.workers[..threads], |_, worker| {
            while let Some((first, outputs)) = next() {
                worker.recognise(model, first, outputs);
            }
        });
        Ok(clock.elapsed())
    }
}

impl Worker {
    fn recognise(&mut self, model: &Model, first: usize, outputs: &mut [f32]) {
        let (level, rows) = (model.level, outputs.len() / model.outputs);
        self.samples = std::array::from_fn(|row| (first + row) as u32);
        let (samples, mut inputs) = (&self.samples[..rows], self.values[0].view_mut().top(rows));
        match model.front.as_ref().zip(self.planes.as_mut()) {
            None => {
                model.pixels.load(samples, (model.skip == Skip::Columns(())).then_some(&mut self.selection), inputs)
            }
            Some((front, planes)) => {
                for (row, samples) in (0..).step_by(front.group()).zip(samples.chunks(front.group())) {
                    let features = inputs.reborrow().part(row..row + samples.len(), 0..front.features());
                    front.forward(planes, &model.front_parameters, Source::Images(&model.pixels, samples), features);
                }
            }
        }
        for (index, (stage, parameters)) in model.tail.iter().enumerate() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let (inputs, mut outputs) = (before[index].view().top(rows), after[0].view_mut().top(rows));
            match parameters {
                Some([weights, biases]) => {
                    let skip = if index == 0 { model.skip.with(&self.selection) } else { Skip::Nothing };
                    multiply(level, inputs, weights.view(), Some(biases.view()), skip, outputs.reborrow());
                }
                None => sum_parts(level, inputs, rows, outputs.reborrow()),
            }
            activate_view(level, stage.activation, outputs);
        }
        let last = self.values[model.tail.len()].view();
        for (row, outputs) in outputs.chunks_mut(model.outputs).enumerate() {
            for (strip, outputs) in outputs.chunks_mut(LINE).enumerate() {
                outputs.copy_from_slice(&last.strip(strip)[row * LINE..][..outputs.len()]);
            }
        }
    }
}
