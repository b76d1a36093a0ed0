//! Notices when other programs contend for the cores so that the threads together are slower than one.
//!
//! One thread can run the whole list with the same result, so this changes only the time.
//! The state carries over from one run to the next, since a run may be shorter than a window or a serial period.

use std::time::{Duration, Instant};

use crate::cpu::backoff::Backoff;

/// The least time over which the parallel speed is measured.
const WINDOW: Duration = Duration::from_millis(10);

/// A shorter serial period may have lost most of its time to one time slice of another program.
const RELIABLE_PERIOD: Duration = Duration::from_millis(30);

pub struct ContentionMonitor {
    /// What a step takes one thread: an estimate, until a serial period has measured it.
    serial_step: Duration,
    backoff: Backoff,
    is_serial: bool,
    /// The time and the steps of the present window or serial period, up to `since`.
    spent: (Duration, usize),
    since: (Instant, usize),
    stalls: usize,
}

impl ContentionMonitor {
    pub fn new(serial_step: Duration) -> Self {
        let (spent, since) = ((Duration::ZERO, 0), (Instant::now(), 0));
        Self { serial_step, backoff: Backoff::new(4), is_serial: false, spent, since, stalls: 0 }
    }

    /// Starts the clock at `step`.
    pub fn resume(&mut self, step: usize) {
        (self.since, self.stalls) = ((Instant::now(), step), 0);
    }

    /// Counts the time up to `step`.
    fn count(&mut self, step: usize) {
        let now = Instant::now();
        let (then, first) = std::mem::replace(&mut self.since, (now, step));
        self.spent = (self.spent.0 + (now - then), self.spent.1 + step - first);
    }

    /// Ends the window or serial period, and returns its time per step.
    fn close(&mut self) -> Duration {
        let (time, steps) = std::mem::take(&mut self.spent);
        time.div_f64(steps.max(1) as f64)
    }

    /// Whether to fall back to one thread. `stalls` counts the long waits of all threads.
    #[inline]
    pub fn is_contended(&mut self, step: usize, stalls: usize) -> bool {
        std::mem::replace(&mut self.stalls, stalls) != stalls && self.check(step)
    }

    /// Begins a serial period, and returns true, if the threads have been slower than one for a window.
    pub fn check(&mut self, step: usize) -> bool {
        self.count(step);
        if self.spent.0 < WINDOW || self.spent.1 == 0 {
            return false;
        }
        self.is_serial = self.close() > self.serial_step;
        if self.is_serial {
            self.backoff.begin(self.since.0)
        } else {
            self.backoff.reset()
        }
        self.is_serial
    }

    pub fn is_serial(&self) -> bool {
        self.is_serial
    }

    /// Notes that the steps before `step` ran serially, and ends the period if its time is up.
    pub fn ran_serially(&mut self, step: usize) {
        self.count(step);
        if self.backoff.serial_until() <= self.since.0 {
            let (is_reliable, measured) = (self.spent.0 >= RELIABLE_PERIOD, self.close());
            self.serial_step = if is_reliable { measured } else { measured.min(self.serial_step) };
            self.is_serial = false;
        }
    }
}
