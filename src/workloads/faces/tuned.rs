//! The tuned CPU engine. Each thread takes a share of the pixels, a panel at a time, and sums its own products.

use std::ops::Range;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::eigen::{Tridiagonal, pitch};
use super::{Sizes, normaliser};
use crate::cpu::products::{PANEL, Skip, TransposeScratch, multiply, multiply_transposed};
use crate::cpu::{self, LINE, Matrix, ThreadPool, View, dispatch, lanes, share};
use crate::workloads::simple::CpuEngine;

/// A panel of this many pixels of a few hundred faces stays in the L2 cache.
const PANEL_PIXELS: usize = 352;

struct Worker {
    pixels: Range<usize>,
    mean: Vec<f32>,
    /// The current panel, less the mean.
    faces: Matrix,
    eigenfaces: Matrix,
    product: Matrix,
    transposes: TransposeScratch,
    /// Its part of the Gram matrix, and later of the projections.
    sums: Vec<f32>,
}

pub fn engine(level: Level, sizes: Sizes) -> CpuEngine<'static> {
    let Sizes { train, test, pixels, components } = sizes;
    let (gram_pitch, place_pitch) = (train.next_multiple_of(LINE), components.next_multiple_of(LINE));
    let (mut workers, mut weights) = (Vec::new(), Matrix::zeros(components, train));
    let (mut gram, mut places) = (vec![0.0; train * pitch(train)], vec![0.0; (train + test) * place_pitch]);
    CpuEngine::in_modules(format!("{}, tridiagonal", lanes::name(level)), move |pool, inputs, outputs, laps| {
        let (products, bytes) = (cpu::Level::chosen()?, [inputs[0].bytes(), inputs[1].bytes()]);
        if workers.is_empty() {
            let floats = (train * gram_pitch).max(places.len());
            let parts = (0..pool.threads()).map(|part| share(pixels, LINE, pool.threads(), part));
            workers.extend(parts.filter(|pixels| !pixels.is_empty()).map(|pixels| Worker::new(sizes, pixels, floats)));
        }
        each(pool, &mut workers, &|worker| dispatch!(level, _simd => worker.find_mean(bytes[0], pixels)));
        laps.mark();

        each(pool, &mut workers, &|worker| {
            worker.sums[..train * gram_pitch].fill(0.0);
            for panel in worker.panels() {
                dispatch!(level, _simd => worker.centre(&bytes[..1], pixels, panel.clone()));
                for first in (0..train).step_by(PANEL) {
                    let rows = |end: usize| worker.faces.view().part(first..end, 0..panel.len());
                    let (a, b) = (rows(train), rows(train.min(first + PANEL)));
                    let mut product = worker.product.view_mut().part(0..a.rows(), 0..b.rows());
                    multiply_transposed(products, a, b, &mut worker.transposes, product.reborrow());
                    dispatch!(level, _simd => add(&mut worker.sums[first * gram_pitch + first..], gram_pitch, product.view()));
                }
            }
        });
        pool.for_rows(&mut gram, pitch(train), workers.len() * train, |row, values| {
            values.fill(0.0);
            for sums in workers.iter().map(|worker| &worker.sums[row * gram_pitch..][..=row]) {
                values.iter_mut().zip(sums).for_each(|(value, &part)| *value += f64::from(part));
            }
        });
        laps.mark();

        let reduced = Tridiagonal::new(pool, level, &mut gram, train);
        let values = reduced.eigenvalues(pool, components);
        for (component, vector) in reduced.eigenvectors(pool, &values).chunks(pitch(train)).enumerate() {
            outputs[1].values_mut()[component] = (values[component] / (train - 1) as f64) as f32;
            let (scale, mut weights) = (normaliser(values[component], values[0]), weights.view_mut());
            (0..train).for_each(|face| weights.set(component, face, (scale * vector[face]) as f32));
        }
        laps.mark();

        each(pool, &mut workers, &|worker| {
            worker.sums[..places.len()].fill(0.0);
            for panel in worker.panels() {
                dispatch!(level, _simd => worker.centre(&bytes, pixels, panel.clone()));
                let faces = worker.faces.view().part(0..train + test, 0..panel.len());
                let mut eigenfaces = worker.eigenfaces.view_mut().part(0..components, 0..panel.len());
                multiply(products, weights.view(), faces.top(train), None, Skip::Nothing, eigenfaces.reborrow());
                let mut product = worker.product.view_mut().part(0..train + test, 0..components);
                multiply_transposed(products, faces, eigenfaces.view(), &mut worker.transposes, product.reborrow());
                dispatch!(level, _simd => add(&mut worker.sums, place_pitch, product.view()));
            }
        });
        pool.for_rows(&mut places, place_pitch, workers.len() * components, |row, place| {
            place.fill(0.0);
            for sums in workers.iter().map(|worker| &worker.sums[row * place_pitch..][..components]) {
                place.iter_mut().zip(sums).for_each(|(x, part)| *x += part);
            }
        });
        laps.mark();

        let ((known, unknown), people) = (places.split_at(train * place_pitch), inputs[2].values::<i32>());
        pool.for_rows(outputs[0].values_mut::<i32>(), 1, train * components / 4, |at, label| {
            label[0] =
                people[dispatch!(level, simd => nearest(simd, known, &unknown[at * place_pitch..][..place_pitch]))];
        });
        laps.mark();
        Ok(())
    })
}

fn each(pool: &ThreadPool, workers: &mut [Worker], work: &(dyn Fn(&mut Worker) + Sync)) {
    pool.for_rows(workers, 1, usize::MAX, |_, worker| work(&mut worker[0]));
}

impl Worker {
    fn new(Sizes { train, test, components, .. }: Sizes, pixels: Range<usize>, floats: usize) -> Self {
        Self {
            mean: vec![0.0; pixels.len()],
            faces: Matrix::zeros(train + test, PANEL_PIXELS),
            eigenfaces: Matrix::zeros(components, PANEL_PIXELS),
            product: Matrix::zeros(train + test, components.max(PANEL)),
            transposes: TransposeScratch::new(PANEL_PIXELS),
            sums: vec![0.0; floats],
            pixels,
        }
    }

    fn panels(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let end = self.pixels.end;
        self.pixels.clone().step_by(PANEL_PIXELS).map(move |first| first..end.min(first + PANEL_PIXELS))
    }

    #[inline(always)]
    fn find_mean(&mut self, faces: &[u8], pixels: usize) {
        self.mean.fill(0.0);
        for face in faces.chunks(pixels) {
            for (sum, &pixel) in self.mean.iter_mut().zip(&face[self.pixels.clone()]) {
                *sum += f32::from(pixel);
            }
        }
        self.mean.iter_mut().for_each(|sum| *sum /= (faces.len() / pixels) as f32);
    }

    #[inline(always)]
    fn centre(&mut self, splits: &[&[u8]], pixels: usize, panel: Range<usize>) {
        let mut faces = self.faces.view_mut();
        for (strip, first) in panel.clone().step_by(LINE).enumerate() {
            let (count, mut lines) =
                (LINE.min(panel.end - first), faces.strip(strip).as_chunks_mut::<LINE>().0.iter_mut());
            let mut mean = [0.0; LINE];
            mean[..count].copy_from_slice(&self.mean[first - self.pixels.start..][..count]);
            for split in splits {
                for (face, line) in split.chunks(pixels).zip(&mut lines) {
                    let mut bytes = [0; LINE];
                    match face[first..].first_chunk() {
                        Some(whole) => bytes = *whole,
                        None => bytes[..count].copy_from_slice(&face[first..]),
                    }
                    for lane in 0..LINE {
                        line[lane] = f32::from(bytes[lane]) - mean[lane];
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add(sums: &mut [f32], pitch: usize, product: View) {
    for strip in 0..product.strips() {
        for (row, line) in product.strip(strip).as_chunks::<LINE>().0.iter().enumerate() {
            for (sum, part) in sums[row * pitch + strip * LINE..][..LINE].iter_mut().zip(line) {
                *sum += part;
            }
        }
    }
}

#[inline(always)]
fn nearest<S: Simd>(simd: S, known: &[f32], own: &[f32]) -> usize {
    let mut best = (f32::INFINITY, 0);
    for (at, other) in known.chunks(own.len()).enumerate() {
        let mut sum = S::f32s::splat(simd, 0.0);
        for (a, b) in own.chunks_exact(S::f32s::LEN).zip(other.chunks_exact(S::f32s::LEN)) {
            let gap = S::f32s::from_slice(simd, a) - S::f32s::from_slice(simd, b);
            sum = gap.mul_add(gap, sum);
        }
        if sum.reduce_sum() < best.0 {
            best = (sum.reduce_sum(), at);
        }
    }
    best.1
}
