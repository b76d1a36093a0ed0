//! Sums of absolute differences (SAD) of bytes, at eight neighbouring offsets in one instruction.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;
#[cfg(target_arch = "x86_64")]
use std::mem::transmute;

use fearless_simd::Level;
use fearless_simd::prelude::*;

/// Whether [`sliding`] is one instruction. Elsewhere it is slower than a plain loop over a whole block.
pub fn is_native(level: Level) -> bool {
    super::lanes::name(level) != "portable"
}

/// Each 16 bytes of `four` must repeat four bytes. Each 16 of `window` give 8 sums: the `i`th compares those four
/// with the window's from `i` on, or from `i + 4` on if `SHIFTED`.
#[inline(always)]
pub fn sliding<S: Simd, const SHIFTED: bool>(simd: S, four: S::u8s, window: S::u8s) -> S::u16s {
    let (four, window) = (four.as_slice(), window.as_slice());
    match simd.level() {
        // SAFETY: the level proves AVX-512BW, and that its vectors have 64 bytes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => unsafe {
            let (a, b) = (_mm512_loadu_si512(four.as_ptr().cast()), _mm512_loadu_si512(window.as_ptr().cast()));
            let sums = if SHIFTED { _mm512_dbsad_epu8::<0xe9>(a, b) } else { _mm512_dbsad_epu8::<0x94>(a, b) };
            S::u16s::from_slice(simd, &transmute::<__m512i, [u16; 32]>(sums))
        },
        // SAFETY: the level proves AVX2, and that its vectors have 32 bytes.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => unsafe {
            let (a, b) = (_mm256_loadu_si256(window.as_ptr().cast()), _mm256_loadu_si256(four.as_ptr().cast()));
            let sums = if SHIFTED { _mm256_mpsadbw_epu8::<0x24>(a, b) } else { _mm256_mpsadbw_epu8::<0>(a, b) };
            S::u16s::from_slice(simd, &transmute::<__m256i, [u16; 16]>(sums))
        },
        _ => S::u16s::from_fn(simd, |lane| {
            let (four, window) = (&four[lane / 8 * 16..][..4], &window[lane / 8 * 16 + lane % 8..]);
            four.iter().zip(&window[4 * usize::from(SHIFTED)..]).map(|(&a, &b)| u16::from(a.abs_diff(b))).sum()
        }),
    }
}
