//! Sixteen lanes from pairs of AVX2 vectors, so that AVX-512's tiles and layouts are tested without it.

use super::x86::Avx2;
use super::{Simd, Square};

#[derive(Debug, Clone, Copy)]
pub struct Doubled(pub Avx2);

macro_rules! by_half {
    ($($name:ident($($argument:ident),*);)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: Self::Vector),*) -> Self::Vector {
            (self.0.$name($($argument.0),*), self.0.$name($($argument.1),*))
        }
    )*};
}

impl Simd for Doubled {
    type Vector = (<Avx2 as Simd>::Vector, <Avx2 as Simd>::Vector);
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    #[inline(always)]
    fn enter<R>(self, job: impl FnOnce() -> R) -> R {
        self.0.enter(job)
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        (self.0.splat(value), self.0.splat(value))
    }

    by_half! {
        add(a, b);
        sub(a, b);
        mul(a, b);
        div(a, b);
        mul_add(a, b, c);
        abs(a);
        sqrt(a);
        min(a, b);
        max(a, b);
        zero_where_less(a, b, value);
        shift_to_exponent(a);
    }

    #[inline(always)]
    fn nonzero_lanes(self, a: Self::Vector) -> u32 {
        self.0.nonzero_lanes(a.0) | self.0.nonzero_lanes(a.1) << Avx2::LANES
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [Self::Vector; 4]) -> [f32; 4] {
        let s = self.0;
        s.totals([s.add(a.0, a.1), s.add(b.0, b.1), s.add(c.0, c.1), s.add(d.0, d.1)])
    }

    #[inline(always)]
    fn transpose(self, from: &Square, to: &mut Square) {
        self.0.transpose(from, to);
    }

    #[inline(always)]
    unsafe fn read(self, from: *const f32) -> Self::Vector {
        // SAFETY: the caller vouches for both halves.
        unsafe { (self.0.read(from), self.0.read(from.add(Avx2::LANES))) }
    }

    #[inline(always)]
    unsafe fn write(self, to: *mut f32, value: Self::Vector) {
        // SAFETY: the caller vouches for both halves.
        unsafe {
            self.0.write(to, value.0);
            self.0.write(to.add(Avx2::LANES), value.1);
        }
    }
}
