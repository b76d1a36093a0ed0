//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::result;

use super::{Gpu, graph};
use crate::error::{Error, Result};

/// A device pointer that borrows its buffer.
#[derive(Clone, Copy)]
pub struct Address<'a>(pub(super) u64, Option<&'a Arc<Allocation>>);

impl<'a> Address<'a> {
    pub const NULL: Self = Self(0, None);

    pub(super) fn allocation(self) -> Option<&'a Arc<Allocation>> {
        self.1
    }

    /// The pointer, for a call that is being queued. A graph that records the call keeps the memory.
    pub(super) fn for_queued_call(self) -> u64 {
        graph::retain(|| self.1.cloned());
        self.0
    }

    /// Queues a copy of so many bytes from this card or another.
    pub fn copy_from(self, source: Self, bytes: usize, stream: &Gpu) -> Result<()> {
        // SAFETY: both addresses are on a device, so a wrong length leaves the host whole.
        Ok(unsafe {
            result::memcpy_dtod_async(self.for_queued_call(), source.for_queued_call(), bytes, stream.bind()?)
        }?)
    }

    pub fn raw(self) -> RawAddress {
        RawAddress(self.0)
    }
}

impl PartialEq for Address<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// A pointer for cuBLASLt. The buffer must outlive the products that use it.
#[derive(Clone, Copy)]
pub struct RawAddress(pub(super) u64);

/// Freed when the last buffer, launch or graph that uses it is dropped.
pub(super) struct Allocation {
    gpu: Gpu,
    start: u64,
    /// What the pointers that are stored in this memory point into.
    _pointees: Vec<Arc<Allocation>>,
}

/// Clones share the memory.
#[derive(Clone)]
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<T>,
}

impl Buffer<u64> {
    /// An array of pointers, which keeps their buffers alive.
    pub fn of_addresses(gpu: &Gpu, addresses: &[Address]) -> Result<Self> {
        let pointees = addresses.iter().filter_map(|address| address.1.cloned()).collect();
        let buffer = Self::allocate(gpu, addresses.len(), pointees)?;
        buffer.upload(&Vec::from_iter(addresses.iter().map(|address| address.0)))?;
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    pub fn zeroed(gpu: &Gpu, len: usize) -> Result<Self> {
        Self::allocate(gpu, len, Vec::new())
    }

    fn allocate(gpu: &Gpu, len: usize, pointees: Vec<Arc<Allocation>>) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: a context is current, and the memory is cleared before it can be read.
        let start = unsafe { result::malloc_sync(bytes_of::<T>(len)?) }?;
        let allocation = Arc::new(Allocation { gpu: gpu.clone(), start, _pointees: pointees });
        let buffer = Self { allocation, len, element: PhantomData };
        buffer.clear()?;
        Ok(buffer)
    }

    fn gpu(&self) -> &Gpu {
        &self.allocation.gpu
    }

    fn start(&self) -> u64 {
        self.address().for_queued_call()
    }

    pub fn from_slice(gpu: &Gpu, values: &[T]) -> Result<Self> {
        let buffer = Self::zeroed(gpu, values.len())?;
        buffer.upload(values)?;
        Ok(buffer)
    }

    pub fn address(&self) -> Address<'_> {
        self.at(0)
    }

    pub fn at(&self, index: usize) -> Address<'_> {
        assert!(index <= self.len);
        Address(self.allocation.start + (index * size_of::<T>()) as u64, Some(&self.allocation))
    }

    pub fn clear(&self) -> Result<()> {
        self.fill_bytes(0)
    }

    pub fn fill_bytes(&self, byte: u8) -> Result<()> {
        // SAFETY: the range is this buffer's own.
        Ok(unsafe { result::memset_d8_async(self.start(), byte, self.len * size_of::<T>(), self.gpu().bind()?) }?)
    }

    /// Queues a copy that fills the buffer from as long a one, on this card or another.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        assert!(self.len <= source.len);
        self.address().copy_from(source.address(), self.len * size_of::<T>(), self.gpu())
    }

    /// Fills the start of the buffer, and waits.
    pub fn upload(&self, values: &[T]) -> Result<()> {
        assert!(values.len() <= self.len);
        // SAFETY: the values fit, and stay borrowed until the copy has ended.
        unsafe { result::memcpy_htod_async(self.start(), values, self.gpu().bind()?) }?;
        self.gpu().wait()
    }

    /// Reads the start of the buffer after all earlier work, and waits.
    pub fn download(&self, values: &mut [T]) -> Result<()> {
        assert!(values.len() <= self.len);
        // SAFETY: the buffer is long enough, any bytes are a valid `T`, and the values stay
        // borrowed until the copy has ended.
        unsafe { result::memcpy_dtoh_async(values, self.start(), self.gpu().bind()?) }?;
        self.gpu().wait()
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
        unsafe { result::memcpy_htod_async(self.start(), values, self.gpu().bind()?) }?;
        let outcome = then();
        self.gpu().wait()?;
        outcome
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: the memory is this allocation's own, and the stream is done with it.
            let _ = unsafe { result::free_sync(self.start) };
        }
    }
}

/// The driver refuses an empty allocation, so this is at least 1.
pub(super) fn bytes_of<T>(len: usize) -> Result<usize> {
    let too_large = || Error::Failed(format!("{len} values cannot fit in memory; use a smaller batch or network"));
    Ok(len.checked_mul(size_of::<T>()).ok_or_else(too_large)?.max(1))
}
