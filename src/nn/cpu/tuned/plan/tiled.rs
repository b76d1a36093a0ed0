//! The design for any network: each product is cut into a grid of tiles, a tile to a thread.
//!
//! With a front, the batch goes forward and back in waves of one group to a thread, so that a group's
//! values are still in cache for its backward pass. The update follows the last wave.

use std::ops::Range;
use std::sync::Arc;

use super::super::cost::{self, FAR_LINE, WAIT, lines};
use super::super::front::Front;
use super::builder::{Dense, Trainable};
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, Region, share};
use crate::nn::{Activation, Stage};

/// How many parts a result's rows and columns are cut into.
#[derive(Clone, Copy)]
struct Grid {
    down: usize,
    across: usize,
    cycles: f64,
}

impl Grid {
    /// The cheapest grid, by the cost of a tile's rows and columns. Rows are cut at multiples of `grain`.
    fn best(threads: usize, (rows, grain): (usize, usize), columns: usize, tile: impl Fn(usize, usize) -> f64) -> Self {
        let grids = (1..=threads.min(columns.div_ceil(LINE)))
            .flat_map(|across| [(1, across), ((threads / across).min(rows.div_ceil(grain)), across)]);
        let cost = |(down, across)| tile(share(rows, grain, down, 0).len(), share(columns, LINE, across, 0).len());
        let ((down, across), cycles) = cost::cheapest(grids.map(|grid| (grid, cost(grid))));
        Self { down, across, cycles }
    }

    /// Each tile's thread, rows and columns.
    fn tiles(self, rows: &Range<usize>, grain: usize, columns: usize) -> Vec<(usize, Range<usize>, Range<usize>)> {
        let tile = |thread| {
            let part = share(rows.len(), grain, self.down, thread / self.across);
            (
                thread,
                rows.start + part.start..rows.start + part.end,
                share(columns, LINE, self.across, thread % self.across),
            )
        };
        (0..self.down * self.across).map(tile).collect()
    }

    fn by_rows(down: usize) -> Self {
        Self { down, across: 1, cycles: 0.0 }
    }
}

pub struct Tiled<'a> {
    problem: &'a Problem<'a>,
    threads: usize,
    tail_threads: usize,
    front: Option<&'a Arc<Front>>,
    /// The samples in a wave.
    wave: usize,
}

/// The matrices of a tiled plan.
struct Parts {
    layers: Vec<Option<Dense>>,
    /// The tail's inputs, then each stage's outputs; and the gradient at each of them.
    values: Vec<Region>,
    deltas: Vec<Region>,
    front: Trainable,
    /// A strip for each thread that takes groups.
    front_gradients: Region,
}

impl<'a> Tiled<'a> {
    pub fn new(problem: &'a Problem, threads: usize, tail_threads: usize, front: Option<usize>) -> Self {
        let front = front.map(|front| &problem.fronts[front]);
        let wave = front.map_or(problem.batch, |front| problem.batch.min(threads * front.group()));
        Self { problem, threads, tail_threads, front, wave }
    }

    /// The threads among which the samples of a full wave are loaded.
    fn loaders(&self) -> usize {
        self.front.map_or(self.threads.min(self.wave), |front| self.wave.div_ceil(front.group()))
    }

    fn front_parameters(&self) -> usize {
        self.front.map_or(0, |front| front.parameters())
    }

    fn needs_backward(&self, index: usize) -> bool {
        index > 0 || self.front_parameters() > 0
    }

    fn far(&self, lines: f64) -> f64 {
        if self.tail_threads > 1 { lines * FAR_LINE } else { 0.0 }
    }

    /// The grid of a product of a wave, `depth` deep and `columns` wide, with the weights of a stage.
    fn grid(&self, depth: usize, columns: usize, forward: bool) -> Grid {
        let line = self.problem.weight_line(self.tail_threads);
        Grid::best(self.tail_threads, (self.wave, 1), columns, |rows, width| {
            let compute = cost::product(self.problem.level, rows, depth, width, line);
            // Whole rows stay with the thread that has them, and whole columns with the one that updates them.
            let values =
                if width < columns { WAIT + self.far(lines(rows, depth) + 2.0 * lines(rows, width)) } else { 0.0 };
            let weights = if forward && rows == self.wave { 0.0 } else { self.far(lines(depth, width)) };
            compute + values + weights
        })
    }

    fn forward_grid(&self, stage: &Stage) -> Grid {
        self.grid(stage.input.size(), stage.output.size(), true)
    }

    fn backward_grid(&self, stage: &Stage) -> Grid {
        self.grid(stage.output.size(), stage.input.size(), false)
    }

    fn update_grid(&self, stage: &Stage) -> Grid {
        let (problem, inputs) = (self.problem, stage.input.size());
        let line = problem.weight_line(self.tail_threads) * problem.update_factor();
        Grid::best(self.tail_threads, (inputs, LINE), stage.output.size(), |rows, units| {
            let weights = if rows == inputs { 0.5 } else { 1.0 } * lines(rows, units);
            let far = self.far(lines(problem.batch, rows) + lines(problem.batch, units) + weights);
            cost::product(problem.level, problem.batch, rows, units, line) + far
        })
    }

    pub fn cycles(&self) -> f64 {
        let Problem { batch, tail, training, .. } = *self.problem;
        let (own_rows, size) = (self.wave.div_ceil(self.loaders()), training.network.input().size());
        let mut wave = match self.front {
            Some(front) => front.cycles(true),
            None => lines(own_rows, size) * (FAR_LINE / 4.0 + cost::line(batch * size) + self.far(1.0)),
        };
        let mut step = if self.threads > 1 { 2.0 * WAIT } else { 0.0 };
        if let Some(front) = self.front.filter(|_| self.loaders() > 1) {
            step += 3.0 * lines(1, front.parameters()) * FAR_LINE;
            if self.tail_threads == 1 {
                wave += 2.0 * (WAIT + lines(self.wave, front.features()) * FAR_LINE);
            }
        }
        for (index, stage) in tail.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            wave += self.forward_grid(stage).cycles;
            wave += if self.needs_backward(index) { self.backward_grid(stage).cycles } else { 0.0 };
            step += self.update_grid(stage).cycles;
        }
        wave += lines(self.wave.div_ceil(self.tail_threads), training.network.outputs()) * 4.0 * cost::ACTIVATION;
        step + wave * batch.div_ceil(self.wave) as f64
    }

    pub fn plan(&self) -> Plan {
        let Problem { batch, tail, training, .. } = *self.problem;
        let kernels = self.front.map(|front| front.describe()).into_iter();
        let kernels = kernels.chain((!tail.is_empty()).then(|| "tiled dense layers".into())).collect();
        let mut plan = Plan { kernels, front: self.front.cloned(), rounds: vec![Vec::new()], ..Plan::default() };
        let widths = || tail.iter().map(|stage| stage.input.size()).chain([training.network.outputs()]);
        let front_lines = self.front_parameters().div_ceil(LINE);
        let parts = Parts {
            layers: plan.tail(self.problem),
            values: widths().map(|width| plan.matrix(batch, width)).collect(),
            deltas: (widths().enumerate())
                .map(|(index, width)| plan.matrix(if self.needs_backward(index) { batch } else { 0 }, width))
                .collect(),
            front: plan.trainable(self.problem, front_lines, LINE),
            front_gradients: plan.matrix(front_lines, self.loaders() * LINE),
        };
        plan.front_parameters = Some(parts.front.values.matrix);
        for first in (0..batch).step_by(self.wave) {
            let rows = first..batch.min(first + self.wave);
            self.forward(&mut plan, &parts, &rows);
            self.backward(&mut plan, &parts, &rows);
        }
        self.update(&mut plan, &parts);
        plan
    }

    /// Each loader's thread and rows.
    fn groups(&self, wave: &Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        Grid::by_rows(self.loaders()).tiles(wave, 1, 1).into_iter().map(|(thread, rows, _)| (thread, rows))
    }

    /// The grid for work that takes whole rows.
    fn row_grid(&self) -> Grid {
        Grid::by_rows(self.tail_threads.min(self.wave))
    }

    fn forward(&self, plan: &mut Plan, parts: &Parts, wave: &Range<usize>) {
        for (thread, rows) in self.groups(wave) {
            let (work, reads) = match self.front {
                Some(_) => (Work::FrontForward, vec![parts.front.values.clone()]),
                None => (Work::Load { sparse: false }, vec![]),
            };
            plan.task(thread, &rows, work, reads, vec![parts.values[0].at_rows(&rows)]);
        }
        for (index, (stage, layer)) in self.problem.tail.iter().zip(&parts.layers).enumerate() {
            let grid = if layer.is_some() { self.forward_grid(stage) } else { self.row_grid() };
            for (thread, rows, units) in grid.tiles(wave, 1, stage.output.size()) {
                let (mut reads, activation) = (vec![parts.values[index].at_rows(&rows)], stage.activation);
                let work = match layer {
                    Some(Dense { weights, biases }) => {
                        reads.extend([weights.values.at_columns(&units), biases.values.at_columns(&units)]);
                        Work::Forward { sparse: false, activation }
                    }
                    None => Work::SumForward { spacing: rows.len(), activation },
                };
                plan.task(thread, &rows, work, reads, vec![parts.values[index + 1].at(&rows, &units)]);
            }
        }
    }

    fn backward(&self, plan: &mut Plan, parts: &Parts, wave: &Range<usize>) {
        let tail = self.problem.tail;
        // The front takes deltas back through its own last activation.
        let giving = |index: usize| index.checked_sub(1).map_or(Activation::Identity, |stage| tail[stage].activation);
        for (thread, rows, _) in self.row_grid().tiles(wave, 1, 1) {
            let work = Work::Loss { counted: 0..rows.len(), activation: giving(tail.len()) };
            let (outputs, deltas) = (parts.values[tail.len()].at_rows(&rows), parts.deltas[tail.len()].at_rows(&rows));
            plan.task(thread, &rows, work, vec![outputs], vec![deltas]);
        }
        for index in (0..tail.len()).rev().filter(|&index| self.needs_backward(index)) {
            let (stage, layer, activation) = (&tail[index], &parts.layers[index], giving(index));
            let grid = if layer.is_some() { self.backward_grid(stage) } else { self.row_grid() };
            for (thread, rows, inputs) in grid.tiles(wave, 1, stage.input.size()) {
                let mut reads = vec![parts.deltas[index + 1].at_rows(&rows)];
                reads.extend(layer.iter().map(|layer| layer.weights.values.at_rows(&inputs)));
                reads.push(parts.values[index].at(&rows, &inputs));
                let work = match layer {
                    Some(_) => Work::Backward { activation },
                    None => Work::SumBackward { spacing: rows.len(), activation },
                };
                plan.task(thread, &rows, work, reads, vec![parts.deltas[index].at(&rows, &inputs)]);
            }
        }
        for (thread, rows) in self.groups(wave).filter(|(_, rows)| !rows.is_empty()) {
            let reads = vec![parts.front.values.clone(), parts.deltas[0].at_rows(&rows)];
            let gradient = parts.front_gradients.at_columns(&(thread * LINE..(thread + 1) * LINE));
            plan.task(thread, &rows, Work::FrontBackward { first: wave.start == 0 }, reads, vec![gradient]);
        }
    }

    fn update(&self, plan: &mut Plan, parts: &Parts) {
        let batch = 0..self.problem.batch;
        for (index, (stage, layer)) in self.problem.tail.iter().zip(&parts.layers).enumerate() {
            let Some(layer) = layer else { continue };
            let deltas = &parts.deltas[index + 1];
            for (thread, inputs, units) in
                self.update_grid(stage).tiles(&(0..stage.input.size()), LINE, stage.output.size())
            {
                let reads = vec![parts.values[index].at_columns(&inputs), deltas.at_columns(&units)];
                plan.task(thread, &batch, Work::Update { sparse: false }, reads, layer.weights.block(&inputs, &units));
                if inputs.end == stage.input.size() {
                    plan.update_biases(thread, layer, deltas, &units);
                }
            }
        }
        for thread in 0..self.loaders() {
            let lines = share(parts.front_gradients.rows.len(), 2, self.loaders(), thread);
            let reads = vec![parts.front_gradients.at_rows(&lines)];
            plan.task(thread, &batch, Work::FrontUpdate, reads, parts.front.block(&lines, &(0..LINE)));
        }
    }
}
