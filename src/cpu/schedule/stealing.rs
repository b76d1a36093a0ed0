//! Work stealing: stealable groups of tasks go to whichever thread is idle, so that a slow core does not hold up a
//! step.

use std::cmp::Reverse;
use std::ops::Range;

use super::Entry;
use crate::sort;

/// What a thread tries in a round, in order. In a wave of groups that are independent of each other, it takes its
/// own first. Then it steals from the others, starting with the groups that they would reach last.
pub(super) fn order<J>(entries: &[Entry<J>], round: Range<usize>, thread: usize, threads: usize) -> Vec<Range<usize>> {
    let (mut order, mut next) = (Vec::new(), round.start);
    let goes_on =
        |a: &Entry<J>, b: &Entry<J>| a.task.stealable.is_some() && b.task.stealable.is_some() && !b.opens_wave;
    for wave in entries[round].chunk_by(goes_on) {
        let (mut others, mut places) = (Vec::new(), vec![0; threads]);
        for run in wave.chunk_by(|a, b| a.counter == b.counter) {
            let (task, numbers) = (&run[0].task, next..next + run.len());
            next = numbers.end;
            if task.thread == thread {
                order.push(numbers);
            } else if task.stealable.is_some() {
                places[task.thread] += 1;
                others.push((Reverse(places[task.thread]), (task.thread + threads - thread) % threads, numbers));
            }
        }
        sort::by_key(&mut others, |&(place, distance, _)| (place, distance));
        order.extend(others.into_iter().map(|(.., numbers)| numbers));
    }
    order
}

/// Moves all of a group's waits to its first task, so that a group, once taken, is always finished.
pub(super) fn wait_at_start<J>(entries: &mut [Entry<J>]) {
    let (length, mut wave) = (entries.len(), 0);
    for group in entries.chunk_by_mut(|a, b| a.counter == b.counter) {
        if group[0].task.stealable.is_none() {
            wave = 0;
            continue;
        }
        // The same group of the pass before may have gone to another thread.
        let mut waits = vec![(group[0].counter, (length + 1 - group.len()) as u64)];
        for (entry, offset) in group.iter_mut().zip(0..) {
            waits.extend(entry.waits.drain(..).map(|(counter, back)| (counter, back - offset)));
        }
        if waits.iter().any(|&(_, back)| back <= wave) {
            (group[0].opens_wave, wave) = (true, 0);
        }
        (group[0].waits, group[group.len() - 1].awaited) = (waits, true);
        wave += group.len() as u64;
    }
}
