//! The CUDA engines. Both take each step on strided views, so nothing is transposed in memory.

use super::lifting::{BLOCK_COLUMNS, BLOCK_ROWS, Step, TAPS};
use super::transform::{Region, Shape};
use crate::cuda::{Buffer, Kernel, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// The rows and columns of the tuned kernels' tiles.
const TILE: [usize; 2] = [32, 64];
const THREADS: usize = 256;

pub fn kernels(engine: Engine) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a kernel to an operation", "wavelet/textbook.cu"),
        Engine::Tuned => ("tiles in shared memory", "wavelet/tuned.cu"),
    };
    let program = Program::new(file).floats("TAPS", TAPS.as_flattened().iter().map(|&tap| tap as f32));
    Kernels::new(path, [program.int("TILE_ROWS", TILE[0]).int("TILE_COLUMNS", TILE[1])])
}

/// Strides count values.
#[derive(Clone, Copy)]
struct View<'a> {
    buffer: &'a Buffer<u8>,
    value_bytes: usize,
    first: usize,
    strides: [usize; 2],
}

impl View<'_> {
    fn skipping(self, rows: usize) -> Self {
        Self { first: self.first + rows * self.strides[0], ..self }
    }

    fn every_other(self, first: usize) -> Self {
        Self { strides: [2 * self.strides[0], self.strides[1]], ..self.skipping(first) }
    }

    fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    fn argument(self) -> Struct {
        let [down, across, bytes] = [self.strides[0], self.strides[1], self.value_bytes].map(|count| count as u64);
        Struct::default().field(self.buffer.at(self.first * self.value_bytes)).field(down).field(across).field(bytes)
    }
}

/// It splits the rows of `whole` into the low band and, below that, the high band.
struct Pass<'a> {
    whole: View<'a>,
    bands: View<'a>,
    /// Of one band.
    size: [usize; 2],
    directions: usize,
}

pub fn engine(
    engine: Engine,
    module: &Module,
    arrays: &DeviceArrays,
    shape: Shape,
    is_forward: bool,
) -> Result<CudaEngine> {
    let (image, bands) = if is_forward { (&arrays.inputs, &arrays.outputs) } else { (&arrays.outputs, &arrays.inputs) };
    let pixels = shape.width * shape.height;
    let view = |buffer, value_bytes| View { buffer, value_bytes, first: 0, strides: [shape.width, 1] };
    // The inverse rebuilds each low band in place, so it works on a copy.
    let (halfway, copy) = (
        Buffer::zeroed(&arrays.gpu, 2 * pixels)?,
        Buffer::zeroed(&arrays.gpu, if is_forward { 0 } else { 2 * pixels })?,
    );
    let quarters = Buffer::<i32>::zeroed(
        &arrays.gpu,
        if engine == Engine::Textbook { 2 * pixels + 4 * shape.width.max(shape.height) } else { 0 },
    )?;
    let (halfway, coefficients) = (view(&halfway, 2), view(if is_forward { &bands[0] } else { &copy }, 2));
    let mut passes = Vec::new();
    for Region { width, height, directions } in shape.regions() {
        let whole = if width == shape.width { view(&image[0], 1) } else { coefficients };
        passes.push(Pass { whole, bands: halfway, size: [height / 2, width], directions: directions[0] });
        for band in 0..2 {
            let [whole, bands] = [halfway, coefficients].map(|view| view.skipping(band * height / 2).transposed());
            passes.push(Pass { whole, bands, size: [width / 2, height / 2], directions: directions[1 + band] });
        }
    }
    if !is_forward {
        passes.reverse();
    }

    let mut launches = Vec::new();
    if !is_forward {
        launches.push(module.kernel("copy")?.over(pixels / 8).arg(&bands[0]).arg(&copy));
    }
    for Pass { whole, bands: low, size: [rows, columns], directions } in passes {
        let (even, odd, high) = (whole.every_other(0), whole.every_other(1), low.skipping(rows));
        let steps = match is_forward {
            true => [(Step::PREDICT, [even, odd, high]), (Step::UPDATE, [high, even, low])],
            false => [(Step::UPDATE.undone(), [high, low, even]), (Step::PREDICT.undone(), [even, high, odd])],
        };
        for (index, (step, views)) in steps.into_iter().enumerate() {
            let chooses = is_forward && index == 0;
            let numbers = [rows as i32, columns as i32, step.above as i32, step.rounding, step.shift as i32, step.sign];
            let lifting = views.into_iter().fold(Struct::default(), |fields, view| fields.field(view.argument()));
            let lifting = numbers.into_iter().fold(lifting.field(bands[1].at(directions)), Struct::field);
            let launch = |name: &str, grid: &dyn Fn(&Kernel) -> Launch| -> Result<Launch> {
                Ok(grid(&module.kernel(name)?).arg(lifting.clone()))
            };
            let candidates = if shape.is_adaptive { 9 } else { 1 };
            if engine == Engine::Tuned {
                let tiles = |kernel: &Kernel| kernel.grid(rows.div_ceil(TILE[0]) * columns.div_ceil(TILE[1]), THREADS);
                launches.push(if chooses {
                    launch("predict", &tiles)?.int(candidates)
                } else {
                    launch("lift", &tiles)?
                });
                continue;
            }
            launches.push(launch("interpolate", &|kernel| kernel.over(rows * (columns + 2)))?.arg(&quarters));
            if chooses {
                let blocks = rows.div_ceil(BLOCK_ROWS) * columns.div_ceil(BLOCK_COLUMNS);
                let choose = launch("choose", &|kernel| kernel.grid(blocks, BLOCK_ROWS * BLOCK_COLUMNS))?;
                launches.push(choose.arg(&quarters).int(candidates));
            }
            launches.push(launch("lift", &|kernel| kernel.over(rows * columns))?.arg(&quarters));
        }
    }
    Ok(CudaEngine::launching(launches))
}
