//! Plain loops: a row at a time through the network, and the whole matrix. It is also the reference.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use super::{Host, Inverse, Objective, Pair, add_scaled};
use crate::cpu::{ThreadPool, share};
use crate::error::Result;
use crate::nn::{Activation, Network, Op};
use crate::workloads::bfgs::solver::engine::{Engine, Problem, Samples};

pub fn engine(problem: &Problem, threads: usize) -> Result<Box<dyn Engine>> {
    let pool = Rc::new(ThreadPool::new(threads)?);
    let inverse: Box<dyn Inverse> = match problem.memory {
        None => Box::new(Whole::new(problem.weights(), pool.clone())),
        Some(pairs) => Box::new(History::new(Some(pairs))),
    };
    let path = format!("textbook: a row at a time + {}; {threads} threads", problem.method("whole matrix"));
    Ok(Box::new(Host::new(path, problem.weights(), Box::new(ByRow::new(problem, pool)), inverse, dot)))
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The network's outputs for rows of inputs.
pub fn predict(network: &Network, parameters: &[f64], inputs: &[f64]) -> Vec<f64> {
    let (mut values, mut outputs) = (layer_values(network), Vec::new());
    for row in inputs.chunks(network.input().size()) {
        forward(network, parameters, row, &mut values);
        outputs.extend(&values[values.len() - 1]);
    }
    outputs
}

/// Room for the input, and for each stage's output.
fn layer_values(network: &Network) -> Vec<Vec<f64>> {
    let outputs = network.stages().iter().map(|stage| stage.output);
    std::iter::once(network.input()).chain(outputs).map(|shape| vec![0.0; shape.size()]).collect()
}

fn forward(network: &Network, parameters: &[f64], row: &[f64], values: &mut [Vec<f64>]) {
    values[0].copy_from_slice(row);
    for (at, stage) in network.stages().iter().enumerate() {
        let [input, output] = &mut values[at..at + 2] else { unreachable!() };
        for (unit, value) in output.iter_mut().enumerate() {
            let sum = if stage.op == Op::Dense {
                let weights = &parameters[stage.weights.start + unit * input.len()..][..input.len()];
                parameters[stage.biases.start + unit] + dot(weights, input)
            } else {
                input[unit]
            };
            *value = match stage.activation {
                Activation::Sigmoid => 1.0 / (1.0 + (-sum).exp()),
                Activation::Tanh => sum.tanh(),
                Activation::Relu if sum < 0.0 => 0.0,
                Activation::Relu | Activation::Identity => sum,
            };
        }
    }
}

/// Adds to `gradient`, given the last of `deltas`.
fn backward(network: &Network, parameters: &[f64], values: &[Vec<f64>], deltas: &mut [Vec<f64>], gradient: &mut [f64]) {
    for (at, stage) in network.stages().iter().enumerate().rev() {
        let ([below, above], input) = (deltas.get_disjoint_mut([at, at + 1]).expect("a layer each"), &values[at]);
        below.fill(0.0);
        for (unit, (&delta, &y)) in above.iter().zip(&values[at + 1]).enumerate() {
            let delta = match stage.activation {
                Activation::Sigmoid => delta * y * (1.0 - y),
                Activation::Tanh => delta * (1.0 - y * y),
                Activation::Relu if y <= 0.0 => 0.0,
                Activation::Relu | Activation::Identity => delta,
            };
            if stage.op != Op::Dense {
                below[unit] = delta;
                continue;
            }
            let first = stage.weights.start + unit * input.len();
            add_scaled(&mut gradient[first..], delta, input);
            gradient[stage.biases.start + unit] += delta;
            if at > 0 {
                add_scaled(below, delta, &parameters[first..]);
            }
        }
    }
}

/// Each thread sums the gradient of its share of the rows.
pub struct ByRow {
    network: Network,
    rows: usize,
    samples: Samples,
    pool: Rc<ThreadPool>,
    shares: Vec<Share>,
}

struct Share {
    rows: Range<usize>,
    gradient: Vec<f64>,
    sums: [f64; 2],
}

impl ByRow {
    pub fn new(problem: &Problem, pool: Rc<ThreadPool>) -> Self {
        let shares = (0..pool.threads()).map(|thread| Share {
            rows: share(problem.rows, 1, pool.threads(), thread),
            gradient: vec![0.0; problem.weights()],
            sums: [0.0; 2],
        });
        Self {
            network: problem.network.clone(),
            rows: problem.rows,
            samples: Samples::default(),
            shares: shares.collect(),
            pool,
        }
    }
}

impl Objective for ByRow {
    fn load(&mut self, samples: &Samples) {
        self.samples.clone_from(samples);
    }

    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> [f64; 2] {
        let (network, samples) = (&self.network, &self.samples);
        let (inputs, outputs, last) = (network.input().size(), network.outputs(), network.stages().len());
        let cost = self.rows * point.len() / self.shares.len();
        self.pool.for_rows(&mut self.shares, 1, cost, |_, shares| {
            let share = &mut shares[0];
            let (mut values, mut deltas) = (layer_values(network), layer_values(network));
            let (mut loss, mut error) = (0.0, 0.0);
            share.gradient.fill(0.0);
            for row in share.rows.clone() {
                forward(network, point, &samples.inputs[row * inputs..][..inputs], &mut values);
                for (unit, miss) in deltas[last].iter_mut().enumerate() {
                    *miss = values[last][unit] - samples.targets[row * outputs + unit];
                    (loss, error) = (loss + *miss * *miss / 2.0, error + miss.abs());
                }
                backward(network, point, &values, &mut deltas, &mut share.gradient);
            }
            share.sums = [loss, error];
        });
        let each = 1.0 / self.rows as f64;
        gradient.fill(0.0);
        self.shares.iter().for_each(|share| add_scaled(gradient, each, &share.gradient));
        [0, 1].map(|kind| each * self.shares.iter().map(|share| share.sums[kind]).sum::<f64>())
    }
}

/// All of H, with a pass for each product and another for the update. Threads share the rows.
pub struct Whole {
    matrix: Vec<f64>,
    side: usize,
    pool: Rc<ThreadPool>,
}

impl Whole {
    pub fn new(side: usize, pool: Rc<ThreadPool>) -> Self {
        Self { matrix: vec![0.0; side * side], side, pool }
    }

    fn for_rows(&mut self, body: impl Fn(usize, &mut [f64]) + Sync) {
        self.pool.for_rows(&mut self.matrix, self.side, self.side, body);
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let (matrix, side, mut product) = (&self.matrix, self.side, vec![0.0; self.side]);
        self.pool.for_rows(&mut product, 1, side, |i, value| value[0] = dot(&matrix[i * side..][..side], vector));
        product
    }
}

impl Inverse for Whole {
    fn restart(&mut self) {
        self.for_rows(|at, row| {
            row.fill(0.0);
            row[at] = 1.0;
        });
    }

    fn turn(&mut self, pair: Option<&Pair>, gradient: &[f64], direction: &mut [f64]) {
        if let Some(Pair { moved: s, change: y, curvature }) = pair {
            let (hy, rho) = (self.times(y), curvature.recip());
            let stretch = rho * (1.0 + rho * dot(y, &hy));
            self.for_rows(|i, row| {
                for (value, (s_j, hy_j)) in row.iter_mut().zip(s.iter().zip(&hy)) {
                    *value += stretch * (s[i] * s_j) - rho * (s[i] * hy_j + hy[i] * s_j);
                }
            });
        }
        direction.iter_mut().zip(self.times(gradient)).for_each(|(direction, product)| *direction = -product);
    }
}

/// H as the pairs that made it, applied by the two-loop recursion.
pub struct History {
    /// With no limit this is BFGS itself. With one it is L-BFGS, which starts from the newest pair's scale.
    limit: Option<usize>,
    pairs: VecDeque<Pair>,
}

impl History {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, pairs: VecDeque::new() }
    }
}

impl Inverse for History {
    fn restart(&mut self) {
        self.pairs.clear();
    }

    fn turn(&mut self, pair: Option<&Pair>, gradient: &[f64], direction: &mut [f64]) {
        self.pairs.extend(pair.cloned());
        if self.limit.is_some_and(|limit| self.pairs.len() > limit) {
            self.pairs.pop_front();
        }
        direction.iter_mut().zip(gradient).for_each(|(direction, gradient)| *direction = -gradient);
        let mut shares = Vec::new();
        for pair in self.pairs.iter().rev() {
            let share = dot(&pair.moved, direction) / pair.curvature;
            add_scaled(direction, -share, &pair.change);
            shares.push(share);
        }
        if let Some(newest) = self.pairs.back().filter(|_| self.limit.is_some()) {
            let scale = newest.curvature / dot(&newest.change, &newest.change);
            direction.iter_mut().for_each(|value| *value *= scale);
        }
        for (pair, share) in self.pairs.iter().zip(shares.iter().rev()) {
            add_scaled(direction, share - dot(&pair.change, direction) / pair.curvature, &pair.moved);
        }
    }
}
