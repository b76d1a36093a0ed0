//! Shares the conv stack by samples: a thread takes a group through all of it.
//!
//! A wave is one group to a thread, so that a group's values are still in cache for its backward pass.

use std::ops::Range;
use std::sync::Arc;

use super::super::conv_stack::ConvStack;
use super::super::cost::{REMOTE_LINE, STRAGGLER_SHARE, WAIT, lines};
use super::builder::{Trainable, strip};
use super::grid::Grid;
use super::head::DenseHead;
use super::tiled::{NAME, Tiled};
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, Region, share};

pub struct Groups<'a> {
    conv_stack: &'a Arc<ConvStack>,
    /// The threads that take groups.
    threads: usize,
    head: Tiled<'a>,
}

impl<'a> Groups<'a> {
    pub fn new(problem: &'a Problem, threads: usize, head_threads: usize, conv_stack: &'a Arc<ConvStack>) -> Self {
        let wave = problem.batch.min(threads * conv_stack.group());
        Self {
            conv_stack,
            threads: wave.div_ceil(conv_stack.group()),
            head: Tiled { problem, threads: head_threads, wave },
        }
    }

    pub fn cycles(&self) -> f64 {
        let Self { conv_stack, threads, head } = *self;
        let (mut wave, mut update) = (conv_stack.cycles(true), 0.0);
        if threads > 1 {
            wave *= 1.0 + STRAGGLER_SHARE * threads as f64;
            update = 2.0 * WAIT + 3.0 * lines(1, conv_stack.parameters()) * REMOTE_LINE;
            if head.threads == 1 {
                wave += 2.0 * (WAIT + lines(head.wave, conv_stack.features()) * REMOTE_LINE);
            }
        }
        wave * head.problem.batch.div_ceil(head.wave) as f64 + update + head.cycles()
    }

    pub fn plan(&self) -> Plan {
        let Tiled { problem, wave, .. } = self.head;
        let mut plan = Plan::of_one_round();
        let conv_stack = Grouped::add_to(&mut plan, problem, self.conv_stack, self.threads, self.threads);
        let head = DenseHead::add_to(&mut plan, self.head, NAME);
        for start in (0..problem.batch).step_by(wave) {
            let wave = start..problem.batch.min(start + wave);
            let groups = Grid::by_rows(self.threads).tiles(&wave, 1, 1);
            groups.iter().for_each(|(thread, rows, _)| conv_stack.forward(&mut plan, *thread, rows, &head));
            head.pass(&mut plan, 0, &wave);
            groups.iter().for_each(|(thread, rows, _)| {
                conv_stack.backward(&mut plan, *thread, rows, (*thread, start == 0), &head)
            });
        }
        head.update(&mut plan);
        conv_stack.update(&mut plan);
        plan
    }
}

/// A whole conv stack that each thread has, with its parameters and a strip for each gradient that is summed apart.
pub struct Grouped {
    batch: usize,
    slots: Vec<usize>,
    parameters: Trainable,
    gradients: Region,
}

impl Grouped {
    pub fn add_to(
        plan: &mut Plan,
        problem: &Problem,
        conv_stack: &Arc<ConvStack>,
        threads: usize,
        gradients: usize,
    ) -> Self {
        plan.kernels.push(conv_stack.describe());
        let parameters = plan.flat(problem, conv_stack.parameter_order());
        let gradients = plan.matrix(parameters.values.rows.len(), gradients * LINE);
        let slots = (0..threads).map(|thread| plan.give_conv_stack(thread, conv_stack.clone())).collect();
        Self { batch: problem.batch, slots, parameters, gradients }
    }

    pub fn forward(&self, plan: &mut Plan, thread: usize, rows: &Range<usize>, head: &DenseHead) {
        let work = Work::ConvStackForward { slot: self.slots[thread] };
        plan.task(thread, rows, work, vec![self.parameters.values.clone()], vec![head.inputs().at_rows(rows)]);
    }

    /// Adds to one of the gradients or, for its first group of a step, starts it `overwrite`.
    pub fn backward(
        &self,
        plan: &mut Plan,
        thread: usize,
        rows: &Range<usize>,
        (gradient, overwrite): (usize, bool),
        head: &DenseHead,
    ) {
        let work = Work::ConvStackBackward { slot: self.slots[thread], overwrite, first_feature: 0 };
        let reads = vec![self.parameters.values.clone(), head.input_deltas().at_rows(rows)];
        plan.task(thread, rows, work, reads, vec![self.gradients.at_columns(&strip(gradient))]);
    }

    pub fn update(&self, plan: &mut Plan) {
        for thread in 0..self.slots.len() {
            let lines = share(self.gradients.rows.len(), 2, self.slots.len(), thread);
            let (reads, writes) = (vec![self.gradients.at_rows(&lines)], self.parameters.block(&lines, &strip(0)));
            plan.task(thread, &(0..self.batch), Work::FrontUpdate, reads, writes);
        }
    }
}
