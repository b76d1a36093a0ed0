//! A CUDA engine under both clocks.
//!
//! A run is an upload from pinned memory, the kernels, and a download to pinned memory. Its time is the sum of the
//! three, since the L2 cache is flushed after the upload, off the clock. An engine that makes its own transfers is timed
//! as a whole.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::array::fill;
use super::instance::Instance;
use super::link::{Link, Linked, Outputs, Spans};
use super::session::{Executor, Start};
use super::{Array, Layout, Problem};
use crate::cpu::{flush_caches, parallel};
use crate::cuda::{Buffer, Gpu, Graph, Launch, Module, Pinned, Program, Stopwatch};
use crate::error::{Error, Result};
use crate::store::Sample;
use crate::target::{Cards, Engine};

/// Zeros after each input, so that a vector load may cross its end.
const PADDING_BYTES: usize = 32;
/// A flush writes so many times the L2 cache. The kernels are queued while it runs, so no launch delay is timed.
const FLUSHED_CACHES: usize = 4;

pub struct Kernels {
    /// Which kernels run, for the record.
    pub path: String,
    pub programs: Vec<Program>,
}

impl Kernels {
    pub fn new(path: impl Into<String>, programs: impl Into<Vec<Program>>) -> Self {
        Self { path: path.into(), programs: programs.into() }
    }
}

/// The most launches that are recorded as one graph, where they repeat.
const GRAPH_LAUNCHES: usize = 128;

type Enqueue = Box<dyn FnMut() -> Result<()>>;

#[derive(Default)]
pub struct CudaEngine {
    /// Each queues a module's work on the stream.
    modules: Vec<Enqueue>,
    /// In their place, a run with its transfers.
    linked: Option<Box<Linked>>,
}

impl CudaEngine {
    pub fn new(enqueue: impl FnMut() -> Result<()> + 'static) -> Self {
        Self { modules: vec![Box::new(enqueue)], linked: None }
    }

    pub fn launching(launches: impl Into<Vec<Launch>>) -> Self {
        let launches = launches.into();
        Self::new(move || launches.iter().try_for_each(Launch::enqueue))
    }

    /// As a graph, in which short kernels follow each other sooner.
    pub fn replaying(gpu: &Gpu, launches: &[Launch]) -> Result<Self> {
        Self::repeating(gpu, launches, launches.len())
    }

    /// The first `count` launches of an endless series of `cycle`, as graphs.
    pub fn repeating(gpu: &Gpu, cycle: &[Launch], count: usize) -> Result<Self> {
        let length = GRAPH_LAUNCHES.next_multiple_of(cycle.len().max(1));
        let mut graphs = Vec::new();
        for (length, times) in [(length, count / length), (count % length, 1)] {
            let enqueue = || cycle.iter().cycle().take(length).try_for_each(Launch::enqueue);
            if length * times > 0 {
                graphs.push((Graph::record(gpu, enqueue)?, times));
            }
        }
        Ok(Self::new(move || {
            graphs.iter().try_for_each(|(graph, times)| (0..*times).try_for_each(|_| graph.enqueue()))
        }))
    }

    /// One after another, as one module.
    pub fn in_turn(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts = Self::in_modules(parts).modules;
        Self::new(move || parts.iter_mut().try_for_each(|part| part()))
    }

    pub fn in_modules(modules: impl IntoIterator<Item = Self>) -> Self {
        Self { modules: modules.into_iter().flat_map(|module| module.modules).collect(), linked: None }
    }

    /// For work that overlaps its transfers. `run` finds the device's input arrays empty.
    pub fn with_transfers(run: impl FnMut(&mut Link) -> Result<Outputs> + 'static) -> Self {
        Self { linked: Some(Box::new(run)), ..Self::default() }
    }
}

pub struct DeviceArrays {
    pub gpu: Gpu,
    /// Each is followed by 32 bytes of zeros.
    pub inputs: Vec<Buffer<u8>>,
    pub outputs: Vec<Buffer<u8>>,
    /// For each output, the rows that it has room for.
    pub capacities: Vec<usize>,
    /// Where the engine writes the number of rows of each output whose length varies.
    pub rows: Buffer<u64>,
    /// The device's `variant`: one of [`super::Benchmark::VARIANTS`].
    pub variant: Option<String>,
    /// The device's `gpus`, if it lists any. The arrays are on the first.
    pub cards: Option<Cards>,
}

/// The host's side of the transfers.
pub struct Staging {
    inputs: Vec<Pinned<u8>>,
    outputs: Vec<Pinned<u8>>,
}

pub struct CudaExecutor<'a> {
    problem: &'a dyn Problem,
    engine: Engine,
    gpu: Gpu,
    path: String,
    modules: Vec<Module>,
    variant: Option<String>,
    cards: Option<Cards>,
    loaded: Option<Loaded>,
}

struct Loaded {
    instance: Rc<Instance>,
    arrays: DeviceArrays,
    engine: CudaEngine,
    staging: Staging,
    outputs: Vec<Array>,
    flushed: Buffer<u8>,
    stopwatch: Stopwatch,
    /// One for each module, if there are several.
    laps: Vec<Stopwatch>,
    spans: Spans,
    notes: Vec<f64>,
}

impl<'a> CudaExecutor<'a> {
    pub fn open(
        problem: &'a dyn Problem,
        engine: Engine,
        index: usize,
        cards: Option<Cards>,
        variant: Option<&str>,
    ) -> Result<Self> {
        let gpu = Gpu::open(index)?;
        let outline = problem.outline();
        let known = outline.inputs.iter().chain(&outline.outputs).filter(|layout| !layout.varies);
        check_room(&gpu, known, outline.working_bytes)?;
        let Kernels { path, programs } = problem.kernels(engine, gpu.card());
        let modules = programs.iter().map(|program| Module::load(&gpu, program)).collect::<Result<_>>()?;
        let variant = variant.map(str::to_owned);
        let parts = [Some(path), cards.map(|cards| cards.to_string()), variant.clone()];
        let path = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        Ok(Self { problem, engine, gpu, path, modules, variant, cards, loaded: None })
    }

    fn loaded(&mut self) -> &mut Loaded {
        self.loaded.as_mut().expect("`load` came first")
    }
}

fn check_room<'a>(gpu: &Gpu, layouts: impl Iterator<Item = &'a Layout>, working_bytes: f64) -> Result<()> {
    let arrays: f64 = layouts.map(|layout| layout.bytes() as f64).sum();
    let needed = arrays + working_bytes + (FLUSHED_CACHES * gpu.l2_bytes()?) as f64;
    match gpu.free_bytes()? as f64 {
        free if needed > free => Err(Error::Failed(format!(
            "it needs {:.1} GB on the GPU, which has {:.1} free; lower `data.size`",
            needed / 1e9,
            free / 1e9
        ))),
        _ => Ok(()),
    }
}

impl Executor for CudaExecutor<'_> {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn load(&mut self, instance: Rc<Instance>) -> Result<()> {
        self.loaded = None;
        let (gpu, outputs) = (&self.gpu, instance.new_outputs());
        check_room(
            gpu,
            instance.inputs.iter().chain(&outputs).map(Array::layout),
            self.problem.outline().working_bytes,
        )?;
        let allocate = |arrays: &[Array], padding: usize| -> Result<Vec<_>> {
            arrays.iter().map(|array| Buffer::zeroed(gpu, array.bytes().len() + padding)).collect()
        };
        let pin = |arrays: &[Array]| -> Result<Vec<_>> {
            arrays.iter().map(|array| Pinned::from_slice(gpu, array.bytes())).collect()
        };
        let arrays = DeviceArrays {
            gpu: gpu.clone(),
            inputs: allocate(&instance.inputs, PADDING_BYTES)?,
            outputs: allocate(&outputs, 0)?,
            capacities: instance.outputs.iter().map(|layout| layout.shape[0]).collect(),
            rows: Buffer::zeroed(gpu, outputs.len())?,
            variant: self.variant.clone(),
            cards: self.cards,
        };
        let engine = self.problem.cuda(self.engine, &self.modules, &arrays)?;
        let (flushed, stopwatch) = (Buffer::zeroed(gpu, FLUSHED_CACHES * gpu.l2_bytes()?)?, Stopwatch::new(gpu)?);
        let staging = match instance.staging.take() {
            Some(staging) => staging,
            None => Staging { inputs: pin(&instance.inputs)?, outputs: pin(&outputs)? },
        };
        let timed = engine.modules.iter().filter(|_| engine.modules.len() > 1);
        let laps = timed.map(|_| Stopwatch::new(gpu)).collect::<Result<_>>()?;
        let (spans, notes) = Default::default();
        self.loaded =
            Some(Loaded { instance, arrays, engine, staging, outputs, flushed, stopwatch, laps, spans, notes });
        Ok(())
    }

    fn run(&mut self, start: Start) -> Result<Sample> {
        let loaded = self.loaded();
        loaded.arrays.outputs.iter().try_for_each(|output| output.fill_bytes(start.poison))?;
        loaded.arrays.rows.fill_bytes(start.poison)?;
        let (total, computing) = match loaded.engine.linked {
            Some(_) => loaded.run_linked(start)?,
            None => loaded.run_between_transfers(start)?,
        };
        Ok(Sample { seconds: total.as_secs_f64(), compute_seconds: computing.as_secs_f64() })
    }

    fn notes(&self) -> Vec<f64> {
        self.loaded.as_ref().map_or(Vec::new(), |loaded| loaded.notes.clone())
    }

    fn module_seconds(&self) -> Vec<f64> {
        let laps = self.loaded.iter().flat_map(|loaded| &loaded.laps);
        laps.map_while(|lap| Some(lap.elapsed().ok()?.as_secs_f64())).collect()
    }

    fn outputs(&mut self) -> Result<&[Array]> {
        let Loaded { staging, outputs, .. } = self.loaded();
        for (output, pinned) in outputs.iter_mut().zip(&staging.outputs) {
            let output = output.bytes_mut();
            let pinned = &pinned[..];
            parallel::for_chunks(output, 1 << 21, |at, to| to.copy_from_slice(&pinned[at << 21..][..to.len()]));
        }
        Ok(outputs)
    }
}

/// Each run returns its time with transfers, and without.
impl Loaded {
    fn run_between_transfers(&mut self, start: Start) -> Result<(Duration, Duration)> {
        let Self { arrays, engine, staging, flushed, stopwatch, laps, .. } = self;
        arrays.gpu.wait()?;
        let clock = Instant::now();
        arrays.inputs.iter().zip(&staging.inputs).try_for_each(|(to, from)| to.upload(from))?;
        let uploading = clock.elapsed();

        if start.is_cold {
            flushed.clear()?;
        }
        stopwatch.around(|| match &mut engine.modules[..] {
            [whole] => whole(),
            modules => modules.iter_mut().zip(&*laps).try_for_each(|(module, lap)| lap.around(module)),
        })?;
        arrays.gpu.wait()?;
        let computing = stopwatch.elapsed()?;

        let clock = Instant::now();
        self.download()?;
        Ok((uploading + computing + clock.elapsed(), computing))
    }

    fn run_linked(&mut self, start: Start) -> Result<(Duration, Duration)> {
        let Self { arrays, engine, staging, flushed, spans, notes, .. } = self;
        arrays.inputs.iter().try_for_each(Buffer::clear)?;
        staging.outputs.iter_mut().for_each(|output| fill(output, start.poison));
        if start.is_cold {
            flushed.clear()?;
            flush_caches();
        }
        spans.clear();
        arrays.gpu.wait()?;

        let clock = Instant::now();
        let run = engine.linked.as_mut().expect("the engine makes its own transfers");
        let place = run(&mut Link { inputs: &staging.inputs, outputs: &mut staging.outputs, spans, notes })?;
        arrays.gpu.wait_for_all()?;
        if place == Outputs::OnCard {
            self.download()?;
        }
        let total = clock.elapsed();
        Ok((total, self.spans.total()?.map_or(total, |computing| computing.min(total))))
    }

    fn download(&mut self) -> Result<()> {
        let Self { arrays, staging, outputs, .. } = self;
        if outputs.iter().any(|output| output.layout().varies) {
            let mut varying =
                outputs.iter_mut().zip(arrays.rows.to_vec()?).filter(|(output, _)| output.layout().varies);
            varying.try_for_each(|(output, rows)| output.set_rows(rows as usize))?;
        }
        for ((from, to), output) in arrays.outputs.iter().zip(&mut staging.outputs).zip(outputs) {
            from.download(&mut to[..output.bytes().len()])?;
        }
        Ok(())
    }
}

impl Drop for CudaExecutor<'_> {
    fn drop(&mut self) {
        if let Some(Loaded { instance, staging, .. }) = self.loaded.take() {
            instance.staging.set(Some(staging));
        }
    }
}
