//! How the threads of a team wait for each other: each track's progress is counted on a cache line of its own.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Longer than waking a thread takes, or one sleeper would send the others to sleep in turn.
const SPIN: Duration = Duration::from_micros(200);

/// After this long it offers its core while it spins, since the awaited thread may be queueing for that core.
const YIELD: Duration = Duration::from_micros(10);

/// A thread that reports just as another lies down may miss it; a fence would cost every report more.
const NAP: Duration = Duration::from_millis(1);

#[derive(Default)]
#[repr(align(128))]
struct Alone<T>(T);

#[derive(Default)]
pub(super) struct Progress {
    counts: Vec<Alone<AtomicU64>>,
    /// For the track of an errand, the steps in which a thread has taken it.
    taken: Vec<Alone<AtomicUsize>>,
    sleepers: Alone<AtomicUsize>,
    stalls: AtomicUsize,
    called_off: AtomicBool,
    bed: Mutex<()>,
    bell: Condvar,
}

/// Releases the other threads if its own panics.
pub(super) struct Lifeline<'a>(&'a Progress);

impl Progress {
    /// Every track has reached `count`.
    pub fn new(tracks: usize, count: u64) -> Self {
        let counts = (0..tracks).map(|_| Alone(count.into())).collect();
        Self { counts, taken: (0..tracks).map(|_| Alone::default()).collect(), ..Self::default() }
    }

    pub fn is_taken(&self, errand: usize, step: usize) -> bool {
        self.taken[errand].0.load(Relaxed) > step
    }

    /// Returns true to the first thread that asks for this step's errand.
    pub fn take(&self, errand: usize, step: usize) -> bool {
        self.taken[errand].0.fetch_max(step + 1, Relaxed) <= step
    }

    /// How often a wait has lasted longer than a thread may spin.
    #[inline]
    pub fn stalls(&self) -> usize {
        self.stalls.load(Relaxed)
    }

    /// Makes every long wait fail.
    pub fn call_off(&self) {
        self.called_off.store(true, Relaxed);
        self.wake();
    }

    fn wake(&self) {
        drop(self.bed.lock());
        self.bell.notify_all();
    }

    pub fn lifeline(&self) -> Lifeline<'_> {
        Lifeline(self)
    }

    /// What this thread wrote so far is visible to any that sees `count`.
    #[inline]
    pub fn report(&self, track: usize, count: u64) {
        self.counts[track].0.store(count, Release);
        if self.sleepers.0.load(Relaxed) > 0 {
            self.wake();
        }
    }

    /// Waits until each listed track has reported its count. Returns false if the team is called off.
    #[inline]
    #[must_use]
    pub fn wait(&self, needs: impl Iterator<Item = (usize, u64)> + Clone) -> bool {
        // No early exit, so that the cache misses overlap.
        let met =
            || needs.clone().fold(true, |met, (track, count)| met & (self.counts[track].0.load(Acquire) >= count));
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
            // Another program may have kept the offered core for milliseconds. That is a stall, even if the wait is over.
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
        let mut bed = self.bed.lock().unwrap_or_else(PoisonError::into_inner);
        while !met() && !self.called_off.load(Relaxed) {
            bed = self.bell.wait_timeout(bed, NAP).unwrap_or_else(PoisonError::into_inner).0;
        }
        self.sleepers.0.fetch_sub(1, Relaxed);
        met()
    }
}

impl Drop for Lifeline<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.call_off();
        }
    }
}
