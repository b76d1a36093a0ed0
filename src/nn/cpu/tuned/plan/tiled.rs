//! The way to share any tail: each product is cut into a grid of tiles, a tile to a thread.
//!
//! The batch goes forward and back in one wave or several. The update follows the last.

use std::ops::Range;

use super::super::cost::{self, FAR_LINE, exchange, lines};
use super::super::tail_widths;
use super::builder::Dense;
use super::grid::Grid;
use super::{Plan, Problem, Work};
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

    /// The grid of a product of a wave, `depth` deep and `columns` wide, with the weights of a stage.
    fn grid(self, depth: usize, columns: usize, forward: bool) -> Grid {
        let line = self.problem.weight_line(self.threads);
        Grid::best(self.threads, (self.wave, 1), columns, |rows, width| {
            let compute = cost::product(self.problem.level, rows, depth, width, line);
            // Whole rows stay with the thread that has them, and whole columns with the one that updates them.
            let values = if width < columns {
                exchange(self.threads) + self.far(lines(rows, depth) + 2.0 * lines(rows, width))
            } else {
                0.0
            };
            let weights = if forward && rows == self.wave { 0.0 } else { self.far(lines(depth, width)) };
            compute + values + weights
        })
    }

    fn forward_grid(self, stage: &Stage) -> Grid {
        self.grid(stage.input.size(), stage.output.size(), true)
    }

    fn backward_grid(self, stage: &Stage) -> Grid {
        self.grid(stage.output.size(), stage.input.size(), false)
    }

    fn update_grid(self, stage: &Stage) -> Grid {
        let (problem, inputs) = (self.problem, stage.input.size());
        let line = problem.weight_line(self.threads) * problem.update_factor();
        Grid::best(self.threads, (inputs, LINE), stage.output.size(), |rows, units| {
            let weights = if rows == inputs { 0.5 } else { 1.0 } * lines(rows, units);
            let far = self.far(lines(problem.batch, rows) + lines(problem.batch, units) + weights);
            cost::product(problem.level, problem.batch, rows, units, line) + far
        })
    }

    /// The cost of taking a wave forward and back.
    pub fn wave_cycles(self) -> f64 {
        let Problem { tail, training, .. } = *self.problem;
        let mut wave = lines(self.wave.div_ceil(self.threads), training.network.outputs()) * 4.0 * cost::ACTIVATION;
        for (index, stage) in tail.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            wave += self.forward_grid(stage).cycles;
            wave += if self.needs_backward(index) { self.backward_grid(stage).cycles } else { 0.0 };
        }
        wave
    }

    /// The cost of the tail in a step.
    pub fn cycles(self) -> f64 {
        let trained = self.problem.tail.iter().filter(|stage| stage.has_parameters());
        let update: f64 = trained.map(|stage| self.update_grid(stage).cycles).sum();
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
        plan.task(thread, rows, Work::Load { sparse: false }, vec![], vec![self.inputs().at_rows(rows)]);
    }

    /// Each layer with parameters, its inputs and the gradient at its outputs.
    pub(super) fn trained(&self) -> impl Iterator<Item = (&Dense, &Region, &Region)> {
        let layers = self.layers.iter().zip(&self.values).zip(&self.deltas[1..]);
        layers.filter_map(|((layer, inputs), deltas)| Some((layer.as_ref()?, inputs, deltas)))
    }

    /// Adds the tasks that take a wave forward and back, on the threads from `first` on.
    pub fn pass(&self, plan: &mut Plan, first: usize, wave: &Range<usize>) {
        let Self { tiled, layers, values, deltas } = self;
        let (tail, by_rows) = (tiled.problem.tail, Grid::by_rows(tiled.threads.min(tiled.wave)));
        for (index, (stage, layer)) in tail.iter().zip(layers).enumerate() {
            let grid = if layer.is_some() { tiled.forward_grid(stage) } else { by_rows };
            for (thread, rows, units) in grid.tiles(wave, 1, stage.output.size()) {
                let (mut reads, activation) = (vec![values[index].at_rows(&rows)], stage.activation);
                let work = match layer {
                    Some(Dense { weights, biases }) => {
                        reads.extend([weights.values.at_columns(&units), biases.values.at_columns(&units)]);
                        Work::Forward { sparse: false, activation }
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
            for (thread, inputs, units) in self.tiled.update_grid(stage).tiles(&all_inputs, LINE, stage.output.size()) {
                let reads = vec![self.values[index].at_columns(&inputs), deltas.at_columns(&units)];
                plan.task(thread, &batch, Work::Update { sparse: false }, reads, layer.weights.block(&inputs, &units));
                if inputs.end == all_inputs.end {
                    plan.update_biases(thread, layer, deltas, &units);
                }
            }
        }
    }
}
