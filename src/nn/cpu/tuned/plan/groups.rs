//! Shares the front by samples: a thread takes a group through all of it.
//!
//! A wave is one group to a thread, so that a group's values are still in cache for its backward pass.

use std::ops::Range;
use std::sync::Arc;

use super::super::cost::{FAR_LINE, LATENESS, WAIT, lines};
use super::super::front::Front;
use super::builder::{Trainable, strip};
use super::grid::Grid;
use super::tail::Tail;
use super::tiled::{NAME, Tiled};
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, Region, share};

pub struct Groups<'a> {
    front: &'a Arc<Front>,
    /// The threads that take groups.
    threads: usize,
    tail: Tiled<'a>,
}

impl<'a> Groups<'a> {
    pub fn new(problem: &'a Problem, threads: usize, tail_threads: usize, front: &'a Arc<Front>) -> Self {
        let wave = problem.batch.min(threads * front.group());
        Self { front, threads: wave.div_ceil(front.group()), tail: Tiled { problem, threads: tail_threads, wave } }
    }

    pub fn cycles(&self) -> f64 {
        let Self { front, threads, tail } = *self;
        let (mut wave, mut update) = (front.cycles(true), 0.0);
        if threads > 1 {
            wave *= 1.0 + LATENESS * threads as f64;
            update = 2.0 * WAIT + 3.0 * lines(1, front.parameters()) * FAR_LINE;
            if tail.threads == 1 {
                wave += 2.0 * (WAIT + lines(tail.wave, front.features()) * FAR_LINE);
            }
        }
        wave * tail.problem.batch.div_ceil(tail.wave) as f64 + update + tail.cycles()
    }

    pub fn plan(&self) -> Plan {
        let Tiled { problem, wave, .. } = self.tail;
        let mut plan = Plan::of_one_round();
        let front = Grouped::add_to(&mut plan, problem, self.front, self.threads, self.threads);
        let tail = Tail::add_to(&mut plan, self.tail, NAME);
        for start in (0..problem.batch).step_by(wave) {
            let wave = start..problem.batch.min(start + wave);
            let groups = Grid::by_rows(self.threads).tiles(&wave, 1, 1);
            groups.iter().for_each(|(thread, rows, _)| front.forward(&mut plan, *thread, rows, &tail));
            tail.pass(&mut plan, 0, &wave);
            groups
                .iter()
                .for_each(|(thread, rows, _)| front.backward(&mut plan, *thread, rows, (*thread, start == 0), &tail));
        }
        tail.update(&mut plan);
        front.update(&mut plan);
        plan
    }
}

/// A whole front that each thread has, with its parameters and a strip for each gradient that is summed apart.
pub struct Grouped {
    batch: usize,
    slots: Vec<usize>,
    parameters: Trainable,
    gradients: Region,
}

impl Grouped {
    pub fn add_to(plan: &mut Plan, problem: &Problem, front: &Arc<Front>, threads: usize, gradients: usize) -> Self {
        plan.kernels.push(front.describe());
        let parameters = plan.flat(problem, front.parameter_order());
        let gradients = plan.matrix(parameters.values.rows.len(), gradients * LINE);
        let slots = (0..threads).map(|thread| plan.give_front(thread, front.clone())).collect();
        Self { batch: problem.batch, slots, parameters, gradients }
    }

    pub fn forward(&self, plan: &mut Plan, thread: usize, rows: &Range<usize>, tail: &Tail) {
        let work = Work::FrontForward { slot: self.slots[thread] };
        plan.task(thread, rows, work, vec![self.parameters.values.clone()], vec![tail.inputs().at_rows(rows)]);
    }

    /// Adds to one of the gradients or, for its first group of a step, starts it `afresh`.
    pub fn backward(
        &self,
        plan: &mut Plan,
        thread: usize,
        rows: &Range<usize>,
        (gradient, afresh): (usize, bool),
        tail: &Tail,
    ) {
        let work = Work::FrontBackward { slot: self.slots[thread], afresh, first_feature: 0 };
        let reads = vec![self.parameters.values.clone(), tail.input_deltas().at_rows(rows)];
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
