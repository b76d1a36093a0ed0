//! The CUDA engines. They differ in how tours are built.

use super::{AntColony, BEST_EVERY, CANDIDATES};
use crate::cuda::{Buffer, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 256;

pub fn kernels(engine: Engine, AntColony { cities, parameters }: &AntColony) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a thread to an ant", "ant_colony/textbook.cu"),
        Engine::Tuned => ("a warp to an ant", "ant_colony/tuned.cu"),
    };
    let program = Program::new(file).int("CITIES", cities.count).int("ANTS", parameters.ants).int("THREADS", THREADS);
    Kernels::new(path, [program.int("CANDIDATES", CANDIDATES).int("BEST_EVERY", BEST_EVERY)])
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, problem: &AntColony) -> Result<CudaEngine> {
    let (DeviceArrays { gpu, inputs, outputs, .. }, count, ants) =
        (arrays, problem.cities.count, problem.parameters.ants);
    // The fields of `Colony` that follow the arrays, in words.
    let words = [count * count, count * count, 2 * count * CANDIDATES, ants * count, 2 * count, 8];
    let own = words.iter().map(|&words| Buffer::<u32>::zeroed(gpu, words)).collect::<Result<Vec<_>>>()?;
    let colony = own.iter().fold(Struct::of(inputs.iter().chain(outputs)), Struct::field);
    let over_cities = |name| module.kernel(name).map(|kernel| kernel.grid(count, THREADS).arg(&colony));
    let walk = module.kernel("walk")?;
    let iteration = [
        match engine {
            Engine::Textbook => {
                walk.grid(ants.div_ceil(32), 32).arg(&colony).arg(&Buffer::<u8>::zeroed(gpu, ants * count)?)
            }
            Engine::Tuned => walk.with_shared(4 * count)?.grid(ants, 32).arg(&colony),
        },
        module.kernel("choose")?.grid(1, 1024).arg(&colony),
        over_cities("update")?,
    ];
    let count = iteration.len() * problem.parameters.iterations;
    let iterations = match engine {
        Engine::Textbook => {
            CudaEngine::new(move || iteration.iter().cycle().take(count).try_for_each(|launch| launch.enqueue()))
        }
        Engine::Tuned => CudaEngine::repeating(gpu, &iteration, count)?,
    };
    Ok(CudaEngine::in_turn([CudaEngine::launching([over_cities("begin")?]), iterations]))
}
