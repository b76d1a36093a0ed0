//! The radar's settings, and the phases that focus its echoes. Phases are in whole turns.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};
use serde::{Deserialize, Serialize};

use crate::settings::field;

pub const LIGHT: f64 = 299_792_458.0;
const MOST_ROWS: usize = 1 << 18;
const MOST_SAMPLES: usize = 1 << 18;
const MOST_PIXELS: usize = 1 << 30;
const SHORTEST_TRANSFORM: usize = 16;
const TARGETS: [[f64; 2]; 5] = [[0.0, 0.0], [80.0, 100.0], [-80.0, -100.0], [60.0, -50.0], [-40.0, 70.0]];

/// In metres, seconds and hertz.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Radar {
    #[serde(deserialize_with = "field::positive")]
    pub wavelength: f64,
    #[serde(deserialize_with = "field::positive")]
    pub speed: f64,
    #[serde(deserialize_with = "field::positive")]
    pub centre_range: f64,
    /// To the point that the beam is steered about.
    #[serde(deserialize_with = "field::positive")]
    pub rotation_range: f64,
    #[serde(deserialize_with = "field::positive")]
    pub antenna_length: f64,
    #[serde(deserialize_with = "field::positive")]
    pub prf: f64,
    #[serde(deserialize_with = "field::whole::<1, MOST_ROWS, _, _>")]
    pub pulses: usize,
    #[serde(deserialize_with = "field::whole::<SHORTEST_TRANSFORM, MOST_ROWS, _, _>")]
    padded_pulses: Option<usize>,
    #[serde(deserialize_with = "field::positive")]
    pub bandwidth: f64,
    #[serde(deserialize_with = "field::positive")]
    pub sampling_rate: f64,
    #[serde(deserialize_with = "field::positive")]
    pub pulse_length: f64,
    #[serde(deserialize_with = "field::whole::<1, MOST_SAMPLES, _, _>")]
    pub range_samples: usize,
    /// Each one's azimuth, and its range beyond the centre.
    pub targets: Option<Vec<[f64; 2]>>,
    /// How often the echoes are focused in a run.
    #[serde(deserialize_with = "field::whole::<1, 10_000, _, _>")]
    pub frames: usize,
}

impl Default for Radar {
    fn default() -> Self {
        Self {
            wavelength: 0.03,
            speed: 150.0,
            centre_range: 5000.0,
            rotation_range: 10_000.0,
            antenna_length: 1.0,
            prf: 400.0,
            pulses: 2048,
            padded_pulses: None,
            bandwidth: 3e8,
            sampling_rate: 3.6e8,
            pulse_length: 1e-6,
            range_samples: 1024,
            targets: None,
            frames: 1,
        }
    }
}

/// An index of a transform, with the upper half negative.
fn signed(index: usize, length: usize) -> f64 {
    index as f64 - if 2 * index < length { 0.0 } else { length as f64 }
}

impl Radar {
    pub fn validate(&self) -> Result<(), (&'static str, String)> {
        let (rows, pulses) = (self.rows(), self.pulses);
        if !rows.is_power_of_two() || rows < pulses {
            return Err((
                "padded_pulses",
                format!("`padded_pulses` must be a power of two, and at least the {pulses} pulses"),
            ));
        }
        if rows * self.range_length() > MOST_PIXELS || self.range_samples > MOST_SAMPLES {
            return Err((
                "pulses",
                "the padded image passes 2³⁰ pixels, or 2¹⁸ on a side; use fewer pulses or samples".into(),
            ));
        }
        if self.rotation_range <= self.centre_range {
            return Err((
                "rotation_range",
                "a sliding beam turns beyond the scene; raise `rotation_range` over `centre_range`".into(),
            ));
        }
        if self.sampling_rate < self.bandwidth {
            return Err(("sampling_rate", "`sampling_rate` must be at least `bandwidth`".into()));
        }
        match self.range_phases(rows / 2).as_flattened().iter().all(|phase| phase.abs() < 1e12) {
            true => Ok(()),
            false => Err((
                "pulses",
                "the image's Doppler band passes what `speed` can give; use fewer pulses, or raise `prf`".into(),
            )),
        }
    }

    pub fn check_targets(&self) -> Result<(), String> {
        let sides = [self.rows(), self.range_samples];
        let is_inside =
            |&target: &[f64; 2]| (0..2).all(|axis| (0.0..sides[axis] as f64).contains(&self.pixel_of(target)[axis]));
        self.targets().iter().find(|target| !is_inside(target)).map_or(Ok(()), |target| {
            let [azimuth, range] = [0, 1].map(|axis| self.spacings()[axis] * (sides[axis] / 2) as f64);
            Err(format!("the target {target:?} is outside the image, of ±{azimuth:.0} m by ±{range:.0} m; mend `parameters.targets`"))
        })
    }

    pub fn targets(&self) -> &[[f64; 2]] {
        self.targets.as_deref().unwrap_or(&TARGETS)
    }

    /// The length of the azimuth transforms.
    pub fn rows(&self) -> usize {
        self.padded_pulses.unwrap_or((2 * self.pulses).next_power_of_two().clamp(SHORTEST_TRANSFORM, MOST_ROWS))
    }

    pub fn range_length(&self) -> usize {
        self.range_samples.next_power_of_two().max(SHORTEST_TRANSFORM)
    }

    pub fn pulse_time(&self, pulse: usize) -> f64 {
        (pulse as f64 - (self.pulses / 2) as f64) / self.prf
    }

    /// The rate at which steering moves the Doppler centroid.
    fn steering_rate(&self) -> f64 {
        2.0 * self.speed.powi(2) / (self.wavelength * self.rotation_range)
    }

    /// The pulse rate after resampling.
    fn new_prf(&self) -> f64 {
        self.rows() as f64 * self.steering_rate() / self.prf
    }

    /// Of the image's rows and columns.
    pub fn spacings(&self) -> [f64; 2] {
        [self.speed / self.new_prf(), LIGHT / (2.0 * self.sampling_rate)]
    }

    pub fn pixel_of(&self, target: [f64; 2]) -> [f64; 2] {
        let sides = [self.rows(), self.range_samples];
        [0, 1].map(|axis| (sides[axis] / 2) as f64 + target[axis] / self.spacings()[axis])
    }

    /// The widths at half power that theory gives a target, in azimuth and range.
    pub fn resolutions(&self, [_, offset]: [f64; 2]) -> [f64; 2] {
        let sliding = 1.0 - (self.centre_range + offset) / self.rotation_range;
        [0.886 * self.antenna_length / 2.0 * sliding, 0.886 * LIGHT / (2.0 * self.bandwidth)]
    }

    /// For each row, the factor before the first azimuth transform; then for each, the one before the second.
    /// The latter also moves the middle pulse to time 0, and scales all five transforms.
    pub fn azimuth_factors(&self) -> Vec<Complex32> {
        let (rows, rate) = (self.rows(), self.steering_rate());
        let deramp = (0..rows).map(|row| (1.0, rate / 2.0 * self.pulse_time(row).powi(2)));
        let scale = ((rows as f64).powf(1.5) * self.range_length() as f64).recip();
        let residual = (0..rows).map(|row| {
            let index = signed(row, rows);
            (scale, rate / 2.0 * (index / self.new_prf()).powi(2) + index * (self.pulses / 2) as f64 / rows as f64)
        });
        let factors = deramp.chain(residual).map(|(size, turns)| Complex64::from_polar(size, TAU * turns.fract()));
        factors.map(|factor| Complex32::new(factor.re as f32, factor.im as f32)).collect()
    }

    /// For a Doppler row: chirp scaling, range compression, and azimuth compression. Each is a quadratic in the
    /// column, from the constant term on. The second takes the signed index of the range transform.
    pub fn range_phases(&self, row: usize) -> [[f64; 3]; 3] {
        let Self { wavelength, speed, centre_range: centre, sampling_rate: rate, .. } = *self;
        let doppler = signed(row, self.rows()) * self.new_prf() / self.rows() as f64;
        let cosine = (1.0 - (wavelength * doppler / (2.0 * speed)).powi(2)).sqrt();
        let chirp = self.bandwidth / self.pulse_length;
        let coupling = centre * wavelength.powi(3) * doppler.powi(2) / (2.0 * (speed * LIGHT).powi(2) * cosine.powi(3));
        let (chirp, stretch, middle) =
            (chirp / (1.0 - chirp * coupling), cosine.recip() - 1.0, (self.range_samples / 2) as f64);
        let about = |origin: f64, [a, b, c]: [f64; 3]| [a - b * origin + c * origin * origin, b - 2.0 * c * origin, c];

        let migration = 2.0 * centre * stretch / LIGHT;
        let scaling = [doppler.powi(2) / (2.0 * self.steering_rate()), 0.0, chirp * stretch / (2.0 * rate * rate)];
        let step = rate / self.range_length() as f64;
        let (spacing, shortening) = (self.spacings()[1], 2.0 * (cosine - 1.0) / wavelength);
        // Half a turn a row puts azimuth 0 in the middle of the image.
        let constant = shortening * centre + (row % 2) as f64 / 2.0;
        let residual = -2.0 * chirp * (1.0 - cosine) * (spacing / (LIGHT * cosine)).powi(2);
        [
            about(middle + migration * rate, scaling),
            [0.0, migration * step, cosine * step * step / (2.0 * chirp)],
            about(middle, [constant, shortening * spacing, residual]),
        ]
    }
}
