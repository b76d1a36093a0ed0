//! Runs a plan, as it is or folded.

use std::sync::Arc;
use std::time::Instant;

use super::autotune::Autotuner;
use super::cost;
use super::pixels::Pixels;
use super::plan::{Design, Job, Problem};
use super::weights::Tensor;
use super::worker::{Context, LossSum, Worker};
use crate::cpu::{Level, Matrix, Operands, Schedule, Task};
use crate::error::Result;
use crate::nn::{Steps, Trained, Trainer, Training};

pub struct TunedTrainer {
    level: Level,
    training: Training,
    path: String,
    pixels: Arc<Pixels>,
    /// The plan's schedule, and its folded one if it has that.
    schedules: Vec<Schedule<Job>>,
    autotuner: Option<Autotuner>,
    workers: Vec<Worker>,
    loss_sums: Vec<LossSum>,
    matrices: Vec<Matrix>,
    tensors: Vec<Tensor>,
    /// The steps since the start.
    taken: u64,
}

impl TunedTrainer {
    pub fn new(problem: &Problem, design: Design) -> Result<Self> {
        let plan = problem.plan(design);
        let threads_of = |rounds: &[Vec<Task<Job>>]| rounds[0].iter().map(|task| task.thread + 1).max().unwrap_or(1);
        let (threads, folds) = (threads_of(&plan.rounds), !plan.folded_rounds.is_empty());
        let alone = cost::time_at_most(problem.cycles(problem.best_design(1)));
        let loss_sums = plan.rounds[0].iter().map(|task| task.job.loss_slot + 1).max().unwrap_or(0);
        let conv_stacks = |thread| plan.conv_stacks.get(thread).map_or(&[][..], Vec::as_slice);
        let variants = [plan.rounds, plan.folded_rounds].into_iter().filter(|rounds| !rounds.is_empty());
        Ok(Self {
            level: problem.level,
            training: problem.training.clone(),
            path: super::path(plan.kernels, problem.level, threads),
            pixels: problem.pixels.clone(),
            schedules: variants
                .map(|rounds| Schedule::new(threads_of(&rounds), rounds, alone))
                .collect::<Result<_>>()?,
            autotuner: folds.then(|| Autotuner::new(cost::time_at_most(problem.cycles(design)).as_secs_f64())),
            workers: (0..threads).map(|thread| Worker::new(problem.training, conv_stacks(thread))).collect(),
            loss_sums: (0..loss_sums).map(|_| LossSum::default()).collect(),
            matrices: plan.matrices,
            tensors: plan.tensors,
            taken: 0,
        })
    }

    /// One parallel region.
    fn run(&mut self, variant: usize, steps: Steps) {
        let (level, sgd, schedule) = (self.level, self.training.sgd, &mut self.schedules[variant]);
        let corrections = &sgd.corrections(self.taken, steps.rates.len());
        self.taken += steps.rates.len() as u64;
        let context = Context { level, sgd, steps, corrections, pixels: &self.pixels, loss_sums: &self.loss_sums };
        let perform =
            |worker: &mut Worker, step, job: &Job, operands: Operands| worker.perform(&context, step, job, operands);
        schedule.run(&mut self.workers[..schedule.threads()], &mut self.matrices, steps.rates.len(), perform);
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
        self.taken = 0;
        self.tensors.iter().for_each(|tensor| tensor.import(parameters, &mut self.matrices));
        Ok(())
    }

    fn train(&mut self, mut steps: Steps) -> Result<Trained> {
        let clock = Instant::now();
        while !steps.rates.is_empty() {
            let (variant, most) = self.autotuner.as_ref().map_or((0, usize::MAX), Autotuner::next);
            let (rates, later_rates) = steps.rates.split_at(most.min(steps.rates.len()));
            let (order, later_order) =
                steps.order.split_at(steps.order.len().min(rates.len() * self.training.sgd.batch));
            let start = Instant::now();
            self.run(variant, Steps { order, rates, ..steps });
            if let Some(autotuner) = &mut self.autotuner {
                autotuner.record(rates.len(), start.elapsed().as_secs_f64());
            }
            steps = Steps { order: later_order, rates: later_rates, ..steps };
        }
        let loss = self.loss_sums.iter_mut().map(LossSum::take).sum();
        Ok(Trained { loss, compute: clock.elapsed() })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let mut parameters = vec![0.0; self.training.network.parameter_count()];
        self.tensors.iter().for_each(|tensor| tensor.export(&self.matrices, &mut parameters));
        Ok(parameters)
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::data::Shape;
    use crate::nn::random::{Init, shuffled, start_parameters};
    use crate::nn::verify::Probe;
    use crate::nn::verify::probes::{TANH, dense};
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(48))]

        #[test]
        fn the_folded_plan_gives_the_same_bits(
            hidden in vec(17..170usize, 1..4),
            (threads, fewer) in (2..7usize).prop_flat_map(|threads| (Just(threads), 1..threads)),
            batch in 1..40usize,
            sparsity in prop::sample::select(vec![1, 10, 25, 100]),
            momentum: bool,
        ) {
            let layers: Vec<_> = hidden.into_iter().flat_map(|units| [dense(units), TANH]).chain([dense(19)]).collect();
            let probe = Probe::new("", Shape::flat(150), &layers, batch).density(sparsity);
            let training = if momentum { probe.momentum() } else { probe }.training().unwrap();
            let (start, order) = (start_parameters(&training.network, 1, |_| Init::Uniform), shuffled(training.images.count(), 1, 0));
            for level in Level::testable() {
                let mut trainer = TunedTrainer::new(&Problem::new(level, &training).unwrap(), Design::Sliced { threads, folded: fewer }).unwrap();
                prop_assume!(trainer.schedules[0].threads() > fewer);
                prop_assert!(trainer.schedules[1].threads() <= fewer);
                let [whole, folded, mixed] = [[0, 0], [1, 1], [1, 0]].map(|variants| {
                    trainer.start(&start).unwrap();
                    for (variant, order) in variants.into_iter().zip(order[..6 * batch - batch / 2].chunks(3 * batch)) {
                        trainer.run(variant, Steps { order, rates: &[0.1; 3], mask_seed: 0 });
                    }
                    (trainer.loss_sums.iter_mut().map(LossSum::take).sum::<f64>(), trainer.parameters().unwrap())
                });
                prop_assert!(whole.1 != start && whole == folded && whole == mixed);
            }
        }
    }
}
