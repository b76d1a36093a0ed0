//! Times work on the card itself, so that the transfers around it need no extra wait.

use std::time::Duration;

use cudarc::driver::{result, sys};

use super::Gpu;
use crate::error::{Error, Result};

type ElapsedTime = unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> sys::CUresult;

pub struct Stopwatch {
    gpu: Gpu,
    events: [sys::CUevent; 2],
    elapsed_time: ElapsedTime,
}

impl Stopwatch {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: the driver is loaded for good, and this is the symbol's signature. cudarc's own
        // binding is to a later version of the call, which drivers before CUDA 12.8 lack.
        let symbol = unsafe { sys::culib().get::<ElapsedTime>(b"cuEventElapsedTime".as_slice()) };
        let elapsed_time = *symbol.map_err(|error| Error::Unavailable(format!("{error}; update the NVIDIA driver")))?;
        let event = || result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT);
        Ok(Self { gpu: gpu.clone(), events: [event()?, event()?], elapsed_time })
    }

    /// Marks the stream before and after what `enqueue` puts on it.
    pub fn around(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        self.around_on(&self.gpu, enqueue)
    }

    /// The same on another stream of the card.
    pub fn around_on(&self, stream: &Gpu, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        let mark = |event| Ok::<_, Error>(unsafe { result::event::record(event, stream.bind()?) }?);
        mark(self.events[0])?;
        enqueue()?;
        mark(self.events[1])
    }

    /// The time between the marks, once the stream has been waited for.
    pub fn elapsed(&self) -> Result<Duration> {
        let mut milliseconds = 0.0;
        // SAFETY: the events are alive, and the call writes one float.
        unsafe { (self.elapsed_time)(&mut milliseconds, self.events[0], self.events[1]) }.result()?;
        Ok(Duration::from_secs_f64(f64::from(milliseconds) / 1e3))
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            for event in self.events {
                // SAFETY: each event is destroyed only here.
                let _ = unsafe { result::event::destroy(event) };
            }
        }
    }
}
