//! The check before a timing: an engine's first iterations, each against plain arithmetic.
//!
//! Two correct runs drift apart through rounding, so they are never compared. Each step is instead recomputed from
//! where the engine itself stood: gradients by the textbook loops, and directions by the two-loop recursion, which
//! with every pair kept is BFGS without any matrix.

use std::rc::Rc;

use super::cpu::textbook::{ByRow, History, dot};
use super::cpu::{Inverse, Objective, Pair, subtract};
use super::engine::{Engine, Problem, Reading, Samples, Spent, Turn, Vector};
use super::memory::BATCH;
use super::minimise::{Goals, minimise};
use crate::cpu::ThreadPool;
use crate::error::{Error, Result};
use crate::nn::check::{distance, norm};
use crate::target::usable_threads;

/// Enough for a tuned engine to fold its updates into the matrix, and to use the result.
pub const PAST_A_FOLD: usize = BATCH + 3;

/// The relative errors allowed in a sum, and in a direction, whose recursion magnifies them.
const SUM_BOUND: f64 = 1e-11;
const DIRECTION_BOUND: f64 = 1e-7;
/// Once the gradient has fallen to this share of the first, its changes are too much rounding to check a direction by.
const CONVERGED: f64 = 1e-5;

/// `with_directions` unless the line search is another program's own.
pub fn describe(with_directions: bool) -> String {
    match with_directions {
        true => format!(
            "the first iterations against plain float64: sums within {SUM_BOUND:e}, and directions within {DIRECTION_BOUND:e}"
        ),
        false => format!("the first loss and gradient against plain float64, within {SUM_BOUND:e}"),
    }
}

/// Compares a loss and its gradient with the textbook's.
pub struct Reference {
    objective: ByRow,
    /// The first loss and gradient norm, below which no rounding error is judged.
    floors: Option<[f64; 2]>,
    /// The largest error so far, as a share of its bound.
    worst: f64,
}

impl Reference {
    pub fn new(problem: &Problem, samples: &Samples) -> Result<Self> {
        let mut objective = ByRow::new(problem, Rc::new(ThreadPool::new(usable_threads())?));
        objective.load(samples);
        Ok(Self { objective, floors: None, worst: 0.0 })
    }

    /// Returns the error that belongs to the loss.
    pub fn compare(&mut self, point: &[f64], loss: f64, gradient: &[f64]) -> Result<f64> {
        let mut expected = vec![0.0; point.len()];
        let [expected_loss, error] = self.objective.evaluate(point, &mut expected);
        let [loss_floor, norm_floor] = *self.floors.get_or_insert([expected_loss, norm(&expected)]);
        self.judge("loss", (loss - expected_loss).abs(), expected_loss.max(loss_floor), SUM_BOUND)?;
        // Near a minimum the rows' gradients cancel, and the rounding follows their size, which the loss tells.
        let size = norm(&expected).max(norm_floor).max(expected_loss.sqrt());
        self.judge("gradient", distance(gradient, &expected), size, SUM_BOUND)?;
        Ok(error)
    }

    fn judge(&mut self, what: &str, error: f64, size: f64, bound: f64) -> Result<()> {
        if error <= bound * size {
            self.worst = self.worst.max(error / (bound * size));
            return Ok(());
        }
        let relative = error / size;
        Err(Error::Wrong(format!("its {what} is off by {relative:.1e} of its size, where {bound:.0e} is allowed")))
    }
}

/// Returns the worst error as a share of what is allowed.
pub fn run(
    engine: &mut dyn Engine,
    problem: &Problem,
    samples: &Samples,
    start: &[f64],
    iterations: usize,
) -> Result<f64> {
    let mut audit = Audit {
        engine,
        reference: Reference::new(problem, samples)?,
        history: History::new(problem.memory),
        state: [start.to_vec(), Vec::new(), Vec::new()],
        probed: (0.0, Reading::default()),
        advances: 0,
        evaluated: [0, 1, iterations],
    };
    audit.start(samples, start)?;
    let first = audit.probe(0.0)?;
    let goals = Goals { iterations, gradient: CONVERGED * first.squared_norm.sqrt(), error: CONVERGED * first.error };
    minimise(&mut audit, goals, |_| {})?;
    // A good run seldom skips an update or restarts, so those turns are asked for.
    for turn in [Turn::Keep, Turn::Restart] {
        audit.probe(0.0)?;
        audit.advance(turn)?;
    }
    Ok(audit.reference.worst)
}

/// Stands between the optimiser and an engine.
struct Audit<'a> {
    engine: &'a mut dyn Engine,
    reference: Reference,
    history: History,
    /// The engine's point, gradient and direction after its last advance.
    state: [Vec<f64>; 3],
    probed: (f64, Reading),
    advances: usize,
    /// The iterations whose gradients are recomputed. The reference is too slow for all.
    evaluated: [usize; 3],
}

impl Audit<'_> {
    fn audit(&mut self, turn: Turn) -> Result<()> {
        let mut read = |vector| self.engine.read(vector);
        let now = [read(Vector::Point)?, read(Vector::Gradient)?, read(Vector::Direction)?];
        let [old_point, old_gradient, old_direction] = std::mem::replace(&mut self.state, now);
        let ([point, gradient, direction], (step, reading), reference) =
            (&self.state, self.probed, &mut self.reference);
        let mut pair = Pair { moved: point.clone(), change: gradient.clone(), curvature: 0.0 };
        subtract(point, &old_point, &mut pair.moved);
        subtract(gradient, &old_gradient, &mut pair.change);
        pair.curvature = dot(&pair.moved, &pair.change);

        let mut expected = old_point.clone();
        super::cpu::add_scaled(&mut expected, step, &old_direction);
        reference.judge("point", distance(point, &expected), norm(point).max(norm(&old_point)), SUM_BOUND)?;
        // A failed search may end on a ReLU's kink, where rounding decides the gradient.
        if self.evaluated.contains(&self.advances) && (self.advances == 0 || turn == Turn::Learn) {
            let error = reference.compare(point, reading.loss, gradient)?;
            reference.judge("error", (reading.error - error).abs(), error.max(1.0), SUM_BOUND)?;
        }
        let products = [
            ("gradient norm", reading.squared_norm, gradient, gradient),
            ("slope", reading.slope, gradient, &old_direction),
            ("first slope", reading.start_slope, &old_gradient, &old_direction),
            ("curvature", reading.curvature, &pair.moved, &pair.change),
        ];
        // The start has no old direction.
        for &(what, found, a, b) in &products[..if self.advances == 0 { 1 } else { products.len() }] {
            reference.judge(what, (found - dot(a, b)).abs(), norm(a) * norm(b), SUM_BOUND)?;
        }

        if turn == Turn::Restart {
            self.history.restart();
        }
        self.history.turn(Some(&pair).filter(|_| turn == Turn::Learn), gradient, &mut expected);
        // A direction is built on the last one, and keeps its rounding even where it is much shorter.
        let size = norm(&expected).max(norm(&old_direction));
        reference.judge("direction", distance(direction, &expected), size, DIRECTION_BOUND)
    }
}

impl Engine for Audit<'_> {
    fn path(&self) -> String {
        self.engine.path()
    }

    fn start(&mut self, samples: &Samples, parameters: &[f64]) -> Result<()> {
        self.engine.start(samples, parameters)
    }

    fn probe(&mut self, step: f64) -> Result<Reading> {
        self.probed = (step, self.engine.probe(step)?);
        Ok(self.probed.1)
    }

    fn advance(&mut self, turn: Turn) -> Result<()> {
        self.engine.advance(turn)?;
        let iteration = self.advances;
        self.audit(turn)
            .map_err(|fault| Error::Wrong(format!("failed its check in iteration {iteration}: {fault}")))?;
        self.advances += 1;
        Ok(())
    }

    fn spent(&mut self) -> Result<Spent> {
        self.engine.spent()
    }

    fn read(&mut self, vector: Vector) -> Result<Vec<f64>> {
        self.engine.read(vector)
    }
}
