//! Threads that stand by between short jobs, for work whose leader decides each step from the last one's result.
//!
//! Handing out a job costs a cache miss, where waking a pool costs tens of microseconds.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// How long a thread looks for work before it sleeps.
const SPIN: Duration = Duration::from_micros(300);
const SPINS_A_LOOK: usize = 256;

/// A wait as long as this means that the system has set a helper aside in the midst of its job.
const HOLD_UP: Duration = Duration::from_millis(1);
/// A spell alone starts short, in case the hold-up was a single one, and doubles while the crowd stays.
const SPELLS: (Duration, Duration) = (Duration::from_millis(2), Duration::from_millis(500));
const CROWD_GONE: Duration = Duration::from_millis(50);

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const TAKEN: u8 = 2;
const PANICKED: u8 = 3;
const DISMISSED: u8 = 4;

type Job<'a> = &'a (dyn Fn(usize) + Sync);

/// The calling thread is the first of its threads.
pub struct Crew {
    helpers: Vec<(Arc<Seat>, JoinHandle<()>)>,
    /// When the latest spell alone ends, and its length. The cell also keeps other threads, and so jobs, from the crew.
    spell: Cell<(Instant, Duration)>,
}

#[derive(Default)]
#[repr(align(128))]
struct Seat {
    state: AtomicU8,
    /// A `Job`, alive from the offer until the state is neither `OFFERED` nor `TAKEN`.
    job: AtomicPtr<()>,
}

impl Crew {
    pub fn new(threads: usize) -> Result<Self> {
        let mut crew = Self { helpers: Vec::new(), spell: Cell::new((Instant::now(), Duration::ZERO)) };
        for number in 1..threads {
            let seat = Arc::<Seat>::default();
            let theirs = seat.clone();
            let thread = thread::Builder::new().spawn(move || theirs.serve(number));
            crew.helpers.push((seat, thread.map_err(|error| Error::no_threads(threads, error))?));
        }
        Ok(crew)
    }

    pub fn threads(&self) -> usize {
        1 + self.helpers.len()
    }

    /// Calls `job` once on each member. A member keeps its thread, and so its cache, unless that thread is asleep
    /// or crowded out; then the caller takes it over. If the crew proves slower than the caller alone, as on busy
    /// cores, the caller takes all members for a spell. That changes the time and no bit of the result.
    pub fn run<M: Send>(&self, members: &mut [M], job: impl Fn(usize, &mut M) + Sync) {
        assert!(members.len() <= self.threads(), "more members than threads");
        let Some(helpers) = members.len().checked_sub(1).map(|count| &self.helpers[..count]) else { return };
        let (began, (spell_ends, spell)) = (Instant::now(), self.spell.get());
        if began < spell_ends || helpers.is_empty() {
            return members.iter_mut().enumerate().for_each(|(number, member)| job(number, member));
        }
        let first = AtomicPtr::new(members.as_mut_ptr());
        // SAFETY: each number below the count of members is taken once, and the members are borrowed until all end.
        let job: Job = &|number| job(number, unsafe { &mut *first.load(Relaxed).add(number) });
        for (seat, _) in helpers {
            seat.job.store((&raw const job).cast_mut().cast(), Relaxed);
            seat.state.store(OFFERED, Release);
        }
        helpers.iter().for_each(|(_, helper)| helper.thread().unpark());

        // No panic may leave here while a helper holds the job.
        let own = panic::catch_unwind(AssertUnwindSafe(|| job(0)));
        let alone = began.elapsed() * (1 + helpers.len() as u32);
        for (number, (seat, _)) in (1..).zip(helpers) {
            seat.take(number);
        }
        for (seat, _) in helpers {
            while !spin_until(|| seat.state.load(Acquire) != TAKEN) {
                thread::yield_now();
            }
        }
        if began.elapsed() > 2 * alone + HOLD_UP {
            let spell = if began < spell_ends + CROWD_GONE { (2 * spell).clamp(SPELLS.0, SPELLS.1) } else { SPELLS.0 };
            self.spell.set((Instant::now() + spell, spell));
        }
        own.unwrap_or_else(|payload| panic::resume_unwind(payload));
        assert!(helpers.iter().all(|(seat, _)| seat.state.load(Relaxed) != PANICKED), "a thread of the crew panicked");
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        for (seat, helper) in self.helpers.drain(..) {
            seat.state.store(DISMISSED, Release);
            helper.thread().unpark();
            helper.join().ok();
        }
    }
}

impl Seat {
    fn serve(&self, number: usize) {
        let mut idle_since = Instant::now();
        while self.state.load(Relaxed) != DISMISSED {
            if spin_until(|| self.state.load(Relaxed) == OFFERED) {
                self.take(number);
                idle_since = Instant::now();
            } else if idle_since.elapsed() > SPIN {
                thread::park();
                idle_since = Instant::now();
            }
        }
    }

    /// Does the job on offer, unless another thread already has.
    fn take(&self, number: usize) {
        let is_offered = self.state.load(Relaxed) == OFFERED;
        if is_offered && self.state.compare_exchange(OFFERED, TAKEN, Acquire, Relaxed).is_ok() {
            // SAFETY: the offer published the job, and `Crew::run` keeps it alive while the state is `TAKEN`.
            let job = unsafe { *self.job.load(Relaxed).cast::<Job>() };
            let done = panic::catch_unwind(AssertUnwindSafe(|| job(number)));
            self.state.store(if done.is_ok() { IDLE } else { PANICKED }, Release);
        }
    }
}

fn spin_until(met: impl Fn() -> bool) -> bool {
    (0..SPINS_A_LOOK).any(|_| {
        met() || {
            std::hint::spin_loop();
            false
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_member_gets_each_job_once() {
        let (crew, mut sums) = (Crew::new(4).unwrap(), [0; 4]);
        for round in 0..3000 {
            crew.run(&mut sums[..2 + round % 3], |number, sum| *sum += number + 1);
            if round % 1000 == 0 {
                thread::sleep(10 * SPIN);
            }
        }
        assert_eq!(sums, [3000, 6000, 6000, 4000]);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_leaves_the_crew_usable() {
        let (crew, mut done) = (Crew::new(3).unwrap(), [false; 3]);
        for culprit in [0, 2] {
            let run = || crew.run(&mut done, |number, _| assert_ne!(number, culprit));
            assert!(panic::catch_unwind(AssertUnwindSafe(run)).is_err());
        }
        crew.run(&mut done, |_, done| *done = true);
        assert_eq!(done, [true; 3]);
    }
}
