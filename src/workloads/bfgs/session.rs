//! Fitting on one device: the clock, the scores and the time by module.

use std::cell::Cell;

use indexmap::IndexMap;

use super::fitter::{Fit, Fitter, Own};
use super::peer::Peer;
use super::prefix::Effort;
use super::scaling::{Scaling, Split};
use super::solver::check::PAST_A_FOLD;
use super::solver::{self, Goals, Minimised, Stop, memory};
use super::{BfgsJob, figures};
use crate::error::{Error, Result};
use crate::machine;
use crate::store::{Device, Epoch, Kind, Quantity, Sample};
use crate::target::Engine;
use crate::workloads::{Columns, Outcome, Placement, Session};

const TRAIN_ERROR: &str = "train_error";
const TEST_ERROR: &str = "test_error";
/// The first three are microseconds an iteration, and add up to `step_us`.
const MEASURES: [(&str, &str); 4] = [
    ("loss_gradient_us", "Loss and gradient (µs an iteration)"),
    ("direction_update_us", "Direction and update (µs an iteration)"),
    ("search_us", "Line search and waits (µs an iteration)"),
    ("evaluations_per_iteration", "Evaluations an iteration"),
];
/// The points of a learning curve.
const BLOCKS: usize = 25;
/// A textbook engine does the same in every iteration, and slowly.
const TEXTBOOK_CHECKED_ITERATIONS: usize = 2;

pub fn columns() -> Columns {
    Columns {
        scores: vec![Quantity::lower(TRAIN_ERROR, "Training error (%)"), Quantity::lower(TEST_ERROR, "Test error (%)")],
        measures: MEASURES.map(|(column, label)| Quantity::lower(column, label)).into(),
    }
}

pub struct BfgsSession<'a> {
    job: &'a BfgsJob,
    device: &'a Device,
    fitter: Box<dyn Fitter>,
    /// Those to time.
    iterations: usize,
    /// Those that use all of an engine's memory and kernels.
    warm_up_iterations: usize,
    latest: Option<(Split, Scaling, Fit)>,
    _held: Held<'a>,
}

/// A share of the host's memory, given back on drop.
struct Held<'a>(&'a Cell<f64>, f64);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - self.1);
    }
}

impl<'a> BfgsSession<'a> {
    pub fn open(job: &'a BfgsJob, placement: Placement<'a>) -> Result<Self> {
        let (device, recipe, mut held) = (placement.device, job.recipe, Held(&job.held, 0.0));
        if device.kind != Kind::Cuda {
            let engine = if device.kind == Kind::Cpu { device.engine } else { Engine::Textbook };
            let available = machine::memory_bytes().unwrap_or(f64::INFINITY) - job.held.get();
            let owner = if job.held.get() > 0.0 { "the other devices leave" } else { "this machine has" };
            memory::admit(&job.problem, engine, available, owner)?;
            held.1 = memory::inverse_bytes(&job.problem, engine);
            job.held.set(job.held.get() + held.1);
        }
        let checked_iterations = if device.engine == Engine::Tuned { PAST_A_FOLD } else { TEXTBOOK_CHECKED_ITERATIONS };
        let fitter: Box<dyn Fitter> = match device.target() {
            Some(target) => Box::new(Own { engine: solver::engine(target, &job.problem)?, checked_iterations }),
            None => Box::new(Peer::set_up(job, placement)?),
        };
        // A run to an error goal has no known length to scale a prefix to.
        let prefix = placement.prefix_items.filter(|_| recipe.error_goal == 0.0);
        let iterations = prefix.unwrap_or(usize::MAX).min(recipe.iterations);
        Ok(Self { job, device, fitter, iterations, warm_up_iterations: checked_iterations, latest: None, _held: held })
    }

    fn split(&self, seed: u64) -> (Split, Scaling) {
        let split = Split::new(&self.job.data, seed);
        let scaling = self.job.model.scaling(&self.job.data, &split.training);
        (split, scaling)
    }
}

impl Session for BfgsSession<'_> {
    fn path(&self) -> String {
        self.fitter.path()
    }

    fn check(&mut self, seed: u64) -> Result<()> {
        let (job, (split, scaling)) = (self.job, self.split(seed));
        self.fitter.check(&job.problem, &scaling.samples(&job.data, &split.training), &job.model.start(seed))
    }

    fn warm_up(&mut self, seed: u64) -> Result<()> {
        let (job, (split, scaling)) = (self.job, self.split(seed));
        let goals = Goals { iterations: self.warm_up_iterations.min(self.iterations), gradient: 0.0, error: 0.0 };
        self.fitter.fit(&scaling.samples(&job.data, &split.training), &job.model.start(seed), goals).map(drop)
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        let (job, (split, scaling)) = (self.job, self.split(seed));
        let error = job.recipe.error_goal / scaling.percent_an_error();
        let goals = Goals { iterations: self.iterations, gradient: job.recipe.gradient_goal, error };
        let fit = self.fitter.fit(&scaling.samples(&job.data, &split.training), &job.model.start(seed), goals)?;
        let sample = Sample { seconds: fit.seconds, compute_seconds: fit.compute_seconds };
        self.latest = Some((split, scaling, fit));
        Ok(sample)
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let (job, (split, scaling, fit)) =
            (self.job, self.latest.take().ok_or(Error::Failed("nothing was timed".into()))?);
        let Minimised { stop, iterations, evaluations, .. } = fit.minimised;
        let modules = [fit.spent.loss_and_gradient, fit.spent.direction_and_update].map(|time| time.as_secs_f64());
        let rest = (fit.compute_seconds - modules[0] - modules[1]).max(0.0);
        let totals = [1e6 * modules[0], 1e6 * modules[1], 1e6 * rest, evaluations as f64];
        let checked = solver::check::describe(self.device.kind != Kind::External);
        let mut outcome = Outcome { steps: iterations as u64, work_fraction: 1.0, checked, ..Outcome::default() };
        outcome.measures = MEASURES
            .iter()
            .zip(totals)
            .map(|((column, _), total)| (column.to_string(), total / iterations as f64))
            .collect();
        let is_prefix = stop == Stop::Iterations && iterations < job.recipe.iterations;
        job.efforts.borrow_mut().insert(self.device.name.clone(), Effort::new(&fit, is_prefix));
        if is_prefix {
            return Ok(outcome);
        }

        // Scores come from the weights alone, by the reference's arithmetic.
        for (column, rows) in
            [(TRAIN_ERROR, &split.training), (TEST_ERROR, &split.test)].into_iter().filter(|(_, rows)| !rows.is_empty())
        {
            let samples = scaling.samples(&job.data, rows);
            let outputs = solver::predict(&job.problem.network, &fit.parameters, &samples.inputs);
            let error: f64 = outputs.iter().zip(&samples.targets).map(|(output, target)| (output - target).abs()).sum();
            outcome.scores.insert(column.into(), error / rows.len() as f64 * scaling.percent_an_error());
        }
        let block = job
            .recipe
            .iterations
            .min(if job.recipe.error_goal > 0.0 { iterations } else { usize::MAX })
            .div_ceil(BLOCKS)
            .max(1);
        for steps in (1..iterations).filter(|steps| steps % block == 0).chain([iterations]) {
            let [seconds, error] = fit.curve[steps];
            let so_far = || IndexMap::from([(TRAIN_ERROR.into(), error * scaling.percent_an_error())]);
            let scores = if steps == iterations { outcome.scores.clone() } else { so_far() };
            outcome.epochs.push(Epoch { epoch: steps as u64, steps: steps as u64, seconds, scores });
        }
        outcome.reason = reason(fit.minimised);
        outcome.evidence = Some(figures::evidence(job, &split, &scaling, &fit.parameters));
        outcome.weights = Some(job.model.encode(&fit.parameters, &scaling)?);
        Ok(outcome)
    }
}

fn reason(Minimised { stop, restarts, .. }: Minimised) -> String {
    let why = match stop {
        Stop::Iterations => "stopped at the iteration limit",
        Stop::Gradient => "stopped at the gradient goal",
        Stop::Error => "stopped at the error goal",
        Stop::Stuck => "stopped when no step lowered the loss",
    };
    if restarts == 0 { why.into() } else { format!("{why}, after restarting") }
}
