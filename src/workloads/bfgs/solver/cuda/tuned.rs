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
const TURNS: [Turn; 3] = [Turn::Restart, Turn::Keep, Turn::Learn];

/// The weights that are worth a block, in a turn of each kind.
const TRIANGLE_SHARE: usize = 16;
const HISTORY_SHARE: usize = 4 * THREADS;

pub fn turn_program() -> Program {
    Program::new("bfgs/update.cu").int("BATCH", BATCH).int("STRETCH", STRETCH)
}

pub struct Tuned {
    path: String,
    vectors: Vectors,
    inputs: Buffer<f64>,
    targets: Buffer<f64>,
    /// For the vectors as they lie now, and as they will after a move.
    launches: [Launches; 2],
    results: MappedResults<READINGS>,
    combine: Kernel,
    inverse: Inverse,
    /// For the evaluations, and for the turns.
    nanoseconds: Buffer<u64>,
    /// The step at which the trial point lies, if that is known.
    placed: Option<f64>,
}

/// They are put together once, since the card waits for the host between them.
struct Launches {
    evaluate: Launch,
    /// One for each of [`TURNS`]. Each lacks its last three arguments.
    turns: [Launch; 3],
}

enum Inverse {
    /// The folds start the matrix afresh, and add the waiting terms to it.
    Triangle {
        folds: Box<[Launch; 2]>,
        waiting: usize,
    },
    History {
        limit: usize,
        learned: usize,
    },
}

impl Tuned {
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let (plan, weights, multiprocessors) =
            (Plan::new(problem, gpu.card()), problem.weights(), gpu.card().multiprocessors);
        let (length, zeroed) = (weights.next_multiple_of(SIDE), |count| Buffer::<f64>::zeroed(gpu, count));
        let (evaluation, turns) = (Module::load(gpu, &plan.program)?, Module::load(gpu, &turn_program())?);
        let blocks = |share: usize| length.div_ceil(share).min(multiprocessors);
        let (arrivals, sums, nanoseconds) =
            (Buffer::<u32>::zeroed(gpu, 1)?, zeroed(2 * READINGS * multiprocessors)?, Buffer::<u64>::zeroed(gpu, 2)?);
        // A kernel's first argument.
        let whole_grid = |module| Struct::of([arrivals.address(), sums.address(), nanoseconds.at(module)]);
        let (turn, held, inverse) = match problem.memory {
            None => {
                let (bands, dots) = (length / SIDE, 2 * BATCH * length.div_ceil(STRETCH));
                let tiles = bands * (bands + 1) / 2;
                let buffers @ [matrix, terms, ..] = &[
                    zeroed(tiles * SIDE * SIDE)?,
                    zeroed(2 * BATCH * length)?,
                    zeroed(bands * length)?,
                    zeroed(dots)?,
                ];
                let fold = turns.kernel("fold")?.grid(tiles, FOLD_THREADS).arg(whole_grid(1)).arg(matrix);
                let folds = Box::new([Address::NULL, terms.address()].map(|terms| fold.clone().arg(terms).int(length)));
                let turn = turns.kernel("turn_triangle")?.grid(blocks(TRIANGLE_SHARE), THREADS);
                (turn, Struct::of(buffers), Inverse::Triangle { folds, waiting: 0 })
            }
            Some(limit) => {
                let buffers = [zeroed(2 * limit * length)?, zeroed(multiprocessors * (1 + 2 * limit))?];
                let turn = turns.kernel("turn_history")?.grid(blocks(HISTORY_SHARE), THREADS);
                (turn, Struct::of(&buffers), Inverse::History { limit, learned: 0 })
            }
        };
        let [inputs, targets] =
            [problem.network.input().size(), problem.network.outputs()].map(|size| zeroed(problem.rows * size));
        let (inputs, targets, results) = (inputs?, targets?, MappedResults::new(gpu)?);
        let (partials, spilled) =
            (zeroed(plan.blocks * weights.next_multiple_of(SECTOR))?, zeroed(plan.blocks * plan.spilled)?);
        let evaluate = evaluation.kernel("evaluate")?.with_shared(plan.shared_bytes)?.grid(plan.blocks, THREADS);
        let mut vectors = Vectors::new(gpu, weights, length)?;
        let launches = [(); 2].map(|()| {
            let placed = Struct::of(vectors.addresses());
            vectors.move_to_trial();
            let evaluate = evaluate.clone().cooperative().arg(whole_grid(0)).arg(&placed).arg(&inputs).arg(&targets);
            let turn = turn.clone().cooperative().arg(whole_grid(1)).arg(&placed).int(length);
            Launches {
                evaluate: evaluate.int(problem.rows).arg(&partials).arg(&spilled).arg(results.argument()),
                turns: TURNS.map(|kind| turn.clone().int(kind as usize).arg(&held)),
            }
        });
        Ok(Self {
            path: format!("{} + {}", plan.describe(), problem.method("half matrix, updated in batches")),
            vectors,
            inputs,
            targets,
            launches,
            results,
            combine: turns.kernel("combine")?,
            inverse,
            nanoseconds,
            placed: None,
        })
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
        self.results.receive(&self.launches[0].evaluate).map(bytemuck::cast)
    }

    fn advance(&mut self, turn: Turn) -> Result<()> {
        self.vectors.move_to_trial();
        self.launches.swap(0, 1);
        self.placed = Some(1.0);
        let (launch, learns) = (&self.launches[0].turns[turn as usize], usize::from(turn == Turn::Learn));
        match &mut self.inverse {
            Inverse::Triangle { folds, waiting } => {
                let is_folded = turn == Turn::Restart || *waiting == BATCH;
                if is_folded {
                    folds[usize::from(turn != Turn::Restart)].enqueue()?;
                    *waiting = 0;
                }
                launch.enqueue_with([*waiting, is_folded.into(), 1 - *waiting % 2])?;
                *waiting += learns;
                Ok(())
            }
            Inverse::History { limit, learned } => {
                *learned = if turn == Turn::Restart { 0 } else { *learned + learns };
                launch.enqueue_with([(*learned).min(*limit), *learned % *limit, *limit])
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
