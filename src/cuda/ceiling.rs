//! A card's arithmetic and memory limits, measured for the roofline.

use super::{Blas, Buffer, Epilogue, Gpu, Kernel, Matrix, Module, Program, Stopwatch};
use crate::error::Result;
use crate::target::Precision;

/// Several times the largest L2 cache.
const COPIED_FLOATS: usize = 64 << 20;
const MATRIX_SIDE: usize = 4096;
const ROUNDS: usize = 1 << 14;
const CHAINS: usize = 16;

pub(super) fn program() -> Program {
    Program::new("common/ceiling.cu").int("CHAINS", CHAINS)
}

/// Returns GFLOP/s and GB/s: multiply-adds in registers (for `tf32`, a large cuBLASLt product) and a copy.
pub fn ceiling(index: usize, precision: Precision) -> Result<(f64, f64)> {
    let gpu = Gpu::open(index)?;
    let module = Module::load(&gpu, &program())?;
    let (from, to) = (Buffer::<f32>::zeroed(&gpu, COPIED_FLOATS)?, Buffer::<f32>::zeroed(&gpu, COPIED_FLOATS)?);
    let best_seconds = |enqueue: &dyn Fn() -> Result<()>| best_seconds(&gpu, enqueue);

    // This also fills the memory with varied values: zeros would flatter the other two measures.
    let multiply_adds = module.kernel("multiply_adds")?;
    multiply_adds.over(COPIED_FLOATS).arg(&from).int(1).enqueue()?;
    let flops = match precision {
        Precision::Fp32 => flops(&gpu, &multiply_adds, ROUNDS)?,
        Precision::Tf32 => {
            let [input, output] =
                [&from, &to].map(|buffer| Matrix::new(buffer.address().raw(), MATRIX_SIDE, MATRIX_SIDE));
            let product = Blas::new(&gpu, precision)?.plan(input, input.transpose(), output, Epilogue::None)?;
            (2 * MATRIX_SIDE.pow(3)) as f64 / best_seconds(&|| product.enqueue_on(&gpu))?
        }
    };
    let copy = module.kernel("copy")?.over(COPIED_FLOATS / 4).arg(&from).arg(&to);
    let bytes = (2 * COPIED_FLOATS * size_of::<f32>()) as f64 / best_seconds(&|| copy.enqueue())?;
    Ok((flops / 1e9, bytes / 1e9))
}

/// GFLOP/s of float64 multiply-adds in registers.
pub fn float64_ceiling(index: usize) -> Result<f64> {
    let gpu = Gpu::open(index)?;
    // Some cards are 64 times as slow at it.
    Ok(flops(&gpu, &Module::load(&gpu, &program())?.kernel("multiply_adds64")?, ROUNDS / 8)? / 1e9)
}

fn flops(gpu: &Gpu, multiply_adds: &Kernel, rounds: usize) -> Result<f64> {
    let threads = gpu.card().multiprocessors * 4096;
    let launch = multiply_adds.over(threads).arg(&Buffer::<f32>::zeroed(gpu, threads)?).int(rounds);
    Ok((2 * threads * CHAINS * rounds) as f64 / best_seconds(gpu, &|| launch.enqueue())?)
}

fn best_seconds(gpu: &Gpu, enqueue: &dyn Fn() -> Result<()>) -> Result<f64> {
    let stopwatch = Stopwatch::new(gpu)?;
    (0..8).try_fold(f64::INFINITY, |best, _| {
        stopwatch.around(enqueue)?;
        gpu.wait()?;
        Ok(best.min(stopwatch.elapsed()?.as_secs_f64()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_compiles_the_ceiling_kernels() {
        for architecture in [75, 80, 90] {
            assert!(crate::cuda::cubin(&super::program(), architecture).unwrap().starts_with(b"\x7fELF"));
        }
    }
}
