//! Chooses by the clock between two ways of running the same arithmetic, so it changes only the time.
//!
//! The leader runs for a stint, and then the other gets a short trial. Stints go on from one run to the next.

/// In seconds, as all times here. A trial has two parts of this length, and the first only warms the caches.
const TRIAL: f64 = 0.75e-3;

/// A stint is this many times as long as the last trial lost, within the limits below.
const PATIENCE: f64 = 100.0;
const SHORTEST_STINT: f64 = 4e-3;
const LONGEST_STINT: f64 = 0.25;

/// A challenger must take at most this share of the leader's time.
const MARGIN: f64 = 0.95;

#[derive(Clone, Copy)]
enum Phase {
    Stint,
    WarmUp,
    Trial,
}

pub struct Race {
    leader: usize,
    /// What a step last took each way.
    paces: [f64; 2],
    phase: Phase,
    length: f64,
    spent: f64,
    steps: usize,
}

impl Race {
    /// The first way leads at first. `estimate` is the time of a step.
    pub fn new(estimate: f64) -> Self {
        Self { leader: 0, paces: [estimate; 2], phase: Phase::Stint, length: SHORTEST_STINT, spent: 0.0, steps: 0 }
    }

    /// The way to run next, and for how many steps at most.
    pub fn next(&self) -> (usize, usize) {
        let way = if matches!(self.phase, Phase::Stint) { self.leader } else { 1 - self.leader };
        (way, (((self.length - self.spent) / self.paces[way]).ceil() as usize).max(1))
    }

    pub fn record(&mut self, steps: usize, seconds: f64) {
        let (way, planned) = self.next();
        (self.spent, self.steps) = (self.spent + seconds, self.steps + steps);
        self.paces[way] = self.spent / self.steps as f64;
        if steps < planned && self.spent < self.length {
            return;
        }
        (self.phase, self.length) = match self.phase {
            Phase::Stint => (Phase::WarmUp, TRIAL),
            Phase::WarmUp => (Phase::Trial, TRIAL),
            // One hold-up may have cost the old leader its place, so it soon gets another chance.
            Phase::Trial if self.paces[way] < MARGIN * self.paces[self.leader] => {
                self.leader = way;
                (Phase::Stint, SHORTEST_STINT)
            }
            Phase::Trial => {
                // Changing over costs something even between equals.
                let lost = 2.0 * (self.spent - self.steps as f64 * self.paces[self.leader]).max(TRIAL / 4.0);
                (Phase::Stint, (PATIENCE * lost).clamp(SHORTEST_STINT, LONGEST_STINT))
            }
        };
        (self.spent, self.steps) = (0.0, 0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// The time of five simulated seconds' worth of steps, over that of the quicker way alone.
    fn slowdown(race: &mut Race, paces: [f64; 2], steps_a_run: usize) -> f64 {
        let (best, mut spent, mut steps) = (paces[0].min(paces[1]), 0.0, 0);
        while spent < 5.0 {
            let (way, most) = race.next();
            let taken = most.min(steps_a_run);
            race.record(taken, taken as f64 * paces[way]);
            (spent, steps) = (spent + taken as f64 * paces[way], steps + taken);
        }
        spent / (steps as f64 * best)
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn it_follows_the_quicker_way_when_that_changes(
            pace in 2e-5..1e-3f64,
            ratio in 1.1..2.0f64,
            misjudged in 0.3..3.0f64,
            steps_a_run in prop::sample::select(vec![1, 7, 100_000]),
        ) {
            let mut race = Race::new(pace * misjudged);
            for paces in [[pace, pace * ratio], [pace * ratio, pace], [pace, pace * ratio]] {
                let slowdown = slowdown(&mut race, paces, steps_a_run);
                prop_assert!(slowdown < 1.05, "{slowdown}");
            }
        }
    }
}
