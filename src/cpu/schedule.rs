//! A fixed list of tasks on shared matrices, run step after step by a team.
//!
//! Each task names its thread and the regions that it reads and writes. From those the schedule works
//! out, once, which task must wait for which. The outcome is that of running the list in order, and
//! no thread waits for one whose data it does not touch.

use std::ops::Range;

use super::matrix::Block;
use super::progress::Progress;
use super::{LINE, Matrix, Team, View, ViewMut};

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
    pub job: J,
    pub reads: Vec<Region>,
    pub writes: Vec<Region>,
}

pub struct Schedule<J> {
    entries: Vec<Entry<J>>,
    /// For each thread and round, the numbers of its entries.
    lists: Vec<Vec<Vec<usize>>>,
}

struct Entry<J> {
    task: Task<J>,
    /// A thread to wait for, and how many entries before this one its task is.
    waits: Vec<(usize, u64)>,
    awaited: bool,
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
    /// Steps take the rounds in turn, so that two rounds can alternate between buffers.
    pub fn new(threads: usize, rounds: Vec<Vec<Task<J>>>) -> Self {
        let mut lists = vec![vec![Vec::new(); rounds.len()]; threads];
        let mut entries = Vec::new();
        for (round, tasks) in rounds.into_iter().enumerate() {
            for task in tasks {
                for (index, written) in task.writes.iter().enumerate() {
                    let mut others = task.writes[..index].iter().chain(&task.reads);
                    assert!(!others.any(|other| other.overlaps(written)), "a task's regions overlap");
                }
                lists[task.thread][round].push(entries.len());
                entries.push(Entry { task, waits: Vec::new(), awaited: false });
            }
        }
        if threads > 1 {
            add_waits(&mut entries, threads);
        }
        Self { entries, lists }
    }

    /// Calls `perform` with the thread's member, the step and the job, for each task of each step.
    pub fn run<M: Send>(
        &self,
        team: &mut Team,
        members: &mut [M],
        matrices: &mut [Matrix],
        steps: usize,
        perform: impl Fn(&mut M, usize, &J, Operands) + Sync,
    ) {
        assert_eq!(members.len(), self.lists.len(), "a member to a thread");
        let blocks = Blocks(matrices.iter_mut().map(|matrix| matrix.view_mut().0).collect());
        let progress = Progress::new(members.len());
        team.run(members, |thread, member| {
            let _lifeline = progress.lifeline();
            let rounds = &self.lists[thread];
            for step in 0..steps {
                let earlier = (step / rounds.len()) as u64 * self.entries.len() as u64;
                for &number in &rounds[step % rounds.len()] {
                    let Entry { task, waits, awaited } = &self.entries[number];
                    let count = earlier + number as u64 + 1;
                    if !progress.wait(waits.iter().map(|&(other, back)| (other, count.saturating_sub(back)))) {
                        return;
                    }
                    let operands = Operands { blocks: &blocks, reads: task.reads.iter(), writes: task.writes.iter() };
                    perform(member, step, &task.job, operands);
                    if *awaited {
                        progress.report(thread, count);
                    }
                }
            }
        });
    }
}

/// Makes each task wait for the latest one on every other thread that it conflicts with. The list
/// repeats, so the latest may lie in the previous pass.
fn add_waits<J>(entries: &mut [Entry<J>], threads: usize) {
    let length = entries.len() as isize;
    let (mut readers, mut writers) = (Vec::new(), Vec::new());
    for (number, Entry { task, .. }) in entries.iter().enumerate() {
        for (users, regions) in [(&mut readers, &task.reads), (&mut writers, &task.writes)] {
            users.extend(regions.iter().map(|region| (region.clone(), task.thread, number as isize)));
        }
    }
    for users in [&mut readers, &mut writers] {
        users.sort_by_key(|(region, ..)| region.matrix);
    }
    // For each pair of threads, the latest task of the second that the first has waited for.
    let mut known = vec![vec![isize::MIN; threads]; threads];
    // The first pass only fills `known`, so that waits which the previous pass implies are left out.
    for pass in [-length, 0] {
        for number in 0..length {
            let task = &entries[number as usize].task;
            let (thread, before) = (task.thread, known[task.thread].clone());
            let against_writers = task.reads.iter().chain(&task.writes).map(|region| (region, &writers));
            for (region, users) in against_writers.chain(task.writes.iter().map(|region| (region, &readers))) {
                let users = &users[users.partition_point(|(used, ..)| used.matrix < region.matrix)..];
                for (used, other, at) in users.iter().take_while(|(used, ..)| used.matrix == region.matrix) {
                    if *other != thread && used.overlaps(region) {
                        let latest = pass + if *at < number { *at } else { at - length };
                        known[thread][*other] = known[thread][*other].max(latest);
                    }
                }
            }
            for (other, &latest) in known[thread].iter().enumerate() {
                if pass == 0 && latest > before[other] {
                    entries[number as usize].waits.push((other, (number - latest) as u64));
                    entries[latest.rem_euclid(length) as usize].awaited = true;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn cell(row: usize) -> Region {
        Region { matrix: 0, rows: row..row + 1, columns: 0..1 }
    }

    fn mixed(from: f32, to: f32, step: usize) -> f32 {
        (3.0 * from + 5.0 * to + step as f32 + 1.0) % 1009.0
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn the_outcome_is_that_of_the_list_in_order(rounds in vec(vec((0..3usize, 0..6usize, 1..6usize), 1..12), 1..3)) {
            let task = |&(thread, from, on)| Task { thread, job: (), reads: vec![cell(from)], writes: vec![cell((from + on) % 6)] };
            let schedule = Schedule::new(3, rounds.iter().map(|round| round.iter().map(task).collect()).collect());
            let mut matrices = [Matrix::zeros(6, 1)];
            schedule.run(&mut Team::new(3).unwrap(), &mut [(); 3], &mut matrices, 9, |(), step, (), mut operands| {
                let (from, mut to) = (operands.read(), operands.write());
                to.set(0, 0, mixed(from.get(0, 0), to.view().get(0, 0), step));
            });
            let mut expected = [0.0; 6];
            for step in 0..9 {
                for &(_, from, on) in &rounds[step % rounds.len()] {
                    expected[(from + on) % 6] = mixed(expected[from], expected[(from + on) % 6], step);
                }
            }
            prop_assert_eq!(std::array::from_fn(|row| matrices[0].view().get(row, 0)), expected);
        }
    }

    #[test]
    fn a_panic_on_any_thread_ends_the_run() {
        let task = |thread| Task { thread, job: thread, reads: vec![], writes: vec![cell(0)] };
        let schedule = Schedule::new(3, vec![(0..3).map(task).collect()]);
        let mut team = Team::new(3).unwrap();
        for faulty in 0..3 {
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                schedule.run(&mut team, &mut [(); 3], &mut [Matrix::zeros(1, 1)], 5, |(), step, &thread, _| {
                    assert_ne!((step, thread), (2, faulty), "a planted fault");
                });
            }));
            assert!(outcome.is_err());
        }
    }

    #[test]
    #[should_panic(expected = "regions overlap")]
    fn a_task_may_not_read_what_it_writes() {
        Schedule::new(1, vec![vec![Task { thread: 0, job: (), reads: vec![cell(0)], writes: vec![cell(0)] }]]);
    }
}
