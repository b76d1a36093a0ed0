//! One device's program in one case: warmed up, timed, and its usage recorded.

use indexmap::IndexMap;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::output::Part;
use super::program::{Invocation, Program};
use super::run::{self, Figures};
use super::{CommandJob, context};
use crate::error::{Error, Result};
use crate::process::Usage;
use crate::store::{Kind, Quantity, Sample, median, usage};
use crate::workloads::{Outcome, Session};

pub struct CommandSession<'a> {
    job: &'a CommandJob,
    program: &'a Program,
    /// The latest, with its seed.
    invocation: Option<(u64, Invocation)>,
    /// Those of the trial under way.
    runs: Vec<(Usage, Figures)>,
    uses_cuda: bool,
}

pub fn measures() -> Vec<Quantity> {
    vec![
        Quantity::lower(usage::WALL, "Start to exit (s)"),
        Quantity::lower(usage::REPORTED, "Reported time (s)"),
        Quantity::lower(usage::USER, "User time (s)"),
        Quantity::lower(usage::SYSTEM, "System time (s)"),
        Quantity::higher(usage::CORES, "Cores used"),
        Quantity::lower(usage::PEAK_MEMORY, "Peak memory (bytes)"),
        Quantity::lower(usage::CONTEXT, "CUDA context alone (s)"),
    ]
}

impl<'a> CommandSession<'a> {
    pub fn new(job: &'a CommandJob, program: &'a Program) -> Self {
        Self { job, program, invocation: None, runs: Vec::new(), uses_cuda: program.device.kind == Kind::Cuda }
    }

    fn run(&mut self, seed: u64, is_timed: bool) -> Result<(Usage, Figures)> {
        let invocation = self.program.invocation(seed)?;
        let run = run::execute(self.program, &invocation, is_timed)?;
        self.invocation = Some((seed, invocation));
        self.uses_cuda |= run.used_cuda;
        // A time that its pattern missed is still in the answer, and the pattern is what needs mending.
        let holds_times = self.program.output.files.is_empty() && !self.program.timing.patterns().is_empty();
        if !(holds_times && matches!(run.figures, Err(Error::Failed(_)))) {
            self.job.answers.borrow_mut().add(self.program, seed, run.answer, run.written);
        }
        Ok((run.usage, run.figures?))
    }

    /// Medians over the trial's runs.
    fn usage(&self) -> IndexMap<String, f64> {
        let mut measures = IndexMap::new();
        let mut add = |column: &str, read: &dyn Fn(&Usage, &Figures) -> Option<f64>| {
            let values = Vec::from_iter(self.runs.iter().filter_map(|(usage, figures)| read(usage, figures)));
            measures.extend((!values.is_empty()).then(|| (column.to_owned(), median(&values))));
        };
        add(usage::WALL, &|usage, _| Some(usage.wall.as_secs_f64()));
        add(usage::REPORTED, &|_, figures| figures.reported_seconds);
        if self.program.container.is_descendant() {
            add(usage::USER, &|usage, _| Some(usage.user.as_secs_f64()));
            add(usage::SYSTEM, &|usage, _| Some(usage.system.as_secs_f64()));
            add(usage::CORES, &|usage, _| Some((usage.user + usage.system).div_duration_f64(usage.wall)));
            add(usage::PEAK_MEMORY, &|usage, _| Some(usage.peak_bytes? as f64));
        }
        if self.uses_cuda {
            add(usage::CONTEXT, &|_, _| context::seconds(self.program.device.gpu));
        }
        measures
    }
}

impl Session for CommandSession<'_> {
    fn path(&self) -> String {
        self.program.record()
    }

    /// Every run's answer is compared, so there is only the warm-up to do here.
    fn check(&mut self, seed: u64) -> Result<()> {
        self.prepare_seed(seed)
    }

    /// New arguments may name a new input, and whichever program came first would pay for loading it.
    fn prepare_seed(&mut self, seed: u64) -> Result<()> {
        self.runs.clear();
        let next = self.program.invocation(seed)?;
        if self.program.timing.warm_up && self.invocation.as_ref().is_none_or(|(_, latest)| *latest != next) {
            self.run(seed, false)?;
        }
        Ok(())
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        let (usage, figures) = self.run(seed, true)?;
        let sample = figures.sample;
        self.runs.push((usage, figures));
        Ok(sample)
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let scores = self.runs.last().map(|(_, figures)| figures.scores.clone()).unwrap_or_default();
        Ok(Outcome { steps: 1, work_fraction: 1.0, scores, measures: self.usage(), ..Outcome::default() })
    }

    /// The answer's bytes, under each file's name.
    fn outputs(&mut self) -> Result<Option<Vec<u8>>> {
        let (Some((seed, invocation)), answers) = (&self.invocation, self.job.answers.borrow()) else {
            return Ok(None);
        };
        let names = invocation.files.iter().map(String::as_str).chain(["stdout"]);
        let views = names.zip(answers.latest(self.program, *seed)).map(|(name, part)| {
            let bytes = match part {
                Part::Text(text) => text,
                Part::Array(array) => &array.bytes,
            };
            Ok((name, TensorView::new(Dtype::U8, vec![bytes.len()], bytes)?))
        });
        // By this, a later run knows the file for one that it may replace.
        let metadata = [("repro".to_owned(), "outputs".to_owned())].into();
        let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, Some(metadata)));
        file.map(Some).map_err(|error| Error::Failed(format!("the outputs cannot be saved: {error}")))
    }
}
