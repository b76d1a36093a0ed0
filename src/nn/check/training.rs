//! An engine's first steps, against the reference's.

use std::cell::OnceCell;

use super::{distance, norm, output_bound, share};
use crate::error::{Error, Result};
use crate::nn::cpu::textbook::{self, Model};
use crate::nn::random::mask_seed;
use crate::nn::{Loss, Stage, Steps, Trainer, Training};
use crate::target::{Precision, usable_threads};

/// A smaller rate would hide a fault under the rounding of the weights; a larger one would magnify
/// rounding until a correct engine failed. The rate is an argument of each step, so the path is the same.
const TELLING_RATES: (f32, f32) = (0.01, 1.0);
/// Adam moves every weight by about the rate.
const TELLING_ADAM_RATES: (f32, f32) = (1e-4, 1e-3);

/// Adam divides a gradient by its own size, so rounding can reverse the step of a weight whose gradient is near zero.
/// Each weight's error and change therefore count by the size of its first gradient, beside the tensor's root mean
/// square: from this share up to in full.
const LEAST_ADAM_EMPHASIS: f64 = 0.05;

/// Where even such a rate makes the steps unstable, it is divided by ten, up to this many rates in all.
const RATE_LEVELS: i32 = 8;

/// Steps have exploded when their mean loss is this many times the first step's,
const LOSS_GROWTH: f64 = 10.0;
/// or when this share of the weights' size is new, which tends to leave every ReLU dead.
const WEIGHT_CHANGE: f64 = 0.5;

/// Rounding can flip a ReLU, a max pool, a perceptron or Adam's sign at a tie. That is an accident of the samples,
/// while a fault is not, so a job with such kinks gets this many sets of samples to pass on.
const TRIES_WITH_KINKS: usize = 3;

/// The bound on ‖ours − reference‖ / ‖reference − start‖, for each tensor.
fn weight_bound(precision: Precision) -> f64 {
    match precision {
        Precision::Fp32 => 1e-3,
        Precision::Tf32 => 5e-2,
    }
}

/// The first steps of a job, with their float64 result computed once for all engines.
pub struct TrainingCheck {
    training: Training,
    start: Vec<f32>,
    steps: usize,
    /// The same tries at ever lower rates.
    levels: Vec<Vec<Try>>,
}

struct Try {
    order: Vec<u32>,
    rates: Vec<f32>,
    expected: OnceCell<Outcome>,
}

struct Outcome {
    parameters: Vec<f64>,
    loss: f64,
    /// With Adam, the first step's gradient, up to a factor.
    first_gradient: Option<Vec<f64>>,
    /// The rate was so high that a fault in a later step would not show.
    exploded: bool,
}

impl TrainingCheck {
    /// `order` is the first epoch's and `rate` the first step's.
    pub fn new(training: &Training, start: &[f32], order: &[u32], rate: f32) -> Self {
        Self::of_steps((256 / training.sgd.batch).clamp(2, 12) + 1, training, start, order, rate)
    }

    /// There must be at least two steps.
    pub fn of_steps(steps: usize, training: &Training, start: &[f32], order: &[u32], rate: f32) -> Self {
        let batch = training.sgd.batch;
        // The last batch is short, as an epoch's may be.
        let samples = (steps - 1) * batch + batch.div_ceil(3);
        let is_adam = training.sgd.adam.is_some();
        let kinked =
            is_adam || training.sgd.loss == Loss::Perceptron || training.network.stages().iter().any(Stage::has_kink);
        let (least, most) = if is_adam { TELLING_ADAM_RATES } else { TELLING_RATES };
        let level = |lowered: i32| {
            let rate = rate.clamp(least, most) / 10f32.powi(lowered);
            let tries = (0..if kinked { TRIES_WITH_KINKS } else { 1 }).map(|attempt| Try {
                order: order.iter().copied().cycle().skip(attempt * (samples + 1)).take(samples).collect(),
                // The rates differ, so that an engine that reads the wrong one is caught.
                rates: (0..steps).map(|step| rate * (1.0 - 0.03 * step as f32)).collect(),
                expected: OnceCell::new(),
            });
            tries.collect()
        };
        Self { training: training.clone(), start: start.to_vec(), steps, levels: (0..RATE_LEVELS).map(level).collect() }
    }

    pub fn describe(precision: Precision) -> String {
        let (weights, loss) = (weight_bound(precision), output_bound(precision));
        format!(
            "the first steps against float64: each tensor within {weights:e} of its change, and the loss within {loss:e}"
        )
    }

    /// Returns the worst error as a share of what is allowed, which is at most 1.
    pub fn run(&self, trainer: &mut dyn Trainer, precision: Precision) -> Result<f64> {
        let mut mismatch = String::new();
        'levels: for (level, tries) in (1..).zip(&self.levels) {
            for attempt in tries {
                if level < RATE_LEVELS && self.expected(attempt)?.exploded {
                    continue 'levels;
                }
                match self.attempt(attempt, trainer, &self.start, precision)? {
                    Ok(share) => return Ok(share),
                    Err(fault) => mismatch = fault,
                }
            }
            if !self.reference_can_pass(tries, Precision::Fp32)? {
                continue;
            }
            // A lower rate would not help here, since the first step flips as many.
            if precision == Precision::Tf32 && !self.reference_can_pass(tries, precision)? {
                return Err(Error::Unavailable(format!(
                    "TF32 cannot be checked on this network, where its rounding alone flips too many ReLUs or maxima \
                     ({mismatch}); use precision = \"fp32\""
                )));
            }
            break;
        }
        Err(Error::Wrong(format!("failed the float64 check after {} steps: {mismatch}", self.steps)))
    }

    /// Whether the reference's own code passes with ease, in float32 and from weights rounded to this precision.
    /// If not, these steps are unstable, and a mismatch says nothing of an engine.
    fn reference_can_pass(&self, tries: &[Try], precision: Precision) -> Result<bool> {
        const WITH_EASE: f64 = 0.5;
        let start = Vec::from_iter(self.start.iter().map(|&weight| rounded(weight, precision)));
        let mut witness = textbook::trainer(&self.training, usable_threads())?;
        for attempt in tries {
            if self.attempt(attempt, witness.as_mut(), &start, precision)?.is_ok_and(|share| share <= WITH_EASE) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What is compared is the change from `start`. The inner error is a mismatch.
    fn attempt(
        &self,
        attempt: &Try,
        trainer: &mut dyn Trainer,
        start: &[f32],
        precision: Precision,
    ) -> Result<Result<f64, String>> {
        trainer.start(start)?;
        let mut loss = 0.0;
        for steps in self.blocks(attempt) {
            loss += trainer.train(steps)?.loss;
        }
        let mut parameters = trainer.parameters()?;
        for ((parameter, theirs), ours) in parameters.iter_mut().zip(start).zip(&self.start) {
            *parameter += ours - theirs;
        }
        if !loss.is_finite() || parameters.iter().any(|value| !value.is_finite()) {
            return Ok(Err("the loss or a weight is NaN or infinite".into()));
        }
        Ok(self.compare(&parameters, loss, self.expected(attempt)?, precision))
    }

    /// The steps in at least two calls, so that the state carried between epochs is checked too.
    fn blocks<'a>(&self, attempt: &'a Try) -> impl Iterator<Item = Steps<'a>> {
        let batch = self.training.sgd.batch;
        let epoch = self.training.images.count() / batch;
        let (first_order, later_order) = attempt.order.split_at(batch);
        let (first_rate, later_rates) = attempt.rates.split_at(1);
        let later = later_order.chunks(epoch * batch).zip(later_rates.chunks(epoch));
        let blocks = std::iter::once((first_order, first_rate)).chain(later).zip(0..);
        blocks.map(|((order, rates), block)| Steps { order, rates, mask_seed: mask_seed(0, block) })
    }

    fn expected<'a>(&self, attempt: &'a Try) -> Result<&'a Outcome> {
        if let Some(outcome) = attempt.expected.get() {
            return Ok(outcome);
        }
        let Training { network, images, sgd } = &self.training;
        let mut model = Model::<f64>::new(network, images, sgd.batch, usable_threads())?;
        model.start(&self.start);
        let (mut losses, mut first_gradient) = (Vec::new(), None);
        for steps in self.blocks(attempt) {
            losses.push(model.train(*sgd, steps));
            first_gradient = first_gradient.or_else(|| sgd.adam.map(|_| model.velocity().to_vec()));
        }
        let loss: f64 = losses.iter().sum();
        let (first, mean) = (losses[0] / sgd.batch as f64, loss / attempt.order.len() as f64);
        let (change, size) = (distance(&self.start, model.parameters()), norm(model.parameters()));
        let exploded = !mean.is_finite() || mean > LOSS_GROWTH * first.max(1.0) || change > WEIGHT_CHANGE * size;
        let parameters = model.parameters().to_vec();
        Ok(attempt.expected.get_or_init(|| Outcome { parameters, loss, first_gradient, exploded }))
    }

    fn compare(&self, ours: &[f32], loss: f64, expected: &Outcome, precision: Precision) -> Result<f64, String> {
        let mut worst: f64 = 0.0;
        for tensor in self.training.network.tensors() {
            let (range, reference) = (tensor.range.clone(), &expected.parameters[tensor.range]);
            let gradient = expected.first_gradient.as_ref().map(|gradient| &gradient[range.clone()]);
            let error = emphasised_distance(&ours[range.clone()], reference, gradient);
            let change = emphasised_distance(&self.start[range], reference, gradient);
            let rounding = f64::from(f32::EPSILON) * norm(reference) * (self.steps as f64).sqrt();
            let bound = weight_bound(precision);
            worst = worst.max(share(error, bound * change + rounding).ok_or_else(|| {
                format!("{} is off by {:.1e} of its change, and the bound is {bound:.0e}", tensor.name, error / change)
            })?);
        }
        // A trained network's loss is near zero, where float32 holds it only to an absolute error.
        let scale = expected.loss.abs() + 0.01 * self.levels[0][0].order.len() as f64;
        let loss_share = share((loss - expected.loss).abs(), output_bound(precision) * scale)
            .ok_or_else(|| format!("the summed loss is {loss}, and should be {}", expected.loss))?;
        Ok(worst.max(loss_share))
    }
}

fn rounded(value: f32, precision: Precision) -> f32 {
    match precision {
        Precision::Fp32 => value,
        Precision::Tf32 => f32::from_bits(value.to_bits().wrapping_add(1 << 12) >> 13 << 13),
    }
}

/// See [`LEAST_ADAM_EMPHASIS`]. With no gradient to go by, every weight counts in full.
fn emphasised_distance(ours: &[f32], reference: &[f64], gradient: Option<&[f64]>) -> f64 {
    let typical = gradient.map_or(0.0, |gradient| norm(gradient) / (gradient.len() as f64).sqrt());
    let Some(gradient) = gradient.filter(|_| typical > 0.0) else { return distance(ours, reference) };
    let emphases = gradient.iter().map(|g| (g.abs() / typical).clamp(LEAST_ADAM_EMPHASIS, 1.0));
    let errors = ours.iter().zip(reference).map(|(&ours, reference)| f64::from(ours) - reference);
    errors.zip(emphases).map(|(error, emphasis)| (error * emphasis).powi(2)).sum::<f64>().sqrt()
}
