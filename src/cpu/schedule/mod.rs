//! A fixed list of tasks on shared matrices, run step after step by a team.
//!
//! Each task names its thread and the regions that it reads and writes. From those the schedule works
//! out, once, which task must wait for which. The outcome is that of running the list in order, and
//! no thread waits for one whose data it does not touch. Tasks in an errand may move to a thread that is free.

mod errands;
mod pace;
mod progress;
#[cfg(test)]
mod tests;
mod waits;

use std::ops::Range;
use std::time::Duration;

use super::matrix::Block;
use super::{LINE, Matrix, Team, View, ViewMut};
use crate::error::Result;
use pace::Pace;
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
    /// Neighbouring tasks with the same number form an errand, which another thread may run if it gets there first.
    /// An errand leaves nothing in the thread's member.
    pub errand: Option<usize>,
    pub job: J,
    pub reads: Vec<Region>,
    pub writes: Vec<Region>,
}

pub struct Schedule<J> {
    list: List<J>,
    team: Team,
    pace: Pace,
}

struct List<J> {
    entries: Vec<Entry<J>>,
    rounds: Vec<Range<usize>>,
    /// For each thread and round, the numbers of its tasks and of all errands, in the order that it tries them.
    own: Vec<Vec<Vec<Range<usize>>>>,
    tracks: usize,
}

/// A thread's part in a run.
struct Seat<'a, M> {
    member: &'a mut M,
    /// The first thread judges the team's pace.
    judge: Option<&'a mut Pace>,
    /// The step and number of the first task that it left undone.
    next: (usize, usize),
}

struct Entry<J> {
    task: Task<J>,
    /// Where its progress is counted. Each thread has a track, and so has each errand.
    track: usize,
    /// A track to wait for, and how many entries before this one its task is.
    waits: Vec<(usize, u64)>,
    awaited: bool,
    /// Whether it begins an errand that needs one of those just before it.
    opens_stretch: bool,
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
    /// `alone` is a generous estimate of the time that a step would take one thread.
    pub fn new(threads: usize, rounds: Vec<Vec<Task<J>>>, alone: Duration) -> Result<Self> {
        let mut list = List { entries: Vec::new(), rounds: Vec::new(), own: Vec::new(), tracks: threads };
        for tasks in rounds {
            list.rounds.push(list.entries.len()..list.entries.len() + tasks.len());
            let mut last_errand = None;
            for task in tasks {
                for (index, written) in task.writes.iter().enumerate() {
                    let mut others = task.writes[..index].iter().chain(&task.reads);
                    assert!(!others.any(|other| other.overlaps(written)), "a task's regions overlap");
                }
                list.tracks += usize::from(task.errand.is_some() && task.errand != last_errand);
                last_errand = task.errand;
                let track = task.errand.map_or(task.thread, |_| list.tracks - 1);
                list.entries.push(Entry { task, track, waits: Vec::new(), awaited: false, opens_stretch: false });
            }
        }
        if threads > 1 {
            waits::add_waits(&mut list.entries, list.tracks);
            errands::wait_at_start(&mut list.entries);
        }
        for thread in 0..threads {
            let turns = list.rounds.iter().map(|round| errands::turns(&list.entries, round.clone(), thread, threads));
            list.own.push(turns.collect());
        }
        Ok(Self { list, team: Team::new(threads)?, pace: Pace::new(alone) })
    }

    pub fn threads(&self) -> usize {
        self.team.threads()
    }

    /// Calls `perform` with the thread's member, the step and the job, for each task of each step.
    pub fn run<M: Send>(
        &mut self,
        members: &mut [M],
        matrices: &mut [Matrix],
        steps: usize,
        perform: impl Fn(&mut M, usize, &J, Operands) + Sync,
    ) {
        let Self { list, team, pace } = self;
        assert_eq!(members.len(), team.threads(), "a member to a thread");
        let blocks = Blocks(matrices.iter_mut().map(|matrix| matrix.view_mut().0).collect());
        let perform = |member: &mut M, step, task: &Task<J>| {
            let operands = Operands { blocks: &blocks, reads: task.reads.iter(), writes: task.writes.iter() };
            perform(member, step, &task.job, operands);
        };
        let mut step = 0;
        while step < steps {
            pace.resume(step);
            if pace.in_spell() {
                while step < steps && pace.in_spell() {
                    list.perform_alone(members, step, |_, _| true, &perform);
                    step += 1;
                    pace.went_alone(step);
                }
                continue;
            }
            let progress = Progress::new(list.tracks, list.count(step, list.round(step).start) - 1);
            let mut judge = Some(&mut *pace);
            let mut seats: Vec<_> =
                members.iter_mut().map(|member| Seat { member, judge: judge.take(), next: (steps, 0) }).collect();
            team.run(&mut seats, |thread, seat| list.take_part(thread, seat, step..steps, &progress, &perform));
            let next: Vec<_> = seats.into_iter().map(|seat| seat.next).collect();
            step = list.catch_up(members, &next, &progress, steps, &perform);
            if members.len() > 1 && !pace.in_spell() {
                pace.judge(step);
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

    /// Performs one thread's tasks, until the steps are done or the team is called off.
    fn take_part<M>(
        &self,
        thread: usize,
        seat: &mut Seat<M>,
        steps: Range<usize>,
        progress: &Progress,
        perform: &impl Fn(&mut M, usize, &Task<J>),
    ) {
        let _lifeline = progress.lifeline();
        for step in steps {
            if seat.judge.as_mut().is_some_and(|pace| pace.is_crowded(step, progress.stalls())) {
                progress.call_off();
                seat.next = (step, 0);
                return;
            }
            let first = self.count(step, 0);
            for numbers in &self.own[thread][step % self.rounds.len()] {
                let (Entry { track, waits, .. }, count) = (&self.entries[numbers.start], first + numbers.start as u64);
                if *track != thread && progress.is_taken(*track, step) {
                    continue;
                }
                if !progress.wait(waits.iter().map(|&(other, back)| (other, count.saturating_sub(back)))) {
                    seat.next = (step, numbers.start);
                    return;
                }
                if *track != thread && !progress.take(*track, step) {
                    continue;
                }
                for (Entry { task, awaited, .. }, count) in self.entries[numbers.clone()].iter().zip(count..) {
                    perform(seat.member, step, task);
                    if *awaited {
                        progress.report(*track, count);
                    }
                }
            }
        }
    }

    /// Finishes the steps that a team left part done, from each thread's `next` task on. Returns the step after.
    fn catch_up<M>(
        &self,
        members: &mut [M],
        next: &[(usize, usize)],
        progress: &Progress,
        steps: usize,
        perform: &impl Fn(&mut M, usize, &Task<J>),
    ) -> usize {
        let first = next.iter().map(|&(step, _)| step).min().unwrap_or(steps);
        let end = next.iter().map(|&(step, _)| step + 1).max().unwrap_or(steps).min(steps);
        for step in first..end {
            let is_due = |track, number| match next.get(track) {
                Some(&next) => (step, number) >= next,
                None => !progress.is_taken(track, step),
            };
            self.perform_alone(members, step, is_due, perform);
        }
        end
    }

    /// Performs, in order, those of a step's tasks that are due, by their track and number.
    fn perform_alone<M>(
        &self,
        members: &mut [M],
        step: usize,
        is_due: impl Fn(usize, usize) -> bool,
        perform: &impl Fn(&mut M, usize, &Task<J>),
    ) {
        for number in self.round(step) {
            let Entry { task, track, .. } = &self.entries[number];
            if is_due(*track, number) {
                perform(&mut members[task.thread], step, task);
            }
        }
    }
}
