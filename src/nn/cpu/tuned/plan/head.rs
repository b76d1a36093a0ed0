//! The matrices and tasks of a tiled dense head.

use std::ops::Range;

use super::super::head_widths;
use super::builder::Dense;
use super::grid::{Grid, Tile};
use super::tiled::{NAME, Tiled};
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, Region};
use crate::nn::Activation;

/// The plan of a network that is all dense head.
pub fn plan(problem: &Problem, threads: usize) -> Plan {
    let (mut plan, batch) = (Plan::of_one_round(), 0..problem.batch);
    let head = DenseHead::add_to(&mut plan, Tiled { problem, threads, wave: problem.batch }, NAME);
    for (thread, rows, _) in Grid::by_rows(threads).tiles(&batch, 1, 1) {
        head.load(&mut plan, thread, &rows);
    }
    head.pass(&mut plan, 0, &batch);
    head.update(&mut plan);
    plan
}

pub struct DenseHead<'a> {
    tiled: Tiled<'a>,
    layers: Vec<Option<Dense>>,
    /// The inputs, then each stage's outputs; and the gradient at each of them.
    values: Vec<Region>,
    deltas: Vec<Region>,
    /// Each pointwise stage's derivatives.
    slopes: Vec<Option<Region>>,
}

impl<'a> DenseHead<'a> {
    pub fn add_to(plan: &mut Plan, tiled: Tiled<'a>, name: &str) -> Self {
        let Problem { batch, head, training, .. } = *tiled.problem;
        plan.kernels.extend((!head.is_empty()).then(|| name.into()));
        let widths = || head_widths(&training.network);
        let delta_rows = |index| if tiled.needs_backward(index) { batch } else { 0 };
        Self {
            tiled,
            layers: plan.head(tiled.problem),
            values: widths().map(|width| plan.matrix(batch, width)).collect(),
            deltas: widths().enumerate().map(|(index, width)| plan.matrix(delta_rows(index), width)).collect(),
            slopes: head
                .iter()
                .map(|stage| stage.pointwise().map(|_| plan.matrix(batch, stage.output.size())))
                .collect(),
        }
    }

    pub fn inputs(&self) -> &Region {
        &self.values[0]
    }

    /// The gradient at the inputs, if the conv stack has parameters.
    pub fn input_deltas(&self) -> &Region {
        &self.deltas[0]
    }

    /// The same matrices, with the tasks that follow cut for other threads.
    pub fn shared_by(self, tiled: Tiled<'a>) -> Self {
        Self { tiled, ..self }
    }

    /// For a network with no conv stack.
    pub fn load(&self, plan: &mut Plan, thread: usize, rows: &Range<usize>) {
        plan.task(thread, rows, Work::Load { select: false }, vec![], vec![self.inputs().at_rows(rows)]);
        // Any earlier, and the load would queue behind it.
        plan.task(thread, rows, Work::Prefetch, vec![], vec![]);
    }

    /// Each layer with parameters: its place in the dense head, its inputs and the gradient at its outputs.
    pub(super) fn trained(&self) -> impl Iterator<Item = (usize, &Dense, &Region, &Region)> {
        let layers = self.layers.iter().enumerate();
        layers.filter_map(|(index, layer)| Some((index, layer.as_ref()?, &self.values[index], &self.deltas[index + 1])))
    }

    /// Adds the tasks that take a wave forward and back, on the threads from `first` on.
    pub fn pass(&self, plan: &mut Plan, first: usize, wave: &Range<usize>) {
        let Self { tiled, layers, values, deltas, .. } = self;
        let (head, by_rows) = (tiled.problem.head, Grid::by_rows(tiled.threads.min(tiled.wave)));
        let leading = || (0..head.len()).filter(|&index| head[index].pointwise().is_none());
        for index in leading() {
            let (stage, layer) = (&head[index], &layers[index]);
            let grid = if layer.is_some() { tiled.forward_grid(index) } else { by_rows };
            grid.cover(plan, (wave, 1), stage.output.size(), index > 0, |plan, (thread, rows, units)| {
                let (mut reads, activation) = (vec![values[index].at_rows(&rows)], stage.activation);
                let work = match layer {
                    Some(Dense { weights, biases }) => {
                        reads.extend([weights.values.at_columns(&units), biases.values.at_columns(&units)]);
                        Work::Forward { skip: tiled.forward(index, rows.len(), units.len()).0, activation }
                    }
                    None => Work::SumForward { spacing: rows.len(), activation },
                };
                plan.task(first + thread, &rows, work, reads, vec![values[index + 1].at(&rows, &units)]);
                self.pointwise_from(plan, index + 1, (first + thread, rows, units));
            });
        }
        for (thread, rows, _) in by_rows.tiles(wave, 1, 1) {
            let work = Work::Loss { counted: 0..rows.len(), activation: self.activation_before(head.len()) };
            plan.task(
                first + thread,
                &rows,
                work,
                vec![values[head.len()].at_rows(&rows)],
                vec![deltas[head.len()].at_rows(&rows)],
            );
            self.pointwise_back_from(plan, head.len(), (first + thread, rows, deltas[head.len()].columns.clone()));
        }
        for index in leading().rev().filter(|&index| tiled.needs_backward(index)) {
            let (stage, layer, activation) = (&head[index], &layers[index], self.activation_before(index));
            let grid = if layer.is_some() { tiled.backward_grid(stage) } else { by_rows };
            grid.cover(plan, (wave, 1), stage.input.size(), true, |plan, (thread, rows, inputs)| {
                let mut reads = vec![deltas[index + 1].at_rows(&rows)];
                reads.extend(layer.iter().map(|layer| layer.weights.values.at_rows(&inputs)));
                reads.push(values[index].at(&rows, &inputs));
                let work = match layer {
                    Some(_) => Work::Backward { activation },
                    None => Work::SumBackward { spacing: rows.len(), activation },
                };
                plan.task(first + thread, &rows, work, reads, vec![deltas[index].at(&rows, &inputs)]);
                self.pointwise_back_from(plan, index, (first + thread, rows, inputs));
            });
        }
    }

    /// The conv stack takes deltas back through its own last activation.
    fn activation_before(&self, index: usize) -> Activation {
        index.checked_sub(1).map_or(Activation::Identity, |stage| self.tiled.problem.head[stage].activation)
    }

    /// Takes a tile of `values[start]` through the pointwise stages that follow, on the thread that has it in cache.
    fn pointwise_from(&self, plan: &mut Plan, start: usize, (thread, rows, columns): Tile) {
        for (index, stage) in self.tiled.problem.head.iter().enumerate().skip(start) {
            let (Some(op), Some(slopes)) = (stage.pointwise(), &self.slopes[index]) else { break };
            let work = Work::Pointwise { op, layer: stage.number, first: columns.start, activation: stage.activation };
            let writes = [&self.values[index + 1], slopes].map(|whole| whole.at(&rows, &columns));
            plan.task(thread, &rows, work, vec![self.values[index].at(&rows, &columns)], writes.into());
        }
    }

    /// The same for a tile of `deltas[end]`, and the stages before it.
    fn pointwise_back_from(&self, plan: &mut Plan, end: usize, (thread, rows, columns): Tile) {
        for index in (0..end).rev() {
            let Some(slopes) = &self.slopes[index] else { break };
            let work = Work::PointwiseBackward { activation: self.activation_before(index) };
            let reads = [&self.deltas[index + 1], slopes, &self.values[index]].map(|whole| whole.at(&rows, &columns));
            plan.task(thread, &rows, work, reads.into(), vec![self.deltas[index].at(&rows, &columns)]);
        }
    }

    /// A thread's short tiles form one stealable task, so that the thread which comes last does not still have all its
    /// own to do.
    pub fn update(&self, plan: &mut Plan) {
        let mut short = vec![Vec::new(); self.tiled.threads];
        for (index, layer, ..) in self.trained() {
            let (grid, Region { rows, columns, .. }) = (self.tiled.update_grid(index), &layer.weights.values);
            if grid.is_halved() {
                let add = |plan: &mut Plan, tile| self.update_tile(plan, index, layer, tile);
                grid.cover(plan, (rows, LINE), columns.len(), index > 0, add);
            } else {
                for tile in grid.tiles(rows, LINE, columns.len()) {
                    short[tile.0].push((index, layer, tile));
                }
            }
        }
        for own in short {
            plan.stealable(self.tiled.threads > 1, |plan| {
                own.into_iter().for_each(|(index, layer, tile)| self.update_tile(plan, index, layer, tile));
            });
        }
    }

    fn update_tile(&self, plan: &mut Plan, index: usize, layer: &Dense, (thread, inputs, units): Tile) {
        let deltas = &self.deltas[index + 1];
        let reads = vec![self.values[index].at_columns(&inputs), deltas.at_columns(&units)];
        let work = Work::Update { skip: self.tiled.update(index, inputs.len(), units.len()).0 };
        plan.task(thread, &deltas.rows, work, reads, layer.weights.block(&inputs, &units));
        if inputs.end == layer.weights.values.rows.end {
            plan.update_biases(thread, layer, deltas, &units);
        }
    }
}
