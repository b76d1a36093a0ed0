//! The CPU engines.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::cpu::lanes::{self, Stream};
use crate::cpu::{ThreadPool, dispatch};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

const TASK_PIXELS: usize = 1 << 15;

pub fn engine(engine: Engine, level: Level, width: usize) -> CpuEngine<'static> {
    let path = if engine == Engine::Tuned { lanes::name(level) } else { "plain loops" };
    CpuEngine::new(path, move |pool, inputs, outputs| {
        match engine {
            Engine::Textbook => textbook(pool, inputs[0].bytes(), width, outputs[0].bytes_mut()),
            Engine::Tuned => tuned(pool, level, inputs[0].bytes(), width, outputs[0].bytes_mut()),
        }
        Ok(())
    })
}

fn textbook(pool: &ThreadPool, image: &[u8], width: usize, edges: &mut [u8]) {
    let height = image.len() / width;
    pool.for_rows(edges, width, 8 * width, |y, edges| {
        let (row, below) = (&image[y * width..][..width], &image[(y + 1).min(height - 1) * width..][..width]);
        for x in 0..width - 1 {
            edges[x] = edge(row[x], row[x + 1], below[x], below[x + 1]);
        }
        edges[width - 1] = edge(row[width - 1], row[width - 1], below[width - 1], below[width - 1]);
    });
}

#[inline(always)]
fn edge(here: u8, right: u8, below: u8, below_right: u8) -> u8 {
    let (a, b) = (f32::from(here) - f32::from(below_right), f32::from(right) - f32::from(below));
    ((a * a + b * b).sqrt() + 0.5) as u8
}

/// Takes the picture as one flat array, so that stores are aligned at any width, and then mends the last column.
fn tuned(pool: &ThreadPool, level: Level, image: &[u8], width: usize, edges: &mut [u8]) {
    pool.for_rows(edges, TASK_PIXELS, TASK_PIXELS, |task, edges| {
        let first = task * TASK_PIXELS;
        let image = &image[first..];
        // The last row has none below it, and takes itself.
        let (upper, last) = edges.split_at_mut(image.len().saturating_sub(width).min(edges.len()));
        for (edges, image, down) in [(last, &image[upper.len()..], 0), (upper, image, width)] {
            dispatch!(level, simd => run(simd, image, down, edges));
        }
        for at in (width - 1 - first % width..edges.len()).step_by(width) {
            let (here, below) = (image[at], *image.get(at + width).unwrap_or(&image[at]));
            edges[at] = edge(here, here, below, below);
        }
    });
}

/// The pixel below is `down` further on. The picture's very last pixel has no right neighbour, and is left out.
#[inline(always)]
fn run<S: Simd>(simd: S, image: &[u8], down: usize, edges: &mut [u8]) {
    let below = image.get(down..).unwrap_or_default();
    let count = edges.len().min(below.len().saturating_sub(1));
    let whole = count / S::u8s::LEN * S::u8s::LEN;
    for at in whole..count {
        edges[at] = edge(image[at], image[at + 1], below[at], below[at + 1]);
    }
    let mut edges = Stream::new(edges);
    for at in (0..whole).step_by(S::u8s::LEN) {
        lanes::prefetch_ahead(below, at);
        let a = distance::<S>(lanes::load(simd, image, at), lanes::load(simd, below, at + 1));
        let b = distance::<S>(lanes::load(simd, image, at + 1), lanes::load(simd, below, at));
        let (long, short): (S::u16s, S::u16s) = (a.max(b).bitcast(), a.min(b).bitcast());
        let (even, odd) = (magnitude::<S>(long & 0xff, short & 0xff), magnitude::<S>(long >> 8, short >> 8));
        edges.store(simd, at, (even | odd << 8).bitcast());
    }
}

#[inline(always)]
fn distance<S: Simd>(a: S::u8s, b: S::u8s) -> S::u8s {
    a.saturating_sub(b) | b.saturating_sub(a)
}

/// The rounded root of the sum of squares, up to 255. It is the largest `r` with `r * (r - 1) < square`.
/// Projections at 0° and 30° come within 16 below it, and a binary search does the rest, faster than a float's root.
#[inline(always)]
fn magnitude<S: Simd>(long: S::u16s, short: S::u16s) -> S::u16s {
    let square = (long * long).saturating_add(short * short);
    let mut root = ((long * 110 + short * 64) >> 7).max(long).min(240);
    for step in [8, 4, 2, 1] {
        let next = root + step;
        root = (next * (root + (step - 1))).simd_lt(square).select(next, root);
    }
    root
}
