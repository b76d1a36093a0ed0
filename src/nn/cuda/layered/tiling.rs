//! Chooses the tiles of `kernels/nn/dense/product.cuh`, from an estimate of clock cycles.

use crate::cuda::Card;
use crate::nn::cuda::layout::WARP;
use crate::target::Precision;

pub const THREADS: usize = 256;

const SIDES: [usize; 4] = [16, 32, 64, 128];
const MOST_SLICES: usize = 4;

// Rough costs in clock cycles.
const BLOCK_START: usize = 2000;
const SLICE_START: usize = 100;
const FLOATS_PER_CYCLE: usize = 8;
const MULTIPLY_ADDS_PER_CYCLE: usize = 600;

#[derive(Clone, Copy)]
pub struct Sides {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

#[derive(Clone, Copy)]
pub struct Tiling {
    tile: Sides,
    slices: usize,
    pub blocks: usize,
    pub shared_bytes: usize,
    block_cycles: usize,
}

impl Tiling {
    fn new(product: Sides, rows: usize, columns: usize, precision: Precision, card: Card) -> Option<Self> {
        let parts = THREADS / WARP / (rows.div_ceil(64) * columns.div_ceil(32));
        let depth = (32 * parts).min(128).min(product.depth.next_power_of_two().max(8 * parts).max(16));
        // Padding lies along one side or the other, and this allows for the larger.
        let slice_floats = |side: usize| (side * (depth + 4)).max(depth * (side + 8));
        let slice_bytes = (slice_floats(rows) + slice_floats(columns)) * size_of::<f32>();
        let slices = MOST_SLICES.min(card.shared_memory / slice_bytes);
        let sum_bytes = parts * rows * (columns + 8) * size_of::<f32>();
        // Taking over half of the memory keeps a second block from slowing this one while others idle.
        let shared_bytes = (slices * slice_bytes).max(sum_bytes).max(card.shared_memory / 2 + 1024);

        let terms = if precision == Precision::Tf32 { 1 } else { 3 };
        let arithmetic = terms * rows * columns * depth / MULTIPLY_ADDS_PER_CYCLE;
        let traffic = (rows.min(product.rows) + columns.min(product.columns)) * depth / FLOATS_PER_CYCLE;
        let slice_cycles = arithmetic.max(traffic) + arithmetic.min(traffic) / 4 + SLICE_START;
        (slices >= 2 && shared_bytes <= card.shared_memory).then(|| Self {
            tile: Sides { rows, columns, depth },
            slices,
            blocks: product.rows.div_ceil(rows) * product.columns.div_ceil(columns),
            shared_bytes,
            block_cycles: BLOCK_START + product.depth.div_ceil(depth) * slice_cycles + rows * columns / 4,
        })
    }

    fn all(product: Sides, precision: Precision, card: Card) -> Vec<Self> {
        let tiles = SIDES.iter().flat_map(|&rows| SIDES.map(|columns| (rows, columns)));
        tiles.filter_map(|(rows, columns)| Self::new(product, rows, columns, precision, card)).collect()
    }

    pub fn quickest(product: Sides, precision: Precision, card: Card) -> Option<Self> {
        Self::all(product, precision, card).into_iter().min_by_key(|tiling| tiling.cycles(card.multiprocessors))
    }

    /// For two products that share a launch, and so the card.
    pub fn quickest_pair(products: [Sides; 2], precision: Precision, card: Card) -> Option<[Self; 2]> {
        let [firsts, seconds] = products.map(|product| Self::all(product, precision, card));
        let all = card.multiprocessors;
        let pairs = firsts.iter().flat_map(|&first| seconds.iter().map(move |&second| [first, second]));
        pairs.min_by_key(|[first, second]| {
            let side_by_side = (1..all).map(|share| first.cycles(share).max(second.cycles(all - share)));
            side_by_side.fold(first.cycles(all) + second.cycles(all), usize::min)
        })
    }

    fn cycles(&self, multiprocessors: usize) -> usize {
        self.blocks.div_ceil(multiprocessors) * self.block_cycles
    }

    /// The fields of the kernel's `Tiling`.
    pub fn row(&self) -> [usize; 4] {
        [self.tile.rows, self.tile.columns, self.tile.depth, self.slices]
    }
}
