//! Shares the tail, and any front, by samples, where it costs little that each thread reads all dense weights.
//!
//! An errand takes some groups through the whole network and back, and any free thread may run it. Each errand
//! has its own gradient of the front, and the tail's is found afterwards, so the sums do not depend on who ran what.

use std::ops::Range;
use std::sync::Arc;

use super::super::cost::{self, FAR_LINE, WAIT, lines};
use super::super::front::Front;
use super::super::ink::Block;
use super::grid::Grid;
use super::groups::Grouped;
use super::tail::Tail;
use super::tiled::Tiled;
use super::{Plan, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, share};

/// More errands to a thread would even out little more, and each adds a gradient to sum.
const MOST_ERRANDS: usize = 8;

/// How the tail is updated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// Each thread finds the gradient of its share of the batch, and those cross threads.
    FromSums,
    /// Each thread updates a tile of the weights, so that inputs and deltas cross threads.
    InTiles,
}

pub struct Shares<'a> {
    update: Update,
    front: Option<&'a Arc<Front>>,
    threads: usize,
    errands: usize,
    /// Of one thread, with a group for a wave.
    tail: Tiled<'a>,
}

impl<'a> Shares<'a> {
    pub fn new(problem: &'a Problem, threads: usize, front: Option<usize>, update: Update) -> Self {
        let front = front.map(|front| &problem.fronts[front]);
        let wave = front.map_or(LINE.min(problem.batch.div_ceil(threads)), |front| front.group()).min(problem.batch);
        let errands = problem.batch.div_ceil(wave).min(MOST_ERRANDS * threads);
        let tail = Tiled { problem, threads: 1, wave };
        Self { update, front, threads: threads.min(errands), errands, tail }
    }

    /// The rows of some errands.
    fn rows(&self, errands: Range<usize>) -> Range<usize> {
        let rows = |errand| share(self.tail.problem.batch, self.tail.wave, self.errands, errand);
        rows(errands.start).start..rows(errands.end - 1).end
    }

    fn errands_of(&self, thread: usize) -> Range<usize> {
        share(self.errands, 1, self.threads, thread)
    }

    fn updaters(&self) -> Tiled<'a> {
        Tiled { threads: self.threads, ..self.tail }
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
        // Gradients are written and read, and the new weights are read.
        cycles += 3.0 * lines(errands, self.front.map_or(0, |front| front.parameters())) * FAR_LINE;
        for (index, stage) in problem.tail.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            let weights = lines(stage.input.size(), stage.output.size());
            cycles += weights * FAR_LINE;
            cycles += match self.update {
                Update::FromSums => self.gradient(index, rows).1 + 2.0 * weights * FAR_LINE,
                Update::InTiles => self.updaters().update_grid(index).cycles,
            };
        }
        cycles + 2.0 * WAIT
    }

    pub fn plan(&self) -> Plan {
        let problem = self.tail.problem;
        let mut plan = Plan::of_one_round();
        let front = self.front.map(|front| Grouped::add_to(&mut plan, problem, front, self.threads, self.errands));
        let manner = if self.update == Update::InTiles { ", updated in tiles" } else { "" };
        let tail = Tail::add_to(&mut plan, self.tail, &format!("dense layers shared by sample{manner}"));
        for thread in 0..self.threads {
            for errand in self.errands_of(thread) {
                plan.errand(true, |plan| self.pass(plan, (thread, errand), front.as_ref(), &tail));
            }
        }
        match self.update {
            Update::FromSums => self.update_from_sums(&mut plan, &tail),
            Update::InTiles => tail.shared_by(self.updaters()).update(&mut plan),
        }
        front.iter().for_each(|front| front.update(&mut plan));
        plan
    }

    /// Takes an errand's groups forward and back.
    fn pass(&self, plan: &mut Plan, (thread, errand): (usize, usize), front: Option<&Grouped>, tail: &Tail) {
        let all = self.rows(errand..errand + 1);
        for start in all.clone().step_by(self.tail.wave) {
            let rows = start..all.end.min(start + self.tail.wave);
            match front {
                Some(front) => front.forward(plan, thread, &rows, tail),
                None => tail.load(plan, thread, &rows),
            }
            tail.pass(plan, thread, &rows);
            if let Some(front) = front {
                front.backward(plan, thread, &rows, (errand, start == all.start), tail);
            }
        }
    }

    fn update_from_sums(&self, plan: &mut Plan, tail: &Tail) {
        let mut tensors = Vec::new();
        for (index, layer, inputs, deltas) in tail.trained() {
            for (tensor, inputs) in [(&layer.weights, Some(inputs)), (&layer.biases, None)] {
                let gradients = plan.matrix(self.threads * tensor.values.rows.len(), tensor.values.columns.len());
                tensors.push((index, tensor, inputs, deltas, gradients));
            }
        }
        for thread in 0..self.threads {
            let rows = self.rows(self.errands_of(thread));
            plan.errand(true, |plan| {
                for (index, tensor, inputs, deltas, gradients) in &tensors {
                    let spacing = tensor.values.rows.len();
                    let reads = std::iter::once(*deltas).chain(*inputs).map(|whole| whole.at_rows(&rows)).collect();
                    let own = gradients.at_rows(&(thread * spacing..(thread + 1) * spacing));
                    let skip = inputs.map_or(Skip::Nothing, |_| self.gradient(*index, rows.len()).0);
                    plan.task(thread, &rows, Work::Gradient { skip }, reads, vec![own]);
                }
            });
        }
        for (_, tensor, .., gradients) in tensors {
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
