//! A problem on one device, whatever its kind: warmed up, timed, and checked on what the timed run wrote.

use std::rc::Rc;

use super::array::to_safetensors;
use super::cpu::CpuExecutor;
use super::cuda::CudaExecutor;
use super::instance::Instance;
use super::job::Work;
use super::{Array, Checked, Problem};
use crate::error::Result;
use crate::store::{Quantity, Sample, median};
use crate::target::Target;
use crate::workloads::{Outcome, Session};

/// What a run starts from. An output that is never written cannot pass under both poisons.
#[derive(Clone, Copy)]
pub struct Start {
    pub poison: u8,
    pub is_cold: bool,
}

impl Start {
    pub const UNTIMED: Self = Self { poison: 0xa5, is_cold: false };
    /// This poison is NaN as a float.
    pub const TIMED: Self = Self { poison: 0xff, is_cold: true };
}

/// An engine with its arrays and clocks.
pub trait Executor {
    fn path(&self) -> String;

    fn is_peer(&self) -> bool {
        false
    }

    /// It is called before the first run, and again if the input changes.
    fn load(&mut self, instance: Rc<Instance>) -> Result<()>;

    fn run(&mut self, start: Start) -> Result<Sample>;

    /// Of each module in the latest run. A peer gives none.
    fn module_seconds(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Those of the latest run.
    fn outputs(&mut self) -> Result<&[Array]>;
}

pub fn built_in<'a>(workload: &str, problem: &'a dyn Problem, target: Target) -> Result<Box<dyn Executor + 'a>> {
    match target {
        Target::Cpu { engine, threads } => Ok(Box::new(CpuExecutor::open(problem, engine, threads)?)),
        Target::Cuda { engine, gpu, .. } => Ok(Box::new(CudaExecutor::open(problem, engine, gpu)?)),
        _ => Err(target.refusal(workload)),
    }
}

pub fn measure_columns(modules: &[&str]) -> Vec<Quantity> {
    let rates = [
        Quantity::higher("input_gb_per_second", "Input (GB/s)"),
        Quantity::higher("compute_input_gb_per_second", "Input, without transfers (GB/s)"),
    ];
    let times = modules.iter().map(|name| Quantity::lower(&format!("{name}_seconds"), &format!("Time for {name} (s)")));
    rates.into_iter().chain(times).collect()
}

pub struct SimpleSession<'a> {
    work: &'a Work,
    executor: Box<dyn Executor + 'a>,
    instance: Option<Rc<Instance>>,
    /// Each timed run, with the seconds of its modules.
    samples: Vec<(Sample, Vec<f64>)>,
}

impl<'a> SimpleSession<'a> {
    pub fn new(work: &'a Work, executor: Box<dyn Executor + 'a>) -> Self {
        Self { work, executor, instance: None, samples: Vec::new() }
    }

    /// Runs off the clock, and checks the outputs.
    pub fn verify(&mut self, seed: u64, start: Start) -> Result<Checked> {
        self.prepare_seed(seed)?;
        self.executor.run(start)?;
        self.check_outputs().map(|(checked, _)| checked)
    }

    pub fn check_outputs(&mut self) -> Result<(Checked, &[Array])> {
        let (instance, is_peer) = (self.instance.as_ref().expect("a run came first"), self.executor.is_peer());
        let outputs = self.executor.outputs()?;
        Ok((instance.check(self.work.problem.as_ref(), outputs, is_peer)?, outputs))
    }
}

impl Session for SimpleSession<'_> {
    fn path(&self) -> String {
        self.executor.path()
    }

    fn check(&mut self, seed: u64) -> Result<()> {
        self.verify(seed, Start::UNTIMED).map(drop)
    }

    fn prepare_seed(&mut self, seed: u64) -> Result<()> {
        let instance = self.work.instance(seed)?;
        if !self.instance.replace(instance.clone()).is_some_and(|loaded| Rc::ptr_eq(&loaded, &instance)) {
            self.executor.load(instance)?;
        }
        Ok(())
    }

    fn time(&mut self, _: u64) -> Result<Sample> {
        self.executor.run(Start::TIMED).inspect(|&sample| self.samples.push((sample, self.executor.module_seconds())))
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let (work, samples) = (self.work, std::mem::take(&mut self.samples));
        let (checked, outputs) = self.check_outputs()?;
        let gigabytes = work.outline.inputs.iter().map(|input| input.bytes() as f64 / 1e9).sum::<f64>();
        let rate = |time: fn(&Sample) -> f64| {
            gigabytes / median(&Vec::from_iter(samples.iter().map(|(sample, _)| time(sample))))
        };
        let rates = [rate(|sample| sample.seconds), rate(|sample| sample.compute_seconds)];
        let times = (0..work.modules.len()).map_while(|module| {
            let seconds: Option<Vec<f64>> = samples.iter().map(|(_, modules)| modules.get(module).copied()).collect();
            Some(median(&seconds?))
        });
        let columns = measure_columns(work.modules).into_iter().map(|quantity| quantity.column);
        let mut outcome = Outcome {
            steps: work.outline.items as u64,
            work_fraction: work.fraction,
            transfer_fraction: Some(work.fraction),
            checked: format!("the timed run: {}", checked.summary),
            measures: columns.zip(rates.into_iter().chain(times)).collect(),
            ..Outcome::default()
        };
        if work.fraction == 1.0 {
            outcome.scores = work.score_columns.iter().cloned().zip(work.problem.scores(outputs)).collect();
            outcome.evidence =
                work.has_figure.then(|| work.problem.figure(outputs)).flatten().map(|figure| serde_json::json!(figure));
        }
        Ok(outcome)
    }

    fn outputs(&mut self) -> Result<Option<Vec<u8>>> {
        to_safetensors(self.executor.outputs()?).map(Some)
    }
}
