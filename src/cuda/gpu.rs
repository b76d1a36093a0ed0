//! An open handle on a card.

use std::ffi::CStr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{CudaContext, CudaEvent, CudaStream, result};

use super::{Card, libraries, start_up};
use crate::error::{Error, Result};
use crate::target::Precision;

/// Why no program could use CUDA here, if that is so.
pub fn absence() -> Option<Error> {
    libraries::driver().err()
}

/// Does only what every CUDA program must. The context lasts until the process ends.
pub fn create_context(index: usize) -> Result<()> {
    find(index)?;
    std::mem::forget(CudaContext::new(index)?);
    Ok(())
}

/// The card's place on the bus, by which NVML knows it whatever `CUDA_VISIBLE_DEVICES` says.
pub(super) fn bus_id(index: usize) -> Option<String> {
    let (device, mut text) = (find(index).ok()?, [0u8; 32]);
    // SAFETY: the call writes at most the given length.
    unsafe { sys::cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), text.len() as i32, device) }.result().ok()?;
    Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned())
}

pub(super) fn find(index: usize) -> Result<sys::CUdevice> {
    libraries::driver()?;
    let count = result::device::get_count()? as usize;
    if index >= count {
        return Err(Error::Unavailable(format!(
            "there is no GPU {index}: this process sees {count}, numbered from 0; see `repro devices`"
        )));
    }
    Ok(result::device::get(index as i32)?)
}

/// A card's context and a stream of this handle's own. Clones share the stream.
#[derive(Clone)]
pub struct Gpu {
    stream: Arc<CudaStream>,
    card: Card,
}

impl Gpu {
    pub fn open(index: usize) -> Result<Self> {
        let card = Card::query(start_up::once("driver", || find(index))?)?;
        let card = Card::imitation().map_or(card, |[planned, _]| planned);
        if card.architecture < Card::OLDEST_ARCHITECTURE {
            return Err(Error::Unavailable(format!(
                "GPU {index} has compute capability {}; use a card of 7.5 (Turing) or later",
                card.capability()
            )));
        }
        start_up::once("NVRTC", libraries::nvrtc)?;
        let context = start_up::once(&format!("context {index}"), || CudaContext::new(index))?;
        Ok(Self { stream: context.new_stream()?, card })
    }

    /// Refuses a precision that the card lacks.
    pub fn open_for(index: usize, precision: Precision) -> Result<Self> {
        let gpu = Self::open(index)?;
        if precision == Precision::Tf32 && !gpu.card.has_tf32() {
            return Err(Error::Unavailable(format!(
                "GPU {index} has compute capability {}, and no TF32; use precision = \"fp32\"",
                gpu.card.capability()
            )));
        }
        Ok(gpu)
    }

    /// The same card with a stream of its own.
    pub fn another_stream(&self) -> Result<Self> {
        Ok(Self { stream: self.stream.context().new_stream()?, card: self.card })
    }

    pub fn card(&self) -> Card {
        self.card
    }

    pub fn l2_bytes(&self) -> Result<usize> {
        Ok(self.stream.context().attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize)
    }

    pub fn free_bytes(&self) -> Result<usize> {
        self.bind()?;
        Ok(result::mem_get_info()?.0)
    }

    /// Whether a kernel may start before the previous one ends. Graphs can record that from CUDA 12.3.
    pub(super) fn can_overlap(&self) -> bool {
        self.card.architecture >= 90 && libraries::driver().is_ok_and(|driver| driver.number >= 12_030)
    }

    /// Waits until everything on the stream is done.
    pub fn wait(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    /// The same for all of the card's streams.
    pub fn wait_for_all(&self) -> Result<()> {
        Ok(self.stream.context().synchronize()?)
    }

    pub(super) fn is_same_stream(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.stream, &other.stream)
    }

    pub(super) fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        match unsafe { sys::cuStreamQuery(self.bind()?) } {
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            other => Ok(other.result().map(|()| true)?),
        }
    }

    /// Makes the card's context current, as every driver call needs, and returns the stream.
    pub(super) fn bind(&self) -> Result<sys::CUstream> {
        self.stream.context().bind_to_thread()?;
        Ok(self.stream.cu_stream())
    }
}

/// Orders work across a card's streams. A graph that is being recorded follows it from one stream to the next.
pub struct Signal(CudaEvent);

impl Signal {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self(gpu.stream.context().new_event(None)?))
    }

    /// From now on it stands for the work that is on this stream so far.
    pub fn raise(&self, gpu: &Gpu) -> Result<()> {
        Ok(self.0.record(&gpu.stream)?)
    }

    /// Holds back the stream's later work until that has ended.
    pub fn hold(&self, gpu: &Gpu) -> Result<()> {
        Ok(gpu.stream.wait(&self.0)?)
    }
}
