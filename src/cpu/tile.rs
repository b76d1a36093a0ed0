//! The two register tiles behind every dense product, and the loops that cover a result with them.
// Loops over constant ranges unroll, which is what keeps the arrays in registers.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use super::matrix::Block;
use super::{Simd, ViewMut};

/// A result that is computed in tiles of `R` rows by `V` vectors.
pub(super) trait Tiled {
    /// # Safety
    /// The tile must lie inside the result.
    unsafe fn tile<S: Simd, const R: usize, const V: usize>(&self, s: S, row: usize, vector: usize);
}

/// How a product is folded into a matrix while it is still in registers.
pub trait Fold: Copy {
    /// How many more matrices are kept beside the first, up to two.
    const STATES: usize;
    /// Whether a product of zero changes nothing.
    const IGNORES_ZERO: bool = false;

    fn fold<S: Simd>(self, s: S, product: S::Vector, value: &mut S::Vector, states: &mut [S::Vector; 2]);
}

/// The matrices that a fold keeps beside the first.
pub type States<'a> = [Option<ViewMut<'a>>; 2];

/// The blocks of `values` and of each state, which must have its shape. A state that `F` lacks is `values` again.
pub(super) fn folded_blocks<F: Fold>(values: ViewMut, states: States) -> [Block; 3] {
    let (values, states) = (values.0, states.map(|state| state.map(|state| state.0)));
    let fits = |block: Block| (block.rows, block.columns) == (values.rows, values.columns);
    assert!((0..2).all(|at| states[at].is_some() == (at < F::STATES) && states[at].is_none_or(fits)));
    [values, states[0].unwrap_or(values), states[1].unwrap_or(values)]
}

/// Folds `product` into the vector at the first of `places`, with its states at the others.
///
/// # Safety
/// A vector must be readable and writable at each place.
#[inline(always)]
pub(super) unsafe fn fold_at<S: Simd, F: Fold>(s: S, fold: F, product: S::Vector, places: [*mut f32; 3]) {
    // SAFETY: the caller vouches for it.
    unsafe {
        let mut value = s.read(places[0]);
        let mut states = [value; 2];
        for at in 0..F::STATES {
            states[at] = s.read(places[1 + at]);
        }
        fold.fold(s, product, &mut value, &mut states);
        s.write(places[0], value);
        for at in 0..F::STATES {
            s.write(places[1 + at], states[at]);
        }
    }
}

/// Covers a result panel by panel, so that a panel's vector operand stays in cache for all rows.
///
/// # Safety
/// The result must have `rows` rows and `vectors` vectors.
#[inline(always)]
pub(super) unsafe fn cover<S: Simd>(s: S, result: &impl Tiled, rows: usize, vectors: usize) {
    let mut vector = 0;
    while vector < vectors {
        let left = vectors - vector;
        // SAFETY: each panel is at most `left` vectors wide.
        vector += unsafe {
            if rows == 1 && left >= 8 {
                tile::<S, 1, 8>(s, result, 0, vector);
                8
            } else if const { S::REGISTERS == 32 } && left >= 4 && left != 5 {
                panel::<S, 6, 4>(s, result, rows, vector)
            } else if const { S::REGISTERS == 32 } && left >= 3 {
                panel::<S, 6, 3>(s, result, rows, vector)
            } else if const { S::REGISTERS == 32 } && left >= 2 {
                panel::<S, 8, 2>(s, result, rows, vector)
            } else if const { S::REGISTERS == 16 } && left >= 2 {
                panel::<S, 6, 2>(s, result, rows, vector)
            } else {
                panel::<S, 8, 1>(s, result, rows, vector)
            }
        };
    }
}

/// Returns the panel's width.
#[inline(always)]
unsafe fn panel<S: Simd, const R: usize, const V: usize>(s: S, result: &impl Tiled, rows: usize, at: usize) -> usize {
    let mut row = 0;
    while row < rows {
        // SAFETY: each tile has at most the rows that are left.
        row += unsafe {
            match rows - row {
                // Two tiles of four rows beat one of six and one of two.
                left if left >= R && (R, left) != (6, 8) => tile::<S, R, V>(s, result, row, at),
                4.. => tile::<S, 4, V>(s, result, row, at),
                2.. => tile::<S, 2, V>(s, result, row, at),
                _ => tile::<S, 1, V>(s, result, row, at),
            }
        };
    }
    V
}

/// Returns the tile's height.
#[inline(always)]
unsafe fn tile<S: Simd, const R: usize, const V: usize>(s: S, result: &impl Tiled, row: usize, at: usize) -> usize {
    s.enter(
        // SAFETY: the caller keeps the tile inside the result.
        #[inline(always)]
        || unsafe { result.tile::<S, R, V>(s, row, at) },
    );
    R
}

/// Adds an outer product: `sums[r][v] += scalars[r][offsets.0] * vectors[v][offsets.1..]`.
///
/// # Safety
/// A float must be readable at each of `scalars`, and a vector at each of `vectors`, after its offset.
#[inline(always)]
pub(super) unsafe fn add_outer<S: Simd, const R: usize, const V: usize>(
    s: S,
    sums: &mut [[S::Vector; V]; R],
    scalars: &[*const f32; R],
    vectors: &[*const f32; V],
    offsets: (usize, usize),
) {
    let mut loaded = [s.splat(0.0); V];
    for v in 0..V {
        // SAFETY: the caller vouches for it.
        loaded[v] = unsafe { s.read(vectors[v].add(offsets.1)) };
    }
    for r in 0..R {
        // SAFETY: the caller vouches for it.
        let scalar = s.splat(unsafe { *scalars[r].add(offsets.0) });
        for v in 0..V {
            sums[r][v] = s.mul_add(scalar, loaded[v], sums[r][v]);
        }
    }
}

/// A result whose entries are dot products of vectors, computed in tiles of `R` rows by four columns or one.
pub(super) trait Dotted {
    /// Where a row's operand starts.
    fn left(&self, row: usize) -> *const f32;
    /// Where a column's operand starts.
    fn right(&self, column: usize) -> *const f32;
    /// The offsets from those starts of each pair of vectors to multiply.
    fn depth<S: Simd>(&self) -> impl Iterator<Item = (usize, usize)>;
    /// Takes the entries of a row from `column` on.
    fn put<const C: usize>(&mut self, row: usize, column: usize, totals: [f32; C]);
}

/// # Safety
/// For each row and column, a vector must be readable at each offset of the depth.
#[inline(always)]
pub(super) unsafe fn cover_dots<S: Simd>(s: S, result: &mut impl Dotted, rows: usize, columns: usize) {
    let mut row = 0;
    while row < rows {
        // SAFETY: each band has at most the rows that are left.
        row += unsafe {
            match rows - row {
                left @ 6.. if const { S::REGISTERS == 32 } && left != 8 => band::<S, 6>(s, result, row, columns),
                4.. if const { S::REGISTERS == 32 } => band::<S, 4>(s, result, row, columns),
                3 | 5.. => band::<S, 3>(s, result, row, columns),
                2.. => band::<S, 2>(s, result, row, columns),
                _ => band::<S, 1>(s, result, row, columns),
            }
        };
    }
}

/// Returns the band's height.
#[inline(always)]
unsafe fn band<S: Simd, const R: usize>(s: S, result: &mut impl Dotted, row: usize, columns: usize) -> usize {
    // SAFETY: the caller of `cover_dots` vouches for every column below `columns`.
    unsafe {
        for column in (0..columns / 4).map(|tile| 4 * tile) {
            dots::<S, R, 4>(s, result, row, column);
        }
        for column in columns / 4 * 4..columns {
            dots::<S, R, 1>(s, result, row, column);
        }
    }
    R
}

#[inline(always)]
unsafe fn dots<S: Simd, const R: usize, const C: usize>(s: S, result: &mut impl Dotted, row: usize, column: usize) {
    let lefts: [_; R] = from_fn(|r| result.left(row + r));
    let rights: [_; C] = from_fn(|c| result.right(column + c));
    let mut sums = [[s.splat(0.0); 4]; R];
    for (left_offset, right_offset) in result.depth::<S>() {
        let mut loaded = [s.splat(0.0); R];
        for r in 0..R {
            // SAFETY: the caller of `cover_dots` vouches for it.
            loaded[r] = unsafe { s.read(lefts[r].add(left_offset)) };
        }
        for c in 0..C {
            // SAFETY: the caller of `cover_dots` vouches for it.
            let right = unsafe { s.read(rights[c].add(right_offset)) };
            for r in 0..R {
                sums[r][c] = s.mul_add(loaded[r], right, sums[r][c]);
            }
        }
    }
    let mut totals = [[0.0; C]; R];
    for r in 0..R {
        totals[r].copy_from_slice(&s.totals(sums[r])[..C]);
    }
    for r in 0..R {
        result.put(row + r, column, totals[r]);
    }
}
