//! Dense products and Cholesky's method in float64, on matrices kept as panels of 16 rows, a column after another.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};

use crate::cpu::{ThreadPool, dispatch};

pub const ROWS: usize = 16;
/// A task's panels on each side, and the columns that it takes at a time. Those stay in a core's L2.
const TASK_PANELS: usize = 6;
const DEPTH: usize = 192;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Column(pub [f64; ROWS]);

pub type Panel = Vec<Column>;

impl Column {
    #[inline(always)]
    pub fn add_multiple(&mut self, factor: f64, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, value)| *sum += factor * value);
    }

    #[inline(always)]
    pub fn dot(&self, other: &Self) -> f64 {
        let half = |at: usize| self.0[at] * other.0[at] + self.0[at + 8] * other.0[at + 8];
        ((half(0) + half(4)) + (half(2) + half(6))) + ((half(1) + half(5)) + (half(3) + half(7)))
    }
}

/// Adds `sign · a × bᵀ` to a square of 16 columns.
fn add_product(level: Level, sign: f64, a: &[Column], b: &[Column], square: &mut [Column]) {
    dispatch!(level, simd => match f64s_in(simd) {
        8 => add_tiles::<_, 2, 8>(simd, sign, a, b, square),
        _ => add_tiles::<_, 1, 4>(simd, sign, a, b, square),
    });
}

#[inline(always)]
fn f64s_in<S: Simd>(_: S) -> usize {
    S::f64s::LEN
}

/// Each register tile is so many eights of rows by so many columns.
#[inline(always)]
fn add_tiles<S: Simd, const EIGHTS: usize, const COLUMNS: usize>(
    simd: S,
    sign: f64,
    a: &[Column],
    b: &[Column],
    square: &mut [Column],
) {
    for (top, left) in
        (0..ROWS / (8 * EIGHTS)).flat_map(|top| (0..ROWS / COLUMNS).map(move |left| (8 * EIGHTS * top, COLUMNS * left)))
    {
        let mut sums = [[f64x8::splat(simd, 0.0); EIGHTS]; COLUMNS];
        for (a, b) in a.iter().zip(b) {
            let (a, b) = (&a.0[top..top + 8 * EIGHTS], &b.0[left..left + COLUMNS]);
            for column in 0..COLUMNS {
                for eight in 0..EIGHTS {
                    sums[column][eight] =
                        f64x8::from_slice(simd, &a[8 * eight..][..8]).mul_add(b[column], sums[column][eight]);
                }
            }
        }
        for (column, sums) in square[left..].iter_mut().zip(sums) {
            for (to, sum) in column.0[top..].chunks_exact_mut(8).zip(sums) {
                sum.mul_add(sign, f64x8::from_slice(simd, to)).store_slice(to);
            }
        }
    }
}

/// The lower triangle of `rows × rowsᵀ + diagonal · I`. Each panel ends with its square on the diagonal.
pub fn gram(pool: &ThreadPool, level: Level, rows: &[Panel], diagonal: f64, triangle: &mut Vec<Panel>) {
    triangle.resize(rows.len(), Vec::new());
    triangle.iter_mut().zip(1..).for_each(|(panel, squares)| panel.resize(ROWS * squares, Column::default()));
    let mut tasks: Vec<(usize, usize, Vec<&mut [Column]>)> = Vec::new();
    for (top, panels) in triangle.chunks_mut(TASK_PANELS).enumerate() {
        let first = tasks.len();
        tasks.extend((0..=top).map(|left| (top * TASK_PANELS, left * TASK_PANELS, Vec::new())));
        for panel in panels {
            tasks[first..]
                .iter_mut()
                .zip(panel.chunks_mut(ROWS * TASK_PANELS))
                .for_each(|(task, part)| task.2.push(part));
        }
    }
    pool.for_rows(&mut tasks, 1, usize::MAX, |_, task| {
        let (top, left, parts) = &mut task[0];
        parts.iter_mut().for_each(|part| part.fill(Column::default()));
        for first in (0..rows[0].len()).step_by(DEPTH) {
            let depth: Range<usize> = first..rows[0].len().min(first + DEPTH);
            for (part, a) in parts.iter_mut().zip(&rows[*top..]) {
                for (square, b) in part.chunks_mut(ROWS).zip(&rows[*left..]) {
                    add_product(level, 1.0, &a[depth.clone()], &b[depth.clone()], square);
                }
            }
        }
    });
    for panel in triangle {
        panel.iter_mut().rev().zip((0..ROWS).rev()).for_each(|(column, row)| column.0[row] += diagonal);
    }
}

/// Left-looking, a column of squares at a time.
pub fn factor(pool: &ThreadPool, level: Level, triangle: &mut [Panel]) {
    for at in 0..triangle.len() {
        let (pivot, below) = triangle[at..].split_first_mut().expect("the panel is there");
        let (done, corner) = pivot.split_at_mut(ROWS * at);
        add_product(level, -1.0, done, done, corner);
        for column in 0..ROWS {
            let (earlier, own) = corner.split_at_mut(column);
            earlier.iter().for_each(|earlier| own[0].add_multiple(-earlier.0[column], earlier));
            let scale = own[0].0[column].sqrt().recip();
            own[0]
                .0
                .iter_mut()
                .enumerate()
                .for_each(|(row, value)| *value = if row < column { 0.0 } else { *value * scale });
        }
        let (done, corner) = (&*done, &*corner);
        pool.for_rows(below, 1, 32 * done.len() + 1024, |_, panel| {
            let (own, square) = panel[0].split_at_mut(done.len());
            own.chunks(DEPTH).zip(done.chunks(DEPTH)).for_each(|(a, b)| add_product(level, -1.0, a, b, square));
            for column in 0..ROWS {
                let (earlier, own) = square.split_at_mut(column);
                earlier.iter().zip(corner).for_each(|(earlier, pivot)| own[0].add_multiple(-pivot.0[column], earlier));
                let scale = corner[column].0[column].recip();
                own[0].0.iter_mut().for_each(|value| *value *= scale);
            }
        });
    }
}

/// Turns a right-hand side into the solution.
#[inline(always)]
pub fn solve(factors: &[Panel], values: &mut [Column]) {
    for (at, panel) in factors.iter().enumerate() {
        let (known, mut own) = (values[..at].iter().flat_map(|known| known.0), values[at]);
        panel.iter().zip(known).for_each(|(column, known)| own.add_multiple(-known, column));
        for (row, column) in panel[ROWS * at..].iter().enumerate() {
            values[at].0[row] = own.0[row] / column.0[row];
            own.add_multiple(-values[at].0[row], column);
        }
    }
    for (at, panel) in factors.iter().enumerate().rev() {
        let mut own = Column::default();
        for (row, column) in panel[ROWS * at..].iter().enumerate().rev() {
            own.0[row] = (values[at].0[row] - column.dot(&own)) / column.0[row];
        }
        values[at] = own;
        values[..at]
            .iter_mut()
            .flat_map(|earlier| &mut earlier.0)
            .zip(panel)
            .for_each(|(value, column)| *value -= column.dot(&own));
    }
}
