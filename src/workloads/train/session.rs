//! Training on one device, under the clock.

use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::{LOSS_COLUMN, TrainJob, goal_column, timeline};
use crate::error::{Error, Result};
use crate::nn::check::TrainingCheck;
use crate::nn::{Span, Steps, Trainer};
use crate::store::{COMMUNICATION, Epoch, Sample};
use crate::target::Precision;
use crate::workloads::neural::figures::Seen;
use crate::workloads::neural::{Scored, Scorer, whole_batches};
use crate::workloads::{Outcome, Placement, Session};

/// Warm-up runs grow until they are an epoch long or have taken this long.
const WARM_UP: Duration = Duration::from_millis(40);
/// Weights are scored after the trial, so as not to disturb it. Beyond this size only some epochs' are kept.
pub const SNAPSHOT_BYTES: usize = 256 << 20;

pub struct TrainSession<'a> {
    job: &'a TrainJob,
    trainer: Box<dyn Trainer>,
    precision: Precision,
    /// The samples to time, over all epochs.
    items: usize,
    /// The epochs of the latest run.
    history: Vec<Checkpoint>,
}

struct Checkpoint {
    steps: u64,
    elapsed: Duration,
    mean_loss: f64,
    parameters: Option<Vec<f32>>,
}

impl<'a> TrainSession<'a> {
    pub fn new(job: &'a TrainJob, trainer: Box<dyn Trainer>, placement: Placement) -> Self {
        let (samples, total) = (job.samples(), job.samples() * job.recipe.epochs);
        let wanted = placement.prefix_items.unwrap_or(total).min(total);
        let items = wanted - wanted % samples + whole_batches(wanted % samples, job.recipe.batch, samples);
        Self { job, trainer, precision: placement.device.precision, items, history: Vec::new() }
    }

    fn work_fraction(&self) -> f64 {
        self.items as f64 / (self.job.samples() * self.job.recipe.epochs) as f64
    }

    /// Makes a call on the trainer, and adds its time to `clock`.
    fn clocked<T>(&mut self, clock: &mut Duration, call: impl FnOnce(&mut dyn Trainer) -> Result<T>) -> Result<T> {
        let (overhead, begun) = (self.trainer.overhead(), Instant::now());
        let result = call(self.trainer.as_mut());
        *clock += begun.elapsed().saturating_sub(self.trainer.overhead() - overhead);
        result
    }

    /// At a rate of zero, a step repeated on the same samples leaves the weights as they are.
    fn trace(&mut self) -> Result<Vec<Span>> {
        self.trainer.trace(Steps {
            order: &Vec::from_iter(0..self.job.recipe.batch as u32),
            rates: &[0.0],
            mask_seed: 0,
        })
    }

    fn score(&self, parameters: &[f32]) -> Result<Scored> {
        let TrainJob { model, test, scorer, .. } = self.job;
        match &mut *scorer.borrow_mut() {
            Some(scorer) => scorer.score(parameters, &model.schema.targets),
            empty => {
                empty.insert(Scorer::new(&model.network, test, parameters)?).score(parameters, &model.schema.targets)
            }
        }
    }
}

impl Session for TrainSession<'_> {
    fn path(&self) -> String {
        self.trainer.path()
    }

    fn check(&mut self, seed: u64) -> Result<()> {
        let job = self.job;
        let (start, lesson) = (job.model.start_parameters(seed), job.recipe.lesson(job.samples(), seed, 0));
        let check = job.check.get_or_init(|| TrainingCheck::new(&job.training, &start, &lesson.order, lesson.rates[0]));
        check.run(self.trainer.as_mut(), self.precision)?;
        self.warm_up(seed)
    }

    /// An engine may allocate or capture on its first long call or its first read-back, which must not be timed ones.
    fn warm_up(&mut self, seed: u64) -> Result<()> {
        let job = self.job;
        let (start, lesson) = (job.model.start_parameters(seed), job.recipe.lesson(job.samples(), seed, 0));
        let (longest, mut samples, mut spent) = (self.items.min(job.samples()), job.recipe.batch, Duration::ZERO);
        self.trainer.start(&start)?;
        loop {
            let compute = self.trainer.train(lesson.first(samples))?.compute;
            spent += compute;
            if samples == longest || spent > WARM_UP {
                return self.trainer.parameters().map(drop);
            }
            samples = longest.min(4 * samples);
        }
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        let TrainJob { model, recipe, .. } = self.job;
        let (samples, start) = (self.job.samples(), model.start_parameters(seed));
        let epochs = self.items.div_ceil(samples);
        let snapshot_period = (4 * start.len() * epochs).div_ceil(SNAPSHOT_BYTES);
        let (mut total, mut compute, mut steps) = (Duration::ZERO, Duration::ZERO, 0);
        self.history.clear();

        self.clocked(&mut total, |trainer| trainer.start(&start))?;
        for epoch in 1..=epochs {
            let lesson = recipe.lesson(samples, seed, epoch - 1);
            let block = lesson.first(samples.min(self.items - (epoch - 1) * samples));
            let trained = self.clocked(&mut total, |trainer| trainer.train(block))?;
            compute += trained.compute;
            steps += block.rates.len() as u64;
            // Only the last read-back is part of the job; the others serve the learning curve.
            let parameters = if epoch == epochs {
                Some(self.clocked(&mut total, |trainer| trainer.parameters())?)
            } else if self.work_fraction() == 1.0 && epoch % snapshot_period == 0 {
                Some(self.trainer.parameters()?)
            } else {
                None
            };
            if !trained.loss.is_finite() || parameters.iter().flatten().any(|value| !value.is_finite()) {
                return Err(Error::Wrong(format!(
                    "diverged in epoch {epoch}: the loss or a weight is NaN or infinite; lower the learning rate"
                )));
            }
            let mean_loss = trained.loss / block.order.len() as f64;
            self.history.push(Checkpoint { steps, elapsed: total, mean_loss, parameters });
        }
        Ok(Sample { seconds: total.as_secs_f64(), compute_seconds: compute.min(total).as_secs_f64() })
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let history = std::mem::take(&mut self.history);
        let steps = history.last().map_or(0, |last| last.steps);
        let checked = TrainingCheck::describe(self.precision);
        let mut outcome = Outcome { steps, work_fraction: self.work_fraction(), checked, ..Outcome::default() };
        let spans = self.trace()?;
        let communication = timeline::communication_seconds(&spans);
        outcome.measures.extend(communication.map(|seconds| (COMMUNICATION.into(), seconds * steps as f64)));
        let mut seen = Seen { timeline: timeline::lanes(&spans), ..Seen::default() };
        let scored = if outcome.work_fraction < 1.0 { Vec::new() } else { history };
        for (epoch, Checkpoint { steps, elapsed, mean_loss, parameters }) in (1..).zip(scored) {
            let (seconds, mut scores) = (elapsed.as_secs_f64(), IndexMap::new());
            if let Some(parameters) = parameters {
                let tested = self.score(&parameters)?;
                scores.extend(tested.score.clone());
                for &goal in self.job.recipe.goals.iter().filter(|&&goal| tested.accuracy() >= Some(goal)) {
                    outcome.measures.entry(goal_column(goal).column).or_insert(seconds);
                }
                if steps == outcome.steps {
                    (seen.classes, seen.outputs) = (tested.classes, tested.outputs);
                    outcome.weights = Some(self.job.model.encode(&parameters)?);
                }
            }
            scores.insert(LOSS_COLUMN.into(), mean_loss);
            outcome.scores.clone_from(&scores);
            outcome.epochs.push(Epoch { epoch, steps, seconds, scores });
        }
        Ok(Outcome { evidence: seen.stored(), ..outcome })
    }
}
