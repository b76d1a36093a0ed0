//! Scaling a prefix up to the whole run, whose length only a device that finishes can tell.

use std::collections::HashMap;

use super::fitter::Fit;
use super::solver::Minimised;
use crate::store::{Device, Kind};
use crate::workloads::Unsettled;

/// What a fit did, and what its parts cost.
pub struct Effort {
    is_prefix: bool,
    iterations: usize,
    evaluations: usize,
    seconds: f64,
    /// The seconds of one evaluation, and of the rest of an iteration.
    evaluation: f64,
    besides: f64,
}

impl Effort {
    pub fn new(fit: &Fit, is_prefix: bool) -> Self {
        let Minimised { iterations, evaluations, .. } = fit.minimised;
        let evaluation = fit.spent.loss_and_gradient.as_secs_f64() / evaluations.max(1) as f64;
        let iterating = fit.curve[iterations][0] - fit.curve[0][0];
        let besides = (iterating - evaluation * evaluations.saturating_sub(1) as f64).max(0.0) / iterations as f64;
        Self { is_prefix, iterations, evaluations, seconds: fit.compute_seconds, evaluation, besides }
    }

    /// Its share of the time of a run of so many iterations and evaluations. It had not stopped, so at least one
    /// iteration is left, and each takes at least one evaluation.
    fn share_of(&self, iterations: usize, evaluations: usize) -> f64 {
        let iterations = iterations.saturating_sub(self.iterations).max(1);
        let evaluations = evaluations.saturating_sub(self.evaluations).max(iterations);
        self.seconds / (self.seconds + iterations as f64 * self.besides + evaluations as f64 * self.evaluation)
    }
}

/// With no finishing device, all are scaled to the iteration `limit`, which leaves their ratios those of an iteration.
pub fn scale(efforts: &HashMap<String, Effort>, limit: usize, turns: &mut [Unsettled]) {
    let sound = turns.iter().filter(|turn| turn.outcome.is_ok()).map(|turn| turn.placement.device);
    let finishers: Vec<_> = sound
        .filter_map(|device| efforts.get(&device.name).filter(|effort| !effort.is_prefix).zip(Some(device)))
        .collect();
    for Unsettled { placement, outcome } in turns {
        let (Ok(outcome), Some(effort @ Effort { is_prefix: true, .. })) =
            (outcome, efforts.get(&placement.device.name))
        else {
            continue;
        };
        // Rounding decides where a run stops, so the most similar engine tells best.
        let unlikeness = |other: &Device| {
            let ours = placement.device;
            (other.kind == Kind::External, other.engine != ours.engine, other.kind != ours.kind, other.name.clone())
        };
        (outcome.work_fraction, outcome.reason) = match finishers.iter().min_by_key(|(_, other)| unlikeness(other)) {
            Some((whole, other)) => (
                effort.share_of(whole.iterations, whole.evaluations),
                format!("scaled to the iterations that {} made", other.name),
            ),
            None => (effort.share_of(limit, 0), "scaled to the iteration limit, since no device ran to the end".into()),
        };
    }
}
