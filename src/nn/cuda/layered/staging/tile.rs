//! A block's tile of a staged convolution, with its registers and its share of the cycles.

use crate::target::Precision;

const MOST_WARPS: usize = 8;
/// A round's sums stay in the tensor cores, which round toward zero, for at most this many steps.
const MOST_STEPS: usize = 4;

// Rough costs in clock cycles, fitted to 128 tilings on an H100.
const TENSOR_PRODUCT: f64 = 3.15;
const OTHER_INSTRUCTION: f64 = 1.6;
const FINISHING_A_SUM: f64 = 0.022;

// The same for warpgroups, fitted to 230 tilings.
const WARPGROUP_PRODUCT: usize = 17;
const WARPGROUP_SPLITTING: usize = 58;
const WARPGROUP_ROUND: usize = 123;

/// How a block's warps cover its tile. The names are those of `kernels/nn/staged/tile.cuh`.
#[derive(Debug, Clone, Copy)]
pub struct Tile {
    pub down: usize,
    pub across: usize,
    pub places: usize,
    pub parts: usize,
    pub steps: usize,
    pub rounds: usize,
    pub by_warpgroups: bool,
}

impl Tile {
    /// Each has at least `depth`, in the rounds that waste the least.
    pub fn all(rows: usize, columns: usize, depth: usize, with_warpgroups: bool) -> impl Iterator<Item = Self> {
        let warp_tiles =
            (1..=4).flat_map(move |down| (1..=columns.div_ceil(8).min(4)).map(move |across| (down, across)));
        let warps = (1..=MOST_WARPS).flat_map(|places| (1..=MOST_WARPS / places).map(move |parts| (places, parts)));
        let tiles = warp_tiles.flat_map(move |(down, across)| {
            warps.clone().map(move |(places, parts)| {
                let each = depth.div_ceil(8 * parts);
                let rounds = each.div_ceil(MOST_STEPS);
                Self { down, across, places, parts, steps: each.div_ceil(rounds), rounds, by_warpgroups: false }
            })
        });
        let mut grouped = Vec::new();
        for across in [4, 8, 16].into_iter().filter(|across| with_warpgroups && 4 * across < columns) {
            for (down, places) in
                (1..=(20 / across).max(1)).flat_map(|down| [4, 8, 12, 16].map(|places| (down, places)))
            {
                let rounds = depth.div_ceil(8 * MOST_STEPS);
                grouped.push(Self { down, across, places, parts: 1, steps: MOST_STEPS, rounds, by_warpgroups: true });
            }
        }
        let least_rows = |tile: &Self| tile.down * if tile.by_warpgroups { 64 } else { 16 };
        tiles.chain(grouped).filter(move |tile| tile.rows() - least_rows(tile) < rows)
    }

    pub fn rows(self) -> usize {
        16 * self.down * self.places
    }

    pub fn columns(self) -> usize {
        8 * self.across
    }

    pub fn depth(self) -> usize {
        8 * self.steps * self.parts * self.rounds
    }

    pub fn warps(self) -> usize {
        self.places * self.parts
    }

    pub fn registers(self) -> usize {
        let Self { down, across, steps, .. } = self;
        let registers = match self.by_warpgroups {
            true => 4 * (down + 1) * across + 2 * down + 62,
            false => 8 * down * across + 12 * down + 4 * across + 4 * steps * across + 40,
        };
        registers.next_multiple_of(8).min(256)
    }

    /// The right operand's floats for so many rounds, in panels or as they are.
    pub fn operand_floats(self, rounds: usize, precision: Precision) -> usize {
        let parts = if self.by_warpgroups && precision == Precision::Fp32 { 2 } else { 1 };
        parts * self.columns() * self.depth() / self.rounds * rounds
    }

    pub fn sum_floats(self) -> usize {
        self.parts * self.columns() * (self.rows() + 4)
    }

    /// What a warp takes of its scheduler, over the whole depth.
    pub fn multiplying(self, precision: Precision) -> f64 {
        let Self { down, across, steps, rounds, .. } = self;
        let (terms, splitting) = if precision == Precision::Tf32 { (1, 2) } else { (3, 3) };
        if self.by_warpgroups {
            return (rounds * (down * (WARPGROUP_PRODUCT * terms * across + WARPGROUP_SPLITTING) + WARPGROUP_ROUND))
                as f64;
        }
        let others = 8 * down + splitting * (4 * down + 2 * across) + 2 * across + 16 + 4 * down * across / steps;
        (steps * rounds) as f64 * (TENSOR_PRODUCT * (terms * down * across) as f64 + OTHER_INSTRUCTION * others as f64)
    }

    /// What the block's sums take to leave it.
    pub fn finishing(self) -> f64 {
        FINISHING_A_SUM * (self.rows() * self.columns() * (3 * self.parts + 14)) as f64
    }
}
