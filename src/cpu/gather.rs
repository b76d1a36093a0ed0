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
    // SAFETY: each lane's pair lies inside `values`.
    unsafe { load::<S, 2>(simd, values.as_ptr().cast(), at.min(S::u32s::splat(simd, last as u32))) }
}

/// `values[at]` in each lane. Places are clamped.
#[inline(always)]
pub fn words<S: Simd>(simd: S, values: &[u32], at: S::u32s) -> S::u32s {
    let last = values.len().checked_sub(1).expect("there is a value").min(i32::MAX as usize);
    // SAFETY: each lane's word lies inside `values`.
    unsafe { load::<S, 4>(simd, values.as_ptr().cast(), at.min(S::u32s::splat(simd, last as u32))) }
}

/// # Safety
/// In each lane, four bytes must be readable `STEP * at` bytes after `start`.
#[inline(always)]
unsafe fn load<S: Simd, const STEP: i32>(simd: S, start: *const u8, at: S::u32s) -> S::u32s {
    let at = at.as_slice();
    match simd.level() {
        // SAFETY: the level proves the instruction and 16 lanes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            let found = _mm512_i32gather_epi32::<STEP>(_mm512_loadu_si512(at.as_ptr().cast()), start.cast());
            S::u32s::from_slice(simd, &transmute::<__m512i, [u32; 16]>(found))
        },
        // SAFETY: as above, with 8 lanes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            let found = _mm256_i32gather_epi32::<STEP>(start.cast(), _mm256_loadu_si256(at.as_ptr().cast()));
            S::u32s::from_slice(simd, &transmute::<__m256i, [u32; 8]>(found))
        },
        // SAFETY: the caller vouches for the memory.
        _ => S::u32s::from_fn(simd, |lane| unsafe {
            start.add(STEP as usize * at[lane] as usize).cast::<u32>().read_unaligned()
        }),
    }
}
