//! Integer SIMD comes from `fearless_simd`. This adds what it lacks: our cap on the instruction set, streaming
//! stores and prefetches.
//!
//! Everything between `dispatch!` and a vector operation must be `#[inline(always)]`.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256i, __m512i, _mm_sfence, _mm256_stream_si256, _mm512_stream_si512};

pub use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::buffer::prefetch_line;
use crate::error::Result;

/// One core's hardware prefetcher stops at each page, and alone reaches only part of the memory's rate.
const PREFETCH_BYTES: usize = 4096;

/// Like `fearless_simd::dispatch!`, with one copy of the body for all x86 levels below AVX2 and not two.
macro_rules! dispatch {
    (@ $token:expr, $simd:pat => $body:expr) => {{
        let token = $token;
        let $simd = token;
        fearless_simd::Simd::vectorize(token, #[inline(always)] || $body)
    }};
    ($level:expr, $simd:pat => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $level {
            fearless_simd::Level::Avx512(token) => dispatch!(@ token, $simd => $body),
            fearless_simd::Level::Avx2(token) => dispatch!(@ token, $simd => $body),
            other => dispatch!(@ other.as_sse2().expect("SSE2 is part of x86-64"), $simd => $body),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($level, $simd => $body);
        result
    }};
}
pub(crate) use dispatch;

/// The widest level that this CPU has and `REPRO_SIMD` allows.
pub fn chosen() -> Result<Level> {
    let (cap, levels) = (super::Level::chosen()?.name(), present());
    let is_capped = std::env::var_os(super::simd::CAP).is_some_and(|cap| !cap.is_empty());
    let capped = levels.iter().find(|&&level| is_capped && name(level) == cap);
    Ok(*capped.unwrap_or(&levels[levels.len() - 1]))
}

/// This CPU's levels, from the narrowest.
pub fn present() -> Vec<Level> {
    let (baseline, widest) = (Level::baseline(), Level::new());
    #[cfg(target_arch = "x86_64")]
    let mut levels = Vec::from_iter([baseline].into_iter().chain(widest.as_avx2().map(Level::Avx2)).chain([widest]));
    #[cfg(not(target_arch = "x86_64"))]
    let mut levels = vec![baseline, widest];
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

pub fn name(level: Level) -> &'static str {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "avx512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "avx2",
        _ => "portable",
    }
}

/// The vector that starts at `bytes[at]`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, bytes: &[u8], at: usize) -> S::u8s {
    S::u8s::from_slice(simd, &bytes[at..at + S::u8s::LEN])
}

/// Asks for the cache line at `bytes[at]`, which may lie past the end.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    prefetch_line(bytes.as_ptr().wrapping_add(at));
}

/// For a loop that reads forwards and has reached `bytes[at]`.
#[inline(always)]
pub fn prefetch_ahead(bytes: &[u8], at: usize) {
    prefetch(bytes, at + PREFETCH_BYTES);
}

/// Output that is written once and not read soon. Aligned vectors bypass the caches, which saves reading their lines.
pub struct Stream<'a>(&'a mut [u8]);

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self(bytes)
    }

    /// Stores as much of `vector` as fits from `at` on.
    #[inline(always)]
    pub fn store<S: Simd>(&mut self, simd: S, at: usize, vector: S::u8s) {
        let Some(to) = self.0.get_mut(at..at + S::u8s::LEN) else {
            let rest = self.0.get_mut(at..).unwrap_or_default();
            // A copy, so that only this rare path takes the vector out of its register.
            return copy_start(rest, { vector }.as_slice());
        };
        match simd.level() {
            // SAFETY: the level proves the instruction, the slice is aligned and as long as the vector,
            // and `drop` fences before anything can read it.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) if to.as_ptr().cast::<__m512i>().is_aligned() => unsafe {
                _mm512_stream_si512(
                    to.as_mut_ptr().cast(),
                    vector.as_slice().as_ptr().cast::<__m512i>().read_unaligned(),
                );
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) if to.as_ptr().cast::<__m256i>().is_aligned() => unsafe {
                _mm256_stream_si256(
                    to.as_mut_ptr().cast(),
                    vector.as_slice().as_ptr().cast::<__m256i>().read_unaligned(),
                );
            },
            _ => vector.store_slice(to),
        }
    }
}

#[cold]
fn copy_start(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(&from[..to.len()]);
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64.
        unsafe {
            _mm_sfence();
        }
    }
}
