//! `a·b` and `aᵀ·b` over just those entries of `a` that are not zero, which are found on the way.
//!
//! Each multiply-add then loads a vector of its own, so this pays only where most entries are zero.
#![allow(clippy::needless_range_loop)]

use std::array::from_fn;

use super::matrix::Block;
use super::tile::{Fold, States, fold_at, folded_blocks};
use super::{LINE, Level, Simd, View, ViewMut, with_simd};

/// The entries of `a` that a mask covers. The lines of `b` that they stand for stay in L1.
pub const WORD: usize = u64::BITS as usize;

/// The most vectors that are summed at a time.
pub const WIDEST_PANEL: usize = 8;

/// Evaluates `$body` for each panel of `$columns` columns, which starts at vector `$first` and is `$width` wide.
macro_rules! for_panels {
    ($level:expr, $columns:expr, |$simd:ident, $first:ident, $width:ident| $body:expr) => {
        let vectors = $columns.div_ceil($level.lanes());
        let panels = vectors.div_ceil(WIDEST_PANEL);
        for panel in (0..panels).map(|panel| super::share(vectors, 1, panels, panel)) {
            let $first = panel.start;
            for_panels!(@width $level, panel.len(), $simd, $width, $body, 1 2 3 4 5 6 7 8);
        }
    };
    (@width $level:expr, $vectors:expr, $simd:ident, $width:ident, $body:expr, $($each:literal)*) => {
        match $vectors {
            $($each => {
                const $width: usize = $each;
                with_simd!($level, |$simd| $body)
            })*
            other => unreachable!("no panel has {other} vectors"),
        }
    };
}

/// `result = start + a·b`, where `start` is one row.
pub(super) fn multiply(level: Level, a: View, b: View, start: Option<View>, mut result: ViewMut) {
    assert!(a.columns() == b.rows() && (result.0.rows, result.0.columns) == (a.rows(), b.columns()));
    with_simd!(level, |_simd| for strip in 0..b.strips() {
        let line = start.map_or([0.0; LINE], |start| start.strip(strip).as_chunks().0[0]);
        result.strip(strip).as_chunks_mut::<LINE>().0.fill(line);
    });
    // SAFETY: the shapes were checked above, and a view includes the whole of its last strip.
    for_panels!(level, b.columns(), |s, first, V| unsafe { multiply_panel::<_, V>(s, a, b.0, result.0, first) });
}

/// Folds `aᵀ·b` into `values`, for an `a` with at least one row.
pub(super) fn fold_transposed<F: Fold>(level: Level, (a, b): (View, View), fold: F, values: ViewMut, states: States) {
    assert!(a.rows() > 0 && a.rows() == b.rows() && (values.0.rows, values.0.columns) == (a.columns(), b.columns()));
    let blocks = folded_blocks::<F>(values, states);
    // SAFETY: the shapes were checked above, and a view includes the whole of its last strip.
    for_panels!(level, b.columns(), |s, first, V| unsafe { fold_panel::<_, _, V>(s, a, b.0, fold, blocks, first) });
}

/// Where each vector of a panel starts, in the first row.
#[inline(always)]
fn panel<S: Simd, const V: usize>(block: Block, first: usize) -> [*mut f32; V] {
    from_fn(|v| block.at(0, (first + v) * S::LANES))
}

/// Adds, for each bit of `mask`, that row of the panel times its `scale`.
///
/// # Safety
/// The panel must have a row for each bit.
#[inline(always)]
unsafe fn add_rows<S: Simd, const V: usize>(
    s: S,
    sums: &mut [S::Vector; V],
    mut mask: u64,
    panel: [*mut f32; V],
    scale: impl Fn(usize) -> f32,
) {
    while mask != 0 {
        let row = mask.trailing_zeros() as usize;
        let scale = s.splat(scale(row));
        for v in 0..V {
            // SAFETY: the caller vouches for it.
            sums[v] = s.mul_add(scale, unsafe { s.read(panel[v].add(row * LINE)) }, sums[v]);
        }
        mask &= mask - 1;
    }
}

/// # Safety
/// The shapes must fit, and `b` and `result` must have `V` vectors from `first` on.
#[inline(always)]
unsafe fn multiply_panel<S: Simd, const V: usize>(s: S, a: View, b: Block, result: Block, first: usize) {
    let mut scales = [0.0; WORD];
    for column in (0..a.columns()).step_by(WORD) {
        let word = a.part(0..a.rows(), column..a.columns().min(column + WORD));
        let lines = panel::<S, V>(b.part(column..column + word.columns(), 0..b.columns), first);
        let strips: [_; WORD / LINE] = from_fn(|strip| word.strip(strip.min(word.strips() - 1)).as_chunks::<LINE>().0);
        let targets = panel::<S, V>(result, first);
        for row in 0..a.rows() {
            let mut mask = 0;
            for at in (0..WORD).step_by(S::LANES) {
                let entries = s.load(&strips[at / LINE][row][at % LINE..]);
                s.store(&mut scales[at..], entries);
                mask |= u64::from(s.nonzero_lanes(entries)) << at;
            }
            mask &= u64::MAX >> (WORD - word.columns());
            if mask == 0 {
                continue;
            }
            let mut sums = [s.splat(0.0); V];
            // SAFETY: the mask has bits only for columns of `a`, which are rows of `b`; its rows are the result's.
            unsafe {
                for v in 0..V {
                    sums[v] = s.read(targets[v].add(row * LINE));
                }
                add_rows(s, &mut sums, mask, lines, |bit| scales[bit % WORD]);
                for v in 0..V {
                    s.write(targets[v].add(row * LINE), sums[v]);
                }
            }
        }
    }
}

/// # Safety
/// The shapes must fit, and `b` and `blocks` must have `V` vectors from `first` on.
#[inline(always)]
unsafe fn fold_panel<S: Simd, F: Fold, const V: usize>(
    s: S,
    a: View,
    b: Block,
    fold: F,
    blocks: [Block; 3],
    first: usize,
) {
    let panels = [panel::<S, V>(blocks[0], first), panel::<S, V>(blocks[1], first), panel::<S, V>(blocks[2], first)];
    let mut partial = [[s.splat(0.0); V]; LINE];
    for strip in 0..a.strips() {
        let (columns, mut begun) = (LINE.min(a.columns() - strip * LINE), [false; LINE]);
        for (word, entries) in a.strip(strip).as_chunks::<LINE>().0.chunks(WORD).enumerate() {
            let (masks, is_last) = (column_masks(s, entries), (word + 1) * WORD >= a.rows());
            let lines = panel::<S, V>(b.part(word * WORD..b.rows, 0..b.columns), first);
            for column in 0..columns {
                let mut sums = if begun[column] { partial[column] } else { [s.splat(0.0); V] };
                // SAFETY: the mask has bits only for these rows of `a`, which `b` has too.
                unsafe {
                    add_rows(s, &mut sums, masks[column], lines, |row| entries.get_unchecked(row)[column]);
                }
                if !is_last {
                    (partial[column], begun[column]) = (sums, true);
                    continue;
                }
                if F::IGNORES_ZERO && !begun[column] && masks[column] == 0 {
                    continue;
                }
                let row = (strip * LINE + column) * LINE;
                for v in 0..V {
                    // SAFETY: each column of `a` is a row of each block.
                    unsafe {
                        fold_at(s, fold, sums[v], [panels[0][v].add(row), panels[1][v].add(row), panels[2][v].add(row)])
                    };
                }
            }
        }
    }
}

/// For each column of at most [`WORD`] rows, a bit for each row that is not zero.
#[inline(always)]
fn column_masks<S: Simd>(s: S, rows: &[[f32; LINE]]) -> [u64; LINE] {
    // Whole numbers added to this show in its lowest bits.
    const BASE: f32 = (1 << 23) as f32;
    const BITS: usize = u16::BITS as usize;
    let (mut masks, least) = ([0; LINE], s.splat(f32::from_bits(1)));
    for (part, rows) in rows.chunks(BITS).enumerate() {
        let mut sums = [0.0; LINE];
        for at in (0..LINE).step_by(S::LANES) {
            let (mut sum, mut bit) = (s.splat(BASE), s.splat(1.0));
            for row in rows {
                sum = s.add(sum, s.zero_where_less(s.abs(s.load(&row[at..])), least, bit));
                bit = s.add(bit, bit);
            }
            s.store(&mut sums[at..], sum);
        }
        for (mask, sum) in masks.iter_mut().zip(sums) {
            *mask |= u64::from(sum.to_bits() as u16) << (part * BITS);
        }
    }
    masks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cpu::Matrix;
    use crate::cpu::products::{self, Skip};
    use crate::random::Stream;
    use crate::testing::seeded;

    /// Adds the product to the state, and the state to the value.
    #[derive(Clone, Copy)]
    struct Twice;

    impl Fold for Twice {
        const STATES: usize = 1;

        #[inline(always)]
        fn fold<S: Simd>(self, s: S, product: S::Vector, value: &mut S::Vector, [state, _]: &mut [S::Vector; 2]) {
            *state = s.add(*state, product);
            *value = s.add(*value, *state);
        }
    }

    fn filled(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f32) -> Matrix {
        let mut matrix = Matrix::zeros(rows, columns);
        (0..rows * columns)
            .for_each(|at| matrix.view_mut().set(at / columns, at % columns, entry(at / columns, at % columns)));
        matrix
    }

    fn entries(matrix: &Matrix) -> Vec<f32> {
        let (view, columns) = (matrix.view(), matrix.view().columns());
        (0..view.rows() * columns).map(|at| view.get(at / columns, at % columns)).collect()
    }

    proptest! {
        #![proptest_config(seeded(60))]

        // Small whole numbers make every sum exact.
        #[test]
        fn both_products_are_the_sums_of_their_terms(
            (rows, depth, columns) in (1..140usize, 1..140usize, 1..150usize),
            percent in prop_oneof![Just(0usize), Just(2), Just(20), Just(100)],
            seed in any::<u64>(),
        ) {
            let mut stream = Stream::new(seed, 0);
            let mut drawn = |rows, columns, percent| {
                filled(rows, columns, |_, _| if stream.below(100) < percent { stream.below(9) as f32 - 4.0 } else { 0.0 })
            };
            let (a, b, start, c) = (drawn(rows, depth, percent), drawn(depth, columns, 100), drawn(1, columns, 100), drawn(rows, columns, 100));
            let (a, b, start, c) = (a.view(), b.view(), start.view(), c.view());
            let product = filled(rows, columns, |r, k| start.get(0, k) + (0..depth).map(|d| a.get(r, d) * b.get(d, k)).sum::<f32>());
            let folded = filled(depth, columns, |d, k| 3.0 + (0..rows).map(|r| a.get(r, d) * c.get(r, k)).sum::<f32>());
            for level in Level::testable() {
                let mut result = filled(rows, columns, |_, _| f32::NAN);
                multiply(level, a, b, Some(start), result.view_mut());
                prop_assert_eq!(entries(&result), entries(&product));
                let (mut values, mut state) = (filled(depth, columns, |_, _| 1.0), filled(depth, columns, |_, _| 2.0));
                fold_transposed(level, (a, c), Twice, values.view_mut(), [Some(state.view_mut()), None]);
                prop_assert_eq!(entries(&values), entries(&folded));
            }
        }

        #[test]
        fn skipping_changes_no_bit((rows, depth, columns) in (1..140usize, 1..140usize, 1..70usize), seed in any::<u64>()) {
            let mut stream = Stream::new(seed, 0);
            let mut drawn = |rows, columns, percent| {
                filled(rows, columns, |_, _| if stream.below(100) < percent { stream.below(999) as f32 / 701.0 - 0.7 } else { 0.0 })
            };
            let (a, b, start, c) = (drawn(rows, depth, 30), drawn(depth, columns, 100), drawn(1, columns, 100), drawn(rows, columns, 100));
            for level in Level::testable() {
                let [whole, skipped] = [Skip::Nothing, Skip::Entries].map(|skip| {
                    let [mut result, mut values, mut state] = [rows, depth, depth].map(|rows| Matrix::zeros(rows, columns));
                    products::multiply(level, a.view(), b.view(), Some(start.view()), skip, result.view_mut());
                    products::fold_transposed(level, (a.view(), c.view()), skip, Twice, values.view_mut(), [Some(state.view_mut()), None]);
                    (entries(&result), entries(&values))
                });
                prop_assert_eq!(whole, skipped);
            }
        }
    }

    #[test]
    fn nan_is_not_taken_for_zero() {
        let (a, one) = (filled(1, 1, |_, _| f32::NAN), filled(1, 1, |_, _| 1.0));
        for level in Level::testable() {
            let [mut result, mut value, mut state] = [(); 3].map(|()| Matrix::zeros(1, 1));
            multiply(level, a.view(), one.view(), None, result.view_mut());
            fold_transposed(level, (a.view(), one.view()), Twice, value.view_mut(), [Some(state.view_mut()), None]);
            assert!(entries(&result)[0].is_nan() && entries(&value)[0].is_nan(), "{level:?}");
        }
    }
}
