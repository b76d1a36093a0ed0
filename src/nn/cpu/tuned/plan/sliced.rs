//! The design for small batches through dense layers: weights never leave their thread's cache.
//!
//! A thread owns a slice of each hidden layer's units, and the last layer's weights from its last slice.
//! The threads exchange hidden values going forward, and partial sums at the outputs and going back.
//! With one hidden layer, that is one wait a step.
//!
//! Every thread loads the whole batch and finds the whole loss. Where two threads share a core that is done
//! twice on it, so the plan also comes folded, with wider slices on fewer threads. Partial sums are of pieces that
//! lie within a slice of either plan, so both give the same bits.

use std::collections::BTreeSet;
use std::ops::Range;

use super::super::cost::{self, REMOTE_LINE, SYNC_PER_THREAD, WAIT, lines};
use super::super::sparsity::Block;
use super::builder::Dense;
use super::{Job, Plan, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, Region, Task, share};
use crate::nn::{Activation, Feature, Stage};

const SUPPORTS: &[Feature] = &[Feature::FloatInputs, Feature::Targets, Feature::Adam];

pub fn fits(problem: &Problem) -> bool {
    problem.training.needs().are_among(SUPPORTS)
        && problem.head.len() > 1
        && problem.head.iter().all(Stage::has_parameters)
}

/// The units of the widest slice, and the fewest threads that need no wider one.
fn slicing(stage: &Stage, threads: usize) -> (usize, usize) {
    let strips = stage.output.size().div_ceil(LINE);
    let widest = strips.div_ceil(threads);
    (widest * LINE, strips.div_ceil(widest))
}

/// How the first layer skips zeros going forward and in its update, with the cost of each.
fn first_layer(problem: &Problem, threads: usize) -> [(Skip, f64); 2] {
    let (stage, sparsity, line) = (&problem.head[0], problem.sparsity(0).selecting(), problem.weight_line(threads));
    let block = Block { samples: problem.batch, inputs: stage.input.size(), units: slicing(stage, threads).0, line };
    [
        sparsity.forward(block),
        sparsity.gradient(Block { line: line * problem.update_factor(), ..block }, problem.states > 0),
    ]
}

pub fn cycles(problem: &Problem, threads: usize) -> f64 {
    let Problem { level, batch, head, .. } = *problem;
    let line = problem.weight_line(threads);
    // Each thread goes through the whole batch's inputs, which must share its cache with all else.
    let input_line = |inputs: usize| cost::line(3 * batch * inputs);
    let pass = |inputs, units, line| {
        cost::product(level, batch, inputs, units, line) + lines(batch, inputs) * input_line(inputs)
    };
    let read = |inputs, units| pass(inputs, units, line);
    let update =
        |inputs, units| pass(inputs, units, line * problem.update_factor()) + problem.optimising(inputs, units);
    let partners = (threads - 1) as f64 * SYNC_PER_THREAD;
    let exchange = |lines: f64| if threads > 1 { WAIT + partners.max(lines * REMOTE_LINE) } else { 0.0 };
    // Every thread loads the whole batch.
    let size = head[0].input.size();
    let mut cycles = lines(batch, size) * (REMOTE_LINE / 2.0 + input_line(size));
    for (index, stage) in head.iter().enumerate() {
        let (inputs, units) = (stage.input.size(), slicing(stage, threads).0);
        cycles += if index == 0 {
            let [(_, forward), (_, update)] = first_layer(problem, threads);
            forward + update + problem.optimising(inputs, units) + 2.0 * lines(batch, inputs) * input_line(inputs)
        } else if index + 1 < head.len() {
            2.0 * read(inputs, units) + update(inputs, units) + 3.0 * exchange(lines(batch, inputs))
        } else {
            let ((inputs, owners), outputs) = (slicing(&head[index - 1], threads), stage.output.size());
            let loss = lines(batch, outputs) * 4.0 * cost::ACTIVATION;
            2.0 * read(inputs, outputs) + update(inputs, outputs) + loss + exchange(lines(owners * batch, outputs))
        };
    }
    cycles
}

/// The folded plan has at most `folded` threads.
pub fn plan(problem: &Problem, threads: usize, folded: usize) -> Plan {
    let mut plan = Plan::default();
    plan.kernels.push("sliced dense layers".into());
    let layers = plan.head(problem).into_iter().flatten().collect();
    let (batch, head) = (problem.batch, problem.head);
    let owners = head[..head.len() - 1].iter().map(|stage| slicing(stage, threads).1).fold(1, usize::max);
    let mut private = |columns| -> Vec<Region> { (0..owners).map(|_| plan.matrix(batch, columns)).collect() };
    let skips = |threads| first_layer(problem, threads).map(|(skip, _)| skip);
    let whole = Sliced {
        problem,
        threads,
        folded,
        is_folded: false,
        layers,
        skips: skips(threads),
        rows: 0..batch,
        // Whole pairs of lines, since cores fetch them so.
        spacing: batch.next_multiple_of(2),
        inputs: private(head[0].input.size()),
        last_hidden: private(head[head.len() - 1].input.size()),
        outputs: private(head[head.len() - 1].output.size()),
        deltas: head.iter().map(|stage| private(stage.output.size())).collect(),
    };
    let rounds = whole.rounds(&mut plan);
    if owners > folded {
        plan.folded_rounds = Sliced { is_folded: true, skips: skips(folded), ..whole }.rounds(&mut plan);
    }
    plan.rounds = rounds;
    plan
}

/// Lists of regions have one for each thread.
struct Sliced<'a> {
    problem: &'a Problem<'a>,
    /// The most threads of the whole plan and of the folded one, and which is being made.
    threads: usize,
    folded: usize,
    is_folded: bool,
    layers: Vec<Dense>,
    /// Of the first layer, going forward and in its update.
    skips: [Skip; 2],
    rows: Range<usize>,
    /// Rows from one piece's partial sums to the next's.
    spacing: usize,
    inputs: Vec<Region>,
    last_hidden: Vec<Region>,
    outputs: Vec<Region>,
    /// For each layer.
    deltas: Vec<Vec<Region>>,
}

impl Sliced<'_> {
    /// What threads exchange alternates between two sets of matrices, so that none waits to reuse one.
    fn rounds(&self, plan: &mut Plan) -> Vec<Vec<Task<Job>>> {
        for _ in 0..self.active_threads().min(2) {
            plan.rounds.push(Vec::new());
            let values = self.forward(plan);
            self.last_layer(plan);
            self.backward(plan, &values);
        }
        std::mem::take(&mut plan.rounds)
    }

    fn active_threads(&self) -> usize {
        (0..self.hidden().len()).map(|layer| self.owners(layer).len()).fold(1, usize::max)
    }

    fn hidden(&self) -> &[Stage] {
        &self.problem.head[..self.layers.len() - 1]
    }

    fn skips(&self, layer: usize) -> [Skip; 2] {
        if layer == 0 { self.skips } else { [Skip::Nothing; 2] }
    }

    /// The units of a hidden layer's slices.
    fn width(&self, layer: usize, is_folded: bool) -> usize {
        let [whole, folded] = [self.threads, self.folded].map(|threads| slicing(&self.hidden()[layer], threads).0);
        match (is_folded, layer) {
            (false, _) => whole,
            (true, 0) => folded.max(whole),
            // A later layer's partial sums are as wide as its inputs, so more pieces would cost too much.
            (true, _) => folded.next_multiple_of(whole),
        }
    }

    /// Each piece's thread and units.
    fn pieces(&self, layer: usize) -> Vec<(usize, Range<usize>)> {
        let (units, own) = (self.hidden()[layer].output.size(), self.width(layer, self.is_folded));
        let starts = [false, true].into_iter().flat_map(|folded| (0..units).step_by(self.width(layer, folded)));
        let edges: BTreeSet<_> = starts.chain([units]).collect();
        edges.iter().zip(edges.iter().skip(1)).map(|(&start, &end)| (start / own, start..end)).collect()
    }

    /// Each thread with the units of its slice.
    fn owners(&self, layer: usize) -> Vec<(usize, Range<usize>)> {
        let (units, width) = (self.hidden()[layer].output.size(), self.width(layer, self.is_folded));
        (0..units).step_by(width).map(|start| start..units.min(start + width)).enumerate().collect()
    }

    fn part(&self, partials: &Region, piece: usize) -> Region {
        partials.at_rows(&(piece * self.spacing..piece * self.spacing + self.rows.len()))
    }

    /// Returns the inputs of each layer.
    fn forward(&self, plan: &mut Plan) -> Vec<Vec<Region>> {
        for (thread, _) in self.owners(0) {
            let load = Work::Load { select: self.skips.contains(&Skip::Columns(())) };
            plan.task(thread, &self.rows, load, vec![], vec![self.inputs[thread].clone()]);
        }
        let mut values = vec![self.inputs.clone()];
        for (index, (stage, Dense { weights, biases })) in self.hidden().iter().zip(&self.layers).enumerate() {
            let outputs = match index + 1 == self.hidden().len() {
                true => self.last_hidden.clone(),
                false => vec![plan.matrix(self.rows.len(), stage.output.size()); self.active_threads()],
            };
            for (thread, units) in self.owners(index) {
                let work = Work::Forward { skip: self.skips(index)[0], activation: stage.activation };
                let inputs = values[index][thread].clone();
                let reads = vec![inputs, weights.values.at_columns(&units), biases.values.at_columns(&units)];
                plan.task(thread, &self.rows, work, reads, vec![outputs[thread].at_columns(&units)]);
            }
            values.push(outputs);
        }
        values
    }

    /// Returns the partial outputs that threads exchange, and the work that sums them.
    /// The pieces of each folded slice are added up first, so a folded thread sends only their sum.
    fn partial_outputs(&self, plan: &mut Plan) -> (Region, Work) {
        let (last, spacing) = (self.hidden().len(), self.spacing);
        let (stage, layer, pieces) = (&self.problem.head[last], &self.layers[last], self.pieces(last - 1));
        let (classes, activation, width) = (stage.output.size(), stage.activation, self.width(last - 1, true));
        let runs: Vec<_> = pieces.chunk_by(|a, b| a.1.start / width == b.1.start / width).collect();
        let sent: Vec<_> = if self.is_folded { runs.clone() } else { pieces.chunks(1).collect() };
        let partials = plan.matrix(sent.len() * spacing, classes);
        for (place, run) in sent.iter().enumerate() {
            let (thread, target) = (run[0].0, self.part(&partials, place));
            let parts = (run.len() > 1).then(|| plan.matrix(run.len() * spacing, classes));
            for (piece, (_, units)) in run.iter().enumerate() {
                let mut reads = vec![self.last_hidden[thread].at_columns(units), layer.weights.values.at_rows(units)];
                // The last slice is the narrowest, so its last piece takes the biases.
                reads.extend((units.end == stage.input.size()).then(|| layer.biases.values.clone()));
                let work = Work::Forward { skip: Skip::Nothing, activation: Activation::Identity };
                let part = parts.as_ref().map_or(target.clone(), |parts| self.part(parts, piece));
                plan.task(thread, &self.rows, work, reads, vec![part]);
            }
            if let Some(parts) = parts {
                let sum = Work::SumForward { spacing, activation: Activation::Identity };
                plan.task(thread, &self.rows, sum, vec![parts], vec![target]);
            }
        }
        let sum = match sent.len() == runs.len() {
            true => Work::SumForward { spacing, activation },
            false => Work::SumRuns { spacing, runs: runs.iter().map(|run| run.len()).collect(), activation },
        };
        (partials, sum)
    }

    /// Every owner sums the partial outputs and finds the loss's gradient, which saves a second wait.
    fn last_layer(&self, plan: &mut Plan) {
        let (last, rows) = (self.hidden().len(), &self.rows);
        let (before, stage, layer) = (&self.hidden()[last - 1], &self.problem.head[last], &self.layers[last]);
        let (classes, (partials, sum)) = (0..stage.output.size(), self.partial_outputs(plan));
        // These fill the wait for the others' sums.
        for (thread, _) in self.owners(0) {
            plan.task(thread, rows, Work::Prefetch, vec![], vec![]);
        }
        // Only the threads that both plans have add up the loss, so that its bits are the same too.
        let last_counter = (before.output.size() - 1) / self.width(last - 1, true);
        for (thread, units) in self.owners(last - 1) {
            let (outputs, deltas) = (&self.outputs[thread], &self.deltas[last][thread]);
            let hidden = self.last_hidden[thread].at_columns(&units);
            plan.task(thread, rows, sum.clone(), vec![partials.clone()], vec![outputs.clone()]);
            let counted =
                last_counter.checked_sub(thread).map_or(0..0, |part| share(rows.len(), 1, last_counter + 1, part));
            let loss = Work::Loss { counted, activation: stage.activation };
            plan.task(thread, rows, loss, vec![outputs.clone()], vec![deltas.clone()]);
            let reads = vec![deltas.clone(), layer.weights.values.at_rows(&units), hidden.clone()];
            let back = self.deltas[last - 1][thread].at_columns(&units);
            plan.task(thread, rows, Work::Backward { activation: before.activation }, reads, vec![back]);
            let weights = layer.weights.block(&units, &classes);
            plan.task(thread, rows, Work::Update { skip: Skip::Nothing }, vec![hidden, deltas.clone()], weights);
        }
        let bias_owner = self.owners(last - 1).len() - 1;
        plan.update_biases(bias_owner, layer, &self.deltas[last][bias_owner], &classes);
    }

    fn backward(&self, plan: &mut Plan, values: &[Vec<Region>]) {
        for (index, (stage, layer)) in self.hidden().iter().zip(&self.layers).enumerate().rev() {
            let (rows, inputs) = (&self.rows, 0..stage.input.size());
            let partials = (index > 0).then(|| plan.matrix(self.pieces(index).len() * self.spacing, inputs.len()));
            if let Some(partials) = &partials {
                for (piece, (thread, units)) in self.pieces(index).into_iter().enumerate() {
                    let reads =
                        vec![self.deltas[index][thread].at_columns(&units), layer.weights.values.at_columns(&units)];
                    let work = Work::Backward { activation: Activation::Identity };
                    plan.task(thread, rows, work, reads, vec![self.part(partials, piece)]);
                }
            }
            for (thread, units) in self.owners(index) {
                let deltas = self.deltas[index][thread].at_columns(&units);
                plan.update_biases(thread, layer, &deltas, &units);
                let (work, reads) =
                    (Work::Update { skip: self.skips(index)[1] }, vec![values[index][thread].clone(), deltas]);
                plan.task(thread, rows, work, reads, layer.weights.block(&inputs, &units));
            }
            let Some(partials) = partials else { break };
            let before = &self.hidden()[index - 1];
            for (thread, units) in self.owners(index - 1) {
                let work = Work::SumBackward { spacing: self.spacing, activation: before.activation };
                let reads = vec![partials.at_columns(&units), values[index][thread].at_columns(&units)];
                plan.task(thread, rows, work, reads, vec![self.deltas[index - 1][thread].at_columns(&units)]);
            }
        }
    }
}
