//! Extrema of the difference of Gaussians, refined to less than a pixel. `kernels/sift/extrema.cuh` has the same.

use fearless_simd::prelude::*;

use super::Parameters;
use super::pyramid::{BORDER, Octave, SCALES, SIGMA};

const MOST_MOVES: usize = 5;

#[derive(Clone, Copy)]
pub struct Extremum {
    pub octave: usize,
    pub layer: usize,
    pub x: usize,
    pub y: usize,
    /// From that pixel, across and down.
    pub offset: [f32; 2],
    /// In the octave's pixels.
    pub sigma: f32,
}

/// What a difference of Gaussians must exceed before it is refined, and reach after; and the bound on an edge's shape.
pub fn thresholds(Parameters { contrast, edge_ratio, .. }: Parameters) -> [f32; 3] {
    let least = 255.0 * contrast / SCALES as f64;
    [(least / 2.0).floor(), least, edge_ratio / (edge_ratio + 1.0).powi(2)].map(|value| value as f32)
}

pub struct Finder<'a> {
    pub octave: &'a Octave,
    pub number: usize,
    pub thresholds: [f32; 3],
}

impl Finder<'_> {
    pub fn search_row(&self, y: usize, found: &mut Vec<Extremum>) {
        for layer in 1..=SCALES {
            found.extend((BORDER..self.octave.width - BORDER).filter_map(|x| self.examine(layer, x, y)));
        }
    }

    /// Vectors rule out what is no extremum within its own layer.
    #[inline(always)]
    pub fn search_row_in_vectors<S: Simd>(&self, simd: S, y: usize, found: &mut Vec<Extremum>) {
        let (width, lanes) = (self.octave.width, S::f32s::LEN);
        for layer in 1..=SCALES {
            let [lower, upper] = [layer, layer + 1].map(|layer| &self.octave.layers[layer][(y - 1) * width..]);
            for first in (BORDER..width - BORDER).step_by(lanes) {
                let centre = subtract(simd, upper, lower, first + width);
                let is_strong = centre.abs().simd_gt(self.thresholds[0]);
                if !is_strong.any_true() {
                    continue;
                }
                let (mut most, mut least) = (centre, centre);
                for offset in [0, 1, 2, width, width + 2, 2 * width, 2 * width + 1, 2 * width + 2] {
                    let value = subtract(simd, upper, lower, first - 1 + offset);
                    (most, least) = (most.max(value), least.min(value));
                }
                let mut left = (is_strong & centre.simd_eq(centre.simd_gt(0.0).select(most, least))).to_bitmask();
                while left != 0 {
                    let x = first + left.trailing_zeros() as usize;
                    found.extend((x < width - BORDER).then(|| self.examine(layer, x, y)).flatten());
                    left &= left - 1;
                }
            }
        }
    }

    fn examine(&self, layer: usize, x: usize, y: usize) -> Option<Extremum> {
        let (octave, width) = (self.octave, self.octave.width);
        let value = octave.difference(layer, y * width + x);
        let beats = |layer| {
            let is_beaten = |at| value.signum() * octave.difference(layer, at) <= value.abs();
            (y - 1..=y + 1).all(|y| (y * width + x - 1..=y * width + x + 1).all(is_beaten))
        };
        (value.abs() > self.thresholds[0] && [layer, layer - 1, layer + 1].into_iter().all(beats)).then_some(())?;
        self.refine([x, y, layer])
    }

    /// Fits a quadratic, and moves to the pixel nearest to its peak until it stays.
    fn refine(&self, mut place: [usize; 3]) -> Option<Extremum> {
        let Octave { width, height, .. } = *self.octave;
        for _ in 0..MOST_MOVES {
            let [x, y, layer] = place;
            let at = |across: isize, down: isize, up: isize| {
                let at = (y * width + x).wrapping_add_signed(down * width as isize + across);
                self.octave.difference(layer.wrapping_add_signed(up), at)
            };
            let value = at(0, 0, 0);
            let slope = [at(1, 0, 0) - at(-1, 0, 0), at(0, 1, 0) - at(0, -1, 0), at(0, 0, 1) - at(0, 0, -1)];
            let [gx, gy, gs] = slope.map(|rise| rise / 2.0);
            let curves = [at(1, 0, 0) + at(-1, 0, 0), at(0, 1, 0) + at(0, -1, 0), at(0, 0, 1) + at(0, 0, -1)];
            let [xx, yy, ss] = curves.map(|sides| sides - 2.0 * value);
            let xy = (at(1, 1, 0) - at(-1, 1, 0) - at(1, -1, 0) + at(-1, -1, 0)) / 4.0;
            let xs = (at(1, 0, 1) - at(-1, 0, 1) - at(1, 0, -1) + at(-1, 0, -1)) / 4.0;
            let ys = (at(0, 1, 1) - at(0, -1, 1) - at(0, 1, -1) + at(0, -1, -1)) / 4.0;
            let (a, b, c) = (yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy);
            let (d, e, flat) = (xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy);
            let offset = [[a, b, c], [b, d, e], [c, e, flat]]
                .map(|row| -(row[0] * gx + row[1] * gy + row[2] * gs) / (xx * a + xy * b + xs * c));
            if offset.iter().all(|offset| offset.abs() < 0.5) {
                let peak = value + (gx * offset[0] + gy * offset[1] + gs * offset[2]) / 2.0;
                let sigma = SIGMA * ((layer as f32 + offset[2]) / SCALES as f32).exp2();
                let is_kept = peak.abs() >= self.thresholds[1] && flat > self.thresholds[2] * (xx + yy).powi(2);
                return is_kept.then_some(Extremum {
                    octave: self.number,
                    layer,
                    x,
                    y,
                    offset: [offset[0], offset[1]],
                    sigma,
                });
            }
            for (axis, allowed) in [BORDER..width - BORDER, BORDER..height - BORDER, 1..SCALES + 1].iter().enumerate() {
                place[axis] = (place[axis] as f32 + offset[axis].round_ties_even()) as usize;
                allowed.contains(&place[axis]).then_some(())?;
            }
        }
        None
    }
}

#[inline(always)]
pub fn subtract<S: Simd>(simd: S, a: &[f32], b: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &a[at..at + S::f32s::LEN]) - S::f32s::from_slice(simd, &b[at..at + S::f32s::LEN])
}
