//! The counterpart of `omp parallel for`. Every textbook CPU engine uses it on rayon.
//!
//! Each use of a rayon iterator compiles its scheduler anew, which is slow. These loops all share one copy.

use std::hint::spin_loop;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::SpinPool;
use super::disjoint::{OnIndex, with_chunks};
use crate::error::{Error, Result};
use crate::target::usable_threads;

/// A task of fewer operations than this costs more to hand over than to do.
const MIN_TASK_COST: usize = 8192;
/// A thread that has not woken by then has no core to run on.
const LONGEST_WAKING: Duration = Duration::from_millis(2);
/// Threads that each have a core answer a call sooner than this.
const PROMPT_ANSWER: Duration = Duration::from_micros(100);
const MOST_WAKINGS: usize = 8;

pub struct ThreadPool(Threads);

enum Threads {
    /// Each loop is a plain serial one.
    One,
    Rayon(rayon::ThreadPool),
    /// With each thread's next index. A loop inside another finds the pool locked, and is serial.
    Spinning(Mutex<SpinPool>, Vec<NextIndex>),
}

#[derive(Default)]
#[repr(align(128))]
struct NextIndex(AtomicUsize);

impl ThreadPool {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        let pool = pool.map_err(|error| Error::no_threads(threads, error))?;
        Ok(Self(pool.map_or(Threads::One, Threads::Rayon)))
    }

    /// For a tuned engine's many short loops, between which rayon's threads would fall asleep. Its calls must not wait
    /// for each other.
    pub fn spinning(threads: usize) -> Result<Self> {
        let next = Vec::from_iter((0..threads).map(|_| NextIndex::default()));
        Ok(Self(if threads > 1 { Threads::Spinning(SpinPool::new(threads)?.into(), next) } else { Threads::One }))
    }

    pub fn threads(&self) -> usize {
        match &self.0 {
            Threads::One => 1,
            Threads::Rayon(pool) => pool.current_num_threads(),
            Threads::Spinning(_, next) => next.len(),
        }
    }

    /// Runs `job` inside the pool, so that a series of loops pays only once for entering it.
    pub fn install<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        let Threads::Rayon(pool) = &self.0 else { return job() };
        let (mut job, mut result) = (Some(job), None);
        pool.install(&mut (|| result = job.take().map(|job| job())) as &mut (dyn FnMut() + Send));
        result.expect("the job ran")
    }

    /// Like [`Self::install`], once every thread is running. Waking them can take longer than a small job.
    pub fn awake<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        self.install(|| {
            // Two may wake on one core, and the system takes a few milliseconds to move one of them.
            let wakings = if self.threads() <= usable_threads() { MOST_WAKINGS } else { 1 };
            _ = (0..wakings).any(|_| self.wake() < PROMPT_ANSWER);
            job()
        })
    }

    /// Returns how long it took.
    fn wake(&self) -> Duration {
        let (woken, clock) = (AtomicUsize::new(0), Instant::now());
        let wait_for_all = || {
            woken.fetch_add(1, Ordering::Relaxed);
            while woken.load(Ordering::Relaxed) < self.threads() && clock.elapsed() < LONGEST_WAKING {
                spin_loop();
            }
        };
        match &self.0 {
            Threads::One => {}
            Threads::Rayon(pool) => _ = pool.broadcast(|_| wait_for_all()),
            Threads::Spinning(pool, next) => {
                let pool = pool.lock().unwrap_or_else(PoisonError::into_inner);
                pool.broadcast(&mut vec![(); next.len()], |_, ()| wait_for_all());
            }
        }
        clock.elapsed()
    }

    /// Calls `body` with the index and content of each row of `width` values. The last row may be shorter.
    /// `cost` is roughly a row's arithmetic operations, and keeps small loops from being split too finely.
    pub fn for_rows<T: Send>(
        &self,
        values: &mut [T],
        width: usize,
        cost: usize,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let rows = MIN_TASK_COST.div_ceil(cost.max(1));
        let chunk = |chunk: usize, values: &mut [T]| {
            values.chunks_mut(width).enumerate().for_each(|(row, values)| body(chunk * rows + row, values));
        };
        with_chunks(values, rows * width, &chunk, |count, body| self.for_indices(count, body));
    }

    fn for_indices(&self, count: usize, body: OnIndex) {
        match &self.0 {
            Threads::Rayon(_) if count > 1 => self.install(|| for_indices(count, body)),
            Threads::Spinning(pool, next) if let Ok(pool) = pool.try_lock() => {
                in_shares(&pool, &next[..count.min(next.len())], count, body);
            }
            _ => (0..count).for_each(body),
        }
    }
}

/// A thread starts on the same share in each loop, whose data are then in its cache, and goes on to help the others.
fn in_shares(pool: &SpinPool, next: &[NextIndex], count: usize, body: OnIndex) {
    let (threads, share_of) = (next.len(), |thread| share(count, 1, next.len(), thread));
    if threads == count {
        // Calls of unequal length would look to `run` like contention for the cores.
        return pool.broadcast(&mut vec![(); threads], |index, ()| body(index));
    }
    next.iter().enumerate().for_each(|(thread, next)| next.0.store(share_of(thread).start, Ordering::Relaxed));
    pool.run(&mut vec![(); threads], |own, ()| {
        for thread in (own..threads).chain(0..own) {
            let (next, end) = (&next[thread].0, share_of(thread).end);
            let take = |index| (index < end).then_some(index + 1);
            while let Ok(index) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take) {
                body(index);
            }
        }
    });
}

fn for_indices(count: usize, body: OnIndex) {
    (0..count).into_par_iter().for_each(body);
}

/// For work that is not timed: calls `body` with each chunk and its index, on all cores.
pub fn for_chunks<T: Send>(values: &mut [T], length: usize, body: impl Fn(usize, &mut [T]) + Sync) {
    with_chunks(values, length, &body, for_indices);
}

/// Likewise, `body` of each index in order.
pub fn map<R: Send>(count: usize, body: impl Fn(usize) -> R + Sync) -> Vec<R> {
    let mut results = Vec::new();
    results.resize_with(count, || None);
    for_chunks(&mut results, 1, |index, result| result[0] = Some(body(index)));
    results.into_iter().map(|result| result.expect("each index was visited")).collect()
}

/// One of `parts` nearly equal parts of `0..length`, each starting at a multiple of `grain`.
pub fn share(length: usize, grain: usize, parts: usize, part: usize) -> Range<usize> {
    let edge = |part: usize| ((length.div_ceil(grain) * part).div_ceil(parts) * grain).min(length);
    edge(part)..edge(part + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_visited_once_with_its_own_index() {
        for (threads, cost) in [(1, 1), (3, 1), (3, 1500), (3, 3000), (3, 10_000), (16, 10_000)] {
            for pool in [ThreadPool::new(threads).unwrap(), ThreadPool::spinning(threads).unwrap()] {
                let mut values = vec![0; 100];
                let visit = |row, values: &mut [usize]| pool.for_rows(values, 1, cost, |_, value| value[0] += row + 1);
                pool.awake(|| [0, 100].map(|length| pool.for_rows(&mut values[..length], 7, cost, visit)));
                assert!(values.into_iter().eq((0..100).map(|index| index / 7 + 1)));
            }
        }
    }
}
