//! The way to share any dense head: each product is cut into a grid of tiles, a tile to a thread.
//!
//! The batch goes forward and back in one wave or several. The update follows the last.

use super::super::cost::{self, REMOTE_LINE, exchange, lines};
use super::super::sparsity::Block;
use super::Problem;
use super::grid::Grid;
use crate::cpu::LINE;
use crate::cpu::products::Skip;
use crate::nn::Stage;

pub const NAME: &str = "tiled dense layers";

/// The cost of a step of a network that is all dense head.
pub fn cycles(problem: &Problem, threads: usize) -> f64 {
    let (tiled, size) = (Tiled { problem, threads, wave: problem.batch }, problem.training.network.input().size());
    let line = REMOTE_LINE / 4.0 + cost::line(problem.batch * size) + tiled.far(1.0);
    lines(problem.batch.div_ceil(threads), size) * line + tiled.cycles()
}

#[derive(Clone, Copy)]
pub struct Tiled<'a> {
    pub problem: &'a Problem<'a>,
    pub threads: usize,
    /// The samples in a wave.
    pub wave: usize,
}

impl<'a> Tiled<'a> {
    pub fn needs_backward(self, index: usize) -> bool {
        index > 0 || self.problem.conv_stack.iter().any(Stage::has_parameters)
    }

    fn far(self, lines: f64) -> f64 {
        if self.threads > 1 { lines * REMOTE_LINE } else { 0.0 }
    }

    /// How a tile of a stage's outputs skips zeros, and its cost.
    pub fn forward(self, index: usize, samples: usize, units: usize) -> (Skip, f64) {
        let (inputs, line) = (self.problem.head[index].input.size(), self.problem.weight_line(self.threads));
        self.problem.sparsity(index).forward(Block { samples, inputs, units, line })
    }

    /// The same for the update of a tile of its weights.
    pub fn update(self, index: usize, inputs: usize, units: usize) -> (Skip, f64) {
        let (problem, samples) = (self.problem, self.problem.batch);
        let line = problem.weight_line(self.threads) * problem.update_factor();
        let (skip, cycles) =
            problem.sparsity(index).gradient(Block { samples, inputs, units, line }, problem.states > 0);
        (skip, cycles + problem.optimising(inputs, units))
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

    pub fn forward_grid(self, index: usize) -> Grid {
        let stage = &self.problem.head[index];
        self.grid((stage.input.size(), stage.output.size()), true, |rows, units| self.forward(index, rows, units).1)
    }

    pub fn backward_grid(self, stage: &Stage) -> Grid {
        let (units, line) = (stage.output.size(), self.problem.weight_line(self.threads));
        let compute = |rows, inputs| cost::product(self.problem.level, rows, units, inputs, line);
        self.grid((units, stage.input.size()), false, compute)
    }

    pub fn update_grid(self, index: usize) -> Grid {
        let (problem, stage) = (self.problem, &self.problem.head[index]);
        let inputs = stage.input.size();
        Grid::best(self.threads, (inputs, LINE), stage.output.size(), |rows, units| {
            let weights = if rows == inputs { 0.5 } else { 1.0 } * lines(rows, units);
            let far = self.far(lines(problem.batch, rows) + lines(problem.batch, units) + weights);
            self.update(index, rows, units).1 + far
        })
    }

    /// The cost of taking a wave forward and back.
    pub fn wave_cycles(self) -> f64 {
        let Problem { head, training, .. } = *self.problem;
        let mut wave = lines(self.wave.div_ceil(self.threads), training.network.outputs()) * 4.0 * cost::ACTIVATION;
        for (index, stage) in head.iter().enumerate().filter(|(_, stage)| stage.has_parameters()) {
            wave += self.forward_grid(index).cycles;
            wave += if self.needs_backward(index) { self.backward_grid(stage).cycles } else { 0.0 };
        }
        let pointwise =
            |stage: &Stage| Some(lines(self.wave, stage.output.size()) * cost::pointwise(stage.pointwise()?));
        wave + head.iter().filter_map(pointwise).sum::<f64>() / self.threads as f64
    }

    /// The cost of the dense head in a step.
    pub fn cycles(self) -> f64 {
        let trained = self.problem.head.iter().enumerate().filter(|(_, stage)| stage.has_parameters());
        let update: f64 = trained.map(|(index, _)| self.update_grid(index).cycles).sum();
        self.wave_cycles() * self.problem.batch.div_ceil(self.wave) as f64 + update + 2.0 * exchange(self.threads)
    }
}
