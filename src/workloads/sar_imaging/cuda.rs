//! The CUDA engines. Columns are independent before and after the range step, so strips of them travel meanwhile.

use std::ops::Range;

use super::SERIAL;
use super::radar::Radar;
use crate::cuda::{Buffer, Card, Direction, Fft, Launch, Module, Program, Region, Signal, tiles};
use crate::error::Result;
use crate::target::Engine;
use crate::workloads::simple::{CudaEngine, DeviceArrays, Kernels, Outputs};

/// A strip with fewer pixels does not fill the card.
const STRIP_PIXELS: usize = 1 << 19;
const MOST_STRIPS: usize = 16;
const PIXEL_BYTES: usize = 8;

type Step = Box<dyn Fn() -> Result<()>>;

/// The work on each strip before and after the range step, and that step.
struct Steps {
    strips: Vec<(Range<usize>, [Step; 2])>,
    range: Step,
}

fn is_fused(engine: Engine, card: Card, radar: &Radar) -> bool {
    engine == Engine::Tuned && tiles::bits(radar.range_length()) <= tiles::most_bits(card)
}

pub fn kernels(engine: Engine, card: Card, radar: &Radar) -> Kernels {
    if !is_fused(engine, card, radar) {
        return Kernels::new("cuFFT, a kernel to a step", [Program::new("sar_imaging/textbook.cu")]);
    }
    let [azimuth, range] = [radar.rows(), radar.range_length()].map(tiles::bits);
    let program = Program::new("sar_imaging/tuned.cu").int("AZIMUTH_BITS", azimuth).int("RANGE_BITS", range);
    let program = program.int("PULSES", radar.pulses).int("SAMPLES", radar.range_samples).int("TILE_BITS", tiles::BITS);
    let program = program.int("THREADS", tiles::threads(tiles::BITS)).int("RANGE_THREADS", tiles::threads(range));
    Kernels::new("fused transforms", [program.table("PASSES", tiles::passes(0..azimuth))])
}

pub fn engine(engine: Engine, module: &Module, arrays: &DeviceArrays, radar: &Radar) -> Result<CudaEngine> {
    let steps = if is_fused(engine, arrays.gpu.card(), radar) { fused } else { by_library }(module, arrays, radar)?;
    let (gpu, inputs, image) = (arrays.gpu.clone(), arrays.inputs.clone(), arrays.outputs[0].clone());
    let stream = || if arrays.variant.as_deref() == Some(SERIAL) { Ok(gpu.clone()) } else { gpu.another_stream() };
    let (up, down, signal) = (stream()?, stream()?, Signal::new(&gpu)?);
    let (&Radar { pulses, range_samples, frames, .. }, rows) = (radar, radar.rows());
    Ok(CudaEngine::with_transfers(move |link| {
        let follow = |later, earlier| signal.raise(earlier).and_then(|()| signal.hold(later));
        let bytes = |strip: &Range<usize>| PIXEL_BYTES * strip.start..PIXEL_BYTES * strip.end;
        let region = |strip, rows| Region { columns: bytes(strip), rows, pitch: PIXEL_BYTES * range_samples };
        for (from, to) in link.inputs.iter().zip(&inputs).skip(1) {
            from.enqueue_upload(0..from.len(), to.address(), &up)?;
        }
        for _ in 0..frames {
            for (strip, [before, _]) in &steps.strips {
                link.inputs[0].enqueue_upload(region(strip, pulses), inputs[0].at(bytes(strip).start), &up)?;
                follow(&gpu, &up)?;
                link.spans.around(&gpu, before)?;
            }
            // The next frame's echoes may come now, and the last frame's image must have left.
            follow(&up, &gpu)?;
            link.spans.around(&gpu, &steps.range)?;
            follow(&gpu, &down)?;
            for (strip, [_, after]) in &steps.strips {
                link.spans.around(&gpu, after)?;
                follow(&down, &gpu)?;
                link.outputs[0].enqueue_download(region(strip, rows), image.at(bytes(strip).start), &down)?;
            }
        }
        Ok(Outputs::OnHost)
    }))
}

fn launching(launches: Vec<Launch>) -> Step {
    Box::new(move || launches.iter().try_for_each(Launch::enqueue))
}

fn fused(module: &Module, DeviceArrays { gpu, inputs, outputs, .. }: &DeviceArrays, radar: &Radar) -> Result<Steps> {
    let (rows, width) = (radar.rows(), radar.range_samples);
    let (passes, work) = (tiles::passes(0..tiles::bits(rows)), Buffer::<[f32; 2]>::zeroed(gpu, rows * width)?);
    let tile_width = |pass: usize| 1 << (tiles::BITS - passes[pass][1]);
    let count = (rows * width / STRIP_PIXELS).clamp(2, MOST_STRIPS);
    let grain = width.div_ceil(count).next_multiple_of((0..passes.len()).map(tile_width).max().unwrap_or(1));
    let mut strips = Vec::new();
    for strip in (0..width).step_by(grain).map(|first| first..width.min(first + grain)) {
        let launch = |name, pass: usize| -> Result<Launch> {
            let grid = [strip.len().div_ceil(tile_width(pass)), rows >> passes[pass][1]];
            Ok(tiles::launch(module, name, tiles::BITS, grid)?.int(pass).int(strip.start).arg(&work))
        };
        let deramp = (0..passes.len()).map(|pass| Ok(launch("deramp", pass)?.arg(&inputs[0]).arg(&inputs[1])));
        let before = deramp.chain((0..passes.len() - 1).rev().map(|pass| launch("to_doppler", pass)));
        let after = (0..passes.len()).map(|pass| Ok(launch("to_azimuth", pass)?.arg(&outputs[0])));
        let steps = [launching(before.collect::<Result<_>>()?), launching(after.collect::<Result<_>>()?)];
        strips.push((strip, steps));
    }
    let range = tiles::launch(module, "compress", tiles::bits(radar.range_length()), rows)?.arg(&work).arg(&inputs[2]);
    Ok(Steps { strips, range: launching(vec![range]) })
}

fn by_library(
    module: &Module,
    DeviceArrays { gpu, inputs, outputs, .. }: &DeviceArrays,
    radar: &Radar,
) -> Result<Steps> {
    let (rows, width, length) = (radar.rows(), radar.range_samples, radar.range_length());
    let work = Buffer::<[f32; 2]>::zeroed(gpu, rows * length)?;
    let transform = |along, across, direction| -> Result<Step> {
        let (fft, work) = (Fft::new(gpu, along, across)?, work.clone());
        Ok(Box::new(move || fft.enqueue(work.address(), direction)))
    };
    let azimuth = |direction| transform([rows, length], [width, 1], direction);
    let range = |direction| transform([length, 1], [rows, length], direction);
    let over = |name| module.kernel(name).map(|kernel| kernel.over_pixels(length, rows).arg(&work));
    let rotate = |step| over("rotate").map(|rotate| launching(vec![rotate.arg(&inputs[2]).int(step)]));
    let in_turn = |steps: Vec<Step>| -> Step { Box::new(move || steps.iter().try_for_each(|step| step())) };

    let deramp = launching(vec![over("deramp")?.arg(&inputs[0]).int(width).int(radar.pulses).arg(&inputs[1])]);
    let residual = launching(vec![over("scale_rows")?.arg(inputs[1].at(PIXEL_BYTES * rows))]);
    let before = in_turn(vec![deramp, azimuth(Direction::Forward)?, residual, azimuth(Direction::Forward)?]);
    let after = in_turn(vec![azimuth(Direction::Inverse)?, launching(vec![over("crop")?.int(width).arg(&outputs[0])])]);
    let range =
        in_turn(vec![rotate(0)?, range(Direction::Forward)?, rotate(1)?, range(Direction::Inverse)?, rotate(2)?]);
    Ok(Steps { strips: vec![(0..width, [before, after])], range })
}
