//! How threads wait for each other: each progress counter has a cache line of its own.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Longer than waking a thread takes, or one thread that sleeps would make the others sleep too.
const SPIN: Duration = Duration::from_micros(200);

/// After this long it yields while it spins, since the awaited thread may be queueing for that core.
const YIELD: Duration = Duration::from_micros(10);

/// A thread that reports just as another goes to sleep may miss it; a fence would cost every report more.
const SLEEP_TIMEOUT: Duration = Duration::from_millis(1);

#[derive(Default)]
#[repr(align(128))]
struct CachePadded<T>(T);

#[derive(Default)]
pub(super) struct Progress {
    counts: Vec<CachePadded<AtomicU64>>,
    /// For a stealable group, the steps in which a thread has taken it.
    taken: Vec<CachePadded<AtomicUsize>>,
    sleepers: CachePadded<AtomicUsize>,
    stalls: AtomicUsize,
    cancelled: AtomicBool,
    mutex: Mutex<()>,
    condvar: Condvar,
}

/// Cancels the run if its thread panics, so that the others do not wait for ever.
pub(super) struct PanicGuard<'a>(&'a Progress);

impl Progress {
    /// Every counter has reached `count`.
    pub fn new(counters: usize, count: u64) -> Self {
        let counts = (0..counters).map(|_| CachePadded(count.into())).collect();
        Self { counts, taken: (0..counters).map(|_| CachePadded::default()).collect(), ..Self::default() }
    }

    pub fn is_taken(&self, group: usize, step: usize) -> bool {
        self.taken[group].0.load(Relaxed) > step
    }

    /// Returns true to the first thread that asks for this step's group.
    pub fn take(&self, group: usize, step: usize) -> bool {
        self.taken[group].0.fetch_max(step + 1, Relaxed) <= step
    }

    /// How often a wait has lasted longer than a thread may spin.
    #[inline]
    pub fn stalls(&self) -> usize {
        self.stalls.load(Relaxed)
    }

    /// Makes every long wait fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
        self.wake();
    }

    fn wake(&self) {
        drop(self.mutex.lock());
        self.condvar.notify_all();
    }

    pub fn panic_guard(&self) -> PanicGuard<'_> {
        PanicGuard(self)
    }

    /// What this thread wrote so far is visible to any that sees `count`.
    #[inline]
    pub fn report(&self, counter: usize, count: u64) {
        self.counts[counter].0.store(count, Release);
        if self.sleepers.0.load(Relaxed) > 0 {
            self.wake();
        }
    }

    /// Waits until each listed counter has reported its count. Returns false if the run is cancelled.
    #[inline]
    #[must_use]
    pub fn wait(&self, needs: impl Iterator<Item = (usize, u64)> + Clone) -> bool {
        // No early exit, so that the cache misses overlap.
        let met =
            || needs.clone().fold(true, |met, (counter, count)| met & (self.counts[counter].0.load(Acquire) >= count));
        let spin = || {
            (0..64).any(|_| {
                std::hint::spin_loop();
                met()
            })
        };
        if met() || spin() {
            return true;
        }
        let clock = Instant::now();
        loop {
            if clock.elapsed() > YIELD {
                std::thread::yield_now();
            }
            // Another program may have kept the yielded core for milliseconds. That is a stall, even if the wait is
            // over.
            if clock.elapsed() >= SPIN {
                self.stalls.fetch_add(1, Relaxed);
                return self.sleep_until(&met);
            }
            if spin() {
                return true;
            }
        }
    }

    #[cold]
    fn sleep_until(&self, met: &dyn Fn() -> bool) -> bool {
        self.sleepers.0.fetch_add(1, Relaxed);
        let mut guard = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        while !met() && !self.cancelled.load(Relaxed) {
            guard = self.condvar.wait_timeout(guard, SLEEP_TIMEOUT).unwrap_or_else(PoisonError::into_inner).0;
        }
        self.sleepers.0.fetch_sub(1, Relaxed);
        met()
    }
}

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.cancel();
        }
    }
}
