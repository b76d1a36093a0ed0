//! One lifting step: each row gains or loses a filtered mean of the two rows around it, taken along a slanted line.

/// A block of these rows and columns has one direction. That is 16×16 before the rows are split.
pub const BLOCK_ROWS: usize = 8;
pub const BLOCK_COLUMNS: usize = 16;
/// In quarter pixels to a row, and in the order that wins ties.
pub const DIRECTIONS: [i8; 9] = [0, -1, 1, -2, 2, -3, 3, -4, 4];
/// The interpolation at each quarter, in 64ths. The fourth tap is at the pixel itself.
pub const TAPS: [[i32; 8]; 4] = [
    [0, 0, 0, 64, 0, 0, 0, 0],
    [-1, 4, -10, 58, 17, -5, 1, 0],
    [-1, 4, -11, 40, 40, -11, 4, -1],
    [0, 1, -5, 17, 58, -10, 4, -1],
];

#[derive(Clone, Copy)]
pub struct Step {
    /// The row above, relative to the one that is lifted.
    pub above: isize,
    pub rounding: i32,
    pub shift: u32,
    pub sign: i32,
}

impl Step {
    /// Odd rows from even ones, leaving the high band.
    pub const PREDICT: Self = Self { above: 0, rounding: 0, shift: 7, sign: -1 };
    /// Even rows from the high band, leaving the low band.
    pub const UPDATE: Self = Self { above: -1, rounding: 128, shift: 8, sign: 1 };

    pub fn undone(self) -> Self {
        Self { sign: -self.sign, ..self }
    }
}

#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub values: &'a [i16],
    pub pitch: usize,
    pub rows: usize,
    pub columns: usize,
}

impl<'a> Plane<'a> {
    pub fn dense(values: &'a [i16], columns: usize) -> Self {
        Self { values, pitch: columns, rows: values.len() / columns, columns }
    }

    /// The even or the odd rows.
    pub fn every_other(self, first: usize) -> Self {
        Self { values: &self.values[first * self.pitch..], pitch: 2 * self.pitch, rows: self.rows / 2, ..self }
    }

    /// Rows past either end repeat the last one.
    #[inline(always)]
    pub fn row(self, row: isize) -> &'a [i16] {
        &self.values[row.clamp(0, self.rows as isize - 1) as usize * self.pitch..][..self.columns]
    }
}

/// One row of blocks.
pub struct Band<'a> {
    pub step: Step,
    /// The rows that are interpolated, and those that are lifted.
    pub source: Plane<'a>,
    pub base: Plane<'a>,
    pub top: isize,
    /// Whether to choose the directions, which are otherwise given.
    pub chooses: bool,
    pub directions: &'a mut [i8],
    /// Values wrap at 16 bits, which the inverse undoes exactly.
    pub lifted: &'a mut [i16],
}
