//! The CUDA engines. Each solves in the space that its CPU engine does.

use std::rc::Rc;

use super::inversion::{LONGEST_STEP, roughness};
use super::mesh::Sizes;
use super::{Parameters, band};
use crate::cuda::{Buffer, Cholesky, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const THREADS: usize = 256;
const WARPS: usize = THREADS / 32;

pub fn kernels(engine: Engine, sizes: Sizes) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a thread to a value, in model space", "amt/textbook.cu"),
        Engine::Tuned => ("bands in registers, cuSOLVER in data space", "amt/tuned.cu"),
    };
    let program = Program::new(file).int("COLUMNS", sizes.columns).int("LAYERS", sizes.layers).int("AIR", sizes.air);
    let program =
        program.int("STATIONS", sizes.stations).int("FREQUENCIES", sizes.frequencies).int("PITCH", sizes.pitch());
    Kernels::new(path, [program.int("THREADS", THREADS).floats("LONGEST_STEP", [LONGEST_STEP as f32])])
}

pub fn engine(
    engine: Engine,
    module: &Module,
    arrays: &DeviceArrays,
    sizes: Sizes,
    parameters: Parameters,
) -> Result<CudaEngine> {
    let DeviceArrays { gpu, inputs, outputs, .. } = arrays;
    let (cells, data, systems, nodes, iterations) =
        (sizes.cells(), sizes.data(), sizes.systems(), sizes.nodes(), parameters.iterations);
    let (band_doubles, inverts) = (2 * systems * nodes * sizes.pitch(), usize::from(iterations > 0));
    // The fields of `Inversion` that follow the arrays, in doubles.
    let counts =
        [cells, band_doubles, 2 * systems * nodes, inverts * data * nodes, inverts * data * cells, data, cells, 1];
    let own = counts.iter().map(|&count| Buffer::<f64>::zeroed(gpu, count)).collect::<Result<Vec<_>>>()?;
    let inversion = own.iter().fold(Struct::of(inputs.iter().chain(outputs)), Struct::field);
    let over = |name, count| module.kernel(name).map(|kernel| kernel.over(count).arg(&inversion));
    let blocks = |name, blocks, threads| module.kernel(name).map(|kernel| kernel.grid(blocks, threads).arg(&inversion));

    let (mut forward, mut sensitivities) = (vec![over("assemble", systems * nodes)?], Vec::new());
    let mut roughness = roughness(sizes, sizes.layers + 1);
    let solve: Rc<dyn Fn() -> Result<()>> = if engine == Engine::Textbook {
        forward.extend([blocks("factor", systems, THREADS)?, blocks("solve_fields", systems, 1)?]);
        sensitivities.push(blocks("solve_adjoints", systems, sizes.stations)?);
        let (normal, roughness) =
            (Buffer::<f64>::zeroed(gpu, inverts * cells * cells)?, Buffer::from_slice(gpu, &roughness)?);
        let form = [
            over("shift_data", data)?,
            over("project", cells)?,
            module.kernel("form_normal")?.over_pixels(cells, cells).arg(&inversion).arg(&roughness).arg(&normal),
        ];
        let (eliminate, substitute) = (module.kernel("eliminate")?, blocks("substitute", 1, THREADS)?.arg(&normal));
        Rc::new(move || {
            form.iter().try_for_each(Launch::enqueue)?;
            (1..cells).rev().try_for_each(|rest| eliminate.over_pixels(rest, rest).arg(&normal).enqueue())?;
            substitute.enqueue()
        })
    } else {
        let (upper, tiles) =
            (Buffer::<f64>::zeroed(gpu, band_doubles)?, sizes.pitch() / 4 * (sizes.pitch() / 4 + 1) / 2);
        forward.extend([
            blocks("factor", systems, tiles.max(sizes.pitch()))?.arg(&upper),
            blocks("solve_fields", systems, 32)?.arg(&upper),
        ]);
        sensitivities.push(blocks("solve_adjoints", systems * sizes.stations.div_ceil(WARPS), THREADS)?.arg(&upper));
        band::factor(&mut roughness, sizes.layers + 1);
        let pitch = sizes.layers + 1;
        let transposed = (0..cells * pitch).map(|at| {
            (at / pitch).checked_sub(at % pitch).map_or(0.0, |column| roughness[column * pitch + at % pitch])
        });
        let (lower, upper) =
            (Buffer::from_slice(gpu, &roughness)?, Buffer::from_slice(gpu, &Vec::from_iter(transposed))?);
        let cholesky = (iterations > 0).then(|| Cholesky::new(gpu, data)).transpose()?;
        let (smooth, project) = (
            blocks("smooth", data.div_ceil(WARPS), THREADS)?.arg(&lower),
            blocks("project", cells.div_ceil(32), THREADS)?,
        );
        let (diagonal, unsmooth) = (over("set_diagonal", data)?, blocks("unsmooth", 1, 32)?.arg(&lower).arg(&upper));
        let (jacobian, residuals) = (own[4].clone(), own[5].clone());
        Rc::new(move || {
            let cholesky = cholesky.as_ref().expect("there are iterations");
            smooth.enqueue()?;
            cholesky.matrix.clear()?;
            diagonal.clone().arg(&cholesky.matrix).enqueue()?;
            cholesky.enqueue_add_gram(&jacobian, cells)?;
            cholesky.enqueue_solve(&residuals)?;
            project.enqueue().and(unsmooth.enqueue())
        })
    };
    forward.push(over("respond", data / 2)?);
    sensitivities.push(over("find_sensitivities", data / 2 * cells)?);

    let mut modules = Vec::new();
    for iteration in 0..=iterations {
        let begin = (iteration == 0).then(|| over("begin", cells)).transpose()?;
        let measure = blocks("measure", 1, THREADS)?.int(iteration).arg(parameters.smoothing);
        modules.push(CudaEngine::launching(Vec::from_iter(begin.into_iter().chain(forward.clone()).chain([measure]))));
        if iteration < iterations {
            let (solve, step) = (solve.clone(), blocks("take_step", 1, THREADS)?);
            modules.extend([
                CudaEngine::launching(sensitivities.clone()),
                CudaEngine::new(move || solve().and_then(|()| step.enqueue())),
            ]);
        }
    }
    Ok(CudaEngine::in_modules(modules))
}
