//! Shares the tail, and any front, by samples, for a batch that is large beside the dense weights.
//!
//! An errand takes some groups through the whole network and back, and any free thread may run it. Each errand
//! has its own gradient of the front, and each thread's share of the batch its own of the tail, so the sums do
//! not depend on who ran what.

use std::ops::Range;
use std::sync::Arc;

use super::super::cost::{self, FAR_LINE, WAIT, lines};
use super::super::front::Front;
use super::super::ink::Block;
use super::grid::Grid;
use super::groups::Grouped;
use super::tiled::{Tail, Tiled};
use super::{Plan, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, share};

/// More errands to a thread would even out little more, and each adds a gradient to sum.
const MOST_ERRANDS: usize = 8;

pub struct Shares<'a> {
    front: Option<&'a Arc<Front>>,
    threads: usize,
    errands: usize,
    /// Of one thread, with a group for a wave.
    tail: Tiled<'a>,
}

impl<'a> Shares<'a> {
    pub fn new(problem: &'a Problem, threads: usize, front: Option<usize>) -> Self {
        let front = front.map(|front| &problem.fronts[front]);
        let wave = front.map_or(LINE, |front| front.group()).min(problem.batch);
        let errands = problem.batch.div_ceil(wave).min(MOST_ERRANDS * threads);
        let tail = Tiled { problem, threads: 1, wave };
        Self { front, threads: threads.min(errands), errands, tail }
    }

    /// The rows of some errands.
    fn rows(&self, errands: Range<usize>) -> Range<usize> {
        let rows = |errand| share(self.tail.problem.batch, self.tail.wave, self.errands, errand);
        rows(errands.start).start..rows(errands.end - 1).end
    }

    fn errands_of(&self, thread: usize) -> Range<usize> {
        share(self.errands, 1, self.threads, thread)
    }

    /// How the gradient of a stage's weights, over so many samples, skips zeros, and its cost.
    fn gradient(&self, index: usize, samples: usize) -> (Skip, f64) {
        let (problem, stage) = (self.tail.problem, &self.tail.problem.tail[index]);
        let block =
            Block { samples, inputs: stage.input.size(), units: stage.output.size(), line: problem.weight_line(1) };
        problem.ink(index).gradient(block, true)
    }

    pub fn cycles(&self) -> f64 {
        let Tiled { problem, wave, .. } = self.tail;
        let (errands, rows) = (self.errands_of(0).len(), self.rows(self.errands_of(0)).len());
        let size = problem.training.network.input().size();
        let loading = lines(wave, size) * (FAR_LINE / 4.0 + cost::line(rows * size));
        let front = self.front.map_or(loading, |front| front.cycles(true));
        let mut cycles = (front + self.tail.wave_cycles()) * rows.div_ceil(wave) as f64;
        let mut gradient_lines = lines(errands, self.front.map_or(0, |front| front.parameters()));
        for (index, stage) in problem.tail.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            cycles += self.gradient(index, rows).1;
            gradient_lines += lines(stage.input.size(), stage.output.size());
        }
        // Gradients are written and read, and the new weights are read.
        cycles + 2.0 * WAIT + 3.0 * gradient_lines * FAR_LINE
    }

    pub fn plan(&self) -> Plan {
        let Tiled { problem, wave, .. } = self.tail;
        let mut plan = Plan::of_one_round();
        let front = self.front.map(|front| Grouped::add_to(&mut plan, problem, front, self.threads, self.errands));
        let tail = self.tail.add_to(&mut plan, "dense layers shared by sample");
        for thread in 0..self.threads {
            for errand in self.errands_of(thread) {
                plan.errand = Some(errand);
                let all = self.rows(errand..errand + 1);
                for start in all.clone().step_by(wave) {
                    let rows = start..all.end.min(start + wave);
                    match &front {
                        Some(front) => front.forward(&mut plan, thread, &rows, &tail),
                        None => tail.load(&mut plan, thread, &rows),
                    }
                    tail.pass(&mut plan, thread, &rows);
                    if let Some(front) = &front {
                        front.backward(&mut plan, thread, &rows, (errand, start == all.start), &tail);
                    }
                }
            }
        }
        plan.errand = None;
        self.update_tail(&mut plan, &tail);
        front.iter().for_each(|front| front.update(&mut plan));
        plan
    }

    fn update_tail(&self, plan: &mut Plan, tail: &Tail) {
        let mut partials = Vec::new();
        for (index, layer, inputs, deltas) in tail.trained() {
            for (tensor, inputs) in [(&layer.weights, Some(inputs)), (&layer.biases, None)] {
                let (spacing, units) = (tensor.values.rows.len(), tensor.values.columns.len());
                let gradients = plan.matrix(self.threads * spacing, units);
                for thread in 0..self.threads {
                    let rows = self.rows(self.errands_of(thread));
                    let reads = std::iter::once(deltas).chain(inputs).map(|whole| whole.at_rows(&rows)).collect();
                    let own = gradients.at_rows(&(thread * spacing..(thread + 1) * spacing));
                    let skip = inputs.map_or(Skip::Nothing, |_| self.gradient(index, rows.len()).0);
                    plan.task(thread, &rows, Work::Gradient { skip }, reads, vec![own]);
                }
                partials.push((tensor, gradients));
            }
        }
        for (tensor, gradients) in partials {
            let (spacing, units) = (tensor.values.rows.len(), tensor.values.columns.len());
            // Each strip costs a few lines more, while the prefetcher finds it.
            let grid = Grid::best(self.threads, (spacing, 1), units, |rows, units| lines(rows + 8, units));
            for (thread, rows, units) in grid.tiles(&(0..spacing), 1, units) {
                let reads = vec![gradients.at(&(rows.start..gradients.rows.end), &units)];
                let batch = 0..self.tail.problem.batch;
                plan.task(thread, &batch, Work::SumUpdate { spacing }, reads, tensor.block(&rows, &units));
            }
        }
    }
}
