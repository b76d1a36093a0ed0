//! A problem on one device, whatever its kind: warmed up, timed, and checked on what the timed run wrote.

use std::rc::Rc;

use super::array::to_safetensors;
use super::cpu::CpuExecutor;
use super::cuda::CudaExecutor;
use super::instance::Instance;
use super::job::Work;
use super::{Adapter, Array, Checked};
use crate::error::Result;
use crate::store::{Quantity, Sample, median};
use crate::target::{Engine, Target};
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

    /// What the engine noted in the latest run.
    fn notes(&self) -> Vec<f64> {
        Vec::new()
    }

    /// Those of the latest run.
    fn outputs(&mut self) -> Result<&[Array]>;
}

pub fn built_in<'a>(work: &'a Work, target: Target, variant: Option<&str>) -> Result<Box<dyn Executor + 'a>> {
    let problem = work.problem.as_ref();
    let (engine, gpu, cards) = match target {
        Target::Cpu { engine, threads } => return Ok(Box::new(CpuExecutor::open(problem, engine, threads)?)),
        Target::Cuda { engine, gpu, .. } => (engine, gpu, None),
        Target::Cards { cards, .. } if work.adapter.splits => (Engine::Tuned, cards.to_vec()[0], Some(cards)),
        _ => return Err(target.refusal(work.adapter.name)),
    };
    Ok(Box::new(CudaExecutor::open(problem, engine, gpu, cards, variant)?))
}

pub fn measure_columns(&Adapter { modules, note_columns, .. }: &Adapter) -> Vec<Quantity> {
    let rates = [
        Quantity::higher("input_gb_per_second", "Input (GB/s)"),
        Quantity::higher("compute_input_gb_per_second", "Input, without transfers (GB/s)"),
    ];
    let times = modules.iter().map(|name| Quantity::lower(&format!("{name}_seconds"), &format!("Time for {name} (s)")));
    rates.into_iter().chain(times).chain(note_columns()).collect()
}

pub struct SimpleSession<'a> {
    work: &'a Work,
    executor: Box<dyn Executor + 'a>,
    instance: Option<Rc<Instance>>,
    /// Each timed run, with the seconds of its modules and then its notes.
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
        let (sample, modules) = (self.executor.run(Start::TIMED)?, self.work.adapter.modules.len());
        let laps = self.executor.module_seconds();
        let totals = (0..modules.min(laps.len())).map(|module| laps[module..].iter().step_by(modules).sum());
        self.samples.push((sample, totals.chain(self.executor.notes()).collect()));
        Ok(sample)
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let (work, samples) = (self.work, std::mem::take(&mut self.samples));
        let (checked, outputs) = self.check_outputs()?;
        let gigabytes = work.outline.inputs.iter().map(|input| input.bytes() as f64 / 1e9).sum::<f64>();
        let rate = |time: fn(&Sample) -> f64| {
            gigabytes / median(&Vec::from_iter(samples.iter().map(|(sample, _)| time(sample))))
        };
        let rates = [rate(|sample| sample.seconds), rate(|sample| sample.compute_seconds)];
        let others = (0..samples.first().map_or(0, |(_, figures)| figures.len()))
            .map(|at| median(&Vec::from_iter(samples.iter().map(|(_, figures)| figures[at]))));
        let columns = measure_columns(&work.adapter).into_iter().map(|quantity| quantity.column);
        let mut outcome = Outcome {
            steps: work.outline.items as u64,
            work_fraction: work.fraction,
            transfer_fraction: Some(work.fraction),
            checked: format!("the timed run: {}", checked.summary),
            measures: columns.zip(rates.into_iter().chain(others)).collect(),
            ..Outcome::default()
        };
        if work.fraction == 1.0 {
            let columns = (work.adapter.score_columns)().into_iter().map(|score| score.column);
            outcome.scores = columns.zip(work.problem.scores(outputs)).collect();
            outcome.evidence =
                work.has_figure.then(|| work.problem.figure(outputs)).flatten().map(|figure| serde_json::json!(figure));
        }
        Ok(outcome)
    }

    fn outputs(&mut self) -> Result<Option<Vec<u8>>> {
        to_safetensors(self.executor.outputs()?).map(Some)
    }
}
