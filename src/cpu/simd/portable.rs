//! Vectors as arrays, which the compiler maps to whatever every CPU of the target has.

use std::array::from_fn;

use super::{LINE, Simd, Square};

#[derive(Debug, Clone, Copy)]
pub struct Portable<const LANES: usize>;

/// Defines each primitive by what it does to one lane.
macro_rules! by_lane {
    ($($name:ident($first:ident $(, $rest:ident)*) => $lane:expr;)*) => {$(
        // Sixteen lanes serve only the tests, which would take long to build with them inlined.
        #[cfg_attr(not(test), inline(always))]
        #[cfg_attr(test, inline)]
        fn $name(self, $first: [f32; LANES] $(, $rest: [f32; LANES])*) -> [f32; LANES] {
            let mut result = $first;
            for (lane, slot) in result.iter_mut().enumerate() {
                let $first = $first[lane];
                $(let $rest = $rest[lane];)*
                *slot = $lane;
            }
            result
        }
    )*};
}

impl<const LANES: usize> Simd for Portable<LANES> {
    type Vector = [f32; LANES];
    const LANES: usize = LANES;
    const REGISTERS: usize = if LANES == LINE || cfg!(target_arch = "aarch64") { 32 } else { 16 };

    #[inline]
    fn enter<R>(self, job: impl FnOnce() -> R) -> R {
        job()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; LANES] {
        [value; LANES]
    }

    by_lane! {
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        // Without the instruction, a fused multiply-add is a slow library call.
        mul_add(a, b, c) => if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c };
        abs(a) => a.abs();
        min(a, b) => if a < b { a } else { b };
        max(a, b) => if a > b { a } else { b };
        zero_where_less(a, b, value) => if a < b { 0.0 } else { value };
        shift_to_exponent(a) => f32::from_bits(a.to_bits() << 23);
    }

    #[inline]
    fn totals(self, vectors: [[f32; LANES]; 4]) -> [f32; 4] {
        vectors.map(|vector| vector.iter().sum())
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
