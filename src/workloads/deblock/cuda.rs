//! The CUDA engines. Both start with every edge's strengths and thresholds.

use super::Offsets;
use super::edges::{MACROBLOCK, MOST_QP, Thresholds};
use crate::cuda::{Buffer, Launch, Module, Program, Struct};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

/// As `tuned.cu` numbers them.
const PHASES: usize = 7;
const THREADS: usize = 128;

pub fn kernels(engine: Engine, offsets: Offsets) -> Kernels {
    let (path, file) = match engine {
        Engine::Textbook => ("a launch to each diagonal of macroblocks", "deblock/textbook.cu"),
        Engine::Tuned => ("all macroblocks at once, in seven phases", "deblock/tuned.cu"),
    };
    let by_qp = |qp| {
        let Thresholds { alpha, beta, clips: [weak, middle, strong] } = offsets.thresholds(qp);
        [alpha, beta, weak, middle, strong, offsets.chroma_qp(qp)].map(usize::from)
    };
    Kernels::new(path, [Program::new(file).table("BY_QP", (0..=MOST_QP).map(by_qp))])
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, size: [usize; 2]) -> Result<CudaEngine> {
    let [columns, rows] = size.map(|side| side / MACROBLOCK);
    let [strengths, saved] = [(); 2].map(|()| Buffer::<u32>::zeroed(&arrays.gpu, 16 * columns * rows));
    let frame = Struct::of(&arrays.inputs)
        .field(&arrays.outputs[0])
        .field(&strengths?)
        .field(columns as i32)
        .field(rows as i32);
    let saved = saved?;
    let launches: Vec<Launch> = if engine == Engine::Textbook {
        let (filter, start) =
            (module.kernel("filter")?, module.kernel("prepare")?.over(384 * columns * rows).arg(&frame));
        let diagonals = (0..columns + 2 * rows - 2).map(|diagonal| filter.grid(rows, 32).arg(&frame).int(diagonal));
        [start].into_iter().chain(diagonals).collect()
    } else {
        let phase = |phase| {
            let launch = module
                .kernel(&format!("phase_{phase}"))?
                .grid([(columns * rows * MACROBLOCK).div_ceil(THREADS), 2], THREADS);
            Ok(launch.arg(&frame).arg(&saved))
        };
        (0..PHASES).map(phase).collect::<Result<_>>()?
    };
    if engine == Engine::Textbook {
        return Ok(CudaEngine::launching(launches));
    }
    CudaEngine::replaying(&arrays.gpu, &launches)
}
