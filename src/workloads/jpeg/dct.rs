//! Colour conversion and the DCT in libjpeg's integer arithmetic, for one value or a vector of them.

use std::ops::{Add, Mul, Shr, Sub};

pub trait Number:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Add<i32, Output = Self>
    + Mul<i32, Output = Self>
    + Shr<u32, Output = Self>
{
}

impl<T> Number for T where
    T: Copy + Add<Output = T> + Sub<Output = T> + Add<i32, Output = T> + Mul<i32, Output = T> + Shr<u32, Output = T>
{
}

/// Y, Cb or Cr, less 128.
#[inline(always)]
pub fn component<T: Number>(which: usize, [red, green, blue]: [T; 3]) -> T {
    let [r, g, b, rounding] =
        [[19595, 38470, 7471, 32768 - (128 << 16)], [-11059, -21709, 32768, 32767], [32768, -27439, -5329, 32767]]
            [which];
    (red * r + green * g + blue * b + rounding) >> 16
}

/// Loeffler's factorisation, along rows and then columns. The result is 8 times too large.
#[inline(always)]
pub fn transform<T: Number>(block: &mut [T; 64]) {
    for row in 0..8 {
        pass::<T, 1>(&mut block[8 * row..]);
    }
    for column in 0..8 {
        pass::<T, 8>(&mut block[column..]);
    }
}

/// The first pass keeps two bits of fraction.
#[inline(always)]
fn pass<T: Number, const STEP: usize>(values: &mut [T]) {
    let x = |at: usize| values[at * STEP];
    let (a0, a1, a2, a3) = (x(0) + x(7), x(1) + x(6), x(2) + x(5), x(3) + x(4));
    let (t7, t6, t5, t4) = (x(0) - x(7), x(1) - x(6), x(2) - x(5), x(3) - x(4));
    let (e0, e1, e2, e3) = (a0 + a3, a1 + a2, a1 - a2, a0 - a3);
    let (z, z5) = ((e2 + e3) * 4433, (t4 + t5 + t6 + t7) * 9633);
    let (z1, z2, z3, z4) = ((t4 + t7) * -7373, (t5 + t6) * -20995, z5 - (t4 + t6) * 16069, z5 - (t5 + t7) * 3196);
    for (at, sum) in [(0, e0 + e1), (4, e0 - e1)] {
        values[at * STEP] = if STEP == 1 { sum * 4 } else { (sum + 2) >> 2 };
    }
    let (odd, shift) = (
        [t7 * 12299 + z1 + z4, t6 * 25172 + z2 + z3, t5 * 16819 + z2 + z4, t4 * 2446 + z1 + z3],
        if STEP == 1 { 11 } else { 15 },
    );
    for (at, sum) in [(1, odd[0]), (2, z + e3 * 6270), (3, odd[1]), (5, odd[2]), (6, z - e2 * 15137), (7, odd[3])] {
        values[at * STEP] = (sum + (1 << (shift - 1))) >> shift;
    }
}
