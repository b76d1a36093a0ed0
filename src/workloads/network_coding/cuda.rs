//! The CUDA engines: `gf256`'s product, after an inversion if they decode.

use crate::cuda::{Buffer, Card, Launch, Module, Program};
use crate::error::Result;
use crate::gf256::{self, Operation, Product};
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// How the tuned kernel holds a matrix of `n` rows.
struct Elimination {
    threads: usize,
    matrix_bytes: usize,
    is_in_shared: bool,
}

impl Elimination {
    fn new(n: usize, card: Card) -> Self {
        let pitch = n.next_multiple_of(16);
        // The pivot row's 32 multiples, the factors, both permutations and the reciprocals.
        let table_bytes = 32 * pitch + 9 * pitch + 256;
        let is_in_shared = n * pitch + table_bytes <= card.shared_memory;
        Self { threads: (4 * n).next_multiple_of(32).min(1024), matrix_bytes: n * pitch, is_in_shared }
    }
}

pub fn kernels(engine: Engine, card: Card, shape: Product, operation: Operation) -> Kernels {
    let (path, product) = (gf256::cuda::path(engine), gf256::cuda::program(engine, card, shape));
    match (operation, engine) {
        (Operation::Encode, _) => Kernels::new(path, [product]),
        (Operation::Decode, Engine::Textbook) => {
            Kernels::new(path, [product, Program::new("network_coding/textbook.cu")])
        }
        (Operation::Decode, Engine::Tuned) => {
            let Elimination { threads, is_in_shared, .. } = Elimination::new(shape.rows, card);
            let inversion = Program::new("network_coding/tuned.cu").int("N", shape.rows).int("THREADS", threads);
            let path = format!("{path}, elimination in {} memory", if is_in_shared { "shared" } else { "global" });
            Kernels::new(path, [product, inversion.flag("IN_SHARED", is_in_shared)])
        }
    }
}

pub fn engine(engine: Engine, modules: &[Module], arrays: &DeviceArrays, shape: Product) -> Result<CudaEngine> {
    let inversion = modules.get(1).map(|module| invert(engine, module, arrays, shape)).transpose()?;
    let matrices = arrays.outputs.get(1).unwrap_or(&arrays.inputs[0]);
    let operands = [matrices, &arrays.inputs[1], &arrays.outputs[0]];
    let product = gf256::cuda::product(engine, arrays.gpu.card(), &modules[0], shape, operands)?;
    Ok(CudaEngine::launching(Vec::from_iter(inversion.into_iter().chain([product]))))
}

fn invert(engine: Engine, module: &Module, arrays: &DeviceArrays, shape: Product) -> Result<Launch> {
    let (kernel, Product { batch, rows: n, .. }) = (module.kernel("invert")?, shape);
    let work = |bytes: usize| Buffer::<u8>::zeroed(&arrays.gpu, batch * bytes);
    let launch = match engine {
        Engine::Textbook => {
            kernel.with_shared(n)?.grid(batch, (2 * n).min(1024)).arg(&arrays.inputs[0]).int(n).arg(&work(2 * n * n)?)
        }
        Engine::Tuned => {
            let Elimination { threads, matrix_bytes, is_in_shared } = Elimination::new(n, arrays.gpu.card());
            let (shared, global) = if is_in_shared { (matrix_bytes, 0) } else { (0, matrix_bytes) };
            kernel.with_shared(shared)?.grid(batch, threads).arg(&arrays.inputs[0]).arg(&work(global)?)
        }
    };
    Ok(launch.arg(&arrays.outputs[1]))
}
