//! A kernel to an operation, and the whole matrix.

use std::collections::VecDeque;
use std::time::Instant;

use super::Vectors;
use crate::cuda::{Address, Buffer, Gpu, Kernel, Module, Program};
use crate::error::Result;
use crate::nn::{Activation, Op, activation_code};
use crate::workloads::bfgs::solver::engine::{Engine, Problem, Reading, Samples, Spent, Turn, Vector};

pub const FILE: &str = "bfgs/textbook.cu";
const THREADS: usize = 256;
const DOT_THREADS: usize = 1024;

/// Places in `scalars`: a reading's parts in their order, and then a spare one.
#[derive(Clone, Copy)]
enum Scalar {
    Loss,
    Error,
    Slope,
    StartSlope,
    Curvature,
    SquaredNorm,
    Spare,
}

pub struct Textbook {
    gpu: Gpu,
    problem: Problem,
    module: Module,
    vectors: Vectors,
    /// The inputs, and then each stage's outputs.
    values: Vec<Buffer<f64>>,
    deltas: Vec<Buffer<f64>>,
    targets: Buffer<f64>,
    /// The last probe's move s and the gradient's change y; with L-BFGS, then the pairs that it keeps, newest first.
    pairs: VecDeque<Pair>,
    /// How many pairs have been kept since the restart.
    kept: usize,
    /// H and H y. Both are empty with L-BFGS.
    matrix: [Buffer<f64>; 2],
    scalars: Buffer<f64>,
    spent: Spent,
}

struct Pair {
    moved: Buffer<f64>,
    change: Buffer<f64>,
    curvature: f64,
}

impl Textbook {
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let (network, weights, zeroed) =
            (&problem.network, problem.weights(), |count| Buffer::<f64>::zeroed(gpu, count));
        let layers = || {
            let shapes = [network.input()].into_iter().chain(network.stages().iter().map(|stage| stage.output));
            shapes.map(|shape| zeroed(problem.rows * shape.size())).collect::<Result<_>>()
        };
        let pair = |_| Ok(Pair { moved: zeroed(weights)?, change: zeroed(weights)?, curvature: 0.0 });
        let side = if problem.memory.is_none() { weights } else { 0 };
        Ok(Self {
            gpu: gpu.clone(),
            problem: problem.clone(),
            module: Module::load(gpu, &Program::new(FILE))?,
            vectors: Vectors::new(gpu, weights, weights)?,
            values: layers()?,
            deltas: layers()?,
            targets: zeroed(problem.rows * network.outputs())?,
            pairs: (0..=problem.memory.unwrap_or(0)).map(pair).collect::<Result<_>>()?,
            kept: 0,
            matrix: [zeroed(side * side)?, zeroed(side)?],
            scalars: zeroed(Scalar::Spare as usize + 1)?,
            spent: Spent::default(),
        })
    }

    fn kernel(&self, name: &str) -> Result<Kernel> {
        self.module.kernel(name)
    }

    fn scalar(&self, scalar: Scalar) -> Address<'_> {
        self.scalars.at(scalar as usize)
    }

    /// `out = a * x + b * y`
    fn combine(&self, count: usize, out: Address, [(a, x), (b, y)]: [(f64, Address); 2]) -> Result<()> {
        self.kernel("combine")?.over(count).arg(out).arg(a).arg(x).arg(b).arg(y).enqueue()
    }

    fn dot(&self, out: Scalar, count: usize, [x, y]: [Address; 2], factor: f64) -> Result<()> {
        let launch = self.kernel("multiply")?.grid(1, DOT_THREADS);
        launch.arg(self.scalar(out)).arg(x).arg(y).arg(count as u64).arg(factor).enqueue()
    }

    fn dot_to_host(&self, vectors: [Address; 2]) -> Result<f64> {
        self.dot(Scalar::Spare, self.vectors.weights, vectors, 1.0)?;
        Ok(self.scalars.to_vec()?[Scalar::Spare as usize])
    }

    fn loss(&self) -> Result<()> {
        let (network, rows) = (&self.problem.network, self.problem.rows);
        for (stage, values) in network.stages().iter().zip(self.values.windows(2)) {
            let (mut input, output, count) = (values[0].address(), values[1].address(), rows * stage.output.size());
            if stage.op == Op::Dense {
                let launch = self.kernel("dense")?.over(count).arg(output).arg(input);
                launch.arg(self.vectors.trial.at(stage.weights.start)).int(stage.input.size()).int(rows).enqueue()?;
                input = output;
            }
            if stage.op != Op::Dense || stage.activation != Activation::Identity {
                self.kernel("activate")?
                    .over(count)
                    .arg(output)
                    .arg(input)
                    .int(activation_code(stage.activation))
                    .enqueue()?;
            }
        }
        let (last, count, each) = (network.stages().len(), rows * network.outputs(), 1.0 / rows as f64);
        let misses = self.deltas[last].address();
        self.combine(count, misses, [(1.0, self.values[last].address()), (-1.0, self.targets.address())])?;
        self.dot(Scalar::Loss, count, [misses, misses], each / 2.0)?;
        let launch = self.kernel("sum_sizes")?.grid(1, DOT_THREADS);
        launch.arg(self.scalar(Scalar::Error)).arg(misses).arg(count as u64).arg(each).enqueue()
    }

    fn gradient(&self) -> Result<()> {
        let (network, rows) = (&self.problem.network, self.problem.rows);
        for (at, stage) in network.stages().iter().enumerate().skip(network.first_trained()).rev() {
            let (inputs, units, first) = (stage.input.size(), stage.output.size(), stage.weights.start);
            let (below, deltas) = (self.deltas[at].address(), self.deltas[at + 1].address());
            if stage.op != Op::Dense || stage.activation != Activation::Identity {
                let launch = self.kernel("carry_back")?.over(rows * units).arg(if stage.op == Op::Dense {
                    deltas
                } else {
                    below
                });
                launch.arg(deltas).arg(&self.values[at + 1]).int(activation_code(stage.activation)).enqueue()?;
            }
            if stage.op == Op::Dense {
                let launch = self.kernel("weight_gradient")?.grid(stage.biases.end - first, THREADS);
                let launch = launch.arg(self.vectors.trial_gradient.at(first)).arg(deltas).arg(&self.values[at]);
                launch.int(inputs).int(units).int(rows).enqueue()?;
            }
            if stage.op == Op::Dense && at > network.first_trained() {
                let launch = self.kernel("input_gradient")?.over(rows * inputs).arg(below).arg(deltas);
                launch.arg(self.vectors.trial.at(first)).int(units).int(rows).enqueue()?;
            }
        }
        Ok(())
    }

    fn turn_matrix(&self, turn: Turn) -> Result<()> {
        let (side, [_, gradient, direction, ..]) = (self.vectors.weights, self.vectors.addresses());
        let [matrix, hy] = self.matrix.each_ref().map(Buffer::address);
        let multiply = |out: Address, vector: Address, factor: f64| {
            self.kernel("multiply")?
                .grid(side, THREADS)
                .arg(out)
                .arg(matrix)
                .arg(vector)
                .arg(side as u64)
                .arg(factor)
                .enqueue()
        };
        if turn == Turn::Restart {
            self.kernel("identity")?.over(side * side).arg(matrix).arg(side as u64).enqueue()?;
            return self.combine(side, direction, [(-1.0, gradient), (0.0, gradient)]);
        }
        if turn == Turn::Learn {
            let (moved, change) = (self.pairs[0].moved.address(), self.pairs[0].change.address());
            multiply(hy, change, 1.0)?;
            self.dot(Scalar::Spare, side, [change, hy], 1.0)?;
            let launch = self.kernel("update")?.over(side * side).arg(matrix).arg(side as u64).arg(moved).arg(hy);
            launch.arg(self.scalar(Scalar::Curvature)).arg(self.scalar(Scalar::Spare)).enqueue()?;
        }
        multiply(direction, gradient, -1.0)
    }

    fn turn_history(&mut self, turn: Turn, limit: usize) -> Result<()> {
        match turn {
            Turn::Restart => self.kept = 0,
            Turn::Keep => {}
            Turn::Learn => {
                self.pairs.rotate_right(1);
                self.kept = limit.min(self.kept + 1);
            }
        }
        let (count, [_, gradient, direction, ..]) = (self.vectors.weights, self.vectors.addresses());
        let add = |factor: f64, vector: &Buffer<f64>| {
            self.combine(count, direction, [(1.0, direction), (factor, vector.address())])
        };
        let (pairs, mut shares) = (self.pairs.range(1..1 + self.kept), Vec::new());
        self.combine(count, direction, [(-1.0, gradient), (0.0, gradient)])?;
        for pair in pairs.clone() {
            let share = self.dot_to_host([pair.moved.address(), direction])? / pair.curvature;
            add(-share, &pair.change)?;
            shares.push(share);
        }
        if let Some(newest) = pairs.clone().next() {
            let scale = newest.curvature / self.dot_to_host([newest.change.address(); 2])?;
            self.combine(count, direction, [(scale, direction), (0.0, direction)])?;
        }
        for (pair, share) in pairs.zip(shares).rev() {
            add(share - self.dot_to_host([pair.change.address(), direction])? / pair.curvature, &pair.moved)?;
        }
        Ok(())
    }
}

/// From row by row to unit by unit.
fn transposed(values: &[f64], rows: usize) -> Vec<f64> {
    let width = values.len() / rows;
    (0..width).flat_map(|unit| values[unit..].iter().step_by(width).copied()).collect()
}

impl Engine for Textbook {
    fn path(&self) -> String {
        format!("textbook: a kernel to an operation + {}", self.problem.method("whole matrix"))
    }

    fn start(&mut self, samples: &Samples, parameters: &[f64]) -> Result<()> {
        self.spent = Spent::default();
        self.values[0].upload(&transposed(&samples.inputs, self.problem.rows))?;
        self.targets.upload(&transposed(&samples.targets, self.problem.rows))?;
        self.vectors.point.upload(parameters)
    }

    fn probe(&mut self, step: f64) -> Result<Reading> {
        let (count, [point, gradient, direction, trial, trial_gradient]) =
            (self.vectors.weights, self.vectors.addresses());
        let clock = Instant::now();
        self.combine(count, trial, [(1.0, point), (step, direction)])?;
        self.loss()?;
        self.gradient()?;
        self.gpu.wait()?;
        self.spent.loss_and_gradient += clock.elapsed();

        let (moved, change) = (self.pairs[0].moved.address(), self.pairs[0].change.address());
        self.combine(count, moved, [(1.0, trial), (-1.0, point)])?;
        self.combine(count, change, [(1.0, trial_gradient), (-1.0, gradient)])?;
        self.dot(Scalar::Slope, count, [trial_gradient, direction], 1.0)?;
        self.dot(Scalar::StartSlope, count, [gradient, direction], 1.0)?;
        self.dot(Scalar::Curvature, count, [moved, change], 1.0)?;
        self.dot(Scalar::SquaredNorm, count, [trial_gradient; 2], 1.0)?;
        let mut reading = Reading::default();
        self.scalars.download(bytemuck::cast_slice_mut(std::slice::from_mut(&mut reading)))?;
        self.pairs[0].curvature = reading.curvature;
        Ok(reading)
    }

    fn advance(&mut self, turn: Turn) -> Result<()> {
        let clock = Instant::now();
        self.vectors.move_to_trial();
        match self.problem.memory {
            None => self.turn_matrix(turn)?,
            Some(limit) => self.turn_history(turn, limit)?,
        }
        self.gpu.wait()?;
        self.spent.direction_and_update += clock.elapsed();
        Ok(())
    }

    fn spent(&mut self) -> Result<Spent> {
        Ok(self.spent)
    }

    fn read(&mut self, vector: Vector) -> Result<Vec<f64>> {
        self.vectors.read(vector)
    }
}
