//! Vectors as arrays, which the compiler maps to whatever every CPU of the target has.

use std::array::from_fn;

use super::{LINE, Simd, Square};

const LANES: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct Portable;

/// Defines each primitive by what it does to one lane. A loop would be very slow in a debug build.
macro_rules! by_lane {
    ($($name:ident($($argument:ident),*) => $lane:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: [f32; LANES]),*) -> [f32; LANES] {
            #[inline(always)]
            fn lane($($argument: f32),*) -> f32 {
                $lane
            }
            [lane($($argument[0]),*), lane($($argument[1]),*), lane($($argument[2]),*), lane($($argument[3]),*)]
        }
    )*};
}

impl Simd for Portable {
    type Vector = [f32; LANES];
    const LANES: usize = LANES;
    const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 32 } else { 16 };

    #[inline]
    fn enter<R>(self, job: impl FnOnce() -> R) -> R {
        job()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; LANES] {
        [value; LANES]
    }

    #[inline(always)]
    fn nonzero_lanes(self, [a, b, c, d]: [f32; LANES]) -> u32 {
        u32::from(a != 0.0) | u32::from(b != 0.0) << 1 | u32::from(c != 0.0) << 2 | u32::from(d != 0.0) << 3
    }

    by_lane! {
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        // Without the instruction, a fused multiply-add is a slow library call.
        mul_add(a, b, c) => if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c };
        abs(a) => a.abs();
        sqrt(a) => a.sqrt();
        min(a, b) => if a < b { a } else { b };
        max(a, b) => if a > b { a } else { b };
        zero_where_less(a, b, value) => if a < b { 0.0 } else { value };
        shift_to_exponent(a) => f32::from_bits(a.to_bits() << 23);
    }

    #[inline]
    fn totals(self, vectors: [[f32; LANES]; 4]) -> [f32; 4] {
        vectors.map(|[a, b, c, d]| (a + c) + (b + d))
    }

    #[inline]
    fn transpose(self, from: &Square, to: &mut Square) {
        *to = from_fn(|at| from[at % LINE * LINE + at / LINE]);
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> [f32; LANES] {
        // SAFETY: the caller vouches for `LANES` floats, and an array is aligned as its floats are.
        unsafe { *from.cast() }
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32, value: [f32; LANES]) {
        // SAFETY: as for `read`.
        unsafe { *to.cast() = value }
    }
}
