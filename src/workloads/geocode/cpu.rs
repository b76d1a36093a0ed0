//! The CPU engines. A task is a row of blocks.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::map::{Affine, Cubic, Warp};
use crate::cpu::{dispatch, gather, lanes};
use crate::target::Engine;
use crate::workloads::simple::CpuEngine;

/// Float32 places are counted from the corner of a piece of this side, which keeps them within 10⁻⁵ of a pixel.
const PIECE: usize = 32;
/// Where an output pixel steps further than this in the scene, float32 is too coarse.
const LONGEST_STEP: f64 = 2.0;

pub fn engine(engine: Engine, level: Level, warp: Warp) -> CpuEngine<'static> {
    let Warp { to: [width, _], block, .. } = warp;
    let path = if engine == Engine::Tuned { format!("{}, gathers", lanes::name(level)) } else { "plain loops".into() };
    CpuEngine::new(path, move |pool, inputs, outputs| {
        let (scene, cubic) = (inputs[0].values::<u16>(), Cubic(*bytemuck::from_bytes(inputs[1].bytes())));
        pool.for_rows(outputs[0].values_mut::<u16>(), block * width, 16 * block * width, |band, rows| {
            let affine = |left| Affine::of_block(&cubic, left, band * block, block);
            match engine {
                Engine::Textbook => (0..width)
                    .step_by(block)
                    .for_each(|left| plain(&warp, scene, &affine(left), &mut rows[left..], block.min(width - left))),
                Engine::Tuned => dispatch!(level, simd => tuned(simd, &warp, scene, &affine, rows)),
            }
        });
        Ok(())
    })
}

/// Fills the first `columns` of each of `rows`.
fn plain(warp: &Warp, scene: &[u16], affine: &Affine, rows: &mut [u16], columns: usize) {
    for (v, row) in rows.chunks_mut(warp.to[0]).enumerate() {
        for (u, pixel) in row[..columns].iter_mut().enumerate() {
            *pixel = (warp.sample(scene, affine.at(u, v)) + 0.5) as u16;
        }
    }
}

#[inline(always)]
fn tuned<S: Simd>(simd: S, warp: &Warp, scene: &[u16], affine: &impl Fn(usize) -> Affine, rows: &mut [u16]) {
    let Warp { from, to: [width, _], block } = *warp;
    for left in (0..width).step_by(block) {
        let (whole, columns) = (affine(left), block.min(width - left));
        for (top, rows) in (0..).step_by(PIECE).zip(rows.chunks_mut(PIECE * width)) {
            for first in (0..columns).step_by(PIECE) {
                let (piece, height) = (Affine { origin: whole.at(first, top), ..whole }, rows.len() / width);
                let (rows, columns) = (&mut rows[left + first..], PIECE.min(columns - first));
                let corners =
                    [[0, 0], [columns - 1, 0], [0, height - 1], [columns - 1, height - 1]].map(|[u, v]| piece.at(u, v));
                let bound = |pick: fn(f64, f64) -> f64| {
                    [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).fold(f64::NAN, pick))
                };
                let (least, most) = (bound(f64::min), bound(f64::max));
                let is_fine = piece.across.iter().chain(&piece.down).all(|step| step.abs() <= LONGEST_STEP);
                if (0..2).any(|axis| most[axis] <= -1.0 || least[axis] >= from[axis] as f64) {
                    rows.chunks_mut(width).for_each(|row| row[..columns].fill(0));
                } else if is_fine && (0..2).all(|axis| least[axis] >= 1.0 && most[axis] + 3.0 < from[axis] as f64) {
                    let corner = least.map(|place| place as usize - 1);
                    let scene = &scene[corner[1] * from[0] + corner[0]..];
                    let origin = [0, 1].map(|axis| piece.origin[axis] - corner[axis] as f64);
                    inside(simd, warp, scene, &Affine { origin, ..piece }, rows, columns);
                } else {
                    plain(warp, scene, &piece, rows, columns);
                }
            }
        }
    }
}

/// A piece that lies wholly in the scene, at places that are positive and small.
#[inline(always)]
fn inside<S: Simd>(simd: S, warp: &Warp, scene: &[u16], piece: &Affine, rows: &mut [u16], columns: usize) {
    let (lanes, pitch) = (S::f32s::LEN, warp.from[0]);
    let (steps, below) = (S::f32s::from_fn(simd, |lane| lane as f32), &scene[pitch..]);
    let (steps_x, steps_y) = (steps * piece.across[0] as f32, steps * piece.across[1] as f32);
    for (v, row) in rows.chunks_mut(warp.to[0]).enumerate() {
        // The piece after next reads about here.
        let [x, y] = piece.at(2 * PIECE, v);
        lanes::prefetch(bytemuck::cast_slice(scene), (2 * (y as isize * pitch as isize + x as isize)) as usize);
        lanes::prefetch(bytemuck::cast_slice(row), 4 * PIECE);
        for (u, row) in (0..).step_by(2 * lanes).zip(row[..columns].chunks_mut(2 * lanes)) {
            let mut halves = [S::u32s::splat(simd, 0); 2];
            for (half, values) in halves.iter_mut().enumerate().take(row.len().div_ceil(lanes)) {
                let [x, y] = piece.at(u + half * lanes, v);
                let (x, y) = (steps_x + x as f32, steps_y + y as f32);
                let (left, top): (S::i32s, S::i32s) = (x.to_int(), y.to_int());
                let at = (top * pitch as i32 + left).bitcast();
                let share = x - left.to_float::<S::f32s>();
                let (upper, lower) = (
                    between::<S>(gather::pairs(simd, scene, at), share),
                    between::<S>(gather::pairs(simd, below, at), share),
                );
                *values =
                    ((lower - upper).mul_add(y - top.to_float::<S::f32s>(), upper) + 0.5).to_int::<S::i32s>().bitcast();
            }
            // Lanes past the row's end can hold anything.
            let pixels: S::u16s = (halves[0] & 0xffff).relaxed_narrow(halves[1] & 0xffff);
            match row.len() == 2 * lanes {
                true => pixels.store_slice(row),
                false => row.copy_from_slice(&{ pixels }.as_slice()[..row.len()]),
            }
        }
    }
}

#[inline(always)]
fn between<S: Simd>(pair: S::u32s, share: S::f32s) -> S::f32s {
    let left: S::f32s = (pair & 0xffff).bitcast::<S::i32s>().to_float();
    ((pair >> 16).bitcast::<S::i32s>().to_float::<S::f32s>() - left).mul_add(share, left)
}
