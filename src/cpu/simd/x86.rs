//! AVX2 with FMA, and AVX-512.

use std::arch::x86_64::*;

use super::{LINE, Simd, Square};

#[derive(Debug, Clone, Copy)]
pub struct Avx2(());

#[derive(Debug, Clone, Copy)]
pub struct Avx512(Avx2);

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        let present =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("popcnt");
        present.then_some(Self(()))
    }
}

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq");
        Avx2::detect().filter(|_| present).map(Self)
    }
}

/// Defines the primitives of an instruction set from its intrinsics.
macro_rules! primitives {
    ($features:literal, $read:ident, $write:ident, $splat:ident; $($name:ident($($argument:ident),*) => $body:expr;)*) => {
        #[inline(always)]
        fn enter<R>(self, job: impl FnOnce() -> R) -> R {
            #[target_feature(enable = $features)]
            fn enabled<R>(job: impl FnOnce() -> R) -> R {
                job()
            }
            // SAFETY: `self` exists only if `detect` found these features.
            unsafe { enabled(job) }
        }

        #[inline(always)]
        unsafe fn read(self, from: *const f32) -> Self::Vector {
            // SAFETY: `self` proves the features, and the caller vouches for the memory.
            unsafe { $read(from) }
        }

        #[inline(always)]
        unsafe fn write(self, to: *mut f32, value: Self::Vector) {
            // SAFETY: `self` proves the features, and the caller vouches for the memory.
            unsafe { $write(to, value) }
        }

        #[inline(always)]
        fn splat(self, value: f32) -> Self::Vector {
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

impl Simd for Avx2 {
    type Vector = __m256;
    const LANES: usize = 8;
    const REGISTERS: usize = 16;

    primitives! {
        "avx2,fma,popcnt", _mm256_loadu_ps, _mm256_storeu_ps, _mm256_set1_ps;
        add(a, b) => _mm256_add_ps(a, b);
        sub(a, b) => _mm256_sub_ps(a, b);
        mul(a, b) => _mm256_mul_ps(a, b);
        div(a, b) => _mm256_div_ps(a, b);
        mul_add(a, b, c) => _mm256_fmadd_ps(a, b, c);
        abs(a) => _mm256_andnot_ps(_mm256_set1_ps(-0.0), a);
        sqrt(a) => _mm256_sqrt_ps(a);
        min(a, b) => _mm256_min_ps(a, b);
        max(a, b) => _mm256_max_ps(a, b);
        zero_where_less(a, b, value) => _mm256_andnot_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(a, b), value);
        shift_to_exponent(a) => _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a)));
    }

    #[inline(always)]
    fn nonzero_lanes(self, a: __m256) -> u32 {
        // SAFETY: `self` proves the features, and only registers are touched.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_NEQ_UQ>(a, self.splat(0.0))) as u32 }
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m256; 4]) -> [f32; 4] {
        // SAFETY: `self` proves the features, and four floats have the layout of `__m128`.
        unsafe {
            let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            let all = _mm256_add_ps(_mm256_shuffle_ps::<0x44>(ab, cd), _mm256_shuffle_ps::<0xee>(ab, cd));
            std::mem::transmute(_mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps::<1>(all)))
        }
    }

    /// Transposes blocks of eight rows and four columns, with a row and the fourth after it in one vector.
    #[inline(always)]
    fn transpose(self, from: &Square, to: &mut Square) {
        for row in [0, 8] {
            for column in [0, 4, 8, 12] {
                let mut pairs = [self.splat(0.0); 4];
                for (down, pair) in pairs.iter_mut().enumerate() {
                    let low = &from[(row + down) * LINE + column..];
                    // SAFETY: `self` proves the features, and each slice is cut to the four floats read.
                    *pair = unsafe { _mm256_loadu2_m128(low[4 * LINE..][..4].as_ptr(), low[..4].as_ptr()) };
                }
                let [a, b, c, d] = pairs;
                // SAFETY: `self` proves the features, and only registers are touched.
                let transposed = unsafe {
                    let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                    let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                    [
                        _mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                        _mm256_shuffle_ps::<0xee>(ab_low, cd_low),
                        _mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                        _mm256_shuffle_ps::<0xee>(ab_high, cd_high),
                    ]
                };
                for (across, &vector) in transposed.iter().enumerate() {
                    self.store(&mut to[(column + across) * LINE + row..], vector);
                }
            }
        }
    }
}

impl Simd for Avx512 {
    type Vector = __m512;
    const LANES: usize = 16;
    const REGISTERS: usize = 32;

    primitives! {
        "avx2,fma,popcnt,avx512f,avx512vl,avx512bw,avx512dq", _mm512_loadu_ps, _mm512_storeu_ps, _mm512_set1_ps;
        add(a, b) => _mm512_add_ps(a, b);
        sub(a, b) => _mm512_sub_ps(a, b);
        mul(a, b) => _mm512_mul_ps(a, b);
        div(a, b) => _mm512_div_ps(a, b);
        mul_add(a, b, c) => _mm512_fmadd_ps(a, b, c);
        abs(a) => _mm512_abs_ps(a);
        // A step of Newton's method leaves the divider free, which the instruction would hold for 20 cycles.
        sqrt(a) => {
            let inverse = _mm512_rsqrt14_ps(a);
            let root = _mm512_mul_ps(a, inverse);
            // The error is taken as a share, since for a small `a` the difference itself would be denormal.
            let error = _mm512_fnmadd_ps(root, inverse, _mm512_set1_ps(1.0));
            _mm512_fmadd_ps(error, _mm512_mul_ps(root, _mm512_set1_ps(0.5)), root)
        };
        min(a, b) => _mm512_min_ps(a, b);
        max(a, b) => _mm512_max_ps(a, b);
        zero_where_less(a, b, value) => _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_NLT_UQ>(a, b), value);
        shift_to_exponent(a) => _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)));
    }

    #[inline(always)]
    fn nonzero_lanes(self, a: __m512) -> u32 {
        // SAFETY: `self` proves the features, and only registers are touched.
        unsafe { _mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(a, self.splat(0.0)).into() }
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m512; 4]) -> [f32; 4] {
        // SAFETY: `self` proves the features, and four floats have the layout of `__m128`.
        unsafe {
            let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
            let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
            let all = _mm512_add_ps(_mm512_shuffle_ps::<0x44>(ab, cd), _mm512_shuffle_ps::<0xee>(ab, cd));
            let half = _mm256_add_ps(_mm512_castps512_ps256(all), _mm512_extractf32x8_ps::<1>(all));
            std::mem::transmute(_mm_add_ps(_mm256_castps256_ps128(half), _mm256_extractf128_ps::<1>(half)))
        }
    }

    #[inline(always)]
    fn transpose(self, from: &Square, to: &mut Square) {
        self.0.transpose(from, to);
    }
}
