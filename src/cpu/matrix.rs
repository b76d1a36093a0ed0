//! Matrices stored as strips, each a cache line wide and holding all rows.
//!
//! A product can then stream either operand along either side without packing it, and threads that
//! own different rows or different strips never share a line.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Buffer, LINE, odd_lines};

#[derive(Debug)]
pub struct Matrix {
    values: Buffer,
    rows: usize,
    columns: usize,
}

/// Where a block of a matrix lies. It includes the whole of its last strip, beyond `columns`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Block {
    pub first: *mut f32,
    pub rows: usize,
    pub columns: usize,
    /// Floats from one strip to the next.
    pub stride: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct View<'a>(pub(super) Block, PhantomData<&'a [f32]>);

#[derive(Debug)]
pub struct ViewMut<'a>(pub(super) Block, PhantomData<&'a mut [f32]>);

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: Buffer::zeros(columns.div_ceil(LINE) * Self::stride(rows)), rows, columns }
    }

    fn stride(rows: usize) -> usize {
        odd_lines(rows * LINE)
    }

    fn block(&self, first: *mut f32) -> Block {
        Block { first, rows: self.rows, columns: self.columns, stride: Self::stride(self.rows) }
    }

    pub fn view(&self) -> View<'_> {
        View(self.block(self.values.as_ptr().cast_mut()), PhantomData)
    }

    pub fn view_mut(&mut self) -> ViewMut<'_> {
        let first = self.values.as_mut_ptr();
        ViewMut(self.block(first), PhantomData)
    }

    pub fn clear(&mut self) {
        self.values.fill(0.0);
    }
}

impl Block {
    #[inline(always)]
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "rows outside the matrix");
        assert!(columns.start <= columns.end && columns.end <= self.columns, "columns outside the matrix");
        assert!(columns.start.is_multiple_of(LINE), "a block starts with a strip");
        Self { first: self.at(rows.start, columns.start), rows: rows.len(), columns: columns.len(), ..self }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> *mut f32 {
        self.first.wrapping_add(column / LINE * self.stride + row * LINE + column % LINE)
    }

    #[inline(always)]
    fn strip(self, strip: usize) -> *mut [f32] {
        assert!(strip < self.columns.div_ceil(LINE), "a strip outside the matrix");
        std::ptr::slice_from_raw_parts_mut(self.first.wrapping_add(strip * self.stride), self.rows * LINE)
    }
}

impl<'a> View<'a> {
    /// # Safety
    /// The block must be live, and written by nobody, for `'a`.
    pub(super) unsafe fn new(block: Block) -> Self {
        Self(block, PhantomData)
    }

    #[inline(always)]
    pub fn rows(self) -> usize {
        self.0.rows
    }

    #[inline(always)]
    pub fn columns(self) -> usize {
        self.0.columns
    }

    #[inline(always)]
    pub fn strips(self) -> usize {
        self.0.columns.div_ceil(LINE)
    }

    #[inline(always)]
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self(self.0.part(rows, columns), PhantomData)
    }

    #[inline(always)]
    pub fn top(self, rows: usize) -> Self {
        self.part(0..rows, 0..self.0.columns)
    }

    /// A line for each row.
    #[inline(always)]
    pub fn strip(self, strip: usize) -> &'a [f32] {
        // SAFETY: `Block::strip` stays inside the block, which is borrowed for `'a`.
        unsafe { &*self.0.strip(strip) }
    }

    #[inline(always)]
    pub fn get(self, row: usize, column: usize) -> f32 {
        self.strip(column / LINE)[row * LINE + column % LINE]
    }
}

impl ViewMut<'_> {
    /// # Safety
    /// The block must be live, and used by nobody else, for the view's lifetime.
    pub(super) unsafe fn new(block: Block) -> Self {
        Self(block, PhantomData)
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View(self.0, PhantomData)
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut(self.0, PhantomData)
    }

    #[inline(always)]
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self(self.0.part(rows, columns), PhantomData)
    }

    #[inline(always)]
    pub fn top(self, rows: usize) -> Self {
        let columns = self.0.columns;
        self.part(0..rows, 0..columns)
    }

    /// A line for each row.
    #[inline(always)]
    pub fn strip(&mut self, strip: usize) -> &mut [f32] {
        // SAFETY: `Block::strip` stays inside the block, which `self` holds exclusively.
        unsafe { &mut *self.0.strip(strip) }
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: f32) {
        self.strip(column / LINE)[row * LINE + column % LINE] = value;
    }
}
