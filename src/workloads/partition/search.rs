//! The generations, breeding and plain repair.

use fearless_simd::Level;

use super::graph::Graph;
use super::{MUTATIONS, Parameters, tuned};
use crate::cpu::{ThreadPool, dispatch};
use crate::random::{below, draw};
use crate::workloads::simple::Array;

/// The last generation. Each individual is its words, and then its hardware's cost.
pub struct Parents {
    pub individuals: Vec<u32>,
    pub width: usize,
    best: usize,
    /// Of the generation that they breed, from 0.
    number: usize,
    key: u32,
}

impl Parents {
    pub fn new(graph: &Graph, population: usize, key: u32) -> Self {
        let width = graph.words() + 1;
        Self { individuals: vec![0; population * width], width, best: 0, number: 0, key }
    }

    #[inline(always)]
    fn individual(&self, at: usize) -> &[u32] {
        &self.individuals[at * self.width..][..self.width]
    }

    #[inline(always)]
    fn cost(&self, at: usize) -> u32 {
        self.individual(at)[self.width - 1]
    }

    /// Takes the repaired children in their place.
    pub fn advance(&mut self) {
        self.best = (0..self.individuals.len() / self.width).min_by_key(|&at| self.cost(at)).unwrap_or(0);
        self.number += 1;
    }

    /// The first child is the best parent. Each other takes each task from either winner of two tournaments.
    #[inline(always)]
    pub fn breed(&self, tasks: usize, child: usize, bits: &mut [u32]) {
        let (key, population) =
            (draw(draw(self.key, self.number), child), (self.individuals.len() / self.width) as u32);
        let winner = |tournament: usize| {
            let [a, b] = [0, 1].map(|entrant| below(draw(key, 2 * tournament + entrant), population) as usize);
            self.individual(if self.cost(b) < self.cost(a) { b } else { a })
        };
        let (bits, first_mask) = (&mut bits[..self.width - 1], 4 + MUTATIONS);
        if self.number == 0 {
            return bits.iter_mut().enumerate().for_each(|(at, word)| *word = draw(key, first_mask + at));
        }
        if child == 0 {
            return bits.copy_from_slice(&self.individual(self.best)[..self.width - 1]);
        }
        for (at, (word, (a, b))) in bits.iter_mut().zip(winner(0).iter().zip(winner(1))).enumerate() {
            *word = b ^ ((a ^ b) & draw(key, first_mask + at));
        }
        for task in (4..first_mask).map(|number| below(draw(key, number), tasks as u32)) {
            bits[task as usize / 32] ^= 1 << (task % 32);
        }
    }

    /// The best individual in the file's order, and its cost.
    pub fn answer(&self, graph: &Graph, assignment: &mut [u8]) -> i32 {
        let best = self.individual(self.best);
        graph
            .numbers
            .iter()
            .enumerate()
            .for_each(|(at, &number)| assignment[number as usize] = is_set(best, at).into());
        self.cost(self.best) as i32
    }
}

fn is_set(bits: &[u32], task: usize) -> bool {
    bits[task / 32] >> (task % 32) & 1 == 1
}

/// Moves tasks to hardware until the load is within the limit, and then moves back any that fit, from the other end.
/// Each step goes through the tasks twice, and first moves only those that gain by it.
pub fn repair(graph: &Graph, individual: &mut [u32], [mut load, mut cost]: [i32; 2]) {
    // What the task adds to the load by being in software.
    let burden = |bits: &[u32], task: usize| {
        let cuts =
            graph.links_of(task).iter().map(|&[other, cost]| if is_set(bits, other as usize) { -cost } else { cost });
        graph.tasks[task].software + cuts.sum::<i32>()
    };
    for takes_any in [false, true] {
        for (at, task) in graph.tasks.iter().enumerate() {
            if load <= graph.limit {
                break;
            }
            if is_set(individual, at)
                && let Some(less) = Some(burden(individual, at)).filter(|&less| takes_any || less > task.worth)
            {
                (load, cost) = (load - less, cost + task.hardware);
                individual[at / 32] ^= 1 << (at % 32);
            }
        }
    }
    for takes_any in [false, true] {
        for (at, task) in graph.tasks.iter().enumerate().rev() {
            if !is_set(individual, at)
                && let Some(more) = Some(burden(individual, at)).filter(|&more| takes_any || more <= task.worth)
                && load + more <= graph.limit
            {
                (load, cost) = (load + more, cost - task.hardware);
                individual[at / 32] ^= 1 << (at % 32);
            }
        }
    }
    individual[graph.words()] = cost as u32;
}

/// With a `level` it is the tuned engine.
pub fn search(
    pool: &ThreadPool,
    graph: &Graph,
    parameters: Parameters,
    level: Option<Level>,
    inputs: &[Array],
    outputs: &mut [Array],
) {
    let (mut parents, tasks) = (Parents::new(graph, parameters.population, inputs[3].values()[0]), graph.tasks.len());
    let (mut children, width, group) = (parents.individuals.clone(), parents.width, level.map_or(1, |_| tuned::GROUP));
    for _ in 0..parameters.generations {
        pool.for_rows(&mut children, group * width, 30 * tasks, |at, children| match level {
            Some(level) => dispatch!(level, simd => tuned::breed_group(simd, graph, &parents, at * group, children)),
            None => {
                parents.breed(tasks, at, children);
                let costs = graph.costs(|task| is_set(children, task));
                repair(graph, children, costs);
            }
        });
        std::mem::swap(&mut parents.individuals, &mut children);
        parents.advance();
    }
    outputs[1].values_mut()[0] = parents.answer(graph, outputs[0].bytes_mut());
}
