//! Products of 16-bit integers, summed in pairs.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;

#[cfg(target_arch = "x86_64")]
use fearless_simd::Level;
use fearless_simd::prelude::*;

/// Each lane of `a` and `b` holds two signed halves. Adds the product of the low ones and that of the high ones.
#[inline(always)]
pub fn add_pairs<S: Simd>(simd: S, sums: S::i32s, a: S::i32s, b: S::i32s) -> S::i32s {
    match simd.level() {
        // SAFETY: the level proves AVX-512 VNNI, and that its vectors have 16 lanes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            let (sums, a, b) = (sums.as_slice().as_ptr(), a.as_slice().as_ptr(), b.as_slice().as_ptr());
            let (a, b) = (_mm512_loadu_si512(a.cast()), _mm512_loadu_si512(b.cast()));
            let sums = _mm512_dpwssd_epi32(_mm512_loadu_si512(sums.cast()), a, b);
            S::i32s::from_slice(simd, &transmute::<__m512i, [i32; 16]>(sums))
        },
        // SAFETY: the level proves AVX2, and that its vectors have 8 lanes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            let (a, b) = (a.as_slice().as_ptr(), b.as_slice().as_ptr());
            let products = _mm256_madd_epi16(_mm256_loadu_si256(a.cast()), _mm256_loadu_si256(b.cast()));
            sums + S::i32s::from_slice(simd, &transmute::<__m256i, [i32; 8]>(products))
        },
        _ => sums + (a >> 16) * (b >> 16) + (a << 16 >> 16) * (b << 16 >> 16),
    }
}
