//! Chooses the size of a stage's tiles, from an estimate of a step's clock cycles.

use super::{MOST_IN_FLIGHT, THREADS};

/// Words of inputs that a thread can hold for the next step.
const MOST_INPUT_WORDS: usize = 32;

// Rough costs in clock cycles. Only their proportions matter.
const TENSOR_STEP: usize = 4;
const FLOATS_PER_CYCLE: usize = 8;
const PART: usize = 16;
const ROUND_TRIP: usize = 600;

/// A lean tile may be estimated at this much of the quickest's time.
const LEAN_PERCENT: usize = 105;

/// What a stage's tile is chosen for.
#[derive(Clone, Copy)]
pub enum Aim {
    Speed,
    /// The least shared memory, among tiles that are nearly as quick.
    Leanness,
}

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
    /// The bytes of one of the network's inputs.
    pub input_bytes: usize,
    /// The arrays that the optimiser keeps beside the weights.
    pub states: usize,
    /// The pointwise operations that follow it: the first one's place among all, and their count.
    pub pointwise: [usize; 2],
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
    /// The best tiling into at most `blocks` tiles, with sides that suit the tensor cores.
    pub fn best_tile(self, blocks: usize, aim: Aim) -> Option<Tile> {
        let sides = |total: usize, step: usize| (1..=total.div_ceil(step).min(128)).map(move |count| count * step);
        let tiles = sides(self.units, 8).flat_map(|units| {
            sides(self.inputs, 16).map(move |inputs| Tile {
                units,
                inputs,
                unit_tiles: self.units.div_ceil(units),
                input_tiles: self.inputs.div_ceil(inputs),
            })
        });
        let fits_registers = |tile: &Tile| {
            self.role != Role::First || self.batch * tile.inputs * self.input_bytes / 4 <= MOST_INPUT_WORDS * THREADS
        };
        let tiles = Vec::from_iter(tiles.filter(|tile| tile.count() <= blocks).filter(fits_registers));
        let quickest = tiles.iter().copied().min_by_key(|&tile| self.cycles(tile))?;
        let is_quick = |&tile: &Tile| 100 * self.cycles(tile) <= LEAN_PERCENT * self.cycles(quickest);
        match aim {
            Aim::Speed => Some(quickest),
            Aim::Leanness => {
                tiles.into_iter().filter(is_quick).min_by_key(|&tile| self.floats(tile).iter().sum::<usize>())
            }
        }
    }

    /// A tile's shared memory: its weights, the optimiser's two arrays, the batch's inputs and its deltas.
    pub fn floats(self, tile: Tile) -> [usize; 5] {
        let (weights, rows) = (tile.units * (tile.inputs + 4), self.batch.next_multiple_of(16));
        let state = |number: usize| if number < self.states { weights } else { 0 };
        [weights, state(0), state(1), rows * (tile.inputs + 4), rows * (tile.units + 4)]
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
        let update = moved(tile.units) + product + self.states.max(1) * tile.units * tile.inputs / FLOATS_PER_CYCLE;
        let forward = product + moved(tile.units) + gathered(tile.input_tiles, self.units);
        let backward = product + moved(tile.inputs) + gathered(tile.unit_tiles, self.inputs);
        match self.role {
            Role::First => moved(tile.inputs) / 2 + update + forward,
            Role::Inner => moved(tile.inputs) + update + forward + backward,
            Role::Copied => moved(tile.inputs) + update,
        }
    }
}
