//! The CUDA engines: on one card, split by the general helper, and split by hand.

use std::ops::Range;

use super::{HANDWRITTEN, Sweeps};
use crate::cuda::{Address, Buffer, Gpu, Launch, Module, Program, Signal, Strip, Strips};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// The sweeps in one launch. Each colour of each reaches one point further.
const FUSED: usize = 4;
const HALO: usize = 2 * FUSED;
const WARPS: usize = 4;
const WARP_COLUMNS: usize = 128 - 2 * HALO;
/// Bands are cut so that each multiprocessor gets about so many warps in all, but are no shorter than this.
const WARPS_A_MULTIPROCESSOR: usize = 48;
const LEAST_ROWS: usize = 12;
/// A pass over fewer points ends before the host has queued the launches that would overlap with it.
const LEAST_OVERLAPPED: usize = 1 << 22;

fn tuned_program(sweeps: Sweeps) -> Program {
    Program::new("laplace/tuned.cu").int("WIDTH", sweeps.width).int("HALO", HALO).int("WARPS", WARPS)
}

pub fn kernels(engine: Engine, sweeps: Sweeps) -> Kernels {
    match engine {
        Engine::Textbook => Kernels::new("a kernel to a colour", [Program::new("laplace/textbook.cu")]),
        Engine::Tuned => Kernels::new(format!("{FUSED} sweeps a pass"), [tuned_program(sweeps)]),
    }
}

impl Sweeps {
    /// The number of colours in each pass.
    fn passes(self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.count.div_ceil(FUSED)).map(move |pass| 2 * FUSED.min(self.count - pass * FUSED))
    }

    /// One pass that writes some of the rows of a grid, whose first and last rows stay fixed.
    fn launch(
        self,
        (gpu, module): (&Gpu, &Module),
        rows: usize,
        written: Range<usize>,
        [from, to]: [Address; 2],
    ) -> Result<Launch> {
        let across = self.width.div_ceil(WARP_COLUMNS);
        let bands = (WARPS_A_MULTIPROCESSOR * gpu.card().multiprocessors).div_ceil(across);
        let band = written.len().div_ceil(bands).max(LEAST_ROWS).next_multiple_of(2);
        let launch = module.kernel("sweep")?.grid((across * written.len().div_ceil(band)).div_ceil(WARPS), 32 * WARPS);
        Ok(launch.arg(from).arg(to).int(rows).int(written.start).int(written.end).int(band))
    }
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, sweeps: Sweeps) -> Result<CudaEngine> {
    let (Sweeps { width, rows, count }, gpu) = (sweeps, &arrays.gpu);
    let (start, grid) = (arrays.inputs[0].clone(), arrays.outputs[0].clone());
    if engine == Engine::Textbook {
        let colour = module.kernel("update")?.over_pixels(width / 2, rows - 2).arg(&grid).int(width);
        let colours = [colour.clone().int(0), colour.int(1)];
        return Ok(CudaEngine::new(move || {
            grid.copy_from(&start)?;
            colours.iter().cycle().take(2 * count).try_for_each(Launch::enqueue)
        }));
    }
    let Some(cards) = arrays.cards else {
        let (spare, passes) = (Buffer::<f64>::zeroed(gpu, width * rows)?, sweeps.passes().len());
        let launch = |from: Option<usize>, pass: usize| {
            let written = |pass: usize| if (passes - pass) % 2 == 1 { grid.address() } else { spare.address() };
            let colours = sweeps.passes().nth(pass).unwrap_or(HALO);
            Ok(sweeps
                .launch((gpu, module), rows, 0..rows, [from.map_or(start.address(), written), written(pass)])?
                .int(colours))
        };
        let from_last = |pass: usize| launch(Some(pass - 1), pass);
        let middle = (1..passes.min(3)).map(from_last).collect::<Result<Vec<_>>>()?;
        return Ok(CudaEngine::in_turn([
            CudaEngine::launching([launch(None, 0)?]),
            CudaEngine::repeating(gpu, &middle, passes.saturating_sub(2))?,
            CudaEngine::launching((passes > 1).then(|| from_last(passes - 1)).into_iter().collect::<Result<Vec<_>>>()?),
        ]));
    };
    let strips = Strips::<f64>::new(gpu, &cards.to_vec(), [rows, width], HALO)?;
    let mut pass = if arrays.variant.as_deref() == Some(HANDWRITTEN) { by_hand } else { by_helper }(&strips, sweeps)?;
    Ok(CudaEngine::new(move || {
        strips.scatter(&start)?;
        sweeps.passes().enumerate().try_for_each(|(number, colours)| pass(&strips, number % 2, colours))?;
        strips.gather(sweeps.passes().len() % 2, &grid)
    }))
}

/// Takes the copy that it reads, and its number of colours.
type Pass = Box<dyn FnMut(&Strips<f64>, usize, usize) -> Result<()>>;

/// For each of a strip's copies, a pass from it over some of the grid's rows.
fn launches(sweeps: Sweeps, strip: &Strip<f64>, module: &Module, rows: Range<usize>) -> Result<[Launch; 2]> {
    let written = rows.start - strip.held.start..rows.end - strip.held.start;
    let copies = |from: usize| [from, 1 - from].map(|copy| strip.copies[copy].address());
    let launch = |from| sweeps.launch((&strip.gpu, module), strip.held.len(), written.clone(), copies(from));
    Ok([launch(0)?, launch(1)?])
}

/// Each strip gets the launch for one card, and then the helper mends the halos.
fn by_helper(strips: &Strips<f64>, sweeps: Sweeps) -> Result<Pass> {
    let whole = |strip: &Strip<f64>| {
        launches(sweeps, strip, &Module::load(&strip.gpu, &tuned_program(sweeps))?, strip.held.clone())
    };
    let launches = strips.all.iter().map(whole).collect::<Result<Vec<_>>>()?;
    Ok(Box::new(move |strips, from, colours| {
        launches.iter().try_for_each(|launches| launches[from].enqueue_with([colours]))?;
        strips.exchange(1 - from)
    }))
}

/// No halo is written twice, so a strip sends its edges as soon as it has them and waits only for those that it needs.
fn by_hand(strips: &Strips<f64>, sweeps: Sweeps) -> Result<Pass> {
    struct Part {
        edges: Vec<[Launch; 2]>,
        /// The rest of a large strip, and a stream for the edges meanwhile.
        inside: Option<([Launch; 2], Gpu)>,
        ready: Signal,
        sent: Signal,
    }
    let mut parts = Vec::new();
    for strip in &strips.all {
        let (module, Range { start, end }) = (Module::load(&strip.gpu, &tuned_program(sweeps))?, strip.owned.clone());
        let over = |rows: Range<usize>| launches(sweeps, strip, &module, rows);
        let inner = if start > 0 { start + HALO } else { 0 }..if end < sweeps.rows { end - HALO } else { end };
        let (edges, inside) = if inner.len() * sweeps.width < LEAST_OVERLAPPED {
            (vec![over(start..end)?], None)
        } else {
            let edges = [start..inner.start, inner.end..end].into_iter().filter(|rows| !rows.is_empty());
            (edges.map(over).collect::<Result<_>>()?, Some((over(inner)?, strip.gpu.another_stream()?)))
        };
        parts.push(Part { edges, inside, ready: Signal::new(&strip.gpu)?, sent: Signal::new(&strip.gpu)? });
    }
    Ok(Box::new(move |strips, from, colours| {
        let neighbours = |at: usize| (at.saturating_sub(1)..parts.len().min(at + 2)).filter(move |&other| other != at);
        for (at, (part, strip)) in parts.iter().zip(&strips.all).enumerate() {
            let mut stream = &strip.gpu;
            if let Some((_, side)) = &part.inside {
                part.ready.raise(stream)?;
                part.ready.hold(side)?;
                stream = side;
            }
            part.edges.iter().try_for_each(|edge| edge[from].enqueue_on_with(stream, [colours]))?;
            neighbours(at).try_for_each(|other| strip.send(1 - from, &strips.all[other], stream))?;
            part.sent.raise(stream)?;
            if let Some((inside, _)) = &part.inside {
                inside[from].enqueue_with([colours])?;
                part.sent.hold(&strip.gpu)?;
            }
        }
        let mut each = strips.all.iter().enumerate();
        each.try_for_each(|(at, strip)| neighbours(at).try_for_each(|other| parts[other].sent.hold(&strip.gpu)))
    }))
}
