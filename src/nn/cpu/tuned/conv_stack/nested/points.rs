//! A matrix for each of the 16 points, one below the other.

use super::{POINTS, SIDE};
use crate::cpu::{Matrix, View, ViewMut};

pub struct Points {
    pub matrix: Matrix,
    spacing: usize,
}

impl Points {
    pub fn new(rows: usize, columns: usize) -> Self {
        let spacing = spacing(rows);
        Self { matrix: Matrix::zeros(POINTS * spacing, columns), spacing }
    }

    /// The first rows of a point's matrix.
    pub fn at(&self, point: usize, rows: usize) -> View<'_> {
        let all = self.matrix.view();
        all.part(point * self.spacing..point * self.spacing + rows, 0..all.columns())
    }

    pub fn at_mut(&mut self, point: usize, rows: usize) -> ViewMut<'_> {
        let (first, columns) = (point * self.spacing, self.matrix.view().columns());
        self.matrix.view_mut().part(first..first + rows, 0..columns)
    }
}

/// It is odd, so that the points fall in different sets of the cache.
const fn spacing(rows: usize) -> usize {
    rows | 1
}

/// Among matrices of so many rows, the rows to the next point down, and to the next across.
pub const fn steps(rows: usize) -> (usize, usize) {
    (SIDE * spacing(rows), spacing(rows))
}
