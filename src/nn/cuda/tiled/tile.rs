//! Chooses the size of a stage's tiles, from an estimate of a step's clock cycles.

use super::{MOST_IN_FLIGHT, THREADS};

/// Pixel words that a thread can hold for the next step.
const MOST_PIXEL_WORDS: usize = 32;

// Rough costs in clock cycles. Only their proportions matter.
const TENSOR_STEP: usize = 4;
const FLOATS_PER_CYCLE: usize = 8;
const PART: usize = 16;
const ROUND_TRIP: usize = 600;

/// A dense stage as the planner sees it.
#[derive(Clone, Copy)]
pub struct StageShape {
    /// With the bias's input.
    pub inputs: usize,
    pub units: usize,
    pub batch: usize,
    /// Samples that each owner follows.
    pub owned: usize,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    First,
    Inner,
    Copied,
}

#[derive(Clone, Copy)]
pub struct Tile {
    pub units: usize,
    pub inputs: usize,
    pub unit_tiles: usize,
    pub input_tiles: usize,
}

impl Tile {
    pub fn count(self) -> usize {
        self.unit_tiles * self.input_tiles
    }
}

impl StageShape {
    /// The quickest tiling into at most `blocks` tiles, with sides that suit the tensor cores.
    pub fn quickest_tile(self, blocks: usize) -> Option<Tile> {
        let sides = |total: usize, step: usize| (1..=total.div_ceil(step).min(128)).map(move |count| count * step);
        let tiles = sides(self.units, 8).flat_map(|units| {
            sides(self.inputs, 16).map(move |inputs| Tile {
                units,
                inputs,
                unit_tiles: self.units.div_ceil(units),
                input_tiles: self.inputs.div_ceil(inputs),
            })
        });
        let fits_registers =
            |tile: &Tile| self.role != Role::First || self.batch * tile.inputs / 4 <= MOST_PIXEL_WORDS * THREADS;
        tiles.filter(|tile| tile.count() <= blocks).filter(fits_registers).min_by_key(|&tile| self.cycles(tile))
    }

    pub fn cycles(self, tile: Tile) -> usize {
        // A tile of one column of tensor steps cannot reuse what it loads.
        let steps = self.batch.div_ceil(16) * (tile.units / 8 + 1) * tile.inputs / 8;
        let product = steps * TENSOR_STEP * 3 / 4 + tile.units.max(tile.inputs);
        let moved = |width: usize| self.batch * width / FLOATS_PER_CYCLE;
        let gathered = |parts: usize, width: usize| {
            let trips = (self.owned * width).div_ceil(4 * THREADS) * parts.div_ceil(MOST_IN_FLIGHT);
            trips * ROUND_TRIP + parts * (PART + self.owned * width / FLOATS_PER_CYCLE)
        };
        let update = moved(tile.units) + product + tile.units * tile.inputs / FLOATS_PER_CYCLE;
        let forward = product + moved(tile.units) + gathered(tile.input_tiles, self.units);
        let backward = product + moved(tile.inputs) + gathered(tile.unit_tiles, self.inputs);
        match self.role {
            Role::First => moved(tile.inputs) / 2 + update + forward,
            Role::Inner => moved(tile.inputs) + update + forward + backward,
            Role::Copied => moved(tile.inputs) + update,
        }
    }
}
