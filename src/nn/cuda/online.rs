//! The rule and launch for `kernels/nn/online.cu`: batch 1 with one hidden layer, in registers.

use super::layout::{WARP, training_program};
use super::trainer::{RunBuffers, Schedule};
use crate::cuda::{Card, Gpu, Launch, Module, Program};
use crate::error::Result;
use crate::nn::{Feature, Op, Training};

/// Its look-ahead rests on an update that is linear in the gradient, and its loader on bytes and labels.
const SUPPORTS: &[Feature] = &[];

const LARGEST_CLUSTER: usize = 16;

/// With more units than this in a block, the weight warps fall behind the head.
const PREFERRED_UNITS: usize = 12;

/// Registers that a weight warp needs beside its weights.
const WORKING_REGISTERS: usize = 40;

/// The loader holds an image in registers, and shared memory holds four.
const MOST_INPUTS: usize = 1279;

pub struct Plan {
    pub program: Program,
    blocks: usize,
    threads: usize,
}

impl Plan {
    pub fn new(training: &Training, card: Card) -> Option<Self> {
        let [hidden, output] = training.network.stages() else { return None };
        let (inputs, all_units) = (hidden.input.size(), hidden.output.size());
        let blocks = all_units.div_ceil(PREFERRED_UNITS).next_power_of_two().clamp(2, LARGEST_CLUSTER);
        let units = all_units.div_ceil(blocks);
        let admitted = training.needs().are_among(SUPPORTS)
            && card.architecture >= 90
            && training.sgd.batch == 1
            && (hidden.op, output.op) == (Op::Dense, Op::Dense)
            && inputs <= MOST_INPUTS
            && units.max(output.output.size()) <= WARP;
        if !admitted {
            return None;
        }

        // Each weight warp reads every input from shared memory, so fewer and fuller warps are
        // better, down to one for each of the four warp schedulers.
        let held = 4 * (inputs + 1).div_ceil(4 * WARP) * if training.sgd.momentum == 0.0 { 1 } else { 2 };
        let warps = |per_warp: usize| units.div_ceil(per_warp) + 2;
        let fits = |&per_warp: &usize| {
            warps(per_warp) <= 16 && per_warp * held + WORKING_REGISTERS <= (512 / warps(per_warp).div_ceil(4)).min(255)
        };
        let per_warp = (1..=units.div_ceil(4)).rev().find(fits)?;
        let program = training_program("nn/online.cu", training)
            .int("BLOCKS", blocks)
            .int("UNITS", units)
            .int("UNITS_PER_WARP", per_warp);
        Some(Self { program, blocks, threads: warps(per_warp) * WARP })
    }

    /// `None` if the card cannot hold the cluster.
    pub fn load(&self, gpu: &Gpu, buffers: &RunBuffers) -> Result<Option<Online>> {
        let kernel = Module::load(gpu, &self.program)?.kernel("train")?;
        let launch = kernel.grid(self.blocks, self.threads).arg(buffers.argument());
        let fits = kernel.clusters_that_fit(self.blocks, self.threads)? > 0;
        Ok(fits.then_some(Online { launch, blocks: self.blocks }))
    }
}

pub struct Online {
    launch: Launch,
    blocks: usize,
}

impl Schedule for Online {
    fn path(&self) -> String {
        format!("online (cluster of {})", self.blocks)
    }

    fn enqueue(&self, _steps: usize) -> Result<()> {
        self.launch.enqueue()
    }
}
