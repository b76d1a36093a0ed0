//! The Gaussian pyramid. Its first octave is the picture at twice its size.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::cpu::{ThreadPool, dispatch};

/// Scales to an octave. Their extrema need three more layers.
pub const SCALES: usize = 3;
pub const LAYERS: usize = SCALES + 3;
pub const SIGMA: f32 = 1.6;
/// No keypoint lies this near to an octave's edge.
pub const BORDER: usize = 5;
pub const LONGEST_RADIUS: usize = 13;
/// After each layer, so that vectors may be read past its end.
const SPARE: usize = 64;
/// Vectors that a blur sums side by side.
const CHAINS: usize = 4;

pub struct Octave {
    pub width: usize,
    pub height: usize,
    pub layers: [Vec<f32>; LAYERS],
}

impl Octave {
    /// The difference of Gaussians.
    #[inline(always)]
    pub fn difference(&self, layer: usize, at: usize) -> f32 {
        self.layers[layer + 1][at] - self.layers[layer][at]
    }
}

pub fn octave_sizes(picture: [usize; 2]) -> impl Iterator<Item = [usize; 2]> {
    let halved = std::iter::successors(Some(picture.map(|side| 2 * side)), |size| Some(size.map(|side| side / 2)));
    halved.take_while(|size| size.iter().all(|&side| side > 2 * BORDER))
}

/// From the centre outwards, the weights that make a layer from the one before. The doubled picture has a σ of 1.
pub fn weights(layer: usize) -> Vec<f32> {
    let variance = |layer: usize| f64::from(SIGMA).powi(2) * 4f64.powf(layer as f64 / SCALES as f64);
    let variance = variance(layer) - layer.checked_sub(1).map_or(1.0, variance);
    let radius = (8.0 * variance.sqrt() + 1.0).round() as i32 / 2;
    let weight = |offset: i32| (-f64::from(offset * offset) / (2.0 * variance)).exp();
    (0..=radius).map(|offset| (weight(offset) / (-radius..=radius).map(weight).sum::<f64>()) as f32).collect()
}

/// The edge itself is not repeated.
fn mirrored(at: isize, side: usize) -> usize {
    if (0..side as isize).contains(&at) {
        return at as usize;
    }
    let at = at.unsigned_abs() % (2 * side - 2);
    at.min(2 * side - 2 - at)
}

pub fn allocate(picture: [usize; 2]) -> Vec<Octave> {
    let layers = |pixels: usize| std::array::from_fn(|_| vec![0.0; pixels + SPARE]);
    octave_sizes(picture).map(|[width, height]| Octave { width, height, layers: layers(width * height) }).collect()
}

/// With a level, it uses vectors.
pub fn build(pool: &ThreadPool, level: Option<Level>, image: &[u8], octaves: &mut [Octave]) {
    let weights: [_; LAYERS] = std::array::from_fn(weights);
    for number in 0..octaves.len() {
        let (before, rest) = octaves.split_at_mut(number);
        let (width, height, layers) = (rest[0].width, rest[0].height, &mut rest[0].layers);
        let blur = |from: &[f32], to: &mut [f32], weights: &[f32]| {
            let rows = (height / (4 * pool.threads())).clamp(4, 64);
            pool.for_rows(&mut to[..width * height], rows * width, 4 * rows * width, |band, to| {
                let mut line = vec![0.0; width + 2 * LONGEST_RADIUS + 2 * SPARE];
                for (to, y) in to.chunks_mut(width).zip(band * rows..) {
                    let row = |down: isize| &from[mirrored(y as isize + down, height) * width..];
                    match level {
                        None => blur_row(row, weights, &mut line, to),
                        Some(level) => dispatch!(level, simd => blur_row_in_vectors(simd, row, weights, &mut line, to)),
                    }
                }
            });
        };
        if let Some(larger) = before.last() {
            pool.for_rows(&mut layers[0][..width * height], width, width, |y, row| {
                let from = larger.layers[SCALES][2 * y * larger.width..].as_chunks::<2>().0;
                row.iter_mut().zip(from).for_each(|(to, from)| *to = from[0]);
            });
        } else {
            let [first, doubled, ..] = layers;
            pool.for_rows(&mut doubled[..width * height], width, width, |y, row| double(image, y, row));
            blur(doubled, first, &weights[0]);
        }
        for layer in 1..LAYERS {
            let (earlier, later) = layers.split_at_mut(layer);
            blur(&earlier[layer - 1], &mut later[0], &weights[layer]);
        }
    }
}

fn double(image: &[u8], y: usize, row: &mut [f32]) {
    let width = row.len() / 2;
    let [upper, lower] = [y / 2, y.div_ceil(2).min(image.len() / width - 1)].map(|y| &image[y * width..][..width]);
    let columns = |first: usize| upper[first..].iter().zip(&lower[first..]).map(|(&a, &b)| f32::from(a) + f32::from(b));
    let last = columns(width - 1).sum::<f32>();
    row[2 * width - 2..].fill(last / 2.0);
    for (pair, (left, right)) in row.as_chunks_mut::<2>().0.iter_mut().zip(columns(0).zip(columns(1))) {
        *pair = [left / 2.0, (left + right) / 4.0];
    }
}

/// `line` holds a row from `LONGEST_RADIUS` on, and gets its mirror images on both sides.
fn pad(line: &mut [f32], width: usize, radius: usize) {
    for at in (1..=radius as isize).flat_map(|offset| [-offset, width as isize - 1 + offset]) {
        line[LONGEST_RADIUS.wrapping_add_signed(at)] = line[LONGEST_RADIUS + mirrored(at, width)];
    }
}

fn blur_row<'a>(row: impl Fn(isize) -> &'a [f32], weights: &[f32], line: &mut [f32], to: &mut [f32]) {
    let radius = weights.len() as isize - 1;
    let add = |sums: &mut [f32], offset: isize, values: &[f32]| {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += weights[offset.unsigned_abs()] * value);
    };
    line.fill(0.0);
    (-radius..=radius).for_each(|down| add(&mut line[LONGEST_RADIUS..][..to.len()], down, row(down)));
    pad(line, to.len(), weights.len() - 1);
    to.fill(0.0);
    (-radius..=radius).for_each(|across| add(to, across, &line[LONGEST_RADIUS.wrapping_add_signed(across)..]));
}

#[inline(always)]
fn blur_row_in_vectors<'a, S: Simd>(
    simd: S,
    row: impl Fn(isize) -> &'a [f32],
    weights: &[f32],
    line: &mut [f32],
    to: &mut [f32],
) {
    let mut pairs = [[&[][..]; 2]; LONGEST_RADIUS + 1];
    (0..weights.len()).for_each(|offset| pairs[offset] = [row(-(offset as isize)), row(offset as isize)]);
    convolve(simd, &pairs, weights, &mut line[LONGEST_RADIUS..][..to.len()]);
    pad(line, to.len(), weights.len() - 1);
    let pairs = std::array::from_fn(|offset| [&line[LONGEST_RADIUS - offset..], &line[LONGEST_RADIUS + offset..]]);
    convolve(simd, &pairs, weights, to);
}

/// Each weight has a pair of rows. The first pair is one row twice.
#[inline(always)]
fn convolve<S: Simd>(simd: S, pairs: &[[&[f32]; 2]; LONGEST_RADIUS + 1], weights: &[f32], to: &mut [f32]) {
    let (lanes, step) = (S::f32s::LEN, CHAINS * S::f32s::LEN);
    for (to, first) in to.chunks_mut(step).zip((0..).step_by(step)) {
        let (mut sums, centre) = ([S::f32s::splat(simd, 0.0); CHAINS], &pairs[0][0][first..first + step]);
        for (sum, values) in sums.iter_mut().zip(centre.chunks_exact(lanes)) {
            *sum = S::f32s::from_slice(simd, values) * weights[0];
        }
        for ([a, b], &weight) in pairs.iter().zip(weights).skip(1) {
            let (a, b) = (&a[first..first + step], &b[first..first + step]);
            for (chain, sum) in sums.iter_mut().enumerate() {
                let (a, b) = (&a[chain * lanes..][..lanes], &b[chain * lanes..][..lanes]);
                *sum = (S::f32s::from_slice(simd, a) + S::f32s::from_slice(simd, b)).mul_add(weight, *sum);
            }
        }
        let mut short = [0.0; SPARE];
        let is_whole = to.len() == step;
        let whole = if is_whole { &mut *to } else { &mut short[..step] };
        for (sum, to) in sums.into_iter().zip(whole.chunks_exact_mut(lanes)) {
            sum.store_slice(to);
        }
        if !is_whole {
            to.copy_from_slice(&short[..to.len()]);
        }
    }
}
