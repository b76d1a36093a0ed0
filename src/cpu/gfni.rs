//! The GFNI instruction that multiplies every byte of a vector by an 8×8 matrix of bits.

use fearless_simd::Level;
use fearless_simd::prelude::*;

/// A value is proof that this CPU has GFNI.
#[derive(Debug, Clone, Copy)]
pub struct Gfni(());

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::*;

    impl Gfni {
        /// `None` also if the level is too narrow for [`Self::affine`].
        pub fn detect(level: Level) -> Option<Self> {
            (level.as_avx2().is_some() && is_x86_feature_detected!("gfni")).then_some(Self(()))
        }

        /// Bit `i` of each result is the parity of its byte masked by byte `7 - i` of `matrix`.
        #[inline(always)]
        pub fn affine<S: Simd>(self, simd: S, bytes: S::u8s, matrix: u64) -> S::u8s {
            let bytes = bytes.as_slice().as_ptr();
            match simd.level() {
                // SAFETY: this level includes GFNI, and its vectors have 64 bytes.
                Level::Avx512(_) => unsafe {
                    let (bytes, matrix) = (_mm512_loadu_si512(bytes.cast()), _mm512_set1_epi64(matrix as i64));
                    let product: [u8; 64] = transmute(_mm512_gf2p8affine_epi64_epi8::<0>(bytes, matrix));
                    S::u8s::from_slice(simd, &product)
                },
                // SAFETY: the level proves AVX2 and vectors of 32 bytes, and `self` proves GFNI.
                Level::Avx2(_) => unsafe {
                    let (bytes, matrix) = (_mm256_loadu_si256(bytes.cast()), _mm256_set1_epi64x(matrix as i64));
                    let product: [u8; 32] = transmute(affine_256(bytes, matrix));
                    S::u8s::from_slice(simd, &product)
                },
                _ => unreachable!("`detect` refuses this level"),
            }
        }
    }

    /// The intrinsic would not be inlined into code that is compiled for AVX2 alone.
    ///
    /// # Safety
    /// The CPU must have GFNI.
    #[inline]
    #[target_feature(enable = "avx")]
    unsafe fn affine_256(bytes: __m256i, matrix: __m256i) -> __m256i {
        let product;
        // SAFETY: the caller vouches for the instruction, which touches only these registers.
        unsafe {
            asm!(
                "vgf2p8affineqb {}, {}, {}, 0",
                lateout(ymm_reg) product, in(ymm_reg) bytes, in(ymm_reg) matrix,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        product
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Gfni {
    pub fn detect(_: Level) -> Option<Self> {
        None
    }

    pub fn affine<S: Simd>(self, _: S, _: S::u8s, _: u64) -> S::u8s {
        unreachable!("`detect` gives no value")
    }
}
