//! A fixed list of tasks on shared matrices, run step after step by a pool of threads.
//!
//! Each task names its thread and the regions that it reads and writes. From those the schedule derives, once,
//! the dependencies between tasks. The outcome is that of running the list in order, and no thread waits for
//! one whose data it does not touch. An idle thread may steal a stealable group of tasks.

mod contention;
mod progress;
mod stealing;
#[cfg(test)]
mod tests;
mod waits;

use std::ops::Range;
use std::time::Duration;

use super::matrix::Block;
use super::{LINE, Matrix, SpinPool, View, ViewMut};
use crate::error::Result;
use contention::ContentionMonitor;
use progress::Progress;

#[derive(Debug, Clone)]
pub struct Region {
    /// Its place in the list of matrices.
    pub matrix: usize,
    pub rows: Range<usize>,
    /// Starts at a multiple of [`LINE`].
    pub columns: Range<usize>,
}

#[derive(Debug, Clone)]
pub struct Task<J> {
    pub thread: usize,
    /// Neighbouring tasks with the same number form a group, which another thread may steal.
    /// Such a group must leave nothing in its thread's state.
    pub stealable: Option<usize>,
    pub job: J,
    pub reads: Vec<Region>,
    pub writes: Vec<Region>,
}

pub struct Schedule<J> {
    list: List<J>,
    pool: SpinPool,
    monitor: ContentionMonitor,
}

struct List<J> {
    entries: Vec<Entry<J>>,
    rounds: Vec<Range<usize>>,
    /// For each thread and round, the numbers of its tasks and of all stealable groups, in the order that it tries
    /// them.
    own: Vec<Vec<Vec<Range<usize>>>>,
    counters: usize,
}

/// One thread's state during a run.
struct WorkerState<'a, M> {
    state: &'a mut M,
    /// Only the first thread watches for contention.
    monitor: Option<&'a mut ContentionMonitor>,
    /// The step and number of the first task that it left undone.
    next: (usize, usize),
}

struct Entry<J> {
    task: Task<J>,
    /// Where its progress is counted. Each thread has a counter, and so has each stealable group.
    counter: usize,
    /// A counter to wait for, and how many entries before this one its task is.
    waits: Vec<(usize, u64)>,
    awaited: bool,
    /// Whether it begins a group that depends on one of those just before it.
    opens_wave: bool,
}

/// Hands a task its regions, in the order in which it named them.
pub struct Operands<'a> {
    blocks: &'a Blocks,
    reads: std::slice::Iter<'a, Region>,
    writes: std::slice::Iter<'a, Region>,
}

struct Blocks(Vec<Block>);

// SAFETY: threads reach the blocks only through `Operands`, whose use the schedule orders.
unsafe impl Sync for Blocks {}

impl Region {
    /// Another region of the same matrix.
    pub fn at(&self, rows: &Range<usize>, columns: &Range<usize>) -> Self {
        Self { matrix: self.matrix, rows: rows.clone(), columns: columns.clone() }
    }

    pub fn at_rows(&self, rows: &Range<usize>) -> Self {
        self.at(rows, &self.columns)
    }

    pub fn at_columns(&self, columns: &Range<usize>) -> Self {
        self.at(&self.rows, columns)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        let strips = |region: &Self| region.columns.start / LINE..region.columns.end.div_ceil(LINE);
        self.matrix == other.matrix && meet(&self.rows, &other.rows) && meet(&strips(self), &strips(other))
    }
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn try_read(&mut self) -> Option<View<'a>> {
        // SAFETY: every task that writes to this region has ended or waits for this one.
        self.reads.next().map(|region| unsafe { View::new(self.blocks.of(region)) })
    }

    #[inline]
    pub fn try_write(&mut self) -> Option<ViewMut<'a>> {
        // SAFETY: every other task that uses this region has ended or waits for this one. It overlaps
        // no other region of this task, and is handed out once.
        self.writes.next().map(|region| unsafe { ViewMut::new(self.blocks.of(region)) })
    }

    #[inline]
    pub fn read(&mut self) -> View<'a> {
        self.try_read().expect("the task names a region for each read")
    }

    #[inline]
    pub fn write(&mut self) -> ViewMut<'a> {
        self.try_write().expect("the task names a region for each write")
    }
}

impl Blocks {
    #[inline]
    fn of(&self, region: &Region) -> Block {
        self.0[region.matrix].part(region.rows.clone(), region.columns.clone())
    }
}

impl<J: Sync> Schedule<J> {
    /// Steps cycle through the rounds, so that two rounds can alternate between buffers.
    /// `serial_step` is a generous estimate of the time that a step would take one thread.
    pub fn new(threads: usize, rounds: Vec<Vec<Task<J>>>, serial_step: Duration) -> Result<Self> {
        let mut list = List { entries: Vec::new(), rounds: Vec::new(), own: Vec::new(), counters: threads };
        for tasks in rounds {
            list.rounds.push(list.entries.len()..list.entries.len() + tasks.len());
            let mut last_group = None;
            for task in tasks {
                for (index, written) in task.writes.iter().enumerate() {
                    let mut others = task.writes[..index].iter().chain(&task.reads);
                    assert!(!others.any(|other| other.overlaps(written)), "a task's regions overlap");
                }
                list.counters += usize::from(task.stealable.is_some() && task.stealable != last_group);
                last_group = task.stealable;
                let counter = task.stealable.map_or(task.thread, |_| list.counters - 1);
                list.entries.push(Entry { task, counter, waits: Vec::new(), awaited: false, opens_wave: false });
            }
        }
        if threads > 1 {
            waits::add_waits(&mut list.entries, list.counters);
            stealing::wait_at_start(&mut list.entries);
        }
        for thread in 0..threads {
            let order = list.rounds.iter().map(|round| stealing::order(&list.entries, round.clone(), thread, threads));
            list.own.push(order.collect());
        }
        Ok(Self { list, pool: SpinPool::new(threads)?, monitor: ContentionMonitor::new(serial_step) })
    }

    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Calls `perform` with the thread's state, the step and the job, for each task of each step.
    pub fn run<M: Send>(
        &mut self,
        states: &mut [M],
        matrices: &mut [Matrix],
        steps: usize,
        perform: impl Fn(&mut M, usize, &J, Operands) + Sync,
    ) {
        let Self { list, pool, monitor } = self;
        assert_eq!(states.len(), pool.threads(), "a state to a thread");
        let blocks = Blocks(matrices.iter_mut().map(|matrix| matrix.view_mut().0).collect());
        let perform = |state: &mut M, step, task: &Task<J>| {
            let operands = Operands { blocks: &blocks, reads: task.reads.iter(), writes: task.writes.iter() };
            perform(state, step, &task.job, operands);
        };
        let mut step = 0;
        while step < steps {
            monitor.resume(step);
            if monitor.is_serial() {
                while step < steps && monitor.is_serial() {
                    list.perform_serially(states, step, |_, _| true, &perform);
                    step += 1;
                    monitor.ran_serially(step);
                }
                continue;
            }
            let progress = Progress::new(list.counters, list.count(step, list.round(step).start) - 1);
            let mut only_first = Some(&mut *monitor);
            let mut workers: Vec<_> = states
                .iter_mut()
                .map(|state| WorkerState { state, monitor: only_first.take(), next: (steps, 0) })
                .collect();
            pool.broadcast(&mut workers, |thread, worker| {
                list.run_worker(thread, worker, step..steps, &progress, &perform)
            });
            let next: Vec<_> = workers.into_iter().map(|worker| worker.next).collect();
            step = list.catch_up(states, &next, &progress, steps, &perform);
            if states.len() > 1 && !monitor.is_serial() {
                monitor.check(step);
            }
        }
    }
}

impl<J> List<J> {
    fn round(&self, step: usize) -> Range<usize> {
        self.rounds[step % self.rounds.len()].clone()
    }

    /// How many tasks of the run there are, up to and including this one.
    fn count(&self, step: usize, number: usize) -> u64 {
        (step / self.rounds.len()) as u64 * self.entries.len() as u64 + number as u64 + 1
    }

    /// Performs one thread's tasks, until the steps are done or the parallel run is cancelled.
    fn run_worker<M>(
        &self,
        thread: usize,
        worker: &mut WorkerState<M>,
        steps: Range<usize>,
        progress: &Progress,
        perform: &impl Fn(&mut M, usize, &Task<J>),
    ) {
        let _panic_guard = progress.panic_guard();
        for step in steps {
            if worker.monitor.as_mut().is_some_and(|monitor| monitor.is_contended(step, progress.stalls())) {
                progress.cancel();
                worker.next = (step, 0);
                return;
            }
            let first = self.count(step, 0);
            for numbers in &self.own[thread][step % self.rounds.len()] {
                let (Entry { counter, waits, .. }, count) =
                    (&self.entries[numbers.start], first + numbers.start as u64);
                if *counter != thread && progress.is_taken(*counter, step) {
                    continue;
                }
                if !progress.wait(waits.iter().map(|&(other, back)| (other, count.saturating_sub(back)))) {
                    worker.next = (step, numbers.start);
                    return;
                }
                if *counter != thread && !progress.take(*counter, step) {
                    continue;
                }
                for (Entry { task, awaited, .. }, count) in self.entries[numbers.clone()].iter().zip(count..) {
                    perform(worker.state, step, task);
                    if *awaited {
                        progress.report(*counter, count);
                    }
                }
            }
        }
    }

    /// Finishes the steps that a cancelled run left part done, from each thread's `next` task on. Returns the step
    /// after.
    fn catch_up<M>(
        &self,
        states: &mut [M],
        next: &[(usize, usize)],
        progress: &Progress,
        steps: usize,
        perform: &impl Fn(&mut M, usize, &Task<J>),
    ) -> usize {
        let first = next.iter().map(|&(step, _)| step).min().unwrap_or(steps);
        let end = next.iter().map(|&(step, _)| step + 1).max().unwrap_or(steps).min(steps);
        for step in first..end {
            let is_due = |counter, number| match next.get(counter) {
                Some(&next) => (step, number) >= next,
                None => !progress.is_taken(counter, step),
            };
            self.perform_serially(states, step, is_due, perform);
        }
        end
    }

    /// Performs, in order, those of a step's tasks that are due, by their counter and number.
    fn perform_serially<M>(
        &self,
        states: &mut [M],
        step: usize,
        is_due: impl Fn(usize, usize) -> bool,
        perform: &impl Fn(&mut M, usize, &Task<J>),
    ) {
        for number in self.round(step) {
            let Entry { task, counter, .. } = &self.entries[number];
            if is_due(*counter, number) {
                perform(&mut states[task.thread], step, task);
            }
        }
    }
}
