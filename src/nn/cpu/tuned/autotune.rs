//! Chooses by the clock between two variants of the same arithmetic, so it changes only the time.
//!
//! The best variant runs for a period, and then the other gets a short trial. Periods carry over between runs.

/// In seconds, as all times here. A trial has two parts of this length, and the first only warms the caches.
const TRIAL: f64 = 0.75e-3;

/// A period is this many times as long as the time that the last trial lost, within the limits below.
const PERIOD_FACTOR: f64 = 100.0;
const SHORTEST_PERIOD: f64 = 4e-3;
const LONGEST_PERIOD: f64 = 0.25;

/// To take over, the other variant must need at most this share of the best one's time.
const MARGIN: f64 = 0.95;

#[derive(Clone, Copy)]
enum Phase {
    Exploit,
    WarmUp,
    Trial,
}

pub struct Autotuner {
    best_variant: usize,
    /// Each variant's latest time per step.
    step_times: [f64; 2],
    phase: Phase,
    length: f64,
    spent: f64,
    steps: usize,
}

impl Autotuner {
    /// The first variant starts as the best. `estimate` is the time of a step.
    pub fn new(estimate: f64) -> Self {
        Self {
            best_variant: 0,
            step_times: [estimate; 2],
            phase: Phase::Exploit,
            length: SHORTEST_PERIOD,
            spent: 0.0,
            steps: 0,
        }
    }

    /// The variant to run next, and for how many steps at most.
    pub fn next(&self) -> (usize, usize) {
        let variant = if matches!(self.phase, Phase::Exploit) { self.best_variant } else { 1 - self.best_variant };
        (variant, (((self.length - self.spent) / self.step_times[variant]).ceil() as usize).max(1))
    }

    pub fn record(&mut self, steps: usize, seconds: f64) {
        let (variant, planned) = self.next();
        (self.spent, self.steps) = (self.spent + seconds, self.steps + steps);
        self.step_times[variant] = self.spent / self.steps as f64;
        if steps < planned && self.spent < self.length {
            return;
        }
        (self.phase, self.length) = match self.phase {
            Phase::Exploit => (Phase::WarmUp, TRIAL),
            Phase::WarmUp => (Phase::Trial, TRIAL),
            // A single stall may have caused the switch, so the next trial comes soon.
            Phase::Trial if self.step_times[variant] < MARGIN * self.step_times[self.best_variant] => {
                self.best_variant = variant;
                (Phase::Exploit, SHORTEST_PERIOD)
            }
            Phase::Trial => {
                // Switching costs something even between equals.
                let lost = 2.0 * (self.spent - self.steps as f64 * self.step_times[self.best_variant]).max(TRIAL / 4.0);
                (Phase::Exploit, (PERIOD_FACTOR * lost).clamp(SHORTEST_PERIOD, LONGEST_PERIOD))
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

    /// The time of five simulated seconds' worth of steps, over that of the quicker variant alone.
    fn slowdown(autotuner: &mut Autotuner, step_times: [f64; 2], steps_a_run: usize) -> f64 {
        let (best, mut spent, mut steps) = (step_times[0].min(step_times[1]), 0.0, 0);
        while spent < 5.0 {
            let (variant, most) = autotuner.next();
            let taken = most.min(steps_a_run);
            autotuner.record(taken, taken as f64 * step_times[variant]);
            (spent, steps) = (spent + taken as f64 * step_times[variant], steps + taken);
        }
        spent / (steps as f64 * best)
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn it_follows_the_quicker_variant_when_that_changes(
            step_time in 2e-5..1e-3f64,
            ratio in 1.1..2.0f64,
            misjudged in 0.3..3.0f64,
            steps_a_run in prop::sample::select(vec![1, 7, 100_000]),
        ) {
            let mut autotuner = Autotuner::new(step_time * misjudged);
            for step_times in [[step_time, step_time * ratio], [step_time * ratio, step_time], [step_time, step_time * ratio]] {
                let slowdown = slowdown(&mut autotuner, step_times, steps_a_run);
                prop_assert!(slowdown < 1.05, "{slowdown}");
            }
        }
    }
}
