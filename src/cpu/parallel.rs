//! The parallel loop that every textbook CPU engine uses: rayon's counterpart of `omp parallel for`.

use std::hint::spin_loop;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::error::{Error, Result};

/// A task of fewer operations than this costs more to hand over than to do.
const MIN_TASK_COST: usize = 8192;
/// A thread that has not woken by then has no core to run on.
const LONGEST_WAKING: Duration = Duration::from_millis(2);

/// With one thread there is no pool, and each loop is a plain serial one.
pub struct ThreadPool(Option<rayon::ThreadPool>);

impl ThreadPool {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        pool.map(Self).map_err(|error| Error::no_threads(threads, error))
    }

    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, rayon::ThreadPool::current_num_threads)
    }

    /// Runs `job` inside the pool, so that a series of loops pays only once for entering it.
    pub fn install<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(job),
            None => job(),
        }
    }

    /// Like [`Self::install`], once every thread is running. Waking them can take longer than a small job.
    pub fn awake<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        self.install(|| {
            let (woken, clock) = (AtomicUsize::new(0), Instant::now());
            if let Some(pool) = &self.0 {
                pool.broadcast(|thread| {
                    woken.fetch_add(1, Ordering::Relaxed);
                    while woken.load(Ordering::Relaxed) < thread.num_threads() && clock.elapsed() < LONGEST_WAKING {
                        spin_loop();
                    }
                });
            }
            job()
        })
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
        self.for_chunks(values, rows * width, &|chunk, values| {
            values.chunks_mut(width).enumerate().for_each(|(row, values)| body(chunk * rows + row, values));
        });
    }

    /// The body is `dyn` so that rayon is compiled once for each `T`, and not once for each loop.
    fn for_chunks<T: Send>(&self, values: &mut [T], length: usize, body: &(dyn Fn(usize, &mut [T]) + Sync)) {
        let body = |(index, chunk)| body(index, chunk);
        match &self.0 {
            Some(pool) if values.len() > length => {
                pool.install(|| values.par_chunks_mut(length).enumerate().for_each(body));
            }
            _ => values.chunks_mut(length).enumerate().for_each(body),
        }
    }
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
        for (threads, cost) in [(1, 1), (3, 1), (3, 3000), (3, 10_000)] {
            let mut values = vec![0; 100];
            let visit = |row, values: &mut [usize]| values.iter_mut().for_each(|value| *value += row + 1);
            ThreadPool::new(threads).unwrap().for_rows(&mut values, 7, cost, visit);
            assert!(values.into_iter().eq((0..100).map(|index| index / 7 + 1)));
        }
    }
}
