//! The way to share any tail: each product is cut into a grid of tiles, a tile to a thread.
//!
//! The batch goes forward and back in one wave or several. The update follows the last.

use std::ops::Range;

use super::super::cost::{self, FAR_LINE, exchange, lines};
use super::super::ink::Block;
use super::super::tail_widths;
use super::builder::Dense;
use super::grid::Grid;
use super::{Plan, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, Region};
use crate::nn::{Activation, Stage};

pub const NAME: &str = "tiled dense layers";

/// The cost of a step of a network that is all tail.
pub fn cycles(problem: &Problem, threads: usize) -> f64 {
    let (tiled, size) = (Tiled { problem, threads, wave: problem.batch }, problem.training.network.input().size());
    let line = FAR_LINE / 4.0 + cost::line(problem.batch * size) + tiled.far(1.0);
    lines(problem.batch.div_ceil(threads), size) * line + tiled.cycles()
}

pub fn plan(problem: &Problem, threads: usize) -> Plan {
    let (mut plan, batch) = (Plan::of_one_round(), 0..problem.batch);
    let tail = Tiled { problem, threads, wave: problem.batch }.add_to(&mut plan, NAME);
    for (thread, rows, _) in Grid::by_rows(threads).tiles(&batch, 1, 1) {
        tail.load(&mut plan, thread, &rows);
    }
    tail.pass(&mut plan, 0, &batch);
    tail.update(&mut plan);
    plan
}

#[derive(Clone, Copy)]
pub struct Tiled<'a> {
    pub problem: &'a Problem<'a>,
    pub threads: usize,
    /// The samples in a wave.
    pub wave: usize,
}

/// A tiled tail with its matrices.
pub struct Tail<'a> {
    tiled: Tiled<'a>,
    layers: Vec<Option<Dense>>,
    /// The inputs, then each stage's outputs; and the gradient at each of them.
    values: Vec<Region>,
    deltas: Vec<Region>,
}

impl<'a> Tiled<'a> {
    fn needs_backward(self, index: usize) -> bool {
        index > 0 || self.problem.front.iter().any(Stage::has_parameters)
    }

    fn far(self, lines: f64) -> f64 {
        if self.threads > 1 { lines * FAR_LINE } else { 0.0 }
    }

    /// How a tile of a stage's outputs skips zeros, and its cost.
    fn forward(self, index: usize, samples: usize, units: usize) -> (Skip, f64) {
        let (inputs, line) = (self.problem.tail[index].input.size(), self.problem.weight_line(self.threads));
        self.problem.ink(index).forward(Block { samples, inputs, units, line })
    }

    /// The same for the update of a tile of its weights.
    fn update(self, index: usize, inputs: usize, units: usize) -> (Skip, f64) {
        let (problem, samples) = (self.problem, self.problem.batch);
        let line = problem.weight_line(self.threads) * problem.update_factor();
        problem.ink(index).gradient(Block { samples, inputs, units, line }, problem.has_velocity)
    }

    /// The grid of a product of a wave with the weights of a stage, `depth` deep and `columns` wide.
    fn grid(self, (depth, columns): (usize, usize), forward: bool, compute: impl Fn(usize, usize) -> f64) -> Grid {
        Grid::best(self.threads, (self.wave, 1), columns, |rows, width| {
            // Whole rows stay with the thread that has them, and whole columns with the one that updates them.
            let values = if width < columns {
                exchange(self.threads) + self.far(lines(rows, depth) + 2.0 * lines(rows, width))
            } else {
                0.0
            };
            let weights = if forward && rows == self.wave { 0.0 } else { self.far(lines(depth, width)) };
            compute(rows, width) + values + weights
        })
    }

    fn forward_grid(self, index: usize) -> Grid {
        let stage = &self.problem.tail[index];
        self.grid((stage.input.size(), stage.output.size()), true, |rows, units| self.forward(index, rows, units).1)
    }

    fn backward_grid(self, stage: &Stage) -> Grid {
        let (units, line) = (stage.output.size(), self.problem.weight_line(self.threads));
        let compute = |rows, inputs| cost::product(self.problem.level, rows, units, inputs, line);
        self.grid((units, stage.input.size()), false, compute)
    }

    fn update_grid(self, index: usize) -> Grid {
        let (problem, stage) = (self.problem, &self.problem.tail[index]);
        let inputs = stage.input.size();
        Grid::best(self.threads, (inputs, LINE), stage.output.size(), |rows, units| {
            let weights = if rows == inputs { 0.5 } else { 1.0 } * lines(rows, units);
            let far = self.far(lines(problem.batch, rows) + lines(problem.batch, units) + weights);
            self.update(index, rows, units).1 + far
        })
    }

    /// The cost of taking a wave forward and back.
    pub fn wave_cycles(self) -> f64 {
        let Problem { tail, training, .. } = *self.problem;
        let mut wave = lines(self.wave.div_ceil(self.threads), training.network.outputs()) * 4.0 * cost::ACTIVATION;
        for (index, stage) in tail.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            wave += self.forward_grid(index).cycles;
            wave += if self.needs_backward(index) { self.backward_grid(stage).cycles } else { 0.0 };
        }
        wave
    }

    /// The cost of the tail in a step.
    pub fn cycles(self) -> f64 {
        let trained = self.problem.tail.iter().enumerate().filter(|(_, stage)| stage.has_parameters());
        let update: f64 = trained.map(|(index, _)| self.update_grid(index).cycles).sum();
        self.wave_cycles() * self.problem.batch.div_ceil(self.wave) as f64 + update + 2.0 * exchange(self.threads)
    }

    pub fn add_to(self, plan: &mut Plan, name: &str) -> Tail<'a> {
        let Problem { batch, tail, training, .. } = *self.problem;
        plan.kernels.extend((!tail.is_empty()).then(|| name.into()));
        let widths = || tail_widths(&training.network);
        let delta_rows = |index| if self.needs_backward(index) { batch } else { 0 };
        Tail {
            tiled: self,
            layers: plan.tail(self.problem),
            values: widths().map(|width| plan.matrix(batch, width)).collect(),
            deltas: widths().enumerate().map(|(index, width)| plan.matrix(delta_rows(index), width)).collect(),
        }
    }
}

impl Tail<'_> {
    pub fn inputs(&self) -> &Region {
        &self.values[0]
    }

    /// The gradient at the inputs, if the front has parameters.
    pub fn input_deltas(&self) -> &Region {
        &self.deltas[0]
    }

    /// For a network with no front.
    pub fn load(&self, plan: &mut Plan, thread: usize, rows: &Range<usize>) {
        plan.task(thread, rows, Work::Load { select: false }, vec![], vec![self.inputs().at_rows(rows)]);
    }

    /// Each layer with parameters: its place in the tail, its inputs and the gradient at its outputs.
    pub(super) fn trained(&self) -> impl Iterator<Item = (usize, &Dense, &Region, &Region)> {
        let layers = self.layers.iter().enumerate();
        layers.filter_map(|(index, layer)| Some((index, layer.as_ref()?, &self.values[index], &self.deltas[index + 1])))
    }

    /// Adds the tasks that take a wave forward and back, on the threads from `first` on.
    pub fn pass(&self, plan: &mut Plan, first: usize, wave: &Range<usize>) {
        let Self { tiled, layers, values, deltas } = self;
        let (tail, by_rows) = (tiled.problem.tail, Grid::by_rows(tiled.threads.min(tiled.wave)));
        for (index, (stage, layer)) in tail.iter().zip(layers).enumerate() {
            let grid = if layer.is_some() { tiled.forward_grid(index) } else { by_rows };
            for (thread, rows, units) in grid.tiles(wave, 1, stage.output.size()) {
                let (mut reads, activation) = (vec![values[index].at_rows(&rows)], stage.activation);
                let work = match layer {
                    Some(Dense { weights, biases }) => {
                        reads.extend([weights.values.at_columns(&units), biases.values.at_columns(&units)]);
                        Work::Forward { skip: tiled.forward(index, rows.len(), units.len()).0, activation }
                    }
                    None => Work::SumForward { spacing: rows.len(), activation },
                };
                plan.task(first + thread, &rows, work, reads, vec![values[index + 1].at(&rows, &units)]);
            }
        }
        // The front takes deltas back through its own last activation.
        let giving = |index: usize| index.checked_sub(1).map_or(Activation::Identity, |stage| tail[stage].activation);
        for (thread, rows, _) in by_rows.tiles(wave, 1, 1) {
            let work = Work::Loss { counted: 0..rows.len(), activation: giving(tail.len()) };
            plan.task(
                first + thread,
                &rows,
                work,
                vec![values[tail.len()].at_rows(&rows)],
                vec![deltas[tail.len()].at_rows(&rows)],
            );
        }
        for index in (0..tail.len()).rev().filter(|&index| tiled.needs_backward(index)) {
            let (stage, layer, activation) = (&tail[index], &layers[index], giving(index));
            let grid = if layer.is_some() { tiled.backward_grid(stage) } else { by_rows };
            for (thread, rows, inputs) in grid.tiles(wave, 1, stage.input.size()) {
                let mut reads = vec![deltas[index + 1].at_rows(&rows)];
                reads.extend(layer.iter().map(|layer| layer.weights.values.at_rows(&inputs)));
                reads.push(values[index].at(&rows, &inputs));
                let work = match layer {
                    Some(_) => Work::Backward { activation },
                    None => Work::SumBackward { spacing: rows.len(), activation },
                };
                plan.task(first + thread, &rows, work, reads, vec![deltas[index].at(&rows, &inputs)]);
            }
        }
    }

    pub fn update(&self, plan: &mut Plan) {
        let batch = 0..self.tiled.problem.batch;
        for (index, (stage, layer)) in self.tiled.problem.tail.iter().zip(&self.layers).enumerate() {
            let Some(layer) = layer else { continue };
            let (deltas, all_inputs) = (&self.deltas[index + 1], 0..stage.input.size());
            for (thread, inputs, units) in self.tiled.update_grid(index).tiles(&all_inputs, LINE, stage.output.size()) {
                let reads = vec![self.values[index].at_columns(&inputs), deltas.at_columns(&units)];
                let work = Work::Update { skip: self.tiled.update(index, inputs.len(), units.len()).0 };
                plan.task(thread, &batch, work, reads, layer.weights.block(&inputs, &units));
                if inputs.end == all_inputs.end {
                    plan.update_biases(thread, layer, deltas, &units);
                }
            }
        }
    }
}
