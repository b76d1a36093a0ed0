//! Floats that start on a cache line.

use std::ops::{Deref, DerefMut};

/// Floats in a cache line, and in the widest vector.
pub const LINE: usize = 16;

/// Cores fetch lines in pairs, so buffers of different threads must not share a pair.
const PAIR: usize = 2 * LINE;

#[derive(Debug)]
pub struct Buffer {
    storage: Vec<f32>,
    start: usize,
    length: usize,
}

impl Buffer {
    pub fn zeros(length: usize) -> Self {
        let storage = vec![0.0; length + 2 * PAIR];
        let start = PAIR - storage.as_ptr().addr() / size_of::<f32>() % PAIR;
        Self { storage, start, length }
    }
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

/// Asks for `values` to be brought into this core's second-level cache.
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
