//! Chooses the tiles of `kernels/nn/staged/*.cu`, from an estimate of clock cycles.

mod tile;

use self::tile::Tile;
use super::Setting;
use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{WARP, stage_row};
use crate::nn::{Activation, Op, Stage, Window};
use crate::target::Precision;

/// The weights' panels in `correlate.cu`.
const RING: usize = 3;
const REGISTERS: usize = 65_536;
const SCHEDULERS: usize = 4;

/// With fewer channels or filters, moving the data takes most of the time, and TF32 would lose bits for little.
const TF32_CHANNELS: usize = 8;

// Rough costs in clock cycles, fitted to 128 tilings on an H100.
const BLOCK_START: f64 = 2800.0;
const PIECE_START: f64 = 110.0;
const STAGING_A_FLOAT: f64 = 0.63;
/// The share of a warp's own time that other warps do not hide.
const EXPOSED: f64 = 0.64;

/// What blocks that follow each other lose, if no second one hides their starts and ends.
const UNHIDDEN: f64 = 1.08;

/// `conv.cu` reaches a third of the float32 rate, as do three TF32 products on a GeForce. Small convolutions gain as
/// much from staging as from so many fewer kernels.
const WORTH_IN_KERNELS: usize = 50;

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
    with_warpgroups: bool,
}

/// The lines of a channel that are staged, and the floats from one line, and one channel, to the next.
#[derive(Debug, Clone, Copy)]
struct Band {
    lines: usize,
    pitch: usize,
    floats: usize,
}

impl Band {
    /// With gaps, so that eight taps over four places lie in different banks, or share a pixel.
    fn clear_of_conflicts(self, kernel: usize) -> Self {
        let (lines_under, width) = ((kernel + 6) / kernel + 1, kernel + 3);
        let is_clear = |pitch: &usize| {
            (1..lines_under)
                .all(|line| (width + line * pitch) % WARP >= 2 * width || (width + line * pitch).is_multiple_of(WARP))
        };
        let pitch = (self.pitch..self.pitch + WARP).find(is_clear).unwrap_or(self.pitch);
        Self { pitch, floats: kernel * pitch + ((self.lines - kernel) * pitch).next_multiple_of(WARP), ..self }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Staging {
    tile: Tile,
    channels: usize,
    band: Band,
    resident: usize,
    pub blocks: usize,
    /// The partial gradients, or 1 for outputs.
    pub shares: usize,
    pub shared_bytes: usize,
    cycles: usize,
}

pub fn admits(window: Window, card: Card) -> bool {
    card.has_tf32() && window.stride == 1 && window.padding < window.kernel
}

impl Correlation {
    pub fn new(stage: &Stage, rows: usize, Setting { precision, card, is_concurrent }: Setting) -> Self {
        let is_narrow = stage.input.channels.min(stage.output.channels) < TF32_CHANNELS;
        let precision = if is_narrow { Precision::Fp32 } else { precision };
        // On an H100, warpgroups slow a pipeline of streams by up to a quarter, and gain it at most 7%.
        Self { stage: stage.clone(), rows, precision, card, with_warpgroups: card.has_warpgroups() && !is_concurrent }
    }

    fn window(&self) -> Option<Window> {
        let Op::Conv(window) = self.stage.op else { return None };
        let multiply_adds = self.rows * self.stage.multiply_adds();
        let pays = self.precision == Precision::Tf32 || self.card.favours_split_tf32(multiply_adds, WORTH_IN_KERNELS);
        (pays && admits(window, self.card)).then_some(window)
    }

    /// The convolution that carries this one's deltas back, and then through the `earlier` activation.
    pub fn mirrored(&self, earlier: Activation) -> Option<Self> {
        let (window, Stage { input, output, .. }) = (self.window()?, &self.stage);
        let op = Op::Conv(Window { padding: window.kernel - 1 - window.padding, ..window });
        let stage = Stage { op, activation: earlier, input: *output, output: *input, ..self.stage.clone() };
        Some(Self { stage, ..self.clone() })
    }

    /// The most that any run of so many places needs.
    fn band(&self, window: Window, places: usize) -> Band {
        let (width, plane) = (self.stage.output.width, self.stage.output.plane());
        let spanned = |first: usize| ((first + places).min(plane) - 1) / width - first / width;
        let lines = (0..plane).step_by(places).take(width).map(spanned).max().unwrap_or(0) + window.kernel;
        let pitch = width + window.kernel - 1;
        Band { lines, pitch, floats: lines * pitch }
    }

    /// The blocks that a multiprocessor holds at once, if any.
    fn resident(&self, tile: Tile, floats: usize) -> Option<(usize, usize)> {
        let bytes = floats.max(tile.sum_floats()) * size_of::<f32>();
        let by_registers = SCHEDULERS * (REGISTERS / SCHEDULERS / (WARP * tile.registers())) / tile.warps();
        // The system takes a kilobyte of each block's, and warpgroups' barriers another.
        let taken = bytes + if tile.by_warpgroups { 2048 } else { 1024 };
        let resident = ((self.card.shared_memory + 1024) / taken).min(by_registers).min(8);
        (resident > 0).then_some((resident, bytes))
    }

    /// `each` is one warp's own cycles, and `shared` those that a block's warps divide.
    fn cycles(&self, tile: Tile, blocks: usize, resident: usize, each: f64, shared: f64) -> usize {
        let (in_turn, own) = (blocks.div_ceil(self.card.multiprocessors), each + shared / tile.warps() as f64);
        let at_once = in_turn.min(resident);
        let issuing = ((at_once * tile.warps()).div_ceil(SCHEDULERS) * in_turn) as f64 / at_once as f64 * own;
        let cycles = issuing + in_turn.div_ceil(resident) as f64 * (BLOCK_START + EXPOSED * own);
        (cycles * if tile.by_warpgroups && at_once == 1 && in_turn > 2 { UNHIDDEN } else { 1.0 }) as usize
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
        self.all_for_outputs().into_iter().filter(|staging| suits(&staging.tile)).min_by_key(|staging| staging.cycles)
    }

    fn all_for_outputs(&self) -> Vec<Staging> {
        let Stage { input, output, .. } = &self.stage;
        let plan = |tile: Tile| {
            let (band, channels) = (self.band(self.window()?, tile.rows()), input.channels);
            let ring = if tile.by_warpgroups { tile.operand_floats(RING.min(tile.rounds), self.precision) } else { 0 };
            let (resident, shared_bytes) = self.resident(tile, ring + channels * band.floats)?;
            let blocks = self.rows * output.plane().div_ceil(tile.rows()) * output.channels.div_ceil(tile.columns());
            let staging = (channels * band.floats) as f64 * STAGING_A_FLOAT;
            let cycles =
                self.cycles(tile, blocks, resident, tile.multiplying(self.precision), staging + tile.finishing());
            Some(Staging { tile, channels, band, resident, blocks, shares: 1, shared_bytes, cycles })
        };
        Tile::all(output.plane(), output.channels, self.stage.fan_in(), self.with_warpgroups).filter_map(plan).collect()
    }

    pub fn for_gradient(&self) -> Option<Staging> {
        self.all_for_gradient().into_iter().min_by_key(|staging| staging.cycles)
    }

    fn all_for_gradient(&self) -> Vec<Staging> {
        let Stage { input, output, .. } = &self.stage;
        let (taps, plane) = (self.stage.fan_in() + 1, output.plane());
        let plan = |tile: Tile| {
            let window = self.window()?;
            let channels = ((tile.rows() - 1).div_ceil(window.kernel.pow(2)) + 1).min(input.channels + 1);
            let tight = self.band(window, tile.depth());
            let band = tight.clear_of_conflicts(window.kernel);
            let buffer = match tile.by_warpgroups {
                true => {
                    tile.operand_floats(tile.rounds, self.precision) + (channels * band.floats).next_multiple_of(256)
                }
                false => tile.columns() * (tile.depth() + 4) + (channels * band.floats).next_multiple_of(4),
            };
            let (resident, shared_bytes) = self.resident(tile, 2 * buffer)?;
            let tiles = taps.div_ceil(tile.rows()) * output.channels.div_ceil(tile.columns());
            let pieces = self.rows * plane.div_ceil(tile.depth());
            let each = pieces.div_ceil((resident * self.card.multiprocessors / tiles).max(1));
            let (shares, deltas) = (pieces.div_ceil(each), tile.columns() * (tile.depth() + 4));
            let staging =
                (channels * tight.floats + deltas / if plane % 4 == 0 { 4 } else { 1 }) as f64 * STAGING_A_FLOAT;
            let multiplying = each as f64 * (tile.multiplying(self.precision) + PIECE_START);
            let summing = shares * taps * output.channels / (4 * self.card.multiprocessors) + 8 * shares;
            let cycles =
                self.cycles(tile, tiles * shares, resident, multiplying, each as f64 * staging + tile.finishing())
                    + summing;
            Some(Staging { tile, channels, band, resident, blocks: tiles * shares, shares, shared_bytes, cycles })
        };
        let mut depths = [64, 128, 256].map(|most: usize| plane.div_ceil(plane.div_ceil(most))).to_vec();
        depths.dedup();
        depths
            .into_iter()
            .flat_map(|depth| Tile::all(taps, output.channels, depth, self.with_warpgroups))
            .filter_map(plan)
            .collect()
    }
}

impl Staging {
    pub fn threads(&self) -> usize {
        WARP * self.tile.warps()
    }

    /// The weights with their padding, and the floats that they are packed into.
    pub fn packed(&self, of: &Correlation) -> [usize; 2] {
        let (tile, groups) = (self.tile, of.stage.output.channels.div_ceil(self.tile.columns()));
        [tile.columns() * tile.depth(), tile.operand_floats(tile.rounds, of.precision)].map(|floats| groups * floats)
    }

    pub fn program(&self, file: &'static str, of: &Correlation) -> Program {
        let Tile { down, across, places, parts, steps, rounds, by_warpgroups } = self.tile;
        let constants = [
            ("DOWN", down),
            ("ACROSS", across),
            ("PLACES", places),
            ("PARTS", parts),
            ("STEPS", steps),
            ("ROUNDS", rounds),
            ("CHANNELS", self.channels),
            ("LINES", self.band.lines),
            ("PITCH", self.band.pitch),
            ("CHANNEL_PITCH", self.band.floats),
            ("RESIDENT", self.resident),
        ];
        let program = Program::new(file)
            .table("STAGE_TABLE", [stage_row(&of.stage)])
            .flag("TF32", of.precision == Precision::Tf32)
            .flag("WARPGROUPS", by_warpgroups);
        constants.into_iter().fold(program, |program, (name, value)| program.int(name, value))
    }
}
