//! Loads from a different place in each lane.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;

#[cfg(target_arch = "x86_64")]
use fearless_simd::Level;
use fearless_simd::prelude::*;

/// In each lane, `values[at]` in the low half and the value after it in the high half. Places are clamped.
#[inline(always)]
pub fn pairs<S: Simd>(simd: S, values: &[u16], at: S::u32s) -> S::u32s {
    let last = values.len().checked_sub(2).expect("there is a pair").min(i32::MAX as usize);
    let at = at.min(S::u32s::splat(simd, last as u32));
    match simd.level() {
        // SAFETY: the level proves the instruction and 16 lanes, and each lane's pair lies inside `values`.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            let found =
                _mm512_i32gather_epi32::<2>(_mm512_loadu_si512(at.as_slice().as_ptr().cast()), values.as_ptr().cast());
            S::u32s::from_slice(simd, &transmute::<__m512i, [u32; 16]>(found))
        },
        // SAFETY: as above, with 8 lanes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            let found =
                _mm256_i32gather_epi32::<2>(values.as_ptr().cast(), _mm256_loadu_si256(at.as_slice().as_ptr().cast()));
            S::u32s::from_slice(simd, &transmute::<__m256i, [u32; 8]>(found))
        },
        _ => S::u32s::from_fn(simd, |lane| {
            let at = at.as_slice()[lane] as usize;
            u32::from(values[at]) | u32::from(values[at + 1]) << 16
        }),
    }
}
