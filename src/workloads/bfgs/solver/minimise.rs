//! The optimiser: it decides from a few numbers what an engine does next.

use super::engine::{Engine, Reading, Turn};
use super::line_search::{Found, search};
use crate::error::{Error, Result};

/// A move teaches nothing if its curvature is below this share of the fall that its first slope promised.
const LEAST_CURVATURE: f64 = f64::EPSILON;

#[derive(Debug, Clone, Copy)]
pub struct Goals {
    pub iterations: usize,
    /// For the gradient's Euclidean norm.
    pub gradient: f64,
    /// For [`Reading::error`].
    pub error: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Iterations,
    Gradient,
    Error,
    /// Not even the steepest descent lowers the loss.
    Stuck,
}

#[derive(Debug, Clone, Copy)]
pub struct Minimised {
    pub stop: Stop,
    pub iterations: usize,
    pub evaluations: usize,
    pub restarts: usize,
}

/// Runs a started engine. `observe` sees the start, and then each iteration's end.
pub fn minimise(engine: &mut dyn Engine, goals: Goals, mut observe: impl FnMut(&Reading)) -> Result<Minimised> {
    let mut reading = engine.probe(0.0)?;
    if !(reading.loss.is_finite() && reading.squared_norm.is_finite()) {
        return Err(Error::Failed(
            "the loss or its gradient is not finite at the start; use smaller start weights".into(),
        ));
    }
    let (mut turn, mut last_fall) = (Turn::Restart, 0.0);
    let (mut iterations, mut evaluations, mut restarts) = (0, 1, 0);
    loop {
        engine.advance(turn)?;
        observe(&reading);
        let norm = reading.squared_norm.sqrt();
        let stops = [
            (reading.error <= goals.error, Stop::Error),
            (norm <= goals.gradient, Stop::Gradient),
            (iterations == goals.iterations, Stop::Iterations),
        ];
        if let Some(&(_, stop)) = stops.iter().find(|(is_met, _)| *is_met) {
            return Ok(Minimised { stop, iterations, evaluations, restarts });
        }

        // The gradient knows no scale. A step along it starts at a length of at most 1, and promises at most the whole
        // loss.
        let (first, fall) = match turn {
            Turn::Restart => (norm.recip().min(reading.loss / reading.squared_norm).min(1.0), f64::INFINITY),
            _ => (1.0, last_fall),
        };
        let probe = |step| {
            evaluations += 1;
            engine.probe(step)
        };
        let Found { step, reading: reached, meets_wolfe } = search(probe, reading.loss, fall, first)?;
        if step == 0.0 && turn == Turn::Restart {
            return Ok(Minimised { stop: Stop::Stuck, iterations, evaluations, restarts });
        }
        turn = match meets_wolfe {
            true if reached.curvature > -LEAST_CURVATURE * step * reached.start_slope => Turn::Learn,
            true => Turn::Keep,
            false => Turn::Restart,
        };
        last_fall = reading.loss - reached.loss;
        (reading, iterations, restarts) = (reached, iterations + 1, restarts + usize::from(!meets_wolfe));
    }
}
