//! Notices when other programs crowd the cores so that a team is slower than one thread alone.
//!
//! One thread can run the whole list with the same result, so this changes only the time.

use std::time::{Duration, Instant};

/// The least time over which a team's pace is judged.
const WINDOW: Duration = Duration::from_millis(10);

/// A spell alone starts short, in case the hold-up was a single one, and doubles while the crowd stays.
const SHORTEST_SPELL: Duration = Duration::from_millis(2);
const LONGEST_SPELL: Duration = Duration::from_millis(500);

pub struct Pace {
    /// What a step takes one thread: an estimate, until a spell has measured it.
    alone: Duration,
    spell: Duration,
    /// When, and at which step, the present window or spell began.
    since: (Instant, usize),
    sleeps: usize,
}

impl Pace {
    pub fn new(alone: Duration) -> Self {
        Self { alone, spell: SHORTEST_SPELL, since: (Instant::now(), 0), sleeps: 0 }
    }

    pub fn begin(&mut self, step: usize) {
        (self.since, self.sleeps) = ((Instant::now(), step), 0);
    }

    /// Whether the team should give way. `sleeps` counts the times that any of its threads went to sleep.
    #[inline]
    pub fn is_crowded(&mut self, step: usize, sleeps: usize) -> bool {
        if std::mem::replace(&mut self.sleeps, sleeps) == sleeps {
            return false;
        }
        let Some(pace) = self.after(WINDOW, step) else { return false };
        self.since = (Instant::now(), step);
        if pace <= self.alone {
            self.spell = SHORTEST_SPELL;
        }
        pace > self.alone
    }

    /// Whether to try the team again.
    pub fn spell_is_over(&mut self, step: usize) -> bool {
        let Some(pace) = self.after(self.spell, step) else { return false };
        (self.alone, self.spell) = (pace, LONGEST_SPELL.min(2 * self.spell));
        true
    }

    /// The time a step, once `least` time and a step have passed.
    fn after(&self, least: Duration, step: usize) -> Option<Duration> {
        let (elapsed, steps) = (self.since.0.elapsed(), step - self.since.1);
        (elapsed >= least && steps > 0).then(|| elapsed.div_f64(steps as f64))
    }
}
