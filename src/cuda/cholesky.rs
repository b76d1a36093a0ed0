//! Gram matrices and positive definite systems in float64, through cuBLAS and cuSOLVER.

use std::ffi::{c_int, c_void};

use cudarc::driver::sys::CUstream;
use libloading::Library;

use super::libraries::{function, of_toolkit};
use super::{Buffer, Gpu, start_up};
use crate::error::{Error, Result};

const LOWER: c_int = 0;

type Raw = *mut c_void;
type Number = *const f64;

/// A library's state on one stream.
struct Handle {
    raw: Raw,
    library: &'static Library,
    destroy: unsafe extern "C" fn(Raw) -> c_int,
}

impl Handle {
    /// `names` are of the functions that create it, set its stream and destroy it.
    fn new(gpu: &Gpu, library: &'static Library, names: [&str; 3]) -> Result<Self> {
        let (stream, mut raw) = (gpu.bind()?, std::ptr::null_mut());
        // SAFETY: both libraries declare these signatures, and a context is current.
        unsafe {
            let destroy = function(library, names[2])?;
            check(names[0], function::<unsafe extern "C" fn(*mut Raw) -> c_int>(library, names[0])?(&mut raw))?;
            let handle = Self { raw, library, destroy };
            check(names[1], function::<unsafe extern "C" fn(Raw, CUstream) -> c_int>(library, names[1])?(raw, stream))?;
            Ok(handle)
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed only here.
        unsafe { (self.destroy)(self.raw) };
    }
}

/// Calls a function of the handle's library. The handle comes first among its arguments.
macro_rules! call {
    ($handle:expr, $name:literal $(, $argument:expr => $kind:ty)*) => {
        function::<unsafe extern "C" fn(Raw $(, $kind)*) -> c_int>($handle.library, $name)
            .and_then(|found| check($name, found($handle.raw $(, $argument)*)))
    };
}

fn check(name: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::Failed(format!("{name} failed with status {status}"))) }
}

/// A symmetric matrix of which one triangle is kept, and what solves systems with it.
pub struct Cholesky {
    /// First, since freeing it waits for the stream.
    pub matrix: Buffer<f64>,
    workspace: Buffer<f64>,
    status: Buffer<i32>,
    blas: Handle,
    solver: Handle,
    sizes: [c_int; 2],
    gpu: Gpu,
}

impl Cholesky {
    pub fn new(gpu: &Gpu, side: usize) -> Result<Self> {
        let (blas, solver) = start_up::once("cuSOLVER", || -> Result<_> {
            let blas = Handle::new(
                gpu,
                of_toolkit("cublas", 0)?,
                ["cublasCreate_v2", "cublasSetStream_v2", "cublasDestroy_v2"],
            )?;
            Ok((
                blas,
                Handle::new(
                    gpu,
                    of_toolkit("cusolver", 1)?,
                    ["cusolverDnCreate", "cusolverDnSetStream", "cusolverDnDestroy"],
                )?,
            ))
        })?;
        let (matrix, side, mut room) = (Buffer::zeroed(gpu, side * side)?, side as c_int, 0);
        // SAFETY: this is the signature of cusolverDn.h, and the call writes one integer.
        unsafe {
            call!(solver, "cusolverDnDpotrf_bufferSize", LOWER => c_int, side => c_int, matrix.address().0 => u64,
                side => c_int, &mut room => *mut c_int)
        }?;
        let (workspace, status) = (Buffer::zeroed(gpu, room as usize)?, Buffer::zeroed(gpu, 1)?);
        Ok(Self { matrix, workspace, status, blas, solver, sizes: [side, room], gpu: gpu.clone() })
    }

    /// Adds `rows × rowsᵀ` to the matrix. There are as many rows as its side, each of that `length`.
    pub fn enqueue_add_gram(&self, rows: &Buffer<f64>, length: usize) -> Result<()> {
        self.gpu.bind()?;
        let (side, one) = (self.sizes[0], 1.0);
        // SAFETY: this is the signature of cublas_api.h. The scalars are read before the call returns, and the
        // addresses are on the device.
        unsafe {
            call!(self.blas, "cublasDsyrk_v2", LOWER => c_int, 1 => c_int, side => c_int, length as c_int => c_int,
                &one => Number, rows.address().0 => u64, length as c_int => c_int, &one => Number,
                self.matrix.address().0 => u64, side => c_int)
        }
    }

    /// Factors the matrix in place, and turns the right-hand side into the solution.
    pub fn enqueue_solve(&self, vector: &Buffer<f64>) -> Result<()> {
        self.gpu.bind()?;
        let ([side, room], matrix) = (self.sizes, self.matrix.address().0);
        // SAFETY: these are the signatures of cusolverDn.h and cublas_api.h, and the addresses are on the device.
        unsafe {
            call!(self.solver, "cusolverDnDpotrf", LOWER => c_int, side => c_int, matrix => u64, side => c_int,
                self.workspace.address().0 => u64, room => c_int, self.status.address().0 => u64)?;
            [0, 1].into_iter().try_for_each(|is_transposed| {
                call!(self.blas, "cublasDtrsv_v2", LOWER => c_int, is_transposed => c_int, 0 => c_int, side => c_int,
                    matrix => u64, side => c_int, vector.address().0 => u64, 1 => c_int)
            })
        }
    }
}
