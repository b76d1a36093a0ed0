//! Fourier transforms of complex floats, through cuFFT.

use std::ffi::c_int;

use cudarc::driver::sys::CUstream;

use super::{Address, Gpu, libraries, start_up};
use crate::error::{Error, Result};

const COMPLEX_TO_COMPLEX: c_int = 0x29;

#[derive(Clone, Copy)]
pub enum Direction {
    Forward = -1,
    /// It does not divide by the length.
    Inverse = 1,
}

type Sides = *const c_int;
type Plan =
    unsafe extern "C" fn(*mut c_int, c_int, Sides, Sides, c_int, c_int, Sides, c_int, c_int, c_int, c_int) -> c_int;

/// A batch of transforms, in place, on one stream.
pub struct Fft {
    gpu: Gpu,
    plan: c_int,
    execute: unsafe extern "C" fn(c_int, u64, u64, c_int) -> c_int,
    destroy: unsafe extern "C" fn(c_int) -> c_int,
}

impl Fft {
    /// Each of `count` transforms has `length` values that are `stride` apart, and starts `spacing` after the last.
    pub fn new(gpu: &Gpu, [length, stride]: [usize; 2], [count, spacing]: [usize; 2]) -> Result<Self> {
        let library = start_up::once("cuFFT", || libraries::of_toolkit("cufft", 1))?;
        let ([length, stride, count, spacing], stream, mut plan) =
            ([length, stride, count, spacing].map(|value| value as c_int), gpu.bind()?, 0);
        // SAFETY: these are the signatures of cufft.h, and a device address is as wide as a pointer. A context is
        // current, and a plan of one dimension reads one integer from each list.
        unsafe {
            let create: Plan = libraries::function(library, "cufftPlanMany")?;
            let set_stream: unsafe extern "C" fn(c_int, CUstream) -> c_int =
                libraries::function(library, "cufftSetStream")?;
            let (execute, destroy) =
                (libraries::function(library, "cufftExecC2C")?, libraries::function(library, "cufftDestroy")?);
            let sides = &raw const length;
            check(create(
                &mut plan,
                1,
                sides,
                sides,
                stride,
                spacing,
                sides,
                stride,
                spacing,
                COMPLEX_TO_COMPLEX,
                count,
            ))?;
            let fft = Self { gpu: gpu.clone(), plan, execute, destroy };
            check(set_stream(plan, stream)).map(|()| fft)
        }
    }

    pub fn enqueue(&self, values: Address, direction: Direction) -> Result<()> {
        self.gpu.bind()?;
        // SAFETY: the plan is alive, and the address is on the device.
        check(unsafe { (self.execute)(self.plan, values.0, values.0, direction as c_int) })
    }
}

fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        2 => Err(Error::Failed("cuFFT ran out of memory; use a smaller input, or free the GPU's memory".into())),
        _ => Err(Error::Failed(format!("cuFFT failed with status {status}"))),
    }
}

impl Drop for Fft {
    fn drop(&mut self) {
        if self.gpu.wait().is_ok() {
            // SAFETY: the plan is destroyed only here, and is not running.
            unsafe { (self.destroy)(self.plan) };
        }
    }
}
