//! One seed of one case: the devices take turns, and do so again if they met different conditions.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::Context;
use super::device_run::{DeviceRun, Finished};
use crate::machine::STEADY_FACTOR;
use crate::store::{Status, Trial, Turn, probe_spread};
use crate::workloads::{Job, Unsettled};

/// On a machine that is never steady, second attempts at long seeds would add half to the run's time.
const LONG_ATTEMPT: Duration = Duration::from_millis(500);
const LONG_SHARE: f64 = 0.1;

/// The time that first attempts have taken, and that granted to further long ones.
#[derive(Default)]
pub struct Allowance {
    earned: Cell<Duration>,
    spent: Cell<Duration>,
}

impl Allowance {
    fn earn(&self, took: Duration) {
        self.earned.set(self.earned.get() + took);
    }

    fn grants(&self, took: Duration) -> bool {
        let is_granted = took < LONG_ATTEMPT || self.spent.get() <= self.earned.get().mul_f64(LONG_SHARE);
        if is_granted && took >= LONG_ATTEMPT {
            self.spent.set(self.spent.get() + took);
        }
        is_granted
    }
}

#[derive(Default)]
pub struct Round {
    /// One for each device.
    pub kept: Vec<Finished>,
    pub superseded: Vec<Trial>,
}

/// The order of `count` devices for the seed at `place` in the experiment's list. Every second seed reverses the
/// one before it, so each device is as often before any other as after it; each pair of seeds starts one device on.
pub fn order(count: usize, place: usize) -> Vec<usize> {
    let mut order = Vec::from_iter((0..count).map(|at| (at + place / 2) % count));
    if place % 2 == 1 {
        order.reverse();
    }
    order
}

/// `runs` are in their order of turns. `spare` is how many more attempts the case may still make.
pub fn run(context: &Context, job: &dyn Job, mut runs: Vec<&mut DeviceRun>, seed: u64, spare: &mut usize) -> Round {
    let (mut round, mut attempts) = (Round::default(), Vec::new());
    loop {
        let clock = Instant::now();
        let (timed, stopped): (Vec<_>, Vec<_>) = attempt(context, job, &mut runs, seed, attempts.len() as u64 + 1)
            .into_iter()
            .partition(|finished| finished.trial.status == Status::Ok);
        // A failure is final, so that no second attempt can hide it.
        runs.retain(|run| stopped.iter().all(|finished| finished.trial.device != run.device.name));
        round.kept.extend(stopped);
        let is_steady = runs.len() < 2 || spread(&timed) <= STEADY_FACTOR;
        if attempts.is_empty() {
            context.long_reruns.earn(clock.elapsed());
        }
        attempts.push(timed);
        if is_steady || attempts.len() > context.reruns || *spare == 0 || !context.long_reruns.grants(clock.elapsed()) {
            break;
        }
        *spare -= 1;
    }
    // The probe alone chooses. The devices' own times must have no say.
    let steadiest = (0..attempts.len()).min_by(|&a, &b| spread(&attempts[a]).total_cmp(&spread(&attempts[b])));
    for (number, attempt) in attempts.into_iter().enumerate() {
        for finished in attempt {
            if Some(number) == steadiest && runs.iter().any(|run| run.device.name == finished.trial.device) {
                round.kept.push(finished);
            } else {
                round.superseded.push(finished.trial);
            }
        }
    }
    round
}

fn spread(attempt: &[Finished]) -> f64 {
    probe_spread(attempt.iter().filter_map(|finished| finished.trial.turn)).unwrap_or(f64::INFINITY)
}

fn attempt(context: &Context, job: &dyn Job, runs: &mut [&mut DeviceRun], seed: u64, attempt: u64) -> Vec<Finished> {
    let (mut unsettled, mut timings, mut order) = (Vec::new(), Vec::new(), 0);
    for run in runs.iter_mut() {
        context.progress.set_message(format!("{} on {}, seed {seed}", run.case.name, run.device.name));
        let (timing, outcome) = match run.take_turn(seed) {
            Ok((timing, outcome)) => {
                order += 1;
                (Some((Turn { order, attempt, probes: timing.probes }, timing.samples)), Ok(outcome))
            }
            Err(error) => (None, Err(error)),
        };
        timings.push(timing);
        unsettled.push(Unsettled { placement: run.placement(), outcome });
    }
    job.settle(seed, &mut unsettled);
    let parts = runs.iter().zip(timings).zip(unsettled);
    parts.map(|((run, timing), settled)| run.finish(seed, timing, settled.outcome)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_attempts_get_a_tenth_of_the_run_and_short_ones_any_number() {
        let (allowance, second) = (Allowance::default(), Duration::from_secs(1));
        let granted = (0..45).filter(|_| {
            allowance.earn(second);
            allowance.grants(second)
        });
        assert_eq!(granted.count(), 5);
        assert!((0..100).all(|_| allowance.grants(second / 10)));
    }

    #[test]
    fn each_device_is_as_often_before_another_as_after_it() {
        for (count, seeds) in (2..9).flat_map(|count| [2, 6, 10].map(|seeds| (count, seeds))) {
            let orders = Vec::from_iter((0..seeds).map(|place| order(count, place)));
            let turn = |order: &Vec<usize>, device| order.iter().position(|&other| other == device).unwrap();
            for (a, b) in (0..count).flat_map(|a| (0..a).map(move |b| (a, b))) {
                assert_eq!(orders.iter().filter(|order| turn(order, a) < turn(order, b)).count(), seeds / 2);
            }
        }
    }
}
