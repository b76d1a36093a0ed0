//! Cuts a result into tiles, a tile to a thread.

use std::ops::Range;

use super::super::cost;
use crate::cpu::{LINE, share};

/// How many parts the rows and the columns are cut into.
#[derive(Clone, Copy)]
pub struct Grid {
    down: usize,
    across: usize,
    /// The cost of the largest tile.
    pub cycles: f64,
}

impl Grid {
    /// The cheapest grid, by the cost of a tile's rows and columns. Rows are cut at multiples of `grain`.
    pub fn best(
        threads: usize,
        (rows, grain): (usize, usize),
        columns: usize,
        tile: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let grids = (1..=threads.min(columns.div_ceil(LINE)))
            .flat_map(|across| [(1, across), ((threads / across).min(rows.div_ceil(grain)), across)]);
        let cost = |(down, across)| tile(share(rows, grain, down, 0).len(), share(columns, LINE, across, 0).len());
        let ((down, across), cycles) = cost::cheapest(grids.map(|grid| (grid, cost(grid))));
        Self { down, across, cycles }
    }

    pub fn by_rows(down: usize) -> Self {
        Self { down, across: 1, cycles: 0.0 }
    }

    /// Each tile's thread, rows and columns.
    pub fn tiles(self, rows: &Range<usize>, grain: usize, columns: usize) -> Vec<(usize, Range<usize>, Range<usize>)> {
        let tile = |thread| {
            let part = share(rows.len(), grain, self.down, thread / self.across);
            let columns = share(columns, LINE, self.across, thread % self.across);
            (thread, rows.start + part.start..rows.start + part.end, columns)
        };
        (0..self.down * self.across).map(tile).filter(|(_, rows, _)| !rows.is_empty()).collect()
    }
}
