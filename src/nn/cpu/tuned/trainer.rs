//! Runs a plan, one parallel region to a call.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::front::Front;
use super::pixels::Pixels;
use super::plan::{Design, Job, Problem};
use super::worker::{Context, Worker};
use super::{cost, weights};
use crate::cpu::{Level, Matrix, Operands, Schedule};
use crate::error::Result;
use crate::nn::{Steps, Trained, Trainer, Training};

pub struct TunedTrainer {
    level: Level,
    training: Training,
    path: String,
    pixels: Arc<Pixels>,
    front: Option<Arc<Front>>,
    schedule: Schedule<Job>,
    workers: Vec<Worker>,
    matrices: Vec<Matrix>,
    front_parameters: Option<usize>,
    tensors: Vec<(usize, Range<usize>)>,
}

impl TunedTrainer {
    pub fn new(problem: &Problem, design: Design) -> Result<Self> {
        let plan = problem.plan(design);
        let threads = plan.rounds[0].iter().map(|task| task.thread + 1).max().unwrap_or(1);
        Ok(Self {
            level: problem.level,
            training: problem.training.clone(),
            path: super::path(plan.kernels, problem.level, threads),
            pixels: problem.pixels.clone(),
            schedule: Schedule::new(threads, plan.rounds, cost::time_at_most(problem.cycles(problem.best_design(1))))?,
            workers: (0..threads).map(|_| Worker::new(problem.training, plan.front.as_deref())).collect(),
            front: plan.front,
            matrices: plan.matrices,
            front_parameters: plan.front_parameters,
            tensors: plan.tensors,
        })
    }

    /// The matrix of the front's parameters, and their number.
    fn front_parameters(&self) -> Option<(usize, usize)> {
        self.front_parameters.zip(self.front.as_deref().map(Front::parameters))
    }
}

impl Trainer for TunedTrainer {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn start(&mut self, parameters: &[f32]) -> Result<()> {
        // A run that diverged leaves NaN in the padding too.
        self.matrices.iter_mut().for_each(Matrix::clear);
        self.workers.iter_mut().for_each(Worker::clear);
        if let Some((matrix, count)) = self.front_parameters() {
            self.matrices[matrix].view_mut().strip(0)[..count].copy_from_slice(&parameters[..count]);
        }
        for (matrix, range) in &self.tensors {
            weights::import(&parameters[range.clone()], &mut self.matrices[*matrix]);
        }
        Ok(())
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        let clock = Instant::now();
        let (level, sgd) = (self.level, self.training.sgd);
        let context = Context { level, sgd, steps, pixels: &self.pixels, front: self.front.as_deref() };
        let perform =
            |worker: &mut Worker, step, job: &Job, operands: Operands| worker.perform(&context, step, job, operands);
        self.schedule.run(&mut self.workers, &mut self.matrices, steps.rates.len(), perform);
        let loss = self.workers.iter_mut().map(|worker| std::mem::take(&mut worker.loss)).sum();
        Ok(Trained { loss, compute: clock.elapsed() })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let mut parameters = vec![0.0; self.training.network.parameter_count()];
        if let Some((matrix, count)) = self.front_parameters() {
            parameters[..count].copy_from_slice(&self.matrices[matrix].view().strip(0)[..count]);
        }
        for (matrix, range) in &self.tensors {
            weights::export(&self.matrices[*matrix], &mut parameters[range.clone()]);
        }
        Ok(parameters)
    }
}
