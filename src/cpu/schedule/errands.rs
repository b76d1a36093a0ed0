//! Errands: runs of tasks that go to whichever thread is free, so that a slow core does not hold up a step.

use std::cmp::Reverse;
use std::ops::Range;

use super::Entry;

/// What a thread tries in a round, in order. At a stretch of errands that need nothing of each other, it takes its
/// own first. Then it helps the others, from the errands that they would reach last.
pub(super) fn turns<J>(entries: &[Entry<J>], round: Range<usize>, thread: usize, threads: usize) -> Vec<Range<usize>> {
    let (mut turns, mut next) = (Vec::new(), round.start);
    let goes_on = |a: &Entry<J>, b: &Entry<J>| a.task.errand.is_some() && b.task.errand.is_some() && !b.opens_stretch;
    for stretch in entries[round].chunk_by(goes_on) {
        let (mut others, mut places) = (Vec::new(), vec![0; threads]);
        for run in stretch.chunk_by(|a, b| a.track == b.track) {
            let (task, numbers) = (&run[0].task, next..next + run.len());
            next = numbers.end;
            if task.thread == thread {
                turns.push(numbers);
            } else if task.errand.is_some() {
                places[task.thread] += 1;
                others.push((Reverse(places[task.thread]), (task.thread + threads - thread) % threads, numbers));
            }
        }
        others.sort_by_key(|&(place, distance, _)| (place, distance));
        turns.extend(others.into_iter().map(|(.., numbers)| numbers));
    }
    turns
}

/// Moves all of an errand's waits to its first task, so that an errand, once taken, is always finished.
pub(super) fn wait_at_start<J>(entries: &mut [Entry<J>]) {
    let (length, mut stretch) = (entries.len(), 0);
    for errand in entries.chunk_by_mut(|a, b| a.track == b.track) {
        if errand[0].task.errand.is_none() {
            stretch = 0;
            continue;
        }
        // The same errand of the pass before may have gone to another thread.
        let mut waits = vec![(errand[0].track, (length + 1 - errand.len()) as u64)];
        for (entry, offset) in errand.iter_mut().zip(0..) {
            waits.extend(entry.waits.drain(..).map(|(track, back)| (track, back - offset)));
        }
        if waits.iter().any(|&(_, back)| back <= stretch) {
            (errand[0].opens_stretch, stretch) = (true, 0);
        }
        (errand[0].waits, errand[errand.len() - 1].awaited) = (waits, true);
        stretch += errand.len() as u64;
    }
}
