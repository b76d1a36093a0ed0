//! Which blocks hold a stage's tiles, and where its memory lies. `kernels/nn/tiled/layout.cuh` reads it.

use std::collections::BTreeMap;

use super::THREADS;
use super::tile::{Aim, Role, StageShape, Tile};
use crate::nn::cuda::layout::{Arena, WARP};
use crate::sort;

/// A copied stage gets at most one block in this many.
const BLOCKS_PER_COPY: usize = 13;

/// Stages that lie apart are quicker than the estimate says, and win until it is this much of the other's.
const APART_PERCENT: usize = 112;

/// How the stages that are not copied share the blocks.
#[derive(Clone, Copy)]
enum Sharing {
    /// Each spreads over all of them, which makes the smallest tiles.
    Together,
    /// Each gets some of its own, so that its update holds up no other stage.
    Apart,
}

pub struct Placed {
    demand: StageShape,
    pub tile: Tile,
    pub first_block: usize,
}

/// The placements that are worth running, the quickest first.
pub fn placements(demands: &[StageShape], blocks: usize) -> impl Iterator<Item = Vec<Placed>> {
    let cycles = |placed: &[Placed]| placed.iter().map(|stage| stage.demand.cycles(stage.tile)).sum::<usize>();
    let together = place(demands, Sharing::Together, Aim::Speed, blocks);
    let allowed = together.as_deref().map_or(0, |together| cycles(together) * APART_PERCENT / 100);
    let has_inner = demands.iter().any(|demand| demand.role == Role::Inner);
    let apart = has_inner.then(|| place(demands, Sharing::Apart, Aim::Speed, blocks)).flatten();
    apart.filter(|apart| cycles(apart) <= allowed).into_iter().chain(together).chain(place(
        demands,
        Sharing::Together,
        Aim::Leanness,
        blocks,
    ))
}

/// Copied stages get a few blocks of their own, so that their updates run beside the first stage's.
fn place(demands: &[StageShape], sharing: Sharing, aim: Aim, blocks: usize) -> Option<Vec<Placed>> {
    let weights = |demand: &StageShape| if demand.role == Role::Copied { 0 } else { demand.inputs * demand.units };
    let mut order: Vec<_> = demands.iter().copied().enumerate().collect();
    // The largest stage comes last, and takes all that the others leave.
    sort::by_key(&mut order, |(_, demand)| weights(demand));
    let (mut free, mut weights_left) = (blocks, demands.iter().map(weights).sum::<usize>());
    let mut placed = Vec::new();
    for (index, demand) in order {
        let (most, alone) = match (demand.role, sharing) {
            (Role::Copied, _) => (blocks.div_ceil(BLOCKS_PER_COPY).min(free), true),
            (_, Sharing::Together) => (free, false),
            (_, Sharing::Apart) => ((free * weights(&demand)).div_ceil(weights_left), true),
        };
        let tile = demand.best_tile(most, aim)?;
        weights_left -= weights(&demand);
        free -= if alone { tile.count() } else { 0 };
        placed.push((index, Placed { demand, tile, first_block: if alone { free } else { 0 } }));
    }
    sort::by_key(&mut placed, |&(index, _)| index);
    Some(placed.into_iter().map(|(_, stage)| stage).collect())
}

pub struct Layout {
    pub placed: Vec<Placed>,
    /// The fields of each `Tiling`.
    pub rows: Vec<[usize; 21]>,
    pub mailbox_floats: usize,
    pub shared_floats: usize,
}

impl Layout {
    pub fn new(placed: Vec<Placed>) -> Self {
        let (mut mailboxes, mut owner) = (Arena::of_lines(), Arena::of_quads());
        if placed.iter().any(|stage| stage.demand.pointwise[1] > 0) {
            // The keys of dropout's masks.
            owner.take(THREADS / WARP);
        }
        let owned: Vec<_> = placed.iter().map(|stage| stage.owner_memory(&mut owner)).collect();
        // Stages that begin at different blocks have none in common, so their tiles may use the same memory.
        let mut tiles = BTreeMap::new();
        let rows = placed.iter().zip(owned).map(|(stage, owned)| {
            let shared = tiles.entry(stage.first_block).or_insert_with(|| owner.clone());
            stage.row(&mut mailboxes, shared, owned)
        });
        let rows = rows.collect();
        let shared_floats = tiles.values().map(Arena::floats).fold(0, usize::max);
        Self { placed, rows, mailbox_floats: mailboxes.floats(), shared_floats }
    }
}

impl Placed {
    /// The offsets of an owner's copy of the weights, of its samples' outputs, and of their derivatives.
    fn owner_memory(&self, shared: &mut Arena) -> [usize; 3] {
        let StageShape { inputs, units, owned, role, pointwise: [_, count], .. } = self.demand;
        let copy = if role == Role::Copied { units * inputs.next_multiple_of(4) } else { 0 };
        let outputs = owned * (units + 1).next_multiple_of(4);
        [copy, outputs, if count > 0 { outputs } else { 0 }].map(|floats| shared.take(floats))
    }

    /// The fields of `Tiling`, with its memory taken from the arenas.
    fn row(&self, mailboxes: &mut Arena, shared: &mut Arena, [copy, outputs, slopes]: [usize; 3]) -> [usize; 21] {
        let (StageShape { batch, role, pointwise, .. }, tile) = (self.demand, self.tile);
        let (all_inputs, all_units) = (tile.inputs * tile.input_tiles, tile.units * tile.unit_tiles);
        let copied = role == Role::Copied;
        let [weights, velocity, squares, values, deltas] = self.demand.floats(tile).map(|floats| shared.take(floats));
        let only_if = |needed: bool, floats: usize| if needed { floats } else { 0 };
        [
            copied.into(),
            tile.units,
            tile.inputs,
            tile.unit_tiles,
            tile.input_tiles,
            self.first_block,
            mailboxes.take(only_if(role != Role::First, batch * all_inputs)),
            mailboxes.take(only_if(!copied, batch * tile.input_tiles * all_units)),
            mailboxes.take(batch * all_units),
            mailboxes.take(only_if(role == Role::Inner, batch * tile.unit_tiles * all_inputs)),
            mailboxes.take(only_if(copied, all_units * all_inputs)),
            weights,
            velocity,
            squares,
            values,
            deltas,
            copy,
            outputs,
            slopes,
            pointwise[0],
            pointwise[1],
        ]
    }
}
