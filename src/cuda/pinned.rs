//! Page-locked host memory, for fast transfers and for those that overlap other work.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::{NonNull, null, null_mut};

use bytemuck::Pod;
use cudarc::driver::{result, sys};

use super::memory::bytes_of;
use super::{Address, Gpu};
use crate::error::Result;

/// Host memory that the card reaches directly, several times faster than a `Vec`.
///
/// Reading it first waits for the streams that have downloads to it, and writing for those with uploads too.
pub struct Pinned<T> {
    gpu: Gpu,
    values: NonNull<[T]>,
    uploading: RefCell<Vec<Gpu>>,
    downloading: RefCell<Vec<Gpu>>,
}

/// Some `columns` of `rows` rows, which are `pitch` values apart on both sides of a copy.
#[derive(Clone)]
pub struct Region {
    pub columns: Range<usize>,
    pub rows: usize,
    pub pitch: usize,
}

impl From<Range<usize>> for Region {
    fn from(columns: Range<usize>) -> Self {
        Self { pitch: columns.end, columns, rows: 1 }
    }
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
        let (values, (uploading, downloading)) =
            (NonNull::slice_from_raw_parts(start, values.len()), Default::default());
        Ok(Self { gpu: gpu.clone(), values, uploading, downloading })
    }

    /// `to` is where the region's first value goes.
    pub fn enqueue_upload(&self, region: impl Into<Region>, to: Address, stream: &Gpu) -> Result<()> {
        self.enqueue(region.into(), to, stream, true)
    }

    /// `from` is where the region's first value is.
    pub fn enqueue_download(&mut self, region: impl Into<Region>, from: Address, stream: &Gpu) -> Result<()> {
        self.enqueue(region.into(), from, stream, false)
    }

    fn enqueue(
        &self,
        Region { columns, rows, pitch }: Region,
        on_card: Address,
        stream: &Gpu,
        is_up: bool,
    ) -> Result<()> {
        if columns.is_empty() || rows == 0 {
            return Ok(());
        }
        let end = (rows - 1).checked_mul(pitch).and_then(|last| last.checked_add(columns.end));
        assert!(columns.end <= pitch && end.is_some_and(|end| end <= self.values.len()));
        let mut pending = if is_up { &self.uploading } else { &self.downloading }.borrow_mut();
        if !pending.iter().any(|known| known.is_same_stream(stream)) {
            pending.push(stream.clone());
        }
        let on_host = self.values.as_ptr().cast::<T>().wrapping_add(columns.start).addr() as u64;
        let (from, to) = if is_up { (on_host, on_card.0) } else { (on_card.0, on_host) };
        let [bytes, pitch] = [columns.len(), pitch].map(|count| count * size_of::<T>());
        let anywhere = sys::CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        let copy = sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: anywhere,
            srcHost: null(),
            srcDevice: from,
            srcArray: null_mut(),
            srcPitch: pitch,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: anywhere,
            dstHost: null_mut(),
            dstDevice: to,
            dstArray: null_mut(),
            dstPitch: pitch,
            WidthInBytes: bytes,
            Height: rows,
        };
        let stream = stream.bind()?;
        // SAFETY: the region is inside this memory, which the host reaches again only after waiting for the stream.
        let queued = unsafe {
            if rows == 1 { sys::cuMemcpyAsync(to, from, bytes, stream) } else { sys::cuMemcpy2DAsync_v2(&copy, stream) }
        };
        Ok(queued.result()?)
    }
}

/// A stream that has failed copies nothing more, and its error comes again at the next call.
fn wait_for(streams: &RefCell<Vec<Gpu>>) {
    streams.borrow_mut().drain(..).for_each(|stream| drop(stream.wait()));
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        wait_for(&self.downloading);
        // SAFETY: the memory is initialised and owned by `self`, and no copy is writing to it.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        [&self.uploading, &self.downloading].into_iter().for_each(wait_for);
        // SAFETY: the memory is initialised and owned by `self`, and no copy is under way.
        unsafe { self.values.as_mut() }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        [&self.uploading, &self.downloading].into_iter().for_each(wait_for);
        if self.gpu.wait().is_ok() {
            // SAFETY: the memory came from `malloc_host`, and no copy is under way.
            let _ = unsafe { result::free_host(self.values.as_ptr().cast()) };
        }
    }
}
