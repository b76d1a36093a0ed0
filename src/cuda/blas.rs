//! Matrix products through cuBLASLt, planned once so that a graph can record them.

use std::rc::Rc;

use cudarc::cublaslt::result::{self, CublasError};
use cudarc::cublaslt::sys::{
    self, cublasLtMatmulDescAttributes_t as Setting, cublasLtMatmulPreferenceAttributes_t as Wish,
};

use super::{Buffer, Gpu, RawAddress as Address, libraries, start_up};
use crate::error::{Error, Result};
use crate::target::Precision;

const WORKSPACE_BYTES: usize = 32 << 20;
const FLOAT: sys::cudaDataType = sys::cudaDataType::CUDA_R_32F;

impl From<CublasError> for Error {
    fn from(error: CublasError) -> Self {
        Self::Failed(format!("cuBLASLt: {:?}", error.0))
    }
}

/// Floats in row order, with no gaps between rows.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub address: Address,
    pub rows: usize,
    pub columns: usize,
    pub transposed: bool,
}

impl Matrix {
    pub fn new(address: Address, rows: usize, columns: usize) -> Self {
        Self { address, rows, columns, transposed: false }
    }

    pub fn transpose(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }
}

/// What is done to a product before it is stored. The bias has a value for each column, and is 16-byte aligned.
#[derive(Clone, Copy)]
pub enum Epilogue {
    None,
    Bias(Address),
    BiasRelu(Address),
}

/// A handle that cuBLASLt frees with `destroy`.
struct Owned<T: Copy> {
    raw: T,
    destroy: unsafe fn(T) -> Result<(), CublasError>,
}

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each handle is paired with its own destructor, which runs only here.
        let _ = unsafe { (self.destroy)(self.raw) };
    }
}

pub struct Blas {
    handle: Owned<sys::cublasLtHandle_t>,
    workspace: Buffer<u8>,
    precision: Precision,
    gpu: Gpu,
}

pub struct Product {
    description: Owned<sys::cublasLtMatmulDesc_t>,
    operands: [(Address, Owned<sys::cublasLtMatrixLayout_t>); 3],
    algorithm: sys::cublasLtMatmulAlgo_t,
    blas: Rc<Blas>,
}

impl Blas {
    pub fn new(gpu: &Gpu, precision: Precision) -> Result<Rc<Self>> {
        start_up::once("cuBLASLt", libraries::cublaslt)?;
        let workspace = Buffer::zeroed(gpu, WORKSPACE_BYTES)?;
        let handle =
            Owned { raw: start_up::once("cuBLASLt handle", result::create_handle)?, destroy: result::destroy_handle };
        Ok(Rc::new(Self { handle, workspace, precision, gpu: gpu.clone() }))
    }

    /// Plans `out = left × right`. The algorithm comes from cuBLASLt's rules and not from a timing,
    /// so that runs repeat bit for bit.
    pub fn plan(self: &Rc<Self>, left: Matrix, right: Matrix, out: Matrix, epilogue: Epilogue) -> Result<Product> {
        self.gpu.bind()?;
        // cuBLASLt thinks in columns, so it is asked for outᵀ = rightᵀ × leftᵀ.
        let (a, b) = (right, left);
        let description = self.describe(a, b, epilogue)?;
        let operand = |matrix: Matrix| {
            let raw =
                result::create_matrix_layout(FLOAT, matrix.columns as u64, matrix.rows as u64, matrix.columns as i64)?;
            Ok::<_, Error>((matrix.address, Owned { raw, destroy: result::destroy_matrix_layout }))
        };
        let operands = [operand(a)?, operand(b)?, operand(out)?];

        let wishes = Owned { raw: result::create_matmul_pref()?, destroy: result::destroy_matmul_pref };
        let wish = |wish, bytes: &[u8]| {
            // SAFETY: the handle is alive, and cuBLASLt reads `bytes.len()` bytes.
            unsafe { result::set_matmul_pref_attribute(wishes.raw, wish, bytes.as_ptr().cast(), bytes.len()) }
        };
        let alignment = |matrix: Matrix| (1u32 << matrix.address.0.trailing_zeros().min(8)).to_ne_bytes();
        wish(Wish::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &WORKSPACE_BYTES.to_ne_bytes())?;
        wish(Wish::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, &alignment(a))?;
        wish(Wish::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, &alignment(b))?;
        wish(Wish::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, &alignment(out))?;
        wish(Wish::CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, &alignment(out))?;

        let [a, b, out] = operands.each_ref().map(|(_, layout)| layout.raw);
        // SAFETY: every handle is alive.
        let found = start_up::once("cuBLASLt heuristics", || unsafe {
            result::get_matmul_algo_heuristic(self.handle.raw, description.raw, a, b, out, out, wishes.raw)
        })?;
        Ok(Product { description, operands, algorithm: found.algo, blas: self.clone() })
    }

    fn describe(&self, a: Matrix, b: Matrix, epilogue: Epilogue) -> Result<Owned<sys::cublasLtMatmulDesc_t>> {
        let arithmetic = match self.precision {
            Precision::Fp32 => sys::cublasComputeType_t::CUBLAS_COMPUTE_32F,
            Precision::Tf32 => sys::cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_TF32,
        };
        let description =
            Owned { raw: result::create_matmul_desc(arithmetic, FLOAT)?, destroy: result::destroy_matmul_desc };
        let set = |setting, bytes: &[u8]| {
            // SAFETY: the handle is alive, and cuBLASLt reads `bytes.len()` bytes.
            unsafe { result::set_matmul_desc_attribute(description.raw, setting, bytes.as_ptr().cast(), bytes.len()) }
        };
        set(Setting::CUBLASLT_MATMUL_DESC_TRANSA, &i32::from(a.transposed).to_ne_bytes())?;
        set(Setting::CUBLASLT_MATMUL_DESC_TRANSB, &i32::from(b.transposed).to_ne_bytes())?;
        let (kind, bias) = match epilogue {
            Epilogue::None => return Ok(description),
            Epilogue::Bias(bias) => (sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_BIAS, bias),
            Epilogue::BiasRelu(bias) => (sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU_BIAS, bias),
        };
        set(Setting::CUBLASLT_MATMUL_DESC_EPILOGUE, &(kind as u32).to_ne_bytes())?;
        set(Setting::CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.0.to_ne_bytes())?;
        Ok(description)
    }
}

impl Product {
    /// The products of one `Blas` share its workspace, so they must not run at once.
    pub fn enqueue_on(&self, stream: &Gpu) -> Result<()> {
        let stream = stream.bind()?;
        let [(a, a_layout), (b, b_layout), (out, out_layout)] =
            self.operands.each_ref().map(|(address, layout)| (address.0 as *mut std::ffi::c_void, layout.raw));
        let (one, zero) = (1f32, 0f32);
        // SAFETY: every handle is alive, the two scalars are read before the call returns, and all
        // other addresses are on the device.
        Ok(unsafe {
            result::matmul(
                self.blas.handle.raw,
                self.description.raw,
                (&raw const one).cast(),
                (&raw const zero).cast(),
                a,
                a_layout,
                b,
                b_layout,
                out,
                out_layout,
                out,
                out_layout,
                &self.algorithm,
                self.blas.workspace.address().0 as *mut _,
                WORKSPACE_BYTES,
                stream.cast(),
            )
        }?)
    }
}
