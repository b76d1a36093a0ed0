//! The tiled path's rule, and its layout of tiles and memory. `kernels/tiled/layout.cuh` reads it.

use super::tile::{Demand, Role, Tile};
use super::{MOST_IN_FLIGHT, THREADS};
use crate::cuda::{Card, Program};
use crate::nn::cuda::layout::{Arena, WARP, training_program};
use crate::nn::{Op, Training};
use crate::target::Precision;

/// Past this, the general path's large products win.
const LARGEST_BATCH: usize = 256;

/// The most parameters in a stage that every owner fetches whole on each step.
const LARGEST_COPY: usize = 6144;

/// Each stage is unrolled into the kernel, and this bounds the time to compile it.
const MOST_STAGES: usize = 8;

pub struct Plan {
    pub program: Program,
    pub(super) blocks: usize,
    pub(super) shared_bytes: usize,
    pub(super) mailbox_floats: usize,
    pub(super) path: String,
}

impl Plan {
    pub fn new(training: &Training, precision: Precision, card: Card) -> Option<Self> {
        let (stages, batch) = (training.network.stages(), training.sgd.batch);
        let owned = batch.div_ceil(card.multiprocessors);
        let admitted = card.architecture >= 80
            && batch <= LARGEST_BATCH
            && owned <= THREADS / WARP
            && stages.len() <= MOST_STAGES
            && stages.iter().all(|stage| stage.op == Op::Dense);
        if !admitted {
            return None;
        }
        let demands = stages.iter().enumerate().map(|(index, stage)| {
            let role = match index {
                0 => Role::First,
                _ if stage.weights.len() + stage.biases.len() <= LARGEST_COPY => Role::Copied,
                _ => Role::Inner,
            };
            Demand { inputs: stage.input.size() + 1, units: stage.output.size(), batch, owned, role }
        });
        let placed = place(&demands.collect::<Vec<_>>(), card.multiprocessors)?;

        let (mut mailboxes, mut shared) = (Arena::of_lines(), Arena::of_quads());
        let has_momentum = training.sgd.momentum != 0.0;
        let rows: Vec<_> = placed.iter().map(|stage| stage.row(has_momentum, &mut mailboxes, &mut shared)).collect();
        if shared.bytes() > card.shared_memory {
            return None;
        }
        let blocks =
            placed.iter().map(|stage| stage.first_block + stage.tile.count()).fold(batch.div_ceil(owned), usize::max);
        let program = training_program("tiled.cu", training)
            .int("THREADS", THREADS)
            .int("OWNED", owned)
            .int("MOST_IN_FLIGHT", MOST_IN_FLIGHT)
            .int("SHARED_FLOATS", shared.floats())
            .flag("TF32", precision == Precision::Tf32)
            .table("TILING_TABLE", rows);
        let sizes: Vec<_> = placed.iter().map(|stage| format!("{}×{}", stage.tile.units, stage.tile.inputs)).collect();
        let path = format!("tiled ({blocks} blocks; tiles {})", sizes.join(" "));
        Some(Self { program, blocks, shared_bytes: shared.bytes(), mailbox_floats: mailboxes.floats(), path })
    }
}

struct Placed {
    demand: Demand,
    tile: Tile,
    first_block: usize,
}

/// Copied stages get a few blocks of their own, so that their updates run beside the first
/// stage's. The other stages share the remaining blocks.
fn place(demands: &[Demand], blocks: usize) -> Option<Vec<Placed>> {
    let for_a_copy = blocks.div_ceil(13);
    let copy_tile = |demand: &Demand| (demand.role == Role::Copied).then(|| demand.quickest_tile(for_a_copy));
    let reserved = demands.iter().filter_map(copy_tile).map(|tile| Some(tile?.count())).sum::<Option<usize>>()?;
    let tile_of =
        |demand: &Demand| copy_tile(demand).unwrap_or_else(|| demand.quickest_tile(blocks.checked_sub(reserved)?));
    let mut placed: Vec<_> = demands
        .iter()
        .map(|&demand| Some(Placed { demand, tile: tile_of(&demand)?, first_block: 0 }))
        .collect::<Option<_>>()?;
    let mut end = blocks;
    for stage in placed.iter_mut().filter(|stage| stage.demand.role == Role::Copied) {
        end -= stage.tile.count();
        stage.first_block = end;
    }
    Some(placed)
}

impl Placed {
    /// The fields of `Tiling`, with its memory taken from the arenas.
    fn row(&self, has_momentum: bool, mailboxes: &mut Arena, shared: &mut Arena) -> [usize; 17] {
        let (Demand { inputs, units, batch, owned, role }, tile) = (self.demand, self.tile);
        let (all_inputs, all_units) = (tile.inputs * tile.input_tiles, tile.units * tile.unit_tiles);
        let (copied, rows) = (role == Role::Copied, batch.next_multiple_of(16));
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
            shared.take(tile.units * (tile.inputs + 4)),
            shared.take(only_if(has_momentum, tile.units * (tile.inputs + 4))),
            shared.take(rows * (tile.inputs + 4)),
            shared.take(rows * (tile.units + 4)),
            shared.take(only_if(copied, units * inputs.next_multiple_of(4))),
            shared.take(owned * (units + 1).next_multiple_of(4)),
        ]
    }
}
