//! Shares the front by samples: a thread takes a group through all of it.
//!
//! A wave is one group to a thread, so that a group's values are still in cache for its backward pass.

use std::sync::Arc;

use super::super::cost::{FAR_LINE, WAIT, lines};
use super::super::front::Front;
use super::builder::strip;
use super::grid::Grid;
use super::tiled::Tiled;
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, share};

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
        plan.kernels.push(self.front.describe());
        let tail = self.tail.add_to(&mut plan);
        let parameters = plan.flat(problem, Vec::from_iter(Some(0..self.front.parameters())));
        let lines = parameters.values.rows.len();
        let gradients = plan.matrix(lines, self.threads * LINE);
        let slots: Vec<usize> = (0..self.threads).map(|thread| plan.give_front(thread, self.front.clone())).collect();
        for start in (0..problem.batch).step_by(wave) {
            let wave = start..problem.batch.min(start + wave);
            let groups = Grid::by_rows(self.threads).tiles(&wave, 1, 1);
            for (thread, rows, _) in &groups {
                let work = Work::FrontForward { slot: slots[*thread] };
                plan.task(*thread, rows, work, vec![parameters.values.clone()], vec![tail.inputs().at_rows(rows)]);
            }
            tail.pass(&mut plan, &wave);
            for (thread, rows, _) in &groups {
                let work = Work::FrontBackward { slot: slots[*thread], afresh: start == 0, first_feature: 0 };
                let reads = vec![parameters.values.clone(), tail.input_deltas().at_rows(rows)];
                plan.task(*thread, rows, work, reads, vec![gradients.at_columns(&strip(*thread))]);
            }
        }
        tail.update(&mut plan);
        for thread in 0..self.threads {
            let lines = share(lines, 2, self.threads, thread);
            let (reads, writes) = (vec![gradients.at_rows(&lines)], parameters.block(&lines, &strip(0)));
            plan.task(thread, &(0..problem.batch), Work::FrontUpdate, reads, writes);
        }
        plan
    }
}
