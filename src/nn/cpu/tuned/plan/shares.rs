//! Shares the dense head, and any conv stack, by samples, where it costs little that each thread reads all dense
//! weights.
//!
//! A chunk of the batch goes through the whole network and back as one stealable task. Each chunk
//! has its own gradient of the conv stack, and the dense head's is found afterwards, so the sums do not depend on who
//! ran what.

use std::ops::Range;
use std::sync::Arc;

use super::super::conv_stack::ConvStack;
use super::super::cost::{self, REMOTE_LINE, WAIT, lines};
use super::super::sparsity::Block;
use super::grid::Grid;
use super::groups::Grouped;
use super::head::DenseHead;
use super::tiled::Tiled;
use super::{Plan, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, share};

/// More chunks to a thread would even out little more, and each adds a gradient to sum.
const MOST_CHUNKS: usize = 8;

/// How the dense head is updated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// Each thread finds the gradient of its share of the batch, and those cross threads.
    FromSums,
    /// Each thread updates a tile of the weights, so that inputs and deltas cross threads.
    InTiles,
}

pub struct Shares<'a> {
    update: Update,
    conv_stack: Option<&'a Arc<ConvStack>>,
    threads: usize,
    chunks: usize,
    /// Of one thread, with a group for a wave.
    head: Tiled<'a>,
}

impl<'a> Shares<'a> {
    pub fn new(problem: &'a Problem, threads: usize, conv_stack: Option<usize>, update: Update) -> Self {
        let conv_stack = conv_stack.map(|conv_stack| &problem.conv_stacks[conv_stack]);
        let wave = conv_stack
            .map_or(LINE.min(problem.batch.div_ceil(threads)), |conv_stack| conv_stack.group())
            .min(problem.batch);
        let chunks = problem.batch.div_ceil(wave).min(MOST_CHUNKS * threads);
        let head = Tiled { problem, threads: 1, wave };
        Self { update, conv_stack, threads: threads.min(chunks), chunks, head }
    }

    /// The rows of some chunks.
    fn rows(&self, chunks: Range<usize>) -> Range<usize> {
        let rows = |chunk| share(self.head.problem.batch, self.head.wave, self.chunks, chunk);
        rows(chunks.start).start..rows(chunks.end - 1).end
    }

    fn chunks_of(&self, thread: usize) -> Range<usize> {
        share(self.chunks, 1, self.threads, thread)
    }

    fn updaters(&self) -> Tiled<'a> {
        Tiled { threads: self.threads, ..self.head }
    }

    /// How the gradient of a stage's weights, over so many samples, skips zeros, and its cost.
    fn gradient(&self, index: usize, samples: usize) -> (Skip, f64) {
        let (problem, stage) = (self.head.problem, &self.head.problem.head[index]);
        let block =
            Block { samples, inputs: stage.input.size(), units: stage.output.size(), line: problem.weight_line(1) };
        problem.sparsity(index).gradient(block, true)
    }

    pub fn cycles(&self) -> f64 {
        let Tiled { problem, wave, .. } = self.head;
        let (chunks, rows) = (self.chunks_of(0).len(), self.rows(self.chunks_of(0)).len());
        let size = problem.training.network.input().size();
        let loading = lines(wave, size) * (REMOTE_LINE / 4.0 + cost::line(rows * size));
        let conv_stack = self.conv_stack.map_or(loading, |conv_stack| conv_stack.cycles(true));
        let mut cycles = (conv_stack + self.head.wave_cycles()) * rows.div_ceil(wave) as f64;
        // Gradients are written and read, and the new weights are read.
        cycles += 3.0 * lines(chunks, self.conv_stack.map_or(0, |conv_stack| conv_stack.parameters())) * REMOTE_LINE;
        for (index, stage) in problem.head.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            let weights = lines(stage.input.size(), stage.output.size());
            cycles += weights * REMOTE_LINE;
            cycles += match self.update {
                Update::FromSums => {
                    let optimising = problem.optimising(stage.input.size(), stage.output.size()) / self.threads as f64;
                    self.gradient(index, rows).1 + 2.0 * weights * REMOTE_LINE + optimising
                }
                Update::InTiles => self.updaters().update_grid(index).cycles,
            };
        }
        cycles + 2.0 * WAIT
    }

    pub fn plan(&self) -> Plan {
        let problem = self.head.problem;
        let mut plan = Plan::of_one_round();
        let conv_stack = self
            .conv_stack
            .map(|conv_stack| Grouped::add_to(&mut plan, problem, conv_stack, self.threads, self.chunks));
        let manner = if self.update == Update::InTiles { ", updated in tiles" } else { "" };
        let head = DenseHead::add_to(&mut plan, self.head, &format!("dense layers shared by sample{manner}"));
        for thread in 0..self.threads {
            for chunk in self.chunks_of(thread) {
                plan.stealable(true, |plan| self.pass(plan, (thread, chunk), conv_stack.as_ref(), &head));
            }
        }
        match self.update {
            Update::FromSums => self.update_from_sums(&mut plan, &head),
            Update::InTiles => head.shared_by(self.updaters()).update(&mut plan),
        }
        conv_stack.iter().for_each(|conv_stack| conv_stack.update(&mut plan));
        plan
    }

    /// Takes a chunk's groups forward and back.
    fn pass(&self, plan: &mut Plan, (thread, chunk): (usize, usize), conv_stack: Option<&Grouped>, head: &DenseHead) {
        let all = self.rows(chunk..chunk + 1);
        for start in all.clone().step_by(self.head.wave) {
            let rows = start..all.end.min(start + self.head.wave);
            match conv_stack {
                Some(conv_stack) => conv_stack.forward(plan, thread, &rows, head),
                None => head.load(plan, thread, &rows),
            }
            head.pass(plan, thread, &rows);
            if let Some(conv_stack) = conv_stack {
                conv_stack.backward(plan, thread, &rows, (chunk, start == all.start), head);
            }
        }
    }

    fn update_from_sums(&self, plan: &mut Plan, head: &DenseHead) {
        let mut tensors = Vec::new();
        for (index, layer, inputs, deltas) in head.trained() {
            for (tensor, inputs) in [(&layer.weights, Some(inputs)), (&layer.biases, None)] {
                let gradients = plan.matrix(self.threads * tensor.values.rows.len(), tensor.values.columns.len());
                tensors.push((index, tensor, inputs, deltas, gradients));
            }
        }
        for thread in 0..self.threads {
            let rows = self.rows(self.chunks_of(thread));
            plan.stealable(true, |plan| {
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
                let batch = 0..self.head.problem.batch;
                plan.task(thread, &batch, Work::SumUpdate { spacing }, reads, tensor.block(&rows, &units));
            }
        }
    }
}
