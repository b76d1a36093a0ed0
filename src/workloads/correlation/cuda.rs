//! The CUDA engines.

use super::{Correlation, Method, RUN};
use crate::cuda::{Buffer, Card, Direction, Fft, Launch, Module, Program, tiles};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels};

const DIRECT_THREADS: usize = 128;
/// Five quads, so that the threads' loads from shared memory do not conflict.
const THREAD_LAGS: usize = 20;
const BLOCKS_A_MULTIPROCESSOR: usize = 16;

#[derive(Clone, Copy)]
pub struct Plan {
    path: Path,
    lengths: [usize; 2],
    lags: usize,
}

#[derive(Clone, Copy)]
enum Path {
    ThreadToALag,
    Library,
    /// Each block sums some lags over a part of the shorter signal, of so many samples.
    Tiles {
        part: usize,
    },
    /// The bits of a block's length, or of the whole transform's.
    Blocks {
        bits: usize,
    },
    Whole {
        bits: usize,
    },
}

impl Plan {
    pub fn new(problem: &Correlation, engine: Engine, card: Card) -> Self {
        let (lengths, lags) = (problem.signals.lengths, problem.lags());
        let (short, most_bits) = (lengths[0].min(lengths[1]), tiles::most_bits(card));
        let path = match (engine, problem.method) {
            (Engine::Textbook, Method::Direct) => Path::ThreadToALag,
            (Engine::Textbook, Method::Fft) => Path::Library,
            (Engine::Tuned, Method::Direct) => {
                let blocks = BLOCKS_A_MULTIPROCESSOR * card.multiprocessors;
                let parts = blocks.div_ceil(lags.div_ceil(DIRECT_THREADS * THREAD_LAGS));
                Path::Tiles { part: short.div_ceil(parts).next_multiple_of(RUN) }
            }
            _ if 2 * short <= 1 << most_bits => Path::Blocks { bits: tiles::bits(4 * short).clamp(11, most_bits) },
            _ => Path::Whole { bits: (tiles::bits(lags) - 1).max(tiles::BITS + 1) },
        };
        Self { path, lengths, lags }
    }

    pub fn kernels(&self) -> Kernels {
        let (path, program) = match self.path {
            Path::ThreadToALag => ("a thread to a lag".into(), Program::new("correlation/textbook.cu")),
            Path::Library => ("cuFFT, whole signals".into(), Program::new("correlation/textbook.cu")),
            Path::Tiles { .. } => {
                let program = Program::new("correlation/direct.cu").int("THREADS", DIRECT_THREADS);
                ("register tiles".into(), program.int("LAGS", THREAD_LAGS))
            }
            Path::Blocks { bits } => {
                let program =
                    Program::new("correlation/blocks.cu").int("BITS", bits).int("THREADS", tiles::threads(bits));
                (format!("fused overlap-save in blocks of {}", 1 << bits), program)
            }
            Path::Whole { bits } => {
                let program = Program::new("correlation/whole.cu").int("BITS", bits).int("TILE_BITS", tiles::BITS);
                let program = program.int("THREADS", tiles::threads(tiles::BITS));
                ("fused right-angle convolution".into(), program.table("PASSES", tiles::passes(tiles::BITS..bits)))
            }
        };
        Kernels::new(path, [program.int("RUN", RUN)])
    }

    pub fn engine(&self, module: &Module, arrays: &DeviceArrays) -> Result<CudaEngine> {
        let (DeviceArrays { gpu, inputs, outputs, .. }, Self { lengths, lags, .. }) = (arrays, *self);
        let with = |launch: Launch, signal: usize| launch.arg(&inputs[signal]).int(lengths[signal]);
        // Swapping the signals reverses the lags.
        let short = usize::from(lengths[1] <= lengths[0]);
        let (long, is_reversed) = (1 - short, 1 - short);
        match self.path {
            Path::ThreadToALag => {
                Ok(CudaEngine::launching([with(with(module.kernel("sum_lags")?.over(lags), 0), 1).arg(&outputs[0])]))
            }
            Path::Library => {
                let length = lags.next_power_of_two();
                let (spectra, fft) =
                    (Buffer::<[f32; 2]>::zeroed(gpu, 2 * length)?, Fft::new(gpu, [length, 1], [1, length])?);
                let pad = module.kernel("pad")?.over(length);
                let pads = [0, 1].map(|signal| with(pad.clone(), signal).arg(spectra.at(signal * length)));
                let multiply = module.kernel("multiply")?.over(length).arg(&spectra).arg(spectra.at(length));
                let unwrap =
                    module.kernel("unwrap")?.over(lags).arg(&spectra).int(length).int(lengths[1]).arg(&outputs[0]);
                Ok(CudaEngine::new(move || {
                    for (signal, pad) in pads.iter().enumerate() {
                        pad.enqueue()?;
                        fft.enqueue(spectra.at(signal * length), Direction::Forward)?;
                    }
                    multiply.enqueue()?;
                    fft.enqueue(spectra.address(), Direction::Inverse)?;
                    unwrap.enqueue()
                }))
            }
            Path::Tiles { part } => {
                let (parts, blocks) = (lengths[short].div_ceil(part), lags.div_ceil(DIRECT_THREADS * THREAD_LAGS));
                let sums = Buffer::<f32>::zeroed(gpu, parts * lags)?;
                let sum = with(with(module.kernel("sum_lags")?.grid([blocks, parts], DIRECT_THREADS), long), short);
                let add =
                    module.kernel("add_parts")?.over(lags).arg(&sums).int(parts).int(is_reversed).arg(&outputs[0]);
                CudaEngine::replaying(gpu, &[sum.int(part).arg(&sums), add])
            }
            Path::Blocks { bits } => {
                let (filter, hop) = (Buffer::<[f32; 2]>::zeroed(gpu, 1 << bits)?, (1 << bits) + 1 - lengths[short]);
                let transform = with(tiles::launch(module, "transform_filter", bits, 1)?, short).arg(&filter);
                let apply = with(tiles::launch(module, "apply_filter", bits, lags.div_ceil(2 * hop))?, long);
                let apply = apply.int(lengths[short]).arg(&filter).int(is_reversed).arg(&outputs[0]);
                CudaEngine::replaying(gpu, &[transform, apply])
            }
            Path::Whole { bits } => {
                let spectra = Buffer::<[f32; 2]>::zeroed(gpu, 2 << bits)?;
                let launch = |name| tiles::launch(module, name, tiles::BITS, 1 << (bits - tiles::BITS));
                let (descend, ascend, passes) =
                    (launch("descend")?, launch("ascend")?, tiles::passes(tiles::BITS..bits).len());
                let mut launches = Vec::new();
                // The second goes first, so that the first is still in the cache when it is needed.
                for signal in [1, 0] {
                    let each =
                        |pass| with(descend.clone().int(pass), signal).int(signal).arg(spectra.at(signal << bits));
                    launches.extend((0..passes).map(each));
                }
                launches.push(launch("convolve")?.arg(&spectra).arg(spectra.at(1 << bits)));
                launches.extend(
                    (0..passes).rev().map(|pass| ascend.clone().int(pass).arg(&spectra).int(lags).arg(&outputs[0])),
                );
                CudaEngine::replaying(gpu, &launches)
            }
        }
    }
}
