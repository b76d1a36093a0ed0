//! The CUDA engines.

use super::textbook::MOST_SWEEPS;
use super::{LEAST_VARIANCE, Sizes};
use crate::cuda::{Blas, Buffer, Epilogue, Launch, Matrix, Module, Program, Struct};
use crate::error::{Error, Result};
use crate::target::{Engine, Precision};
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 256;
const WARPS: usize = THREADS / 32;

pub fn kernels(engine: Engine, Sizes { train, test, pixels, components }: Sizes) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a thread to a value, Jacobi's rotations", "faces/textbook.cu"),
        Engine::Tuned => ("cuBLASLt, tridiagonal", "faces/tuned.cu"),
    };
    let program = Program::new(file).int("TRAIN", train).int("TEST", test).int("PIXELS", pixels);
    let program = program.int("COMPONENTS", components).int("THREADS", THREADS);
    Kernels::new(path, [program.floats("LEAST_VARIANCE", [LEAST_VARIANCE as f32])])
}

/// What both engines keep: the centred faces, the eigenvectors as weights, the eigenfaces, and the projections.
fn buffers(arrays: &DeviceArrays, Sizes { train, test, pixels, components }: Sizes) -> Result<[Buffer<f32>; 4]> {
    let [faces, weights, eigenfaces, places] =
        [(train + test) * pixels, components * train, components * pixels, (train + test) * components]
            .map(|count| Buffer::zeroed(&arrays.gpu, count));
    Ok([faces?, weights?, eigenfaces?, places?])
}

pub fn textbook(module: &Module, arrays: &DeviceArrays, sizes: Sizes) -> Result<CudaEngine> {
    let (Sizes { train, test, pixels, components }, DeviceArrays { gpu, inputs, outputs, .. }) = (sizes, arrays);
    let [faces, weights, eigenfaces, places] = buffers(arrays, sizes)?;
    let [gram, lengths, trace] = [train * train, train, 1].map(|count| Buffer::<f64>::zeroed(gpu, count));
    let (gram, lengths, trace, rotated) = (gram?, lengths?, trace?, Buffer::<u32>::zeroed(gpu, 1)?);
    let over = |name, count| module.kernel(name).map(|kernel| kernel.over(count));

    let measure = over("find_trace", 1)?.arg(&gram).arg(&trace);
    let rotate = module.kernel("rotate")?.grid(train / 2, THREADS).arg(&gram).arg(&trace).arg(&rotated);
    let rounds = [rotate.clone().int(0), rotate.int(1)];
    let choose = over("choose_largest", train)?.arg(&gram).arg(&lengths).arg(&weights).arg(&outputs[1]);
    let finish = [over("find_lengths", train)?.arg(&gram).arg(&lengths), choose];
    let eigenvectors = move || {
        measure.enqueue()?;
        for _ in 0..MOST_SWEEPS {
            rotated.clear()?;
            rounds.iter().cycle().take(train).try_for_each(Launch::enqueue)?;
            if rotated.to_vec()? == [0] {
                break;
            }
        }
        finish.iter().try_for_each(Launch::enqueue)
    };
    Ok(CudaEngine::in_modules([
        CudaEngine::launching([over("centre", pixels)?.arg(&inputs[0]).arg(&inputs[1]).arg(&faces)]),
        CudaEngine::launching([over("find_gram", train * train)?.arg(&faces).arg(&gram)]),
        CudaEngine::new(eigenvectors),
        CudaEngine::launching([
            over("find_eigenfaces", components * pixels)?.arg(&weights).arg(&faces).arg(&eigenfaces),
            over("project", (train + test) * components)?.arg(&faces).arg(&eigenfaces).arg(&places),
        ]),
        CudaEngine::launching([over("find_nearest", test)?.arg(&places).arg(&inputs[2]).arg(&outputs[0])]),
    ]))
}

pub fn tuned(module: &Module, arrays: &DeviceArrays, sizes: Sizes) -> Result<CudaEngine> {
    let (Sizes { train, test, pixels, components }, DeviceArrays { gpu, inputs, outputs, .. }) = (sizes, arrays);
    let shared_bytes = 3 * train * size_of::<f64>();
    if shared_bytes + 1024 > gpu.card().shared_memory {
        return Err(Error::Unavailable(format!("{train} training faces need more shared memory than this card has")));
    }
    let held @ [faces, weights, eigenfaces, places] = &buffers(arrays, sizes)?;
    let (gram, blas) = (Buffer::<f32>::zeroed(gpu, train * train)?, Blas::new(gpu, Precision::Fp32)?);
    // A product holds only addresses, so its engine keeps the buffers.
    let multiplying = |operands: &[[Matrix; 3]]| -> Result<CudaEngine> {
        let plan = |&[left, right, out]: &[Matrix; 3]| blas.plan(left, right, out, Epilogue::None);
        let (products, kept) = (operands.iter().map(plan).collect::<Result<Vec<_>>>()?, (gpu.clone(), held.clone()));
        Ok(CudaEngine::new(move || {
            let (gpu, _buffers) = &kept;
            products.iter().try_for_each(|product| product.enqueue_on(gpu))
        }))
    };
    let matrix = |buffer: &Buffer<f32>, rows, columns| Matrix::new(buffer.address().raw(), rows, columns);
    let (known, basis) = (matrix(faces, train, pixels), matrix(eigenfaces, components, pixels));

    // The fields of `Eigenproblem`.
    let counts = [train * train, train * train, 2 * train, train, train, components + 1, components * train];
    let parts = counts.iter().map(|&count| Buffer::<f64>::zeroed(gpu, count)).collect::<Result<Vec<_>>>()?;
    let problem = Struct::of(&parts).field(&Buffer::<u32>::zeroed(gpu, 1)?);
    let kernel = |name, blocks| -> Result<Launch> {
        Ok(module.kernel(name)?.with_shared(shared_bytes)?.grid(blocks, THREADS).arg(&problem))
    };
    let centre = module.kernel("centre")?.grid(pixels.div_ceil(32), THREADS).arg(&inputs[0]).arg(&inputs[1]).arg(faces);
    let nearest = module.kernel("find_nearest")?.grid(test, THREADS).arg(places).arg(&inputs[2]).arg(&outputs[0]);
    Ok(CudaEngine::in_modules([
        CudaEngine::launching([centre]),
        multiplying(&[[known, known.transpose(), matrix(&gram, train, train)]])?,
        CudaEngine::launching([
            kernel("reduce", train.div_ceil(WARPS).min(gpu.card().multiprocessors))?.cooperative().arg(&gram),
            kernel("solve", components)?,
            kernel("finish", components)?.arg(weights).arg(&outputs[1]),
        ]),
        multiplying(&[
            [matrix(weights, components, train), known, basis],
            [matrix(faces, train + test, pixels), basis.transpose(), matrix(places, train + test, components)],
        ])?,
        CudaEngine::launching([nearest]),
    ]))
}
