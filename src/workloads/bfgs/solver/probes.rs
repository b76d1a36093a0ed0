//! Awkward problems on synthetic rows, for `repro verify` and the tests.

use super::check;
use super::engine::{Engine, Problem, Samples, Vector};
use super::memory::BATCH;
use super::minimise::{Goals, minimise};
use crate::data::Shape;
use crate::error::{Error, Result};
use crate::nn::random::{Init, start_parameters};
use crate::nn::verify::probes::{RELU, SIGMOID, TANH, dense};
use crate::nn::{Layer, Network};
use crate::random::Stream;
use crate::target::{self, Target};

/// Past a second fold, which is the first into a matrix that is not the identity.
const ITERATIONS: usize = check::PAST_A_FOLD + BATCH;

pub fn problem(inputs: usize, layers: &[Layer], rows: usize, memory: Option<usize>) -> Problem {
    Problem { network: Network::new(Shape::flat(inputs), layers).expect("dense layers fit any input"), rows, memory }
}

#[rustfmt::skip]
pub fn all() -> Vec<(&'static str, Problem)> {
    let two_layers = |first, second, outputs| [dense(first), TANH, dense(second), TANH, dense(outputs)];
    let stacked = [TANH, dense(11), RELU, SIGMOID, dense(9), dense(2), TANH, SIGMOID];
    let deep = [[dense(5), TANH].repeat(9), vec![dense(3)]].concat();
    vec![
        ("3-20-20-8, 8760 rows", problem(3, &two_layers(20, 20, 8), 8760, None)),
        ("one weight, one row", problem(1, &[dense(1)], 1, None)),
        ("primes, 131 rows", problem(7, &[dense(13), SIGMOID, dense(17), RELU, dense(5)], 131, None)),
        ("stacked activations", problem(4, &stacked, 257, None)),
        ("10 dense layers", problem(2, &deep, 97, None)),
        ("64 weights, 128 rows", problem(5, &[dense(9), TANH, dense(1)], 128, None)),
        ("65 weights, 129 rows", problem(6, &[dense(8), TANH, dense(1)], 129, None)),
        ("several passes a block", problem(2, &[dense(6), TANH, dense(1)], 17_011, None)),
        ("4,453 weights", problem(5, &two_layers(67, 57, 3), 211, None)),
        ("L-BFGS, 1 pair", problem(7, &[dense(13), TANH, dense(5)], 131, Some(1))),
        ("L-BFGS, weights beyond shared memory", problem(9, &two_layers(181, 173, 3), 67, Some(7))),
        ("L-BFGS, values beyond shared memory", problem(2, &[dense(3701), TANH, dense(1)], 41, Some(5))),
        ("L-BFGS, both beyond shared memory", problem(9, &[dense(3701), SIGMOID, dense(2)], 23, Some(40))),
    ]
}

pub struct Prepared {
    pub problem: Problem,
    pub samples: Samples,
    pub start: Vec<f64>,
}

impl Prepared {
    /// Each target is a wave across the inputs, so that there is something to learn.
    pub fn new(problem: Problem) -> Self {
        let (width, outputs, mut stream) =
            (problem.network.input().size(), problem.network.outputs(), Stream::new(1, 0));
        let inputs: Vec<f64> = (0..problem.rows * width).map(|_| stream.symmetric(1.0)).collect();
        let wave =
            |row: &[f64], output| (0..).zip(row).map(|(at, x)| x * ((at + output) % 3 + 1) as f64).sum::<f64>().sin();
        let targets = inputs
            .chunks(width)
            .flat_map(|row| (0..outputs).map(move |output| 0.5 + 0.4 * wave(row, output)))
            .collect();
        let start = start_parameters(&problem.network, 2, |_| Init::Uniform).into_iter().map(f64::from).collect();
        Self { problem, samples: Samples { inputs, targets }, start }
    }

    /// For tools that are slow at each launch. Only one small matrix is taken as far as a fold.
    pub fn check_briefly(&self, engine: &mut dyn Engine, target: Target, steps: usize) -> Result<f64> {
        let folds = matches!(target, Target::Cuda { engine: target::Engine::Tuned, .. }) && self.start.len() == 65;
        check::run(engine, &self.problem, &self.samples, &self.start, if folds { check::PAST_A_FOLD } else { steps })
    }

    /// A run must also repeat bit for bit. Returns the worst error as a share of what is allowed.
    pub fn check(&self, engine: &mut dyn Engine) -> Result<f64> {
        let share = check::run(engine, &self.problem, &self.samples, &self.start, ITERATIONS)?;
        let mut end = || {
            engine.start(&self.samples, &self.start)?;
            minimise(engine, Goals { iterations: check::PAST_A_FOLD, gradient: 0.0, error: 0.0 }, |_| {})?;
            engine.read(Vector::Point)
        };
        if end()? != end()? {
            return Err(Error::Failed("two runs from the same start ended at different weights".into()));
        }
        Ok(share)
    }
}
