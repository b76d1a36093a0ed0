//! A CUDA engine under both clocks.
//!
//! A run is an upload from pinned memory, the kernels, and a download to pinned memory. Its time is the sum of the
//! three, since the L2 cache is flushed after the upload, off the clock.

use std::rc::Rc;
use std::time::Instant;

use super::instance::Instance;
use super::session::{Executor, Start};
use super::{Array, Layout, Problem};
use crate::cuda::{Buffer, Gpu, Graph, Launch, Module, Pinned, Program, Stopwatch};
use crate::error::{Error, Result};
use crate::store::Sample;
use crate::target::Engine;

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

/// Queues one run's work on the stream, a module at a time.
pub struct CudaEngine(Vec<Box<dyn FnMut() -> Result<()>>>);

impl CudaEngine {
    pub fn new(enqueue: impl FnMut() -> Result<()> + 'static) -> Self {
        Self(vec![Box::new(enqueue)])
    }

    pub fn launching(launches: impl Into<Vec<Launch>>) -> Self {
        let launches = launches.into();
        Self::new(move || launches.iter().try_for_each(Launch::enqueue))
    }

    /// As a graph, in which short kernels follow each other sooner.
    pub fn replaying(gpu: &Gpu, launches: &[Launch]) -> Result<Self> {
        let graph = Graph::record(gpu, || launches.iter().try_for_each(Launch::enqueue))?;
        Ok(Self::new(move || graph.enqueue()))
    }

    pub fn in_modules(modules: impl IntoIterator<Item = Self>) -> Self {
        Self(modules.into_iter().flat_map(|module| module.0).collect())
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
}

impl<'a> CudaExecutor<'a> {
    pub fn open(problem: &'a dyn Problem, engine: Engine, index: usize) -> Result<Self> {
        let gpu = Gpu::open(index)?;
        let outline = problem.outline();
        let known = outline.inputs.iter().chain(&outline.outputs).filter(|layout| !layout.varies);
        check_room(&gpu, known, outline.working_bytes)?;
        let Kernels { path, programs } = problem.kernels(engine, gpu.card());
        let modules = programs.iter().map(|program| Module::load(&gpu, program)).collect::<Result<_>>()?;
        Ok(Self { problem, engine, gpu, path, modules, loaded: None })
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
        };
        let engine = self.problem.cuda(self.engine, &self.modules, &arrays)?;
        let (flushed, stopwatch) = (Buffer::zeroed(gpu, FLUSHED_CACHES * gpu.l2_bytes()?)?, Stopwatch::new(gpu)?);
        let staging = match instance.staging.take() {
            Some(staging) => staging,
            None => Staging { inputs: pin(&instance.inputs)?, outputs: pin(&outputs)? },
        };
        let laps =
            engine.0.iter().filter(|_| engine.0.len() > 1).map(|_| Stopwatch::new(gpu)).collect::<Result<_>>()?;
        self.loaded = Some(Loaded { instance, arrays, engine, staging, outputs, flushed, stopwatch, laps });
        Ok(())
    }

    fn run(&mut self, start: Start) -> Result<Sample> {
        let Loaded { arrays, engine, staging, outputs, flushed, stopwatch, laps, .. } = self.loaded();
        arrays.outputs.iter().try_for_each(|output| output.fill_bytes(start.poison))?;
        arrays.rows.fill_bytes(start.poison)?;
        arrays.gpu.wait()?;

        let clock = Instant::now();
        arrays.inputs.iter().zip(&staging.inputs).try_for_each(|(to, from)| to.upload(from))?;
        let uploading = clock.elapsed();

        if start.is_cold {
            flushed.clear()?;
        }
        stopwatch.around(|| match &mut engine.0[..] {
            [whole] => whole(),
            modules => modules.iter_mut().zip(&*laps).try_for_each(|(module, lap)| lap.around(module)),
        })?;
        arrays.gpu.wait()?;
        let computing = stopwatch.elapsed()?;

        let clock = Instant::now();
        if outputs.iter().any(|output| output.layout().varies) {
            let mut varying =
                outputs.iter_mut().zip(arrays.rows.to_vec()?).filter(|(output, _)| output.layout().varies);
            varying.try_for_each(|(output, rows)| output.set_rows(rows as usize))?;
        }
        for ((from, to), output) in arrays.outputs.iter().zip(&mut staging.outputs).zip(outputs) {
            from.download(&mut to[..output.bytes().len()])?;
        }
        let total = uploading + computing + clock.elapsed();
        Ok(Sample { seconds: total.as_secs_f64(), compute_seconds: computing.as_secs_f64() })
    }

    fn module_seconds(&self) -> Vec<f64> {
        let laps = self.loaded.iter().flat_map(|loaded| &loaded.laps);
        laps.map_while(|lap| Some(lap.elapsed().ok()?.as_secs_f64())).collect()
    }

    fn outputs(&mut self) -> Result<&[Array]> {
        let Loaded { staging, outputs, .. } = self.loaded();
        for (output, pinned) in outputs.iter_mut().zip(&staging.outputs) {
            let output = output.bytes_mut();
            output.copy_from_slice(&pinned[..output.len()]);
        }
        Ok(outputs)
    }
}

impl Drop for CudaExecutor<'_> {
    fn drop(&mut self) {
        if let Some(Loaded { instance, staging, .. }) = self.loaded.take() {
            instance.staging.set(Some(staging));
        }
    }
}
