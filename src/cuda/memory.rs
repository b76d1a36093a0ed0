//! Device memory, and page-locked host memory for fast transfers.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::result;

use super::Gpu;
use crate::error::{Error, Result};

/// A place in device memory, as kernels take it. The buffer must outlive the launches that use it.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Address(pub(super) u64);

pub struct Buffer<T> {
    gpu: Gpu,
    start: u64,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(gpu: &Gpu, len: usize) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: a context is current, and the memory is cleared before it can be read.
        let start = unsafe { result::malloc_sync(bytes_of::<T>(len)?) }?;
        let buffer = Self { gpu: gpu.clone(), start, len, element: PhantomData };
        buffer.clear()?;
        Ok(buffer)
    }

    pub fn from_slice(gpu: &Gpu, values: &[T]) -> Result<Self> {
        let buffer = Self::zeroed(gpu, values.len())?;
        buffer.upload(values)?;
        Ok(buffer)
    }

    pub fn address(&self) -> Address {
        self.at(0)
    }

    pub fn at(&self, index: usize) -> Address {
        assert!(index <= self.len);
        Address(self.start + (index * size_of::<T>()) as u64)
    }

    pub fn clear(&self) -> Result<()> {
        // SAFETY: the range is this buffer's own.
        Ok(unsafe { result::memset_d8_async(self.start, 0, self.len * size_of::<T>(), self.gpu.bind()?) }?)
    }

    /// Queues a copy that fills the buffer from as long a one, on this card or another.
    pub fn copy_from(&self, source: Address) -> Result<()> {
        // SAFETY: the range is this buffer's own. A source that is too short fails the stream, and leaves the host whole.
        Ok(unsafe { result::memcpy_dtod_async(self.start, source.0, self.len * size_of::<T>(), self.gpu.bind()?) }?)
    }

    /// Fills the start of the buffer, and waits.
    pub fn upload(&self, values: &[T]) -> Result<()> {
        assert!(values.len() <= self.len);
        // SAFETY: the values fit, and stay borrowed until the copy has ended.
        unsafe { result::memcpy_htod_async(self.start, values, self.gpu.bind()?) }?;
        self.gpu.wait()
    }

    /// Reads the start of the buffer after all earlier work, and waits.
    pub fn download(&self, values: &mut [T]) -> Result<()> {
        assert!(values.len() <= self.len);
        // SAFETY: the buffer is long enough, any bytes are a valid `T`, and the values stay
        // borrowed until the copy has ended.
        unsafe { result::memcpy_dtoh_async(values, self.start, self.gpu.bind()?) }?;
        self.gpu.wait()
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len];
        self.download(&mut values)?;
        Ok(values)
    }

    /// Starts an upload and runs `then` at once, so that the work it queues follows with no gap.
    pub fn upload_then<R>(&self, values: &[T], then: impl FnOnce() -> Result<R>) -> Result<R> {
        assert!(values.len() <= self.len);
        // SAFETY: the values fit, and stay borrowed until the wait below.
        unsafe { result::memcpy_htod_async(self.start, values, self.gpu.bind()?) }?;
        let outcome = then();
        self.gpu.wait()?;
        outcome
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: the memory is this buffer's own, and the stream is done with it.
            let _ = unsafe { result::free_sync(self.start) };
        }
    }
}

/// Host memory that the card reaches directly, several times faster than a `Vec`.
pub struct Pinned<T> {
    gpu: Gpu,
    values: NonNull<[T]>,
}

impl<T: Pod> Pinned<T> {
    pub fn from_slice(gpu: &Gpu, values: &[T]) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: a context is current. The allocation is aligned to a page and as long as
        // `values`, which fill it before it can be read.
        let start = unsafe {
            let start = result::malloc_host(bytes_of::<T>(values.len())?, 0)?.cast::<T>();
            start.copy_from_nonoverlapping(values.as_ptr(), values.len());
            NonNull::new_unchecked(start)
        };
        Ok(Self { gpu: gpu.clone(), values: NonNull::slice_from_raw_parts(start, values.len()) })
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the memory is initialised and owned by `self`.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the memory is initialised and owned by `self`.
        unsafe { self.values.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: the memory came from `malloc_host`, and no copy is under way.
            let _ = unsafe { result::free_host(self.values.as_ptr().cast()) };
        }
    }
}

/// The driver refuses an empty allocation, so this is at least 1.
fn bytes_of<T>(len: usize) -> Result<usize> {
    let too_large = || Error::Failed(format!("{len} values cannot fit in memory; use a smaller batch or network"));
    Ok(len.checked_mul(size_of::<T>()).ok_or_else(too_large)?.max(1))
}
