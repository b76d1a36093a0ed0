//! The threads of the tuned engines. They spin between jobs, so handing one out costs a cache miss, where waking a
//! sleeping pool costs tens of microseconds.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::disjoint::{OnIndex as Job, with_chunks};
use crate::error::{Error, Result};

/// How long an idle worker spins before it parks.
const SPIN: Duration = Duration::from_micros(300);
const SPINS_PER_CLOCK_READ: usize = 256;

/// A wait this long means that a worker was preempted in the middle of its job.
const PREEMPTION: Duration = Duration::from_millis(1);
/// After this long with no stall, the contention is taken to have ended.
const QUIET: Duration = Duration::from_millis(50);

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const TAKEN: u8 = 2;
const PANICKED: u8 = 3;
const STOPPED: u8 = 4;

/// The calling thread is the first of its threads.
pub struct SpinPool {
    workers: Vec<(Arc<WorkerSlot>, JoinHandle<()>)>,
    /// The cell also makes the pool `!Sync`, so a job cannot call back into it.
    backoff: Cell<Backoff>,
}

#[derive(Default)]
#[repr(align(128))]
struct WorkerSlot {
    state: AtomicU8,
    /// A `Job`, alive from the offer until the state is neither `OFFERED` nor `TAKEN`.
    job: AtomicPtr<()>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl SpinPool {
    pub fn new(threads: usize) -> Result<Self> {
        let mut pool = Self { workers: Vec::new(), backoff: Cell::new(Backoff::new(2)) };
        for index in 1..threads {
            let slot = Arc::<WorkerSlot>::default();
            let theirs = slot.clone();
            let thread = thread::Builder::new().spawn(move || theirs.serve(index));
            pool.workers.push((slot, thread.map_err(|error| Error::no_threads(threads, error))?));
        }
        Ok(pool)
    }

    pub fn threads(&self) -> usize {
        1 + self.workers.len()
    }

    /// Calls `job` once on each state, of which there is at most one a thread. A state stays on its thread, and so in
    /// its cache, unless that thread is parked or preempted; then the caller steals it. Under contention the caller
    /// runs them all for a while. So the calls must not wait for each other.
    pub fn run<T: Send>(&self, states: &mut [T], job: impl Fn(usize, &mut T) + Sync) {
        self.for_each(states, job, Self::run_with_stealing);
    }

    /// Calls `job` on all states at once, each always on the same thread. The calls may wait for each other.
    pub fn broadcast<T: Send>(&self, states: &mut [T], job: impl Fn(usize, &mut T) + Sync) {
        self.for_each(states, job, |pool, count, job| _ = pool.dispatch(count, job, false));
    }

    /// `run` calls its job once with each index below its count, and returns when all have ended.
    fn for_each<T: Send>(&self, states: &mut [T], job: impl Fn(usize, &mut T) + Sync, run: fn(&Self, usize, Job)) {
        assert!(states.len() <= self.threads(), "more states than threads");
        with_chunks(states, 1, &|index, state| job(index, &mut state[0]), |count, job| match count {
            0 => {}
            1 => job(0),
            count => run(self, count, job),
        });
    }

    fn run_with_stealing(&self, count: usize, job: Job) {
        let (began, mut backoff) = (Instant::now(), self.backoff.get());
        if began < backoff.serial_until() {
            return (0..count).for_each(job);
        }
        let serial_estimate = (self.dispatch(count, job, true) - began) * count as u32;
        if began.elapsed() > 2 * serial_estimate + PREEMPTION {
            if began >= backoff.serial_until() + QUIET {
                backoff.reset();
            }
            backoff.begin(Instant::now());
            self.backoff.set(backoff);
        }
    }

    /// Returns when the caller finished its own call.
    fn dispatch(&self, count: usize, job: Job, steals: bool) -> Instant {
        let workers = &self.workers[..count - 1];
        for (slot, _) in workers {
            slot.job.store((&raw const job).cast_mut().cast(), Relaxed);
            slot.state.store(OFFERED, Release);
        }
        workers.iter().for_each(|(_, worker)| worker.thread().unpark());

        // No panic may unwind from here while a worker holds the job.
        let own = panic::catch_unwind(AssertUnwindSafe(|| job(0)));
        let finished = Instant::now();
        if steals {
            (1..).zip(workers).for_each(|(index, (slot, _))| slot.take(index));
        }
        let mut payload = own.err();
        for (slot, _) in workers {
            while !spin_until(|| !matches!(slot.state.load(Acquire), OFFERED | TAKEN)) {
                thread::yield_now();
            }
            if slot.state.load(Relaxed) == PANICKED {
                payload = payload.or(slot.panic.lock().unwrap_or_else(PoisonError::into_inner).take());
            }
        }
        payload.map_or(finished, |payload| panic::resume_unwind(payload))
    }
}

impl Drop for SpinPool {
    fn drop(&mut self) {
        for (slot, worker) in self.workers.drain(..) {
            slot.state.store(STOPPED, Release);
            worker.thread().unpark();
            worker.join().ok();
        }
    }
}

impl WorkerSlot {
    fn serve(&self, index: usize) {
        let mut idle_since = Instant::now();
        while self.state.load(Relaxed) != STOPPED {
            if spin_until(|| self.state.load(Relaxed) == OFFERED) {
                self.take(index);
                idle_since = Instant::now();
            } else if idle_since.elapsed() > SPIN {
                thread::park();
                idle_since = Instant::now();
            }
        }
    }

    /// Runs the job on offer, unless another thread already has.
    fn take(&self, index: usize) {
        let is_offered = self.state.load(Relaxed) == OFFERED;
        if is_offered && self.state.compare_exchange(OFFERED, TAKEN, Acquire, Relaxed).is_ok() {
            // SAFETY: the offer published the job, and `dispatch` keeps it alive while the state is `TAKEN`.
            let job = unsafe { *self.job.load(Relaxed).cast::<Job>() };
            let state = match panic::catch_unwind(AssertUnwindSafe(|| job(index))) {
                Ok(()) => IDLE,
                Err(payload) => {
                    *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
                    PANICKED
                }
            };
            self.state.store(state, Release);
        }
    }
}

fn spin_until(met: impl Fn() -> bool) -> bool {
    (0..SPINS_PER_CLOCK_READ).any(|_| {
        met() || {
            std::hint::spin_loop();
            false
        }
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::error::catch_panic;

    #[test]
    fn each_state_gets_each_job_once() {
        let (pool, mut sums) = (SpinPool::new(4).unwrap(), [0; 4]);
        for round in 0..3000 {
            pool.run(&mut sums[..2 + round % 3], |index, sum| *sum += index + 1);
            if round % 1000 == 0 {
                thread::sleep(10 * SPIN);
            }
        }
        assert_eq!(sums, [3000, 6000, 6000, 4000]);
    }

    #[test]
    fn a_broadcast_runs_all_calls_at_once_and_keeps_their_threads() {
        let (pool, barrier) = (SpinPool::new(4).unwrap(), Barrier::new(4));
        let [first, second] = [(); 2].map(|()| {
            let mut threads = [None; 4];
            pool.broadcast(&mut threads, |_, thread| {
                barrier.wait();
                *thread = Some(thread::current().id());
            });
            threads
        });
        assert_eq!((first, first[0]), (second, Some(thread::current().id())));
    }

    #[test]
    fn a_panic_reaches_the_caller_and_leaves_the_pool_usable() {
        let (pool, mut done) = (SpinPool::new(3).unwrap(), [false; 3]);
        for culprit in [0, 2] {
            let fault = catch_panic(|| {
                pool.broadcast(&mut done, |index, _| assert!(index != culprit, "call {index}"));
                Ok(())
            });
            assert!(fault.unwrap_err().to_string().ends_with(&format!("call {culprit}")));
        }
        pool.run(&mut done, |_, done| *done = true);
        assert_eq!(done, [true; 3]);
    }
}
