//! A whole fit under the clock, by one of our engines or by a peer.

use std::time::Instant;

use super::solver::{self, Engine, Goals, Minimised, Problem, Samples, Spent, Vector};
use crate::error::Result;

pub trait Fitter {
    fn path(&self) -> String;

    /// Compares it with the reference, and warms it up.
    fn check(&mut self, problem: &Problem, samples: &Samples, start: &[f64]) -> Result<()>;

    fn fit(&mut self, samples: &Samples, start: &[f64], goals: Goals) -> Result<Fit>;
}

pub struct Fit {
    pub parameters: Vec<f64>,
    pub minimised: Minimised,
    pub seconds: f64,
    pub compute_seconds: f64,
    pub spent: Spent,
    /// The seconds so far and the error, at the start and after each iteration.
    pub curve: Vec<[f64; 2]>,
}

pub struct Own {
    pub engine: Box<dyn Engine>,
    pub checked_iterations: usize,
}

impl Fitter for Own {
    fn path(&self) -> String {
        self.engine.path()
    }

    fn check(&mut self, problem: &Problem, samples: &Samples, start: &[f64]) -> Result<()> {
        solver::check::run(self.engine.as_mut(), problem, samples, start, self.checked_iterations).map(drop)
    }

    fn fit(&mut self, samples: &Samples, start: &[f64], goals: Goals) -> Result<Fit> {
        let (engine, mut curve) = (self.engine.as_mut(), Vec::with_capacity(goals.iterations + 1));
        let clock = Instant::now();
        engine.start(samples, start)?;
        let uploaded = clock.elapsed();
        let minimised =
            solver::minimise(engine, goals, |reading| curve.push([clock.elapsed().as_secs_f64(), reading.error]))?;
        let spent = engine.spent()?;
        let compute_seconds = (clock.elapsed() - uploaded).as_secs_f64();
        let parameters = engine.read(Vector::Point)?;
        Ok(Fit { parameters, minimised, seconds: clock.elapsed().as_secs_f64(), compute_seconds, spent, curve })
    }
}
