//! Histograms of the gradients around a keypoint: one for its orientation, and sixteen for its descriptor.
//! `kernels/sift/histograms.cuh` has the same. Angles are in turns, anticlockwise.

use std::f32::consts::TAU;
use std::ops::RangeInclusive;

use super::LENGTH;
use super::extrema::Extremum;
use super::pyramid::Octave;

pub const DIRECTIONS: usize = 36;
/// Peaks above this share of the highest each make a keypoint.
const PEAK_SHARE: f32 = 0.8;
/// No bin of a descriptor counts for more than this share of its length.
const CLIP: f32 = 0.2;

/// The pixels around an extremum that have a gradient, as offsets from it, and their Gaussian weight.
pub struct Window<'a> {
    /// In the extremum's layer.
    pub values: &'a [f32],
    pub width: isize,
    pub centre: usize,
    pub columns: RangeInclusive<isize>,
    pub rows: RangeInclusive<isize>,
    /// A pixel's weight is `exp(falloff * distance²)`.
    pub falloff: f32,
    /// The side of a descriptor's cell.
    pub cell: f32,
}

impl<'a> Window<'a> {
    pub fn for_orientation(octaves: &'a [Octave], at: &Extremum) -> Self {
        Self::new(&octaves[at.octave], at, 4.5, 1.5)
    }

    /// It reaches the corners of five cells by five, however they are turned.
    pub fn for_descriptor(octaves: &'a [Octave], at: &Extremum) -> Self {
        Self::new(&octaves[at.octave], at, 7.5 * std::f32::consts::SQRT_2, 6.0)
    }

    fn new(octave: &'a Octave, at: &Extremum, radius: f32, deviation: f32) -> Self {
        let radius = (radius * at.sigma).round() as isize;
        let span = |at: usize, side: usize| (1 - at as isize).max(-radius)..=((side - 2 - at) as isize).min(radius);
        Self {
            values: &octave.layers[at.layer],
            width: octave.width as isize,
            centre: at.y * octave.width + at.x,
            columns: span(at.x, octave.width),
            rows: span(at.y, octave.height),
            falloff: -0.5 / (deviation * at.sigma).powi(2),
            cell: 3.0 * at.sigma,
        }
    }

    fn offsets(&self) -> impl Iterator<Item = (isize, isize)> {
        self.rows.clone().flat_map(|down| self.columns.clone().map(move |across| (across, down)))
    }

    /// Its weighted length, and its angle.
    fn gradient(&self, across: isize, down: isize) -> (f32, f32) {
        let value = |step: isize| self.values[self.centre.wrapping_add_signed(down * self.width + across + step)];
        let (x, y) = (value(1) - value(-1), value(-self.width) - value(self.width));
        let weight = (self.falloff * (across * across + down * down) as f32).exp();
        (weight * (x * x + y * y).sqrt(), y.atan2(x) / TAU + 1.0)
    }

    pub fn directions(&self) -> [f32; DIRECTIONS] {
        let mut bins = [0.0; DIRECTIONS];
        for (length, angle) in self.offsets().map(|(across, down)| self.gradient(across, down)) {
            bins[(angle * DIRECTIONS as f32 + 0.5) as usize % DIRECTIONS] += length;
        }
        bins
    }

    /// Each gradient is shared between the two nearest rows of cells, columns of cells and directions.
    pub fn cells(&self, orientation: f32) -> [f32; LENGTH] {
        let (mut bins, (sine, cosine)) = ([0.0; LENGTH], (orientation * TAU).sin_cos());
        for (across, down) in self.offsets() {
            let (x, y) = (across as f32 / self.cell, down as f32 / self.cell);
            let (row, column) = (x * sine + y * cosine + 1.5, x * cosine - y * sine + 1.5);
            if row <= -1.0 || row >= 4.0 || column <= -1.0 || column >= 4.0 {
                continue;
            }
            let (length, angle) = self.gradient(across, down);
            let nearest =
                |at: f32| [(at.floor() as isize, at.floor() + 1.0 - at), (at.floor() as isize + 1, at - at.floor())];
            for (row, a) in nearest(row).into_iter().filter(|(row, _)| (0..4).contains(row)) {
                for (column, b) in nearest(column).into_iter().filter(|(column, _)| (0..4).contains(column)) {
                    for (direction, c) in nearest(8.0 * (angle - orientation)) {
                        bins[(32 * row + 8 * column + (direction & 7)) as usize] += length * a * b * c;
                    }
                }
            }
        }
        bins
    }
}

/// The orientations: the peaks of the smoothed histogram, each at the top of a parabola.
pub fn peaks(bins: [f32; DIRECTIONS]) -> impl Iterator<Item = f32> {
    let around = |bins: &[f32; DIRECTIONS], at: usize, step: usize| {
        [bins[(at + DIRECTIONS - step) % DIRECTIONS], bins[(at + step) % DIRECTIONS]]
    };
    let both = |at, step| around(&bins, at, step).iter().sum::<f32>();
    let smooth: [f32; DIRECTIONS] = std::array::from_fn(|at| 6.0 * bins[at] + 4.0 * both(at, 1) + both(at, 2));
    let least = PEAK_SHARE * smooth.into_iter().fold(0.0, f32::max);
    (0..DIRECTIONS).filter_map(move |at| {
        let ([left, right], own) = (around(&smooth, at, 1), smooth[at]);
        let place = || at as f32 + 0.5 * (left - right) / (left - 2.0 * own + right);
        (own > left && own > right && own >= least).then(|| (place() / DIRECTIONS as f32 + 1.0).fract())
    })
}

#[inline(always)]
pub fn descriptor(mut bins: [f32; LENGTH]) -> [u8; LENGTH] {
    let length = |bins: &[f32; LENGTH]| bins.iter().map(|bin| bin * bin).sum::<f32>().sqrt();
    let most = CLIP * length(&bins);
    bins.iter_mut().for_each(|bin| *bin = bin.min(most));
    let scale = 512.0 / length(&bins).max(f32::EPSILON);
    bins.map(|bin| (bin * scale + 0.5) as u8)
}
