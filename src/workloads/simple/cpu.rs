//! A CPU engine under the clock.

use std::rc::Rc;
use std::time::Instant;

use super::instance::Instance;
use super::session::{Executor, Start};
use super::{Array, Problem};
use crate::cpu::{ThreadPool, flush_caches, lanes};
use crate::error::Result;
use crate::store::Sample;
use crate::target::Engine;

type Run<'a> = dyn FnMut(&ThreadPool, &[Array], &mut [Array], &mut Laps) -> Result<()> + Send + 'a;

/// When the run began and each of its modules ended, and what the engine noted.
#[derive(Default)]
pub struct Laps {
    marks: Vec<Instant>,
    /// For [`super::Benchmark::note_columns`].
    pub notes: Vec<f64>,
}

impl Laps {
    pub fn mark(&mut self) {
        self.marks.push(Instant::now());
    }
}

pub struct CpuEngine<'a> {
    path: String,
    run: Box<Run<'a>>,
    spins: bool,
}

impl<'a> CpuEngine<'a> {
    /// `path` says which code runs, for the record. `run` turns the inputs into the outputs.
    pub fn new(
        path: impl Into<String>,
        mut run: impl FnMut(&ThreadPool, &[Array], &mut [Array]) -> Result<()> + Send + 'a,
    ) -> Self {
        Self::in_modules(path, move |pool, inputs, outputs, _| run(pool, inputs, outputs))
    }

    /// `run` marks the end of each module.
    pub fn in_modules(
        path: impl Into<String>,
        run: impl FnMut(&ThreadPool, &[Array], &mut [Array], &mut Laps) -> Result<()> + Send + 'a,
    ) -> Self {
        Self { path: path.into(), run: Box::new(run), spins: false }
    }

    /// Gives a tuned engine [threads that spin](ThreadPool::spinning) between its loops. It is not for those whose loops
    /// nest, which need rayon to share out the inner ones.
    pub fn with_short_loops(self, engine: Engine) -> Self {
        Self { spins: engine == Engine::Tuned, ..self }
    }
}

pub struct CpuExecutor<'a> {
    engine: CpuEngine<'a>,
    pool: ThreadPool,
    instance: Option<Rc<Instance>>,
    outputs: Vec<Array>,
    laps: Laps,
}

impl<'a> CpuExecutor<'a> {
    pub fn open(problem: &'a dyn Problem, engine: Engine, threads: usize) -> Result<Self> {
        Self::new(problem.cpu(engine, lanes::chosen()?), threads)
    }

    pub fn new(engine: CpuEngine<'a>, threads: usize) -> Result<Self> {
        let pool = if engine.spins { ThreadPool::spinning(threads) } else { ThreadPool::new(threads) }?;
        Ok(Self { engine, pool, instance: None, outputs: Vec::new(), laps: Laps::default() })
    }
}

impl Executor for CpuExecutor<'_> {
    fn path(&self) -> String {
        self.engine.path.clone()
    }

    fn load(&mut self, instance: Rc<Instance>) -> Result<()> {
        (self.outputs, self.instance) = (instance.new_outputs(), Some(instance));
        Ok(())
    }

    fn run(&mut self, start: Start) -> Result<Sample> {
        let inputs = &self.instance.as_ref().expect("`load` came first").inputs;
        self.outputs.iter_mut().for_each(|output| output.poison(start.poison));
        if start.is_cold {
            flush_caches();
        }
        // A card has its kernels queued before its clock starts, so the threads are awake before theirs does.
        let seconds = self.pool.awake(|| {
            let clock = Instant::now();
            self.laps.marks.clear();
            self.laps.marks.push(clock);
            (self.engine.run)(&self.pool, inputs, &mut self.outputs, &mut self.laps)
                .map(|()| clock.elapsed().as_secs_f64())
        })?;
        Ok(Sample { seconds, compute_seconds: seconds })
    }

    fn module_seconds(&self) -> Vec<f64> {
        self.laps.marks.windows(2).map(|ends| (ends[1] - ends[0]).as_secs_f64()).collect()
    }

    fn notes(&self) -> Vec<f64> {
        self.laps.notes.clone()
    }

    fn outputs(&mut self) -> Result<&[Array]> {
        Ok(&self.outputs)
    }
}
