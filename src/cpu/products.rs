//! Matrix products: `a·b`, `aᵀ·b` and `a·bᵀ`. Each entry is summed in one fixed order, whatever is skipped.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;
use std::ops::Range;

use super::buffer::prefetch_line;
use super::matrix::Block;
use super::tile::{Dotted, Fold, States, Tiled, add_outer, cover, cover_dots, fold_at, folded_blocks};
use super::{LINE, Level, Matrix, Selection, Simd, View, ViewMut, nonzero, with_simd};

/// From this many rows on, transposing an operand costs `a·bᵀ` less than summing across lanes does.
const TRANSPOSING_ROWS: usize = 12;

/// The columns of the widest register tile, and so the rows of `b` that are transposed at a time.
pub const PANEL: usize = 4 * LINE;

/// The floats of `a` that are taken at a time, in blocks no shallower than `LEAST_DEPTH`.
const BLOCK_FLOATS: usize = 1 << 16;
const LEAST_DEPTH: usize = 256;

/// Which zeros of `a` a product leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skip<S = ()> {
    Nothing,
    /// The columns outside a selection.
    Columns(S),
    /// Every one.
    Entries,
}

impl Skip {
    pub fn with(self, selection: &Selection) -> Skip<&Selection> {
        match self {
            Self::Nothing => Skip::Nothing,
            Self::Columns(()) => Skip::Columns(selection),
            Self::Entries => Skip::Entries,
        }
    }
}

/// `result = start + a·b`, where `start` is one row.
pub fn multiply(level: Level, a: View, b: View, start: Option<View>, skip: Skip<&Selection>, result: ViewMut) {
    let selection = match skip {
        Skip::Nothing => None,
        Skip::Columns(selection) => Some(selection),
        Skip::Entries => return nonzero::multiply(level, a, b, start, result),
    };
    assert!(a.columns() == b.rows() && (result.0.rows, result.0.columns) == (a.rows(), b.columns()));
    assert!(start.is_none_or(|start| start.rows() == 1 && start.columns() == b.columns()));
    assert!(selection.is_none_or(|selection| selection.width() == a.columns()));
    let places = selection.map(Selection::places).filter(|places| places.len() < a.columns());
    let start = start.map_or(Start::Zero, |row| Start::Row(row.0));
    if places.is_some() {
        return Product { a: a.0, b: b.0, start, places, result: result.0 }.run(level);
    }
    for depth in depth_blocks(a, b.columns()) {
        let start = if depth.start == 0 { start } else { Start::Result };
        let (a, b) = (a.part(0..a.rows(), depth.clone()).0, b.part(depth, 0..b.columns()).0);
        Product { a, b, start, places: None, result: result.0 }.run(level);
    }
}

/// Cuts the columns of `a` into blocks that stay in cache while each panel of the result reads them.
fn depth_blocks(a: View, result_columns: usize) -> impl Iterator<Item = Range<usize>> {
    let depth = a.columns();
    let whole = result_columns <= PANEL || a.rows() * depth <= BLOCK_FLOATS;
    let block = if whole { depth } else { (BLOCK_FLOATS / a.rows()).max(LEAST_DEPTH).next_multiple_of(LINE) };
    std::iter::successors(Some(0..block.min(depth)), move |last| {
        (last.end < depth).then(|| last.end..depth.min(last.end + block))
    })
}

/// What the sums of a product start from.
#[derive(Clone, Copy)]
enum Start {
    Zero,
    Row(Block),
    Result,
}

/// Its blocks are borrowed while it lives, and their shapes fit.
struct Product<'a> {
    a: Block,
    b: Block,
    start: Start,
    places: Option<&'a [u32]>,
    result: Block,
}

impl Product<'_> {
    fn run(&self, level: Level) {
        let Self { a, b, result, .. } = self;
        assert!(a.columns == b.rows && (result.rows, result.columns) == (a.rows, b.columns));
        let vectors = b.columns.div_ceil(level.lanes());
        // SAFETY: the shapes fit, and a block includes the whole of its last strip.
        with_simd!(level, |s| unsafe { cover(s, self, a.rows, vectors) });
    }
}

impl Tiled for Product<'_> {
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&self, s: S, row: usize, vector: usize) {
        let Self { a, b, start, places, result } = *self;
        let scalars = from_fn(|r| a.at(row + r, 0).cast_const());
        let vectors = from_fn(|v| b.at(0, (vector + v) * S::LANES).cast_const());
        let mut sums = [[s.splat(0.0); V]; R];
        // SAFETY: the tile is inside the result, whose shape `run` matched with the operands',
        // and each place in the depth is below the columns of `a` and the rows of `b`.
        unsafe {
            let start = match start {
                Start::Zero => None,
                Start::Row(first) => Some((first, 0)),
                Start::Result => Some((result, 1)),
            };
            if let Some((start, step)) = start {
                for v in 0..V {
                    let first = start.at(row * step, (vector + v) * S::LANES);
                    for r in 0..R {
                        sums[r][v] = s.read(first.add(r * step * LINE));
                    }
                }
            }
            if let Some(places) = places {
                for &place in places {
                    let k = place as usize;
                    add_outer(s, &mut sums, &scalars, &vectors, (k / LINE * a.stride + k % LINE, k * LINE));
                }
            } else {
                for strip in 0..a.columns.div_ceil(LINE) {
                    // No hardware prefetcher follows this many strips to the next tile's rows. A whole square's are
                    // near.
                    for r in 0..if R > 2 && R < LINE { R } else { 0 } {
                        prefetch_line(a.at(row + R + r, strip * LINE));
                    }
                    for k in 0..LINE.min(a.columns - strip * LINE) {
                        add_outer(s, &mut sums, &scalars, &vectors, (strip * a.stride + k, (strip * LINE + k) * LINE));
                    }
                }
            }
            for v in 0..V {
                let first = result.at(row, (vector + v) * S::LANES);
                for r in 0..R {
                    s.write(first.add(r * LINE), sums[r][v]);
                }
            }
        }
    }
}

/// Folds `aᵀ·b` into `values`.
pub fn fold_transposed<F: Fold>(
    level: Level,
    (a, b): (View, View),
    skip: Skip<&Selection>,
    fold: F,
    values: ViewMut,
    states: States,
) {
    let selection = match skip {
        Skip::Entries if a.rows() > 0 => return nonzero::fold_transposed(level, (a, b), fold, values, states),
        Skip::Columns(selection) if F::IGNORES_ZERO => Some(selection),
        _ => None,
    };
    assert!(a.rows() == b.rows() && (values.0.rows, values.0.columns) == (a.columns(), b.columns()));
    assert!(selection.is_none_or(|selection| selection.width() == a.columns()));
    let places = selection.map(Selection::places);
    let folding = Folding { a: a.0, b: b.0, places, fold, blocks: folded_blocks::<F>(values, states) };
    let (rows, vectors) = (places.map_or(a.columns(), <[u32]>::len), b.columns().div_ceil(level.lanes()));
    // SAFETY: the shapes were checked above, and a view includes the whole of its last strip.
    with_simd!(level, |s| unsafe { cover(s, &folding, rows, vectors) });
}

struct Folding<'a, F> {
    a: Block,
    b: Block,
    places: Option<&'a [u32]>,
    fold: F,
    blocks: [Block; 3],
}

impl<F: Fold> Tiled for Folding<'_, F> {
    #[inline(always)]
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&self, s: S, row: usize, vector: usize) {
        let Self { a, b, places, fold, blocks: [values, first, second] } = *self;
        let rows: [usize; R] = match places.map(|places| &places[row..row + R]) {
            Some(places) => from_fn(|r| places[r] as usize),
            None => from_fn(|r| row + r),
        };
        let scalars = from_fn(|r| a.at(0, rows[r]).cast_const());
        let vectors = from_fn(|v| b.at(0, (vector + v) * S::LANES).cast_const());
        let mut sums = [[s.splat(0.0); V]; R];
        // SAFETY: `rows` are below the columns of `a`, and `fold_transposed` matched all other sides.
        unsafe {
            for k in 0..a.rows {
                add_outer(s, &mut sums, &scalars, &vectors, (k * LINE, k * LINE));
            }
            for v in 0..V {
                let column = (vector + v) * S::LANES;
                for r in 0..R {
                    let row = rows[r];
                    fold_at(
                        s,
                        fold,
                        sums[r][v],
                        [values.at(row, column), first.at(row, column), second.at(row, column)],
                    );
                }
            }
        }
    }
}

/// Scratch space in which [`multiply_transposed`] transposes part of an operand, or of the result.
pub struct TransposeScratch {
    panel: Matrix,
    square: Matrix,
}

impl TransposeScratch {
    /// For operands of up to `columns` columns.
    pub fn new(columns: usize) -> Self {
        Self { panel: Matrix::zeros(columns.next_multiple_of(LINE), PANEL), square: Matrix::zeros(LINE, LINE) }
    }
}

/// `result = a·bᵀ`. The last strip of `a` must hold zeros beyond its columns.
pub fn multiply_transposed(level: Level, a: View, b: View, transposes: &mut TransposeScratch, result: ViewMut) {
    assert!(a.columns() == b.columns() && (result.0.rows, result.0.columns) == (a.rows(), b.rows()));
    if (TRANSPOSING_ROWS..=LINE).contains(&a.rows()) {
        return multiply_transposing_a(level, a, b, transposes, result);
    }
    if a.rows() < TRANSPOSING_ROWS {
        let mut dots = Dots { a: a.0, b: b.0, result };
        // SAFETY: `Dots` walks the columns that both operands have, to the end of a vector in the last strip.
        return with_simd!(level, |s| unsafe { cover_dots(s, &mut dots, a.rows(), b.rows()) });
    }
    for depth in depth_blocks(a, b.rows()) {
        let start = if depth.start == 0 { Start::Zero } else { Start::Result };
        for first in (0..b.rows()).step_by(PANEL) {
            let rows = first..b.rows().min(first + PANEL);
            transpose(level, b.part(rows.clone(), depth.clone()), transposes.panel.view_mut());
            let (a, b) =
                (a.part(0..a.rows(), depth.clone()).0, transposes.panel.view().part(0..depth.len(), 0..rows.len()).0);
            Product { a, b, start, places: None, result: result.0.part(0..a.rows, rows) }.run(level);
        }
    }
}

/// `result = (b·aᵀ)ᵀ`, for an `a` of at most [`LINE`] rows. It and the result are then cheaper to transpose than `b`.
fn multiply_transposing_a(level: Level, a: View, b: View, transposes: &mut TransposeScratch, mut result: ViewMut) {
    transpose(level, a, transposes.panel.view_mut());
    let a = transposes.panel.view().part(0..a.columns(), 0..LINE).0;
    for first in (0..b.rows()).step_by(LINE) {
        let b = b.part(first..b.rows().min(first + LINE), 0..b.columns());
        let square = transposes.square.view_mut().top(b.rows());
        let product = Product { a: b.0, b: a, start: Start::Zero, places: None, result: square.0 };
        if b.rows() == LINE && level.lanes() == LINE {
            // SAFETY: the shapes were made to fit, and this one tile is the whole square.
            with_simd!(level, |s| unsafe { product.tile::<_, LINE, 1>(s, 0, 0) });
        } else {
            product.run(level);
        }
        with_simd!(level, |s| {
            let (mut back, lines) = ([0.0; LINE * LINE], result.strip(first / LINE));
            turn_square(s, square.view().strip(0), &mut back);
            lines.copy_from_slice(&back[..lines.len()]);
        });
    }
}

/// Writes the transpose of `from`, padded with zeros to whole squares.
pub fn transpose(level: Level, from: View, mut to: ViewMut) {
    with_simd!(level, |s| for strip in 0..from.strips() {
        for (index, lines) in from.strip(strip).chunks(LINE * LINE).enumerate() {
            turn_square(s, lines, &mut to.strip(index).as_chunks_mut().0[strip]);
        }
    });
}

#[inline(always)]
fn turn_square<S: Simd>(s: S, lines: &[f32], to: &mut [f32; LINE * LINE]) {
    match lines.try_into() {
        Ok(square) => s.transpose(square, to),
        Err(_) => {
            let mut square = [0.0; LINE * LINE];
            square[..lines.len()].copy_from_slice(lines);
            s.transpose(&square, to);
        }
    }
}

struct Dots<'a> {
    a: Block,
    b: Block,
    result: ViewMut<'a>,
}

impl Dotted for Dots<'_> {
    #[inline(always)]
    fn left(&self, row: usize) -> *const f32 {
        self.a.at(row, 0)
    }

    #[inline(always)]
    fn right(&self, column: usize) -> *const f32 {
        self.b.at(column, 0)
    }

    #[inline(always)]
    fn depth<S: Simd>(&self) -> impl Iterator<Item = (usize, usize)> {
        let (left, right) = (self.a.stride, self.b.stride);
        (0..self.a.columns.div_ceil(S::LANES)).map(move |vector| {
            let (strip, lane) = (vector * S::LANES / LINE, vector * S::LANES % LINE);
            (strip * left + lane, strip * right + lane)
        })
    }

    #[inline(always)]
    fn put<const C: usize>(&mut self, row: usize, column: usize, totals: [f32; C]) {
        self.result.strip(column / LINE)[row * LINE + column % LINE..][..C].copy_from_slice(&totals);
    }
}
