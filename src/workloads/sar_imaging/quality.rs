//! How well point targets are focused, measured on cuts through their peaks.

use std::f64::consts::PI;

use num_complex::{Complex32, Complex64};

use super::radar::Radar;

pub const SIDE: usize = 64;
const UPSAMPLING: usize = 16;
/// A peak is sought within so many pixels of where it should be.
const SEARCH: usize = 4;

pub struct Patch<'a> {
    image: &'a [Complex32],
    sides: [usize; 2],
    /// The image's row and column at its middle.
    middle: [usize; 2],
}

impl<'a> Patch<'a> {
    pub fn around(radar: &Radar, image: &'a [Complex32], target: [f64; 2]) -> Self {
        Self {
            image,
            sides: [radar.rows(), radar.range_samples],
            middle: radar.pixel_of(target).map(|at| at.round() as usize),
        }
    }

    /// Zero outside the image.
    pub fn at(&self, place: [usize; 2]) -> Complex32 {
        let [row, column] = [0, 1].map(|axis| (self.middle[axis] + place[axis]).wrapping_sub(SIDE / 2));
        if row < self.sides[0] && column < self.sides[1] {
            self.image[row * self.sides[1] + column]
        } else {
            Complex32::ZERO
        }
    }

    /// Along azimuth and along range.
    fn cuts(&self) -> [Cut; 2] {
        let near = || SIDE / 2 - SEARCH..=SIDE / 2 + SEARCH;
        let places = near().flat_map(|row| near().map(move |column| [row, column]));
        let [row, column] = places.max_by(|&a, &b| self.at(a).norm().total_cmp(&self.at(b).norm())).unwrap_or_default();
        [Cut::new(|at| self.at([at, column]), row), Cut::new(|at| self.at([row, at]), column)]
    }
}

/// In pixels, and decibels.
struct Cut {
    peak: f64,
    width: f64,
    sidelobe: f64,
}

impl Cut {
    fn new(value: impl Fn(usize) -> Complex32, brightest: usize) -> Self {
        let values = Vec::from_iter((0..SIDE).map(value).map(|value| Complex64::new(value.re.into(), value.im.into())));
        // The band is not centred on 0, and is moved there before interpolating.
        let carrier = values.windows(2).map(|pair| pair[1] * pair[0].conj()).sum::<Complex64>().arg();
        let values =
            Vec::from_iter(values.iter().zip(0..).map(|(value, at)| value * Complex64::cis(-carrier * f64::from(at))));
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
        let powers = Vec::from_iter((0..SIDE * UPSAMPLING).map(|fine| {
            let terms =
                values.iter().zip(0..).map(|(value, at)| value * sinc(fine as f64 / UPSAMPLING as f64 - f64::from(at)));
            terms.sum::<Complex64>().norm_sqr().max(f64::MIN_POSITIVE)
        }));
        let near = (brightest - 1) * UPSAMPLING..(brightest + 1) * UPSAMPLING;
        let peak = near.max_by(|&a, &b| powers[a].total_cmp(&powers[b])).unwrap_or_default();
        let (mut width, mut sidelobe) = (0.0, f64::MIN_POSITIVE);
        for side in [Vec::from_iter(powers[..=peak].iter().rev().copied()), powers[peak..].to_vec()] {
            let half = side[0] / 2.0;
            width += side.iter().position(|&power| power < half).map_or(side.len() as f64, |below| {
                below as f64 - (half - side[below]) / (side[below - 1] - side[below])
            });
            let null = side.windows(2).position(|pair| pair[0] < half && pair[1] > pair[0]).unwrap_or(0);
            sidelobe = side[null..].iter().fold(sidelobe, |highest, &power| highest.max(power));
        }
        let pixels = |fine: f64| fine / UPSAMPLING as f64;
        Self { peak: pixels(peak as f64), width: pixels(width), sidelobe: 10.0 * (sidelobe / powers[peak]).log10() }
    }
}

/// The first target's widths; then the worst sidelobe, width and position among all. There are none without a target.
pub fn scores(radar: &Radar, image: &[Complex32]) -> Vec<f64> {
    let (mut widths, mut worst) = (Vec::new(), [f64::MIN; 3]);
    for &target in radar.targets() {
        let patch = Patch::around(radar, image, target);
        for (axis, cut) in patch.cuts().iter().enumerate() {
            let width = cut.width * radar.spacings()[axis];
            let place = patch.middle[axis] as f64 + cut.peak - (SIDE / 2) as f64;
            let errors =
                [100.0 * (width / radar.resolutions(target)[axis] - 1.0), place - radar.pixel_of(target)[axis]];
            worst = [worst[0].max(cut.sidelobe), worst[1].max(errors[0].abs()), worst[2].max(errors[1].abs())];
            widths.push(width);
        }
    }
    widths.get(..2).map_or(Vec::new(), |first| [first, &worst].concat())
}
