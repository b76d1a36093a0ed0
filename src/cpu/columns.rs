//! A matrix cut into bands of columns that threads may write at once.

use std::marker::PhantomData;
use std::ops::Range;

use super::share;

pub struct Columns<'a, T> {
    start: *mut T,
    width: usize,
    rows: usize,
    columns: Range<usize>,
    matrix: PhantomData<&'a mut [T]>,
}

// SAFETY: a band is the only way to its values.
unsafe impl<T: Send> Send for Columns<'_, T> {}

impl<'a, T> Columns<'a, T> {
    /// Each band starts at a multiple of `grain`, and some may be empty.
    pub fn split(matrix: &'a mut [T], width: usize, grain: usize, bands: usize) -> Vec<Self> {
        let (start, rows) = (matrix.as_mut_ptr(), matrix.len() / width);
        let band = |at| Self { start, width, rows, columns: share(width, grain, bands, at), matrix: PhantomData };
        (0..bands).map(band).collect()
    }

    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// The band's part of a row.
    #[inline]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.rows);
        // SAFETY: the values are inside the borrowed matrix, and in no other band.
        unsafe {
            std::slice::from_raw_parts_mut(self.start.add(row * self.width + self.columns.start), self.columns.len())
        }
    }
}
