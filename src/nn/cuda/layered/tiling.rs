//! Chooses the tiles of `kernels/nn/dense/product.cuh`, from an estimate of clock cycles.

use crate::cuda::Card;
use crate::nn::cuda::layout::WARP;
use crate::target::Precision;

pub const THREADS: usize = 256;

const SIDES: [usize; 4] = [16, 32, 64, 128];
const SPLITS: [usize; 4] = [1, 2, 4, 8];
/// A shallow product's blocks spend most of their time starting and ending, so two may share a multiprocessor. Taller
/// tiles need too many registers for that.
const SHALLOW: usize = 128;
const MOST_SHARING_ROWS: usize = 32;
const MOST_SLICES: usize = 4;

/// As `kernels/nn/dense/warpgroups.cuh` has them.
const WARPGROUP_TILE: Sides = Sides { rows: 128, columns: 128, depth: 32 };
const WARPGROUP_SHARED_BYTES: usize = 176 << 10;

// Rough costs in clock cycles.
const BLOCK_START: usize = 2000;
const SLICE_START: usize = 100;
const FLOATS_PER_CYCLE: usize = 8;
const MULTIPLY_ADDS_PER_CYCLE: usize = 600;
const WARPGROUP_MULTIPLY_ADDS_PER_CYCLE: usize = 1200;
const CLUSTER_SUM: usize = 2200;
/// How long two blocks on a multiprocessor take, in tenths of what one does.
const SHARING: usize = 15;

#[derive(Clone, Copy)]
pub struct Sides {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub struct Tiling {
    tile: Sides,
    ring: usize,
    pub by_warpgroups: bool,
    tiles: usize,
    /// The blocks of a cluster, which divide a tile's depth.
    pub splits: usize,
    /// The blocks that a multiprocessor holds at once.
    pub resident: usize,
    pub shared_bytes: usize,
    slice_cycles: usize,
    block_cycles: usize,
}

/// What a product's tiles are chosen for.
#[derive(Clone, Copy)]
pub struct Tiler {
    pub precision: Precision,
    pub card: Card,
    /// Whether the right operand can move 16 bytes at a time.
    pub is_aligned: bool,
}

impl Tiler {
    fn by_warps(self, product: Sides, rows: usize, columns: usize, resident: usize) -> Option<Tiling> {
        let parts = THREADS / WARP / (rows.div_ceil(64) * columns.div_ceil(32));
        let depth = (32 * parts).min(128).min(product.depth.next_power_of_two().max(8 * parts).max(16));
        // Padding lies along one side or the other, and this allows for the larger.
        let slice_floats = |side: usize| (side * (depth + 4)).max(depth * (side + 8));
        let slice_bytes = (slice_floats(rows) + slice_floats(columns)) * size_of::<f32>();
        let room = (self.card.shared_memory + 1024) / resident - 1024;
        let ring = MOST_SLICES.min(room / slice_bytes);
        let sum_bytes = (parts * rows * (columns + 8) + THREADS) * size_of::<f32>();
        // Taking over half of its room keeps a further block from slowing this one while others idle.
        let shared_bytes = (ring * slice_bytes).max(sum_bytes).max(room / 2 + 1024);
        let tiling = self.tiling(product, Sides { rows, columns, depth }, MULTIPLY_ADDS_PER_CYCLE);
        (ring >= 2 && shared_bytes <= room).then_some(Tiling { ring, shared_bytes, resident, ..tiling })
    }

    fn by_warpgroups(self, product: Sides) -> Option<Tiling> {
        let tiling = self.tiling(product, WARPGROUP_TILE, WARPGROUP_MULTIPLY_ADDS_PER_CYCLE);
        let tiling = Tiling { by_warpgroups: true, shared_bytes: WARPGROUP_SHARED_BYTES, ..tiling };
        (self.card.has_warpgroups() && self.is_aligned && tiling.shared_bytes < self.card.shared_memory)
            .then_some(tiling)
    }

    fn tiling(self, product: Sides, tile @ Sides { rows, columns, depth }: Sides, rate: usize) -> Tiling {
        let terms = if self.precision == Precision::Tf32 { 1 } else { 3 };
        let arithmetic = terms * rows * columns * depth / rate;
        let traffic = (rows.min(product.rows) + columns.min(product.columns)) * depth / FLOATS_PER_CYCLE;
        Tiling {
            tile,
            ring: MOST_SLICES,
            by_warpgroups: false,
            tiles: product.rows.div_ceil(rows) * product.columns.div_ceil(columns),
            splits: 1,
            resident: 1,
            shared_bytes: 0,
            slice_cycles: arithmetic.max(traffic) + arithmetic.min(traffic) / 4 + SLICE_START,
            block_cycles: BLOCK_START + rows * columns / 4,
        }
    }

    /// Depths are divided only to fill the card, and never so that a block has none.
    fn split(self, product: Sides, whole: Tiling, splits: usize) -> Option<Tiling> {
        let (slices, area) = (product.depth.div_ceil(whole.tile.depth), whole.tile.rows * whole.tile.columns);
        let each = slices.div_ceil(splits);
        let summing = if splits > 1 { CLUSTER_SUM + area / (2 * FLOATS_PER_CYCLE) } else { 0 };
        let block_cycles = whole.block_cycles + each * whole.slice_cycles + summing;
        // A cluster lies within one group of multiprocessors, and large clusters leave some of each group out.
        let usable = self.card.multiprocessors * if splits > 2 { 7 } else { 8 } / 8;
        let fits = self.card.architecture >= 90 && whole.resident == 1 && whole.tiles * splits <= usable;
        let is_useful = fits && each * (splits - 1) < slices;
        (splits == 1 || is_useful).then_some(Tiling { splits, block_cycles, ..whole })
    }

    fn all(self, product: Sides) -> Vec<Tiling> {
        let mut wholes = Vec::new();
        for (rows, columns) in SIDES.into_iter().flat_map(|rows| SIDES.map(|columns| (rows, columns))) {
            let most = if rows <= MOST_SHARING_ROWS && product.depth <= SHALLOW { 2 } else { 1 };
            wholes.extend((1..=most).filter_map(|resident| self.by_warps(product, rows, columns, resident)));
        }
        wholes.extend(self.by_warpgroups(product));
        wholes.into_iter().flat_map(|whole| SPLITS.map(|splits| self.split(product, whole, splits))).flatten().collect()
    }

    pub fn quickest(self, product: Sides) -> Option<Tiling> {
        self.all(product).into_iter().min_by_key(|tiling| tiling.cycles(self.card.multiprocessors))
    }

    /// For two products that share a launch, and so the card.
    pub fn quickest_pair(self, products: [Sides; 2]) -> Option<[Tiling; 2]> {
        let unsplit = |product| Vec::from_iter(self.all(product).into_iter().filter(|tiling| tiling.splits == 1));
        let ([firsts, seconds], all) = (products.map(unsplit), self.card.multiprocessors);
        let pairs = firsts.iter().flat_map(|&first| seconds.iter().map(move |&second| [first, second]));
        pairs
            .filter(|[first, second]| (first.by_warpgroups, first.resident) == (second.by_warpgroups, second.resident))
            .min_by_key(|[first, second]| {
                let side_by_side = (1..all).map(|share| first.cycles(share).max(second.cycles(all - share)));
                side_by_side.fold(first.cycles(all) + second.cycles(all), usize::min)
            })
    }
}

impl Tiling {
    pub fn blocks(&self) -> usize {
        self.tiles * self.splits
    }

    fn cycles(&self, multiprocessors: usize) -> usize {
        let in_turn = self.blocks().div_ceil(multiprocessors);
        // The added tenth leaves a tie to the block that has its multiprocessor to itself.
        let tenths = if self.resident > 1 { in_turn / 2 * SHARING + in_turn % 2 * 10 + 1 } else { 10 * in_turn };
        self.block_cycles * tenths / 10
    }

    /// The fields of the kernel's `Tiling`.
    pub fn row(&self) -> [usize; 5] {
        [self.tile.rows, self.tile.columns, self.tile.depth, self.ring, self.splits]
    }
}
