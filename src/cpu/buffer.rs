//! Floats that start on a cache line.

use std::ops::{Deref, DerefMut};

/// Floats in a cache line, and in the widest vector.
pub const LINE: usize = 16;

/// Cores fetch lines in pairs, so buffers of different threads must not share a pair.
const PAIR: usize = 2 * LINE;

/// Floats in a page of 2 MiB.
const HUGE_PAGE: usize = 1 << 19;

/// Rounded up to an odd number of lines, so that runs of this length fall in different cache sets.
pub fn odd_lines(floats: usize) -> usize {
    (floats.div_ceil(LINE) | 1) * LINE
}

#[derive(Debug)]
pub struct Buffer {
    storage: Vec<f32>,
    start: usize,
    length: usize,
}

impl Buffer {
    pub fn zeros(length: usize) -> Self {
        let alignment = if length >= HUGE_PAGE { HUGE_PAGE } else { PAIR };
        let mut storage = vec![0.0; length + alignment + PAIR];
        let start = alignment - storage.as_ptr().addr() / size_of::<f32>() % alignment;
        prefer_huge_pages(&mut storage[start..][..length / HUGE_PAGE * HUGE_PAGE]);
        Self { storage, start, length }
    }
}

/// A product walks many strips at once, on more small pages than a core keeps the addresses of.
fn prefer_huge_pages(pages: &mut [f32]) {
    #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
    if !pages.is_empty() {
        const MADV_HUGEPAGE: i32 = 14;
        unsafe extern "C" {
            fn madvise(address: *mut std::ffi::c_void, bytes: usize, advice: i32) -> i32;
        }
        // SAFETY: the pages are ours, and this advice changes no contents. A refusal does no harm.
        unsafe { madvise(pages.as_mut_ptr().cast(), size_of_val(pages), MADV_HUGEPAGE) };
    }
    let _ = pages;
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..][..self.length]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..][..self.length]
    }
}

/// Asks for `values` to be brought into this core's L2.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    let (first, bytes) = (values.as_ptr().cast::<u8>(), size_of_val(values));
    for offset in (0..bytes + first.addr() % 64).step_by(64) {
        prefetch_line(first.wrapping_add(offset));
    }
}

#[inline(always)]
pub(super) fn prefetch_line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
