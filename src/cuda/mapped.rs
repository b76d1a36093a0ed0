//! A few numbers that a kernel writes straight into host memory, sooner than a copy and a wait would bring them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::time::{Duration, Instant};

use cudarc::driver::{result, sys};

use super::{Gpu, Launch};
use crate::error::Result;

/// A NaN that no arithmetic makes.
const EMPTY: u64 = 0x7ff0_0000_0000_0001;
/// After this long the driver does the waiting, since only it can tell that a kernel failed.
const SPIN: Duration = Duration::from_millis(2);

pub struct MappedResults<const N: usize> {
    gpu: Gpu,
    slots: *const [AtomicU64; N],
    address: u64,
}

impl<const N: usize> MappedResults<N> {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.bind()?;
        // SAFETY: a context is current. The memory is aligned to a page, and is cleared before it is shared.
        unsafe {
            let start = result::malloc_host(size_of::<[u64; N]>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            start.cast::<u64>().write_bytes(0, N);
            let mut results = Self { gpu: gpu.clone(), slots: start.cast(), address: 0 };
            sys::cuMemHostGetDevicePointer_v2(&mut results.address, start, 0).result()?;
            Ok(results)
        }
    }

    /// For the launch that is given to [`Self::receive`].
    pub fn argument(&self) -> u64 {
        self.address
    }

    /// Queues a launch whose kernel writes each number once, and waits for them.
    pub fn receive(&self, launch: &Launch) -> Result<[f64; N]> {
        // SAFETY: the memory is initialised and owned by `self`, and atomics allow for the card's writes.
        let slots = unsafe { &*self.slots };
        slots.iter().for_each(|slot| slot.store(EMPTY, SeqCst));
        launch.enqueue()?;
        let clock = Instant::now();
        while slots.iter().any(|slot| slot.load(Acquire) == EMPTY) {
            if clock.elapsed() > SPIN {
                self.gpu.wait()?;
                break;
            }
            std::hint::spin_loop();
        }
        Ok(slots.each_ref().map(|slot| f64::from_bits(slot.load(Acquire))))
    }
}

impl<const N: usize> Drop for MappedResults<N> {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: the memory came from `malloc_host`, and no kernel is running.
            let _ = unsafe { result::free_host(self.slots.cast_mut().cast()) };
        }
    }
}
