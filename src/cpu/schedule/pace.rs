//! Notices when other programs crowd the cores so that a team is slower than one thread alone.
//!
//! One thread can run the whole list with the same result, so this changes only the time.
//! Windows and spells go on from one run to the next, since a run may be shorter than either.

use std::time::{Duration, Instant};

/// The least time over which a team's pace is judged.
const WINDOW: Duration = Duration::from_millis(10);

/// A spell alone starts short, in case the hold-up was a single one, and grows while the crowd stays.
const SHORTEST_SPELL: Duration = Duration::from_millis(2);
const LONGEST_SPELL: Duration = Duration::from_millis(500);
const GROWTH: u32 = 4;

/// A shorter spell may have lost most of its time to one turn of another program.
const TELLING_SPELL: Duration = Duration::from_millis(30);

pub struct Pace {
    /// What a step takes one thread: an estimate, until a spell has measured it.
    alone: Duration,
    spell: Duration,
    /// When the present spell ends, if the team has given way.
    spell_ends: Option<Instant>,
    /// The time and the steps of the present window or spell, up to `since`.
    spent: (Duration, usize),
    since: (Instant, usize),
    stalls: usize,
}

impl Pace {
    pub fn new(alone: Duration) -> Self {
        let (spent, since) = ((Duration::ZERO, 0), (Instant::now(), 0));
        Self { alone, spell: SHORTEST_SPELL, spell_ends: None, spent, since, stalls: 0 }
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

    /// Ends the window or spell, and returns its time a step.
    fn close(&mut self) -> Duration {
        let (time, steps) = std::mem::take(&mut self.spent);
        time.div_f64(steps.max(1) as f64)
    }

    /// Whether the team should give way. `stalls` counts the long waits of all its threads.
    #[inline]
    pub fn is_crowded(&mut self, step: usize, stalls: usize) -> bool {
        std::mem::replace(&mut self.stalls, stalls) != stalls && self.judge(step)
    }

    /// Begins a spell, and returns true, if the team has been slower than one thread for a window.
    pub fn judge(&mut self, step: usize) -> bool {
        self.count(step);
        if self.spent.0 < WINDOW || self.spent.1 == 0 {
            return false;
        }
        if self.close() <= self.alone {
            self.spell = SHORTEST_SPELL;
            return false;
        }
        self.spell_ends = Some(self.since.0 + self.spell);
        self.spell = LONGEST_SPELL.min(GROWTH * self.spell);
        true
    }

    pub fn in_spell(&self) -> bool {
        self.spell_ends.is_some()
    }

    /// Notes that the steps before `step` were done alone, and ends the spell if its time is up.
    pub fn went_alone(&mut self, step: usize) {
        self.count(step);
        if self.spell_ends.take_if(|end| *end <= self.since.0).is_some() {
            let (is_telling, measured) = (self.spent.0 >= TELLING_SPELL, self.close());
            self.alone = if is_telling { measured } else { measured.min(self.alone) };
        }
    }
}
