//! Runs a plan, one parallel region to a call.

use std::sync::Arc;
use std::time::Instant;

use super::cost;
use super::pixels::Pixels;
use super::plan::{Design, Job, Problem};
use super::weights::Tensor;
use super::worker::{Account, Context, Worker};
use crate::cpu::{Level, Matrix, Operands, Schedule};
use crate::error::Result;
use crate::nn::{Steps, Trained, Trainer, Training};

pub struct TunedTrainer {
    level: Level,
    training: Training,
    path: String,
    pixels: Arc<Pixels>,
    schedule: Schedule<Job>,
    workers: Vec<Worker>,
    accounts: Vec<Account>,
    matrices: Vec<Matrix>,
    tensors: Vec<Tensor>,
}

impl TunedTrainer {
    pub fn new(problem: &Problem, design: Design) -> Result<Self> {
        let plan = problem.plan(design);
        let threads = plan.rounds[0].iter().map(|task| task.thread + 1).max().unwrap_or(1);
        let accounts = plan.rounds[0].iter().map(|task| task.job.account + 1).max().unwrap_or(0);
        let fronts = |thread| plan.fronts.get(thread).map_or(&[][..], Vec::as_slice);
        Ok(Self {
            level: problem.level,
            training: problem.training.clone(),
            path: super::path(plan.kernels, problem.level, threads),
            pixels: problem.pixels.clone(),
            schedule: Schedule::new(threads, plan.rounds, cost::time_at_most(problem.cycles(problem.best_design(1))))?,
            workers: (0..threads).map(|thread| Worker::new(problem.training, fronts(thread))).collect(),
            accounts: (0..accounts).map(|_| Account::default()).collect(),
            matrices: plan.matrices,
            tensors: plan.tensors,
        })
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
        self.tensors.iter().for_each(|tensor| tensor.import(parameters, &mut self.matrices));
        Ok(())
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        let clock = Instant::now();
        let (level, sgd) = (self.level, self.training.sgd);
        let context = Context { level, sgd, steps, pixels: &self.pixels, accounts: &self.accounts };
        let perform =
            |worker: &mut Worker, step, job: &Job, operands: Operands| worker.perform(&context, step, job, operands);
        self.schedule.run(&mut self.workers, &mut self.matrices, steps.rates.len(), perform);
        let loss = self.accounts.iter_mut().map(Account::take).sum();
        Ok(Trained { loss, compute: clock.elapsed() })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let mut parameters = vec![0.0; self.training.network.parameter_count()];
        self.tensors.iter().for_each(|tensor| tensor.export(&self.matrices, &mut parameters));
        Ok(parameters)
    }
}
