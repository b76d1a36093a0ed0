//! Chooses the tiles of `kernels/nn/staged/*.cu`, from an estimate of clock cycles.

use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{WARP, stage_row};
use crate::nn::{Activation, Op, Stage, Window};
use crate::target::Precision;

const MOST_WARPS: usize = 8;
/// A round's sums stay in the tensor cores, which round toward zero, for at most this many steps.
const MOST_STEPS: usize = 4;
const REGISTERS: usize = 65_536;
const SCHEDULERS: usize = 4;

/// With fewer channels or filters, moving the data takes most of the time, and TF32 would lose bits for little.
const TF32_CHANNELS: usize = 8;

// Rough costs in clock cycles, fitted to 128 tilings on an H100.
const BLOCK_START: f64 = 2800.0;
const PIECE_START: f64 = 110.0;
const TENSOR_PRODUCT: f64 = 3.15;
const OTHER_INSTRUCTION: f64 = 1.6;
const STAGING_A_FLOAT: f64 = 0.63;
const FINISHING_A_SUM: f64 = 0.022;
/// The share of a warp's own time that other warps do not hide.
const EXPOSED: f64 = 0.64;

// Rough cycles of `kernels/nn/pool.cu` going forward.
const POOL_START: f64 = 2000.0;
const POOLING_A_FLOAT: f64 = 0.3;

/// One of a convolution's products, over a batch.
#[derive(Clone)]
pub struct Correlation {
    pub stage: Stage,
    rows: usize,
    precision: Precision,
    card: Card,
}

/// How a block's warps cover its tile. The names are those of `kernels/nn/staged/tile.cuh`.
#[derive(Debug, Clone, Copy)]
struct Tile {
    down: usize,
    across: usize,
    places: usize,
    parts: usize,
    steps: usize,
    rounds: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Staging {
    tile: Tile,
    channels: usize,
    lines: usize,
    resident: usize,
    pub blocks: usize,
    /// The partial gradients, or 1 for outputs.
    pub shares: usize,
    pub shared_bytes: usize,
    cycles: usize,
}

impl Tile {
    /// Each has at least `depth`, in the rounds that waste the least.
    fn all(rows: usize, columns: usize, depth: usize) -> impl Iterator<Item = Self> {
        let warp_tiles =
            (1..=4).flat_map(move |down| (1..=columns.div_ceil(8).min(4)).map(move |across| (down, across)));
        let warps = (1..=MOST_WARPS).flat_map(|places| (1..=MOST_WARPS / places).map(move |parts| (places, parts)));
        let tiles = warp_tiles.flat_map(move |(down, across)| {
            warps.clone().map(move |(places, parts)| {
                let each = depth.div_ceil(8 * parts);
                let rounds = each.div_ceil(MOST_STEPS);
                Self { down, across, places, parts, steps: each.div_ceil(rounds), rounds }
            })
        });
        tiles.filter(move |tile| tile.rows() - 16 * tile.down < rows)
    }

    fn rows(self) -> usize {
        16 * self.down * self.places
    }

    fn columns(self) -> usize {
        8 * self.across
    }

    fn depth(self) -> usize {
        8 * self.steps * self.parts * self.rounds
    }

    fn warps(self) -> usize {
        self.places * self.parts
    }

    fn registers(self) -> usize {
        let Self { down, across, steps, .. } = self;
        (8 * down * across + 12 * down + 4 * across + 4 * steps * across + 40).next_multiple_of(8).min(256)
    }

    fn sum_floats(self) -> usize {
        self.parts * self.columns() * (self.rows() + 4)
    }

    /// What a warp takes of its scheduler, over the whole depth.
    fn multiplying(self, precision: Precision) -> f64 {
        let Self { down, across, steps, rounds, .. } = self;
        let (terms, splitting) = if precision == Precision::Tf32 { (1, 2) } else { (3, 3) };
        let others = 8 * down + splitting * (4 * down + 2 * across) + 2 * across + 16 + 4 * down * across / steps;
        (steps * rounds) as f64 * (TENSOR_PRODUCT * (terms * down * across) as f64 + OTHER_INSTRUCTION * others as f64)
    }

    /// What the block's sums take to leave it.
    fn finishing(self) -> f64 {
        FINISHING_A_SUM * (self.rows() * self.columns() * (3 * self.parts + 14)) as f64
    }
}

pub fn admits(window: Window, card: Card) -> bool {
    card.architecture >= 80 && window.stride == 1 && window.padding < window.kernel
}

impl Correlation {
    pub fn new(stage: &Stage, rows: usize, precision: Precision, card: Card) -> Self {
        let is_narrow = stage.input.channels.min(stage.output.channels) < TF32_CHANNELS;
        Self { stage: stage.clone(), rows, precision: if is_narrow { Precision::Fp32 } else { precision }, card }
    }

    fn window(&self) -> Option<Window> {
        let Op::Conv(window) = self.stage.op else { return None };
        admits(window, self.card).then_some(window)
    }

    /// The convolution that carries this one's deltas back, and then through the `earlier` activation.
    pub fn mirrored(&self, earlier: Activation) -> Option<Self> {
        let (window, Stage { input, output, .. }) = (self.window()?, &self.stage);
        let op = Op::Conv(Window { padding: window.kernel - 1 - window.padding, ..window });
        let stage = Stage { op, activation: earlier, input: *output, output: *input, ..self.stage.clone() };
        Some(Self { stage, ..self.clone() })
    }

    /// The most lines of a channel, and their floats, that any run of so many places needs.
    fn lines(&self, window: Window, places: usize) -> (usize, usize) {
        let (width, plane) = (self.stage.output.width, self.stage.output.plane());
        let spanned = |first: usize| ((first + places).min(plane) - 1) / width - first / width;
        let lines = (0..plane).step_by(places).take(width).map(spanned).max().unwrap_or(0) + window.kernel;
        (lines, lines * (width + window.kernel - 1))
    }

    /// The blocks that a multiprocessor holds at once, if any.
    fn resident(&self, tile: Tile, floats: usize) -> Option<(usize, usize)> {
        let bytes = floats.max(tile.sum_floats()) * size_of::<f32>();
        let by_registers = SCHEDULERS * (REGISTERS / SCHEDULERS / (WARP * tile.registers())) / tile.warps();
        let resident = ((self.card.shared_memory + 1024) / (bytes + 1024)).min(by_registers).min(8);
        (resident > 0).then_some((resident, bytes))
    }

    /// `each` is one warp's own cycles, and `shared` those that a block's warps divide.
    fn cycles(&self, tile: Tile, blocks: usize, resident: usize, each: f64, shared: f64) -> usize {
        let (in_turn, own) = (blocks.div_ceil(self.card.multiprocessors), each + shared / tile.warps() as f64);
        let at_once = in_turn.min(resident);
        let issuing = ((at_once * tile.warps()).div_ceil(SCHEDULERS) * in_turn) as f64 / at_once as f64 * own;
        (issuing + in_turn.div_ceil(resident) as f64 * (BLOCK_START + EXPOSED * own)) as usize
    }

    pub fn for_outputs(&self) -> Option<Staging> {
        self.best_for_outputs(|_| true)
    }

    /// A staging whose tiles hold whole pairs of rows, if pooling there beats a kernel of the pool's own.
    pub fn for_pooled_outputs(&self) -> Option<Staging> {
        let output = self.stage.output;
        let pool = POOL_START + POOLING_A_FLOAT * (self.rows * output.size() / self.card.multiprocessors) as f64;
        let apart = self.for_outputs()?.cycles + pool as usize;
        self.best_for_outputs(|tile| tile.rows() >= output.plane() || tile.rows().is_multiple_of(2 * output.width))
            .filter(|staging| staging.cycles < apart)
    }

    fn best_for_outputs(&self, suits: impl Fn(&Tile) -> bool) -> Option<Staging> {
        let (window, Stage { input, output, .. }) = (self.window()?, &self.stage);
        let plan = |tile: Tile| {
            let (lines, floats) = self.lines(window, tile.rows());
            let (resident, shared_bytes) = self.resident(tile, input.channels * floats)?;
            let blocks = self.rows * output.plane().div_ceil(tile.rows()) * output.channels.div_ceil(tile.columns());
            let staging = (input.channels * floats) as f64 * STAGING_A_FLOAT;
            let cycles =
                self.cycles(tile, blocks, resident, tile.multiplying(self.precision), staging + tile.finishing());
            Some(Staging { tile, channels: input.channels, lines, resident, blocks, shares: 1, shared_bytes, cycles })
        };
        Tile::all(output.plane(), output.channels, self.stage.fan_in())
            .filter(suits)
            .filter_map(plan)
            .min_by_key(|staging| staging.cycles)
    }

    pub fn for_gradient(&self) -> Option<Staging> {
        let (window, Stage { input, output, .. }) = (self.window()?, &self.stage);
        let (taps, plane) = (self.stage.fan_in() + 1, output.plane());
        let plan = |tile: Tile| {
            let channels = ((tile.rows() - 1).div_ceil(window.kernel.pow(2)) + 1).min(input.channels + 1);
            let (lines, floats) = self.lines(window, tile.depth());
            let deltas = tile.columns() * (tile.depth() + 4);
            let (resident, shared_bytes) =
                self.resident(tile, 2 * (deltas + (channels * floats).next_multiple_of(4)))?;
            let tiles = taps.div_ceil(tile.rows()) * output.channels.div_ceil(tile.columns());
            let pieces = self.rows * plane.div_ceil(tile.depth());
            let each = pieces.div_ceil((resident * self.card.multiprocessors / tiles).max(1));
            let shares = pieces.div_ceil(each);
            let staging = (channels * floats + deltas / if plane % 4 == 0 { 4 } else { 1 }) as f64 * STAGING_A_FLOAT;
            let multiplying = each as f64 * (tile.multiplying(self.precision) + PIECE_START);
            let summing = shares * taps * output.channels / (4 * self.card.multiprocessors) + 8 * shares;
            let cycles =
                self.cycles(tile, tiles * shares, resident, multiplying, each as f64 * staging + tile.finishing())
                    + summing;
            Some(Staging { tile, channels, lines, resident, blocks: tiles * shares, shares, shared_bytes, cycles })
        };
        let mut depths = [64, 128, 256].map(|most: usize| plane.div_ceil(plane.div_ceil(most))).to_vec();
        depths.dedup();
        depths
            .into_iter()
            .flat_map(|depth| Tile::all(taps, output.channels, depth))
            .filter_map(plan)
            .min_by_key(|staging| staging.cycles)
    }
}

impl Staging {
    pub fn threads(&self) -> usize {
        WARP * self.tile.warps()
    }

    /// The floats of the packed weights.
    pub fn packed(&self, filters: usize) -> usize {
        filters.next_multiple_of(self.tile.columns()) * self.tile.depth()
    }

    pub fn program(&self, file: &'static str, of: &Correlation) -> Program {
        let Tile { down, across, places, parts, steps, rounds } = self.tile;
        let tile = [
            ("DOWN", down),
            ("ACROSS", across),
            ("PLACES", places),
            ("PARTS", parts),
            ("STEPS", steps),
            ("ROUNDS", rounds),
        ];
        let memory = [("CHANNELS", self.channels), ("LINES", self.lines), ("RESIDENT", self.resident)];
        let program = Program::new(file)
            .table("STAGE_TABLE", [stage_row(&of.stage)])
            .flag("TF32", of.precision == Precision::Tf32);
        tile.into_iter().chain(memory).fold(program, |program, (name, value)| program.int(name, value))
    }
}
