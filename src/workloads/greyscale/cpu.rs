//! The CPU engines.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::cpu::lanes::{self, Stream};
use crate::cpu::{ThreadPool, dispatch};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

/// Of red, green and blue, in units of 2^-15.
const WEIGHTS: [u32; 3] = [9798, 19235, 3735];
const TASK_PIXELS: usize = 1 << 14;

pub fn engine(engine: Engine, level: Level, width: usize) -> CpuEngine<'static> {
    let path = if engine == Engine::Tuned { lanes::name(level) } else { "plain loops" };
    CpuEngine::new(path, move |pool, inputs, outputs| {
        match engine {
            Engine::Textbook => textbook(pool, inputs[0].bytes(), width, outputs[0].bytes_mut()),
            Engine::Tuned => tuned(pool, level, inputs[0].bytes(), outputs[0].bytes_mut()),
        }
        Ok(())
    })
}

#[inline(always)]
fn grey_of(pixel: &[u8]) -> u8 {
    let [red, green, blue] = WEIGHTS;
    ((red * u32::from(pixel[0]) + green * u32::from(pixel[1]) + blue * u32::from(pixel[2]) + (1 << 14)) >> 15) as u8
}

fn textbook(pool: &ThreadPool, rgb: &[u8], width: usize, grey: &mut [u8]) {
    pool.for_rows(grey, width, 6 * width, |y, row| {
        for (grey, pixel) in row.iter_mut().zip(rgb[3 * y * width..].chunks_exact(3)) {
            *grey = grey_of(pixel);
        }
    });
}

fn tuned(pool: &ThreadPool, level: Level, rgb: &[u8], grey: &mut [u8]) {
    pool.for_rows(grey, TASK_PIXELS, TASK_PIXELS, |task, grey| {
        dispatch!(level, simd => convert(simd, &rgb[3 * task * TASK_PIXELS..], grey));
    });
}

/// `rgb` may go on past the pixels of `grey`.
#[inline(always)]
fn convert<S: Simd>(simd: S, rgb: &[u8], grey: &mut [u8]) {
    let lanes = S::u8s::LEN;
    // The last load reads a quarter of a vector too far.
    let whole = grey.len().min(rgb.len().saturating_sub(lanes / 4) / 3) / lanes * lanes;
    for at in whole..grey.len() {
        grey[at] = grey_of(&rgb[3 * at..]);
    }
    let mut grey = Stream::new(grey);
    let spread = S::u8s::from_fn(simd, |lane| (lane / 4 * 3 + lane % 4) as u8);
    for at in (0..whole).step_by(lanes) {
        (0..3).for_each(|part| lanes::prefetch_ahead(rgb, 3 * at + part * lanes));
        let (rgb, step) = (&rgb[3 * at..][..3 * lanes + lanes / 4], 3 * lanes / 4);
        let low = weigh(simd, rgb, 0, spread).saturating_narrow(weigh(simd, rgb, step, spread));
        let high = weigh(simd, rgb, 2 * step, spread).saturating_narrow(weigh(simd, rgb, 3 * step, spread));
        grey.store(simd, at, low.bitcast::<S::u16s>().relaxed_narrow(high.bitcast()));
    }
}

/// Spreads the pixels from `rgb[at]` on to a 32-bit lane each, and weighs two channels with each instruction.
#[inline(always)]
fn weigh<S: Simd>(simd: S, rgb: &[u8], at: usize, spread: S::u8s) -> S::i32s {
    let [red, green, blue] = WEIGHTS;
    let pixels: S::u16s = lanes::load(simd, rgb, at).swizzle_dyn(spread).bitcast();
    let (red_blue, green_next): (S::i16s, S::i16s) = ((pixels & 0xff).bitcast(), (pixels >> 8).bitcast());
    let outer = red_blue.pairwise_dot_product(S::u32s::splat(simd, red | blue << 16).bitcast::<S::i16s>());
    (outer + green_next.pairwise_dot_product(S::u32s::splat(simd, green).bitcast::<S::i16s>()) + (1 << 14)) >> 15
}
