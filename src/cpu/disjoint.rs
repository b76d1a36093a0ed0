//! Parts of a slice that threads may write at once.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::share;

pub(super) type OnIndex<'a> = &'a (dyn Fn(usize) + Sync);

/// `each` must call its argument once for each index below the count, and return when all calls have ended.
pub(super) fn with_chunks<T: Send>(
    values: &mut [T],
    length: usize,
    body: &(dyn Fn(usize, &mut [T]) + Sync),
    each: impl FnOnce(usize, OnIndex),
) {
    let (total, start) = (values.len(), AtomicPtr::new(values.as_mut_ptr()));
    each(total.div_ceil(length), &|index| {
        let (start, first) = (start.load(Ordering::Relaxed), index * length);
        // SAFETY: the chunk is inside the borrowed values, and no other call has this index.
        body(index, unsafe { std::slice::from_raw_parts_mut(start.add(first), length.min(total - first)) });
    });
}

/// A band of a matrix's columns.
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
