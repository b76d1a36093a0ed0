//! Sums across cards, through NCCL. cudarc does not look for it under the name that it is installed by.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUstream;

use super::{Address, Gpu, libraries};
use crate::error::{Error, Result};

const FLOAT: c_int = 7;
const SUM: c_int = 0;
/// The first version whose calls a graph can record: 2.9.0.
const OLDEST: c_int = 20_900;
/// How long cards may take beyond their work. Connecting them takes seconds.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(*mut c_void);

// SAFETY: NCCL lets any thread use a communicator, if only one does at a time.
unsafe impl Send for Handle {}

struct Calls {
    version: c_int,
    init_all: unsafe extern "C" fn(*mut Handle, c_int, *const c_int) -> c_int,
    all_reduce: unsafe extern "C" fn(u64, u64, usize, c_int, c_int, Handle, CUstream) -> c_int,
    async_error: unsafe extern "C" fn(Handle, *mut c_int) -> c_int,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    abort: unsafe extern "C" fn(Handle) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Calls {
    fn load() -> Option<Self> {
        let library = Box::leak(Box::new(libraries::open("libnccl.so.2")?));
        let mut version = 0;
        // SAFETY: these are the signatures of nccl.h, a device address is as wide as a pointer, and the
        // library is never closed. The first call writes one integer.
        unsafe {
            library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("ncclGetVersion").ok()?(&mut version);
            Some(Self {
                version,
                init_all: *library.get("ncclCommInitAll").ok()?,
                all_reduce: *library.get("ncclAllReduce").ok()?,
                async_error: *library.get("ncclCommGetAsyncError").ok()?,
                destroy: *library.get("ncclCommDestroy").ok()?,
                abort: *library.get("ncclCommAbort").ok()?,
                describe: *library.get("ncclGetErrorString").ok()?,
            })
        }
    }

    fn get() -> Result<&'static Self> {
        static CALLS: OnceLock<Option<Calls>> = OnceLock::new();
        CALLS.get_or_init(Self::load).as_ref().filter(|calls| calls.version >= OLDEST).ok_or_else(|| {
            Error::Unavailable(
                "NCCL 2.9 or later was not found (libnccl.so.2); run `pip install nvidia-nccl-cu13`, or \
                 `nvidia-nccl-cu12` with a driver for CUDA 12"
                    .into(),
            )
        })
    }

    fn check(&self, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: NCCL returns a static C string for any code.
        let text = unsafe { CStr::from_ptr((self.describe)(code)) }.to_string_lossy();
        Err(Error::Failed(format!("NCCL: {text}; set NCCL_DEBUG=WARN to see why")))
    }
}

/// One card's end of a group. Graphs that recorded its sums must be dropped before it.
pub struct Communicator {
    calls: &'static Calls,
    /// `None` once it has been aborted.
    handle: Option<Handle>,
    /// Set when any member has failed, since the others would wait for it for ever.
    is_broken: Arc<AtomicBool>,
}

impl Communicator {
    /// One for each card. The cards must all differ.
    pub fn group(cards: &[usize]) -> Result<Vec<Self>> {
        let (calls, is_broken) = (Calls::get()?, Arc::default());
        let indices = Vec::from_iter(cards.iter().map(|&card| card as c_int));
        let (sender, receiver) = mpsc::channel();
        let connect = move || {
            let mut handles = vec![Handle(std::ptr::null_mut()); indices.len()];
            // SAFETY: both arrays have an entry for each card.
            let code = unsafe { (calls.init_all)(handles.as_mut_ptr(), indices.len() as c_int, indices.as_ptr()) };
            sender.send(calls.check(code).map(|()| handles)).ok();
        };
        thread::Builder::new().spawn(connect).map_err(|error| Error::no_threads(1, error))?;
        let handles = receiver.recv_timeout(PATIENCE).map_err(|_| hung(PATIENCE))??;
        let member = |handle| Self { calls, handle: Some(handle), is_broken: Arc::clone(&is_broken) };
        Ok(handles.into_iter().map(member).collect())
    }

    pub fn version(&self) -> String {
        let number = self.calls.version;
        format!("{}.{}.{}", number / 10_000, number / 100 % 100, number % 100)
    }

    /// Every member must queue this, and each then gets the same sum of all their `count` floats.
    pub fn enqueue_sum(&self, gpu: &Gpu, own: Address, sum: Address, count: usize) -> Result<()> {
        let handle = self.handle.ok_or_else(|| Error::Failed("NCCL: another card failed".into()))?;
        let (own, sum) = (own.for_queued_call(), sum.for_queued_call());
        // SAFETY: the communicator and the stream are alive, and both addresses are on the device.
        self.calls.check(unsafe { (self.calls.all_reduce)(own, sum, count, FLOAT, SUM, handle, gpu.bind()?) })
    }

    /// Queues work that may hold sums, and waits for it. `longest` is the most that the work itself could take. If
    /// another member fails this gives up with no error of its own, so that the caller reports the cause.
    pub fn run<T>(&mut self, gpu: &Gpu, longest: Duration, enqueue: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let has_ended = || Ok(gpu.is_idle()? || self.is_broken.load(Ordering::Relaxed));
        let outcome =
            enqueue(self).and_then(|made| wait(PATIENCE + longest, has_ended, || self.health()).map(|()| made));
        if self.is_broken.fetch_or(outcome.is_err(), Ordering::Relaxed) || outcome.is_err() {
            self.abort();
        }
        outcome
    }

    /// Graphs that hold its sums must then not be queued.
    pub fn is_aborted(&self) -> bool {
        self.handle.is_none()
    }

    fn health(&self) -> Result<()> {
        let (Some(handle), mut code) = (self.handle, 0) else { return Ok(()) };
        // SAFETY: the communicator is alive, and the call writes one integer.
        self.calls.check(unsafe { (self.calls.async_error)(handle, &mut code) })?;
        self.calls.check(code)
    }

    /// Ends the kernels that wait for other cards. The call itself returns only when the graphs are gone.
    fn abort(&mut self) {
        if let (Some(handle), calls) = (self.handle.take(), self.calls) {
            // SAFETY: the handle was taken, so nothing else uses it.
            let abort = move |handle: Handle| unsafe { (calls.abort)(handle) };
            drop(thread::Builder::new().spawn(move || abort(handle)));
        }
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            // SAFETY: the communicator is destroyed only here.
            unsafe { (self.calls.destroy)(handle) };
        }
    }
}

fn wait(limit: Duration, has_ended: impl Fn() -> Result<bool>, health: impl Fn() -> Result<()>) -> Result<()> {
    let clock = Instant::now();
    while !has_ended()? {
        health()?;
        if clock.elapsed() > limit {
            return Err(hung(limit));
        }
        thread::yield_now();
    }
    Ok(())
}

fn hung(limit: Duration) -> Error {
    Error::Failed(format!(
        "NCCL: the cards did not answer each other in {} s, as happens where PCIe cards cannot reach each other's memory; \
         set NCCL_P2P_DISABLE=1, or turn off the IOMMU and ACS in the firmware",
        limit.as_secs()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_with_the_work_an_error_or_the_remedy_for_a_hang() {
        let lost = Error::Failed("lost".into());
        assert_eq!(wait(Duration::ZERO, || Ok(true), || Ok(())), Ok(()));
        assert_eq!(wait(Duration::MAX, || Ok(false), || Err(lost.clone())), Err(lost.clone()));
        assert!(wait(Duration::ZERO, || Ok(false), || Ok(())).unwrap_err().to_string().contains("NCCL_P2P_DISABLE=1"));
    }
}
