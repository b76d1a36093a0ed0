//! Vector primitives in float64, on the instruction sets of [`Simd`](super::Simd) and under the same rules.

use super::Portable;

pub trait Simd64: Copy {
    type Vector: Copy;
    /// Divides 8.
    const LANES: usize;
    const REGISTERS: usize;

    /// The first `LANES` values of `from`.
    fn load(self, from: &[f64]) -> Self::Vector;
    fn store(self, to: &mut [f64], value: Self::Vector);
    fn splat(self, value: f64) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`, rounded once where the hardware can.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn abs(self, a: Self::Vector) -> Self::Vector;
    /// The smaller, or `b` if either is NaN.
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The larger, or `b` if either is NaN.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `value` where `a > b`, and zero elsewhere.
    fn where_greater(self, a: Self::Vector, b: Self::Vector, value: Self::Vector) -> Self::Vector;
    /// Moves each lane's lowest bits into the place of the exponent.
    fn shift_to_exponent(self, a: Self::Vector) -> Self::Vector;
    /// The sum of each vector's lanes.
    fn totals(self, vectors: [Self::Vector; 4]) -> [f64; 4];
}

/// Defines each primitive on a pair, by what it does to one half.
macro_rules! by_half {
    ($half:ty, |$this:ident| $($name:ident($($argument:ident),*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: [$half; 2]),*) -> [$half; 2] {
            let $this = self;
            [{ $(let $argument = $argument[0];)* $body }, { $(let $argument = $argument[1];)* $body }]
        }
    )*};
}

impl Simd64 for Portable {
    type Vector = [f64; 2];
    const LANES: usize = 2;
    const REGISTERS: usize = <Self as super::Simd>::REGISTERS;

    #[inline(always)]
    fn load(self, from: &[f64]) -> [f64; 2] {
        [from[0], from[1]]
    }

    #[inline(always)]
    fn store(self, to: &mut [f64], value: [f64; 2]) {
        [to[0], to[1]] = value;
    }

    #[inline(always)]
    fn splat(self, value: f64) -> [f64; 2] {
        [value; 2]
    }

    by_half! {
        f64, |_this|
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        mul_add(a, b, c) => if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c };
        abs(a) => a.abs();
        min(a, b) => if a < b { a } else { b };
        max(a, b) => if a > b { a } else { b };
        where_greater(a, b, value) => if a > b { value } else { 0.0 };
        shift_to_exponent(a) => f64::from_bits(a.to_bits() << 52);
    }

    #[inline(always)]
    fn totals(self, vectors: [[f64; 2]; 4]) -> [f64; 4] {
        vectors.map(|[low, high]| low + high)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::super::x86::{Avx2, Avx512};
    use super::Simd64;

    macro_rules! primitives {
        ($load:ident, $store:ident, $splat:ident; $($name:ident($($argument:ident),*) => $body:expr;)*) => {
            #[inline(always)]
            fn load(self, from: &[f64]) -> Self::Vector {
                // SAFETY: `self` proves the features, and the slice is cut to the values read.
                unsafe { $load(from[..Self::LANES].as_ptr()) }
            }

            #[inline(always)]
            fn store(self, to: &mut [f64], value: Self::Vector) {
                // SAFETY: `self` proves the features, and the slice is cut to the values written.
                unsafe { $store(to[..Self::LANES].as_mut_ptr(), value) }
            }

            #[inline(always)]
            fn splat(self, value: f64) -> Self::Vector {
                // SAFETY: `self` proves the features.
                unsafe { $splat(value) }
            }

            $(
                #[inline(always)]
                fn $name(self, $($argument: Self::Vector),*) -> Self::Vector {
                    // SAFETY: `self` proves the features, and only registers are touched.
                    unsafe { $body }
                }
            )*
        };
    }

    impl Simd64 for Avx2 {
        type Vector = __m256d;
        const LANES: usize = 4;
        const REGISTERS: usize = 16;

        primitives! {
            _mm256_loadu_pd, _mm256_storeu_pd, _mm256_set1_pd;
            add(a, b) => _mm256_add_pd(a, b);
            sub(a, b) => _mm256_sub_pd(a, b);
            mul(a, b) => _mm256_mul_pd(a, b);
            div(a, b) => _mm256_div_pd(a, b);
            mul_add(a, b, c) => _mm256_fmadd_pd(a, b, c);
            abs(a) => _mm256_andnot_pd(_mm256_set1_pd(-0.0), a);
            min(a, b) => _mm256_min_pd(a, b);
            max(a, b) => _mm256_max_pd(a, b);
            where_greater(a, b, value) => _mm256_and_pd(_mm256_cmp_pd::<_CMP_GT_OQ>(a, b), value);
            shift_to_exponent(a) => _mm256_castsi256_pd(_mm256_slli_epi64::<52>(_mm256_castpd_si256(a)));
        }

        #[inline(always)]
        fn totals(self, [a, b, c, d]: [__m256d; 4]) -> [f64; 4] {
            // SAFETY: `self` proves the features, and four values have the layout of `__m256d`.
            unsafe {
                let (ab, cd) = (_mm256_hadd_pd(a, b), _mm256_hadd_pd(c, d));
                let crossed = _mm256_permute2f128_pd::<0x21>(ab, cd);
                std::mem::transmute(_mm256_add_pd(_mm256_blend_pd::<0b1100>(ab, cd), crossed))
            }
        }
    }

    impl Simd64 for Avx512 {
        type Vector = __m512d;
        const LANES: usize = 8;
        const REGISTERS: usize = 32;

        primitives! {
            _mm512_loadu_pd, _mm512_storeu_pd, _mm512_set1_pd;
            add(a, b) => _mm512_add_pd(a, b);
            sub(a, b) => _mm512_sub_pd(a, b);
            mul(a, b) => _mm512_mul_pd(a, b);
            div(a, b) => _mm512_div_pd(a, b);
            mul_add(a, b, c) => _mm512_fmadd_pd(a, b, c);
            abs(a) => _mm512_abs_pd(a);
            min(a, b) => _mm512_min_pd(a, b);
            max(a, b) => _mm512_max_pd(a, b);
            where_greater(a, b, value) => _mm512_maskz_mov_pd(_mm512_cmp_pd_mask::<_CMP_GT_OQ>(a, b), value);
            shift_to_exponent(a) => _mm512_castsi512_pd(_mm512_slli_epi64::<52>(_mm512_castpd_si512(a)));
        }

        #[inline(always)]
        fn totals(self, [a, b, c, d]: [__m512d; 4]) -> [f64; 4] {
            // SAFETY: `self` proves the features, and four values have the layout of `__m256d`.
            unsafe {
                let ab = _mm512_add_pd(_mm512_unpacklo_pd(a, b), _mm512_unpackhi_pd(a, b));
                let cd = _mm512_add_pd(_mm512_unpacklo_pd(c, d), _mm512_unpackhi_pd(c, d));
                // Quarters hold ab, ab, cd, cd.
                let all = _mm512_add_pd(_mm512_shuffle_f64x2::<0x44>(ab, cd), _mm512_shuffle_f64x2::<0xee>(ab, cd));
                let sorted = _mm512_shuffle_f64x2::<0xd8>(all, all);
                std::mem::transmute(_mm256_add_pd(_mm512_castpd512_pd256(sorted), _mm512_extractf64x4_pd::<1>(sorted)))
            }
        }
    }

    #[cfg(test)]
    impl Simd64 for super::super::doubled::Doubled {
        type Vector = [__m256d; 2];
        const LANES: usize = 8;
        const REGISTERS: usize = 32;

        #[inline(always)]
        fn load(self, from: &[f64]) -> Self::Vector {
            [self.0.load(from), self.0.load(&from[4..])]
        }

        #[inline(always)]
        fn store(self, to: &mut [f64], [low, high]: Self::Vector) {
            self.0.store(to, low);
            self.0.store(&mut to[4..], high);
        }

        #[inline(always)]
        fn splat(self, value: f64) -> Self::Vector {
            [self.0.splat(value); 2]
        }

        by_half! {
            __m256d, |this|
            add(a, b) => this.0.add(a, b);
            sub(a, b) => this.0.sub(a, b);
            mul(a, b) => this.0.mul(a, b);
            div(a, b) => this.0.div(a, b);
            mul_add(a, b, c) => this.0.mul_add(a, b, c);
            abs(a) => this.0.abs(a);
            min(a, b) => this.0.min(a, b);
            max(a, b) => this.0.max(a, b);
            where_greater(a, b, value) => this.0.where_greater(a, b, value);
            shift_to_exponent(a) => this.0.shift_to_exponent(a);
        }

        #[inline(always)]
        fn totals(self, vectors: [Self::Vector; 4]) -> [f64; 4] {
            self.0.totals(vectors.map(|[low, high]| self.0.add(low, high)))
        }
    }
}
