//! The design for small batches through dense layers: weights never leave their thread's cache.
//!
//! A thread owns a slice of each hidden layer's units, and the last layer's weights from its last slice.
//! The threads exchange hidden values going forward, and partial sums at the outputs and going back.
//! With one hidden layer, that is one wait a step.

use std::ops::Range;

use super::super::cost::{self, FAR_LINE, WAIT, lines};
use super::super::ink::Block;
use super::builder::Dense;
use super::{Plan, Problem, Work};
use crate::cpu::products::Skip;
use crate::cpu::{LINE, Region, share};
use crate::nn::{Activation, Stage};

pub fn fits(problem: &Problem) -> bool {
    problem.tail.len() > 1 && problem.tail.iter().all(Stage::has_parameters)
}

/// The units of the widest slice, and the fewest threads that need no wider one.
fn slicing(stage: &Stage, threads: usize) -> (usize, usize) {
    let strips = stage.output.size().div_ceil(LINE);
    let widest = strips.div_ceil(threads);
    (widest * LINE, strips.div_ceil(widest))
}

/// Each owner's thread and units.
fn slices(stage: &Stage, threads: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let owners = slicing(stage, threads).1;
    (0..owners).map(move |thread| (thread, share(stage.output.size(), LINE, owners, thread)))
}

/// How the first layer skips zeros going forward and in its update, with the cost of each.
fn first_layer(problem: &Problem, threads: usize) -> [(Skip, f64); 2] {
    let (stage, ink, line) = (&problem.tail[0], problem.ink(0).selecting(), problem.weight_line(threads));
    let block = Block { samples: problem.batch, inputs: stage.input.size(), units: slicing(stage, threads).0, line };
    [ink.forward(block), ink.gradient(Block { line: line * problem.update_factor(), ..block }, problem.has_velocity)]
}

pub fn cycles(problem: &Problem, threads: usize) -> f64 {
    let Problem { level, batch, tail, .. } = *problem;
    let line = problem.weight_line(threads);
    // Each thread goes through the whole batch's inputs, which must share its cache with all else.
    let input_line = |inputs: usize| cost::line(3 * batch * inputs);
    let pass = |inputs, units, line| {
        cost::product(level, batch, inputs, units, line) + lines(batch, inputs) * input_line(inputs)
    };
    let read = |inputs, units| pass(inputs, units, line);
    let update = |inputs, units| pass(inputs, units, line * problem.update_factor());
    let exchange = |lines: f64| if threads > 1 { WAIT + lines * FAR_LINE } else { 0.0 };
    // Every thread loads the whole batch.
    let size = tail[0].input.size();
    let mut cycles = lines(batch, size) * (FAR_LINE / 2.0 + input_line(size));
    for (index, stage) in tail.iter().enumerate() {
        let (inputs, units) = (stage.input.size(), slicing(stage, threads).0);
        cycles += if index == 0 {
            let [(_, forward), (_, update)] = first_layer(problem, threads);
            forward + update + 2.0 * lines(batch, inputs) * input_line(inputs)
        } else if index + 1 < tail.len() {
            2.0 * read(inputs, units) + update(inputs, units) + 3.0 * exchange(lines(batch, inputs))
        } else {
            let ((inputs, owners), outputs) = (slicing(&tail[index - 1], threads), stage.output.size());
            let loss = lines(batch, outputs) * 4.0 * cost::ACTIVATION;
            2.0 * read(inputs, outputs) + update(inputs, outputs) + loss + exchange(lines(owners * batch, outputs))
        };
    }
    cycles
}

pub fn plan(problem: &Problem, threads: usize) -> Plan {
    let skips = first_layer(problem, threads).map(|(skip, _)| skip);
    let mut plan = Plan::default();
    plan.kernels.push("sliced dense layers".into());
    let layers = plan.tail(problem).into_iter().flatten().collect();
    let (batch, tail) = (problem.batch, problem.tail);
    let mut private = |columns| -> Vec<Region> { (0..threads).map(|_| plan.matrix(batch, columns)).collect() };
    let sliced = Sliced {
        problem,
        threads,
        layers,
        skips,
        rows: 0..batch,
        // Whole pairs of lines, since cores fetch them so.
        spacing: batch.next_multiple_of(2),
        inputs: private(tail[0].input.size()),
        last_hidden: private(tail[tail.len() - 1].input.size()),
        outputs: private(tail[tail.len() - 1].output.size()),
        deltas: tail.iter().map(|stage| private(stage.output.size())).collect(),
    };
    // What threads exchange alternates between two sets of matrices, so that none waits to reuse one.
    for _ in 0..threads.min(2) {
        plan.rounds.push(Vec::new());
        let values = sliced.forward(&mut plan);
        sliced.last_layer(&mut plan);
        sliced.backward(&mut plan, &values);
    }
    plan
}

/// Lists of regions have one for each thread.
struct Sliced<'a> {
    problem: &'a Problem<'a>,
    threads: usize,
    layers: Vec<Dense>,
    /// Of the first layer, going forward and in its update.
    skips: [Skip; 2],
    rows: Range<usize>,
    /// Rows from one thread's partial sums to the next's.
    spacing: usize,
    inputs: Vec<Region>,
    last_hidden: Vec<Region>,
    outputs: Vec<Region>,
    /// For each layer.
    deltas: Vec<Vec<Region>>,
}

impl Sliced<'_> {
    fn hidden(&self) -> &[Stage] {
        &self.problem.tail[..self.layers.len() - 1]
    }

    fn skips(&self, layer: usize) -> [Skip; 2] {
        if layer == 0 { self.skips } else { [Skip::Nothing; 2] }
    }

    /// Room for the partial sums of each owner of `stage`.
    fn partials(&self, plan: &mut Plan, stage: &Stage, columns: usize) -> Region {
        plan.matrix(slicing(stage, self.threads).1 * self.spacing, columns)
    }

    fn own(&self, partials: &Region, thread: usize) -> Region {
        partials.at_rows(&(thread * self.spacing..thread * self.spacing + self.rows.len()))
    }

    /// Returns the inputs of each layer.
    fn forward(&self, plan: &mut Plan) -> Vec<Vec<Region>> {
        for (thread, _) in slices(&self.hidden()[0], self.threads) {
            let load = Work::Load { select: self.skips.contains(&Skip::Columns(())) };
            plan.task(thread, &self.rows, load, vec![], vec![self.inputs[thread].clone()]);
        }
        let mut values = vec![self.inputs.clone()];
        for (index, (stage, Dense { weights, biases })) in self.hidden().iter().zip(&self.layers).enumerate() {
            let outputs = match index + 1 == self.hidden().len() {
                true => self.last_hidden.clone(),
                false => vec![plan.matrix(self.rows.len(), stage.output.size()); self.threads],
            };
            for (thread, units) in slices(stage, self.threads) {
                let work = Work::Forward { skip: self.skips(index)[0], activation: stage.activation };
                let inputs = values[index][thread].clone();
                let reads = vec![inputs, weights.values.at_columns(&units), biases.values.at_columns(&units)];
                plan.task(thread, &self.rows, work, reads, vec![outputs[thread].at_columns(&units)]);
            }
            values.push(outputs);
        }
        values
    }

    /// Every owner sums the partial outputs and finds the loss's gradient, which saves a second wait.
    fn last_layer(&self, plan: &mut Plan) {
        let (last, rows) = (self.hidden().len(), &self.rows);
        let (before, stage, layer) = (&self.hidden()[last - 1], &self.problem.tail[last], &self.layers[last]);
        let (classes, owners) = (0..stage.output.size(), slicing(before, self.threads).1);
        // The last slice is the narrowest, so its owner takes the biases.
        let keeper = owners - 1;
        let partials = self.partials(plan, before, classes.len());
        for (thread, units) in slices(before, self.threads) {
            let mut reads = vec![self.last_hidden[thread].at_columns(&units), layer.weights.values.at_rows(&units)];
            reads.extend((thread == keeper).then(|| layer.biases.values.clone()));
            let work = Work::Forward { skip: Skip::Nothing, activation: Activation::Identity };
            plan.task(thread, rows, work, reads, vec![self.own(&partials, thread)]);
        }
        for (thread, units) in slices(before, self.threads) {
            let (outputs, deltas) = (&self.outputs[thread], &self.deltas[last][thread]);
            let hidden = self.last_hidden[thread].at_columns(&units);
            let sum = Work::SumForward { spacing: self.spacing, activation: stage.activation };
            plan.task(thread, rows, sum, vec![partials.clone()], vec![outputs.clone()]);
            let counted = share(rows.len(), 1, owners, keeper - thread);
            let loss = Work::Loss { counted, activation: stage.activation };
            plan.task(thread, rows, loss, vec![outputs.clone()], vec![deltas.clone()]);
            let reads = vec![deltas.clone(), layer.weights.values.at_rows(&units), hidden.clone()];
            let back = self.deltas[last - 1][thread].at_columns(&units);
            plan.task(thread, rows, Work::Backward { activation: before.activation }, reads, vec![back]);
            let weights = layer.weights.block(&units, &classes);
            plan.task(thread, rows, Work::Update { skip: Skip::Nothing }, vec![hidden, deltas.clone()], weights);
        }
        plan.update_biases(keeper, layer, &self.deltas[last][keeper], &classes);
    }

    fn backward(&self, plan: &mut Plan, values: &[Vec<Region>]) {
        for (index, (stage, layer)) in self.hidden().iter().zip(&self.layers).enumerate().rev() {
            let (rows, inputs) = (&self.rows, 0..stage.input.size());
            let partials = (index > 0).then(|| self.partials(plan, stage, inputs.len()));
            for (thread, units) in slices(stage, self.threads) {
                let deltas = self.deltas[index][thread].at_columns(&units);
                if let Some(partials) = &partials {
                    let reads = vec![deltas.clone(), layer.weights.values.at_columns(&units)];
                    let work = Work::Backward { activation: Activation::Identity };
                    plan.task(thread, rows, work, reads, vec![self.own(partials, thread)]);
                }
                plan.update_biases(thread, layer, &deltas, &units);
                let (work, reads) =
                    (Work::Update { skip: self.skips(index)[1] }, vec![values[index][thread].clone(), deltas]);
                plan.task(thread, rows, work, reads, layer.weights.block(&inputs, &units));
            }
            let Some(partials) = partials else { break };
            let before = &self.hidden()[index - 1];
            for (thread, units) in slices(before, self.threads) {
                let work = Work::SumBackward { spacing: self.spacing, activation: before.activation };
                let reads = vec![partials.at_columns(&units), values[index][thread].at_columns(&units)];
                plan.task(thread, rows, work, reads, vec![self.deltas[index - 1][thread].at_columns(&units)]);
            }
        }
    }
}
