//! The CUDA engines. Both code each row of MCUs apart, and then join the rows.

use super::tables::{self, Tables, ZIGZAG};
use super::{Geometry, MOST_BLOCK_BYTES};
use crate::cuda::{Buffer, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// Whole warps of each block of an MCU, whether that has 1, 3 or 6.
const THREADS: usize = 192;

pub fn kernels(engine: Engine, geometry: Geometry) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a kernel to a stage, with a thread to each row's codes", "jpeg/textbook.cu"),
        Engine::Tuned => ("a thread to a block, from colours to codes", "jpeg/tuned.cu"),
    };
    let program =
        Program::new(file).int("CHANNELS", geometry.channels).int("SCALE", geometry.scale).int("THREADS", THREADS);
    Kernels::new(path, [program.table("ZIGZAG_ORDER", ZIGZAG.map(|place| [place]))])
}

pub fn engine(
    engine: Engine,
    module: &Module,
    arrays: &DeviceArrays,
    geometry: Geometry,
    tables: &[Tables; 2],
) -> Result<CudaEngine> {
    let (gpu, rows, header) = (&arrays.gpu, geometry.rows(), tables::header(geometry, tables));
    let (blocks, pitch) = (rows * geometry.row_blocks(), MOST_BLOCK_BYTES / 4 * geometry.row_blocks() + 2);
    let picture = Struct::default().field(&arrays.inputs[0]).field(&Buffer::from_slice(gpu, tables)?);
    let picture = picture.field(geometry.width as i32).field(geometry.height as i32);
    let coded =
        Struct::of(&[Buffer::<u32>::zeroed(gpu, rows * pitch)?, Buffer::zeroed(gpu, 2 * rows)?]).field(pitch as u64);
    let mut launches: Vec<Launch> = match engine {
        Engine::Textbook => {
            let [samples, coefficients] = [(); 2].map(|()| Buffer::<i16>::zeroed(gpu, 64 * blocks));
            let (samples, coefficients) = (samples?, coefficients?);
            vec![
                module.kernel("convert")?.over(64 * blocks).arg(&picture).arg(&samples),
                module.kernel("transform")?.over(blocks).arg(&picture).arg(&samples).arg(&coefficients),
                module.kernel("code_rows")?.grid(rows, 1).arg(&picture).arg(&coefficients).arg(&coded),
            ]
        }
        Engine::Tuned => vec![module.kernel("code_rows")?.grid(rows, THREADS).arg(&picture).arg(&coded)],
    };
    let join = module
        .kernel("join")?
        .grid(rows, THREADS)
        .arg(&coded)
        .arg(&Buffer::from_slice(gpu, &header)?)
        .int(header.len());
    launches.push(join.arg(&arrays.outputs[0]).arg(arrays.capacities[0] as u64).arg(&arrays.rows));
    Ok(CudaEngine::launching(launches))
}
