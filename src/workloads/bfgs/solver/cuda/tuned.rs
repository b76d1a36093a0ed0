//! Two launches an iteration, and one wait: the turn leaves the next trial point, and the evaluation follows at once.

use std::time::Duration;

use super::Vectors;
use super::plan::Plan;
use crate::cuda::{Address, Buffer, Gpu, Kernel, Launch, MappedResults, Module, Program, Struct};
use crate::error::Result;
use crate::workloads::bfgs::solver::engine::{Engine, Problem, Reading, Samples, Spent, Turn, Vector};
use crate::workloads::bfgs::solver::memory::BATCH;

/// These four are as the kernels have them.
const THREADS: usize = 512;
const FOLD_THREADS: usize = 256;
const SIDE: usize = 64;
const SECTOR: usize = 4;
/// The part of a dot product that one warp takes.
const STRETCH: usize = 512;
const READINGS: usize = size_of::<Reading>() / size_of::<f64>();

/// The weights that are worth a block, in a turn of each kind.
const TRIANGLE_SHARE: usize = 16;
const HISTORY_SHARE: usize = 4 * THREADS;

pub fn turn_program() -> Program {
    Program::new("bfgs/update.cu").int("BATCH", BATCH).int("STRETCH", STRETCH)
}

pub struct Tuned {
    path: String,
    rows: usize,
    length: usize,
    vectors: Vectors,
    inputs: Buffer<f64>,
    targets: Buffer<f64>,
    evaluate: Launch,
    partials: Buffer<f64>,
    spilled: Buffer<f64>,
    results: MappedResults<READINGS>,
    combine: Kernel,
    turn: Launch,
    inverse: Inverse,
    arrivals: Buffer<u32>,
    sums: Buffer<f64>,
    /// For the evaluations, and for the turns.
    nanoseconds: Buffer<u64>,
    /// The step at which the trial point lies, if that is known.
    placed: Option<f64>,
}

enum Inverse {
    Triangle { fold: Launch, buffers: [Buffer<f64>; 4], waiting: usize },
    History { buffers: [Buffer<f64>; 2], limit: usize, learned: usize },
}

impl Tuned {
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let (plan, weights, multiprocessors) =
            (Plan::new(problem, gpu.card()), problem.weights(), gpu.card().multiprocessors);
        let (length, zeroed) = (weights.next_multiple_of(SIDE), |count| Buffer::<f64>::zeroed(gpu, count));
        let (evaluation, turns) = (Module::load(gpu, &plan.program)?, Module::load(gpu, &turn_program())?);
        let blocks = |share: usize| length.div_ceil(share).min(multiprocessors);
        let (turn, inverse) = match problem.memory {
            None => {
                let (bands, dots) = (length / SIDE, 2 * BATCH * length.div_ceil(STRETCH));
                let tiles = bands * (bands + 1) / 2;
                let buffers =
                    [zeroed(tiles * SIDE * SIDE)?, zeroed(2 * BATCH * length)?, zeroed(bands * length)?, zeroed(dots)?];
                let fold = turns.kernel("fold")?.grid(tiles, FOLD_THREADS);
                let turn = turns.kernel("turn_triangle")?.grid(blocks(TRIANGLE_SHARE), THREADS);
                (turn, Inverse::Triangle { fold, buffers, waiting: 0 })
            }
            Some(limit) => {
                let buffers = [zeroed(2 * limit * length)?, zeroed(multiprocessors * (1 + 2 * limit))?];
                let turn = turns.kernel("turn_history")?.grid(blocks(HISTORY_SHARE), THREADS);
                (turn, Inverse::History { buffers, limit, learned: 0 })
            }
        };
        Ok(Self {
            path: format!("{} + {}", plan.describe(), problem.method("half matrix, updated in batches")),
            rows: problem.rows,
            length,
            vectors: Vectors::new(gpu, weights, length)?,
            inputs: zeroed(problem.rows * problem.network.input().size())?,
            targets: zeroed(problem.rows * problem.network.outputs())?,
            evaluate: evaluation
                .kernel("evaluate")?
                .with_shared(plan.shared_bytes)?
                .grid(plan.blocks, THREADS)
                .cooperative(),
            partials: zeroed(plan.blocks * weights.next_multiple_of(SECTOR))?,
            spilled: zeroed(plan.blocks * plan.spilled)?,
            results: MappedResults::new(gpu)?,
            combine: turns.kernel("combine")?,
            turn: turn.cooperative(),
            inverse,
            arrivals: Buffer::zeroed(gpu, 1)?,
            sums: zeroed(2 * READINGS * multiprocessors)?,
            nanoseconds: Buffer::zeroed(gpu, 2)?,
            placed: None,
        })
    }

    /// A kernel's first argument.
    fn whole_grid(&self, module: usize) -> Struct {
        Struct::of([self.arrivals.address(), self.sums.address(), self.nanoseconds.at(module)])
    }
}

impl Engine for Tuned {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn start(&mut self, samples: &Samples, parameters: &[f64]) -> Result<()> {
        self.placed = None;
        self.nanoseconds.clear()?;
        // A run that overflowed may have left NaN in the padding.
        self.vectors.all().into_iter().try_for_each(Buffer::clear)?;
        self.inputs.upload_then(&samples.inputs, || {
            self.targets.upload_then(&samples.targets, || self.vectors.point.upload(parameters))
        })
    }

    fn probe(&mut self, step: f64) -> Result<Reading> {
        let [point, _, direction, trial, _] = self.vectors.addresses();
        if self.placed.replace(step) != Some(step) {
            self.combine
                .over(self.vectors.weights)
                .arg(trial)
                .arg(1.0f64)
                .arg(point)
                .arg(step)
                .arg(direction)
                .enqueue()?;
        }
        let launch = self.evaluate.clone().arg(self.whole_grid(0)).arg(Struct::of(self.vectors.addresses()));
        let launch = launch.arg(&self.inputs).arg(&self.targets).int(self.rows);
        let launch = launch.arg(&self.partials).arg(&self.spilled);
        self.results.receive(launch).map(bytemuck::cast)
    }

    fn advance(&mut self, turn: Turn) -> Result<()> {
        self.vectors.move_to_trial();
        self.placed = Some(1.0);
        let (whole_grid, learns) = (self.whole_grid(1), usize::from(turn == Turn::Learn));
        let launch = self
            .turn
            .clone()
            .arg(&whole_grid)
            .arg(Struct::of(self.vectors.addresses()))
            .int(self.length)
            .int(turn as usize);
        match &mut self.inverse {
            Inverse::Triangle { fold, buffers, waiting } => {
                let addresses @ [matrix, terms, ..] = buffers.each_ref().map(Buffer::address);
                let folds = turn == Turn::Restart || *waiting == BATCH;
                if folds {
                    let terms = if turn == Turn::Restart { Address::NULL } else { terms };
                    fold.clone().arg(&whole_grid).arg(matrix).arg(terms).int(self.length).enqueue()?;
                    *waiting = 0;
                }
                launch.arg(Struct::of(addresses)).int(*waiting).int(folds.into()).int(1 - *waiting % 2).enqueue()?;
                *waiting += learns;
                Ok(())
            }
            Inverse::History { buffers, limit, learned } => {
                *learned = if turn == Turn::Restart { 0 } else { *learned + learns };
                let addresses = buffers.each_ref().map(Buffer::address);
                launch
                    .arg(Struct::of(addresses))
                    .int((*learned).min(*limit))
                    .int(*learned % *limit)
                    .int(*limit)
                    .enqueue()
            }
        }
    }

    fn spent(&mut self) -> Result<Spent> {
        let mut nanoseconds = [0; 2];
        self.nanoseconds.download(&mut nanoseconds)?;
        let [loss_and_gradient, direction_and_update] = nanoseconds.map(Duration::from_nanos);
        Ok(Spent { loss_and_gradient, direction_and_update })
    }

    fn read(&mut self, vector: Vector) -> Result<Vec<f64>> {
        self.vectors.read(vector)
    }
}
