//! Cuts a result into tiles, a tile to a thread.

use std::ops::Range;

use super::super::cost;
use super::Plan;
use crate::cpu::products::PANEL;
use crate::cpu::{LINE, share};

/// From this many cycles on, a tile is two stealable tasks, so that an idle thread can take half of it.
const LEAST_HALVED: f64 = 200_000.0;

/// Its thread, rows and columns.
pub type Tile = (usize, Range<usize>, Range<usize>);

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

    pub fn tiles(self, rows: &Range<usize>, grain: usize, columns: usize) -> Vec<Tile> {
        let tile = |thread| {
            let part = share(rows.len(), grain, self.down, thread / self.across);
            let columns = share(columns, LINE, self.across, thread % self.across);
            (thread, rows.start + part.start..rows.start + part.end, columns)
        };
        (0..self.down * self.across).map(tile).filter(|(_, rows, _)| !rows.is_empty()).collect()
    }

    pub fn is_halved(self) -> bool {
        self.down * self.across > 1 && self.cycles >= LEAST_HALVED
    }

    /// Calls `add` for each tile or, as a stealable task, for each half of one. A product that may skip zeros is best
    /// not `cut_across`, since each half would look for the same zeros.
    pub fn cover(
        self,
        plan: &mut Plan,
        (rows, grain): (&Range<usize>, usize),
        columns: usize,
        cut_across: bool,
        add: impl Fn(&mut Plan, Tile),
    ) {
        for (thread, rows, columns) in self.tiles(rows, grain, columns) {
            if !self.is_halved() {
                add(plan, (thread, rows, columns));
            } else if cut_across && columns.len() >= 2 * PANEL {
                halves(columns, PANEL)
                    .for_each(|half| plan.stealable(true, |plan| add(plan, (thread, rows.clone(), half))));
            } else {
                halves(rows, grain)
                    .for_each(|half| plan.stealable(true, |plan| add(plan, (thread, half, columns.clone()))));
            }
        }
    }
}

fn halves(whole: Range<usize>, grain: usize) -> impl Iterator<Item = Range<usize>> {
    let middle = whole.start + share(whole.len(), grain, 2, 0).end;
    [whole.start..middle, middle..whole.end].into_iter().filter(|half| !half.is_empty())
}
