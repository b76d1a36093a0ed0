//! The CPU engines' way from pictures to descriptors. They differ only in whether each step uses vectors.

use fearless_simd::Level;

use super::extrema::{Extremum, Finder, thresholds};
use super::histograms::{Window, descriptor, peaks};
use super::pyramid::{self, BORDER, Octave};
use super::{Keypoint, LENGTH, Sift, windows};
use crate::cpu::{ThreadPool, dispatch};
use crate::error::Result;
use crate::random::Stream;
use crate::workloads::simple::{Array, Laps};

const BAND_ROWS: usize = 16;
/// About what float32 does to a blurred grey, and a prime.
const ROUNDING: f64 = 5e-5;
const NOISE_PERIOD: usize = 10_007;

/// Of one picture.
pub type Features = (Vec<Keypoint>, Vec<[u8; LENGTH]>);

pub struct Extractor {
    level: Option<Level>,
    thresholds: [f32; 3],
    pyramids: Vec<Vec<Octave>>,
}

impl Extractor {
    pub fn new(level: Option<Level>, sift: &Sift) -> Self {
        let pyramids = sift.sizes().into_iter().map(pyramid::allocate).collect();
        Self { level, thresholds: thresholds(sift.parameters), pyramids }
    }

    pub fn find(&mut self, pool: &ThreadPool, images: &[Array], laps: &mut Laps) -> Vec<Features> {
        pool.for_rows(&mut self.pyramids, 1, usize::MAX, {
            let level = self.level;
            move |at, octaves| pyramid::build(pool, level, images[at].bytes(), &mut octaves[0])
        });
        laps.mark();
        self.extract(pool, laps)
    }

    /// What `find` would have given if its pyramids had been rounded otherwise.
    pub fn find_again_with_noise(&mut self, pool: &ThreadPool) -> Vec<Features> {
        for (layer, stream) in self.pyramids.iter_mut().flatten().flat_map(|octave| &mut octave.layers).zip(0..) {
            let mut stream = Stream::new(0, stream);
            let noise = Vec::from_iter((0..NOISE_PERIOD).map(|_| stream.symmetric(ROUNDING) as f32));
            layer.iter_mut().zip(noise.iter().cycle()).for_each(|(value, noise)| *value += noise);
        }
        self.extract(pool, &mut Laps::default())
    }

    fn extract(&self, pool: &ThreadPool, laps: &mut Laps) -> Vec<Features> {
        let oriented = Vec::from_iter(self.pyramids.iter().map(|octaves| self.orient(pool, octaves)));
        laps.mark();
        let features = self.pyramids.iter().zip(oriented).map(|(octaves, found)| self.describe(pool, octaves, &found));
        let features = features.collect();
        laps.mark();
        features
    }

    /// Each extremum, once for each of its orientations.
    fn orient(&self, pool: &ThreadPool, octaves: &[Octave]) -> Vec<(Extremum, f32)> {
        let tops = |(number, octave): (usize, &Octave)| {
            (BORDER..octave.height - BORDER).step_by(BAND_ROWS).map(move |top| (number, top, Vec::new()))
        };
        let mut bands = Vec::from_iter(octaves.iter().enumerate().flat_map(tops));
        pool.for_rows(&mut bands, 1, usize::MAX, |_, band| {
            let (number, top, ref mut found) = band[0];
            let finder = Finder { octave: &octaves[number], number, thresholds: self.thresholds };
            for y in top..(top + BAND_ROWS).min(finder.octave.height - BORDER) {
                match self.level {
                    None => finder.search_row(y, found),
                    Some(level) => dispatch!(level, simd => finder.search_row_in_vectors(simd, y, found)),
                }
            }
        });
        // Two extrema may have moved to one pixel.
        let place = |at: &Extremum| (at.octave, at.y, at.x, at.layer);
        let mut extrema = Vec::from_iter(bands.into_iter().flat_map(|band| band.2));
        extrema.sort_unstable_by_key(place);
        extrema.dedup_by_key(|at| place(at));

        let mut angles = vec![Vec::new(); extrema.len()];
        pool.for_rows(&mut angles, 1, 1000, |at, angles| {
            let window = Window::for_orientation(octaves, &extrema[at]);
            angles[0].extend(peaks(match self.level {
                None => window.directions(),
                Some(level) => dispatch!(level, simd => windows::directions(simd, &window)),
            }));
        });
        extrema
            .into_iter()
            .zip(angles)
            .flat_map(|(at, angles)| angles.into_iter().map(move |angle| (at, angle)))
            .collect()
    }

    fn describe(&self, pool: &ThreadPool, octaves: &[Octave], oriented: &[(Extremum, f32)]) -> Features {
        let mut descriptors = vec![[0; LENGTH]; oriented.len()];
        pool.for_rows(&mut descriptors, 1, 2000, |at, place| {
            let (window, angle) = (Window::for_descriptor(octaves, &oriented[at].0), oriented[at].1);
            place[0] = match self.level {
                None => descriptor(window.cells(angle)),
                Some(level) => dispatch!(level, simd => descriptor(windows::cells(simd, &window, angle))),
            };
        });
        let keypoint = |&(Extremum { octave, x, y, offset, sigma, .. }, angle): &(Extremum, f32)| {
            let [x, y, sigma] =
                [x as f32 + offset[0], y as f32 + offset[1], sigma].map(|at| at * (1 << octave) as f32 / 2.0);
            [x, y, sigma, 360.0 * (1.0 - angle).fract()]
        };
        (oriented.iter().map(keypoint).collect(), descriptors)
    }
}

pub fn write(features: &[Features], outputs: &mut [Array]) -> Result<()> {
    for ((keypoints, descriptors), outputs) in features.iter().zip(outputs.chunks_mut(2)) {
        for (bytes, output) in [bytemuck::cast_slice(keypoints), descriptors.as_flattened()].into_iter().zip(outputs) {
            output.set_rows(keypoints.len())?;
            output.bytes_mut().copy_from_slice(bytes);
        }
    }
    Ok(())
}
