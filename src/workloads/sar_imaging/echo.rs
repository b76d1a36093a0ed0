//! Raw echoes, a row to a pulse: simulated, or from a NumPy file.

use std::f64::consts::TAU;
use std::io;
use std::path::Path;

use npyz::{NpyFile, Order};
use num_complex::{Complex32, Complex64};

use super::radar::{LIGHT, Radar};
use crate::cpu::parallel;
use crate::data::array;
use crate::error::{Error, Result};

const MOST_VALUES: u64 = 1 << 29;

pub fn simulate(radar: &Radar, echoes: &mut [Complex32]) {
    let Radar { wavelength, speed, centre_range, sampling_rate, pulse_length, range_samples, .. } = *radar;
    parallel::for_chunks(echoes, range_samples, |pulse, echo| {
        let place = speed * radar.pulse_time(pulse);
        for &[azimuth, offset] in radar.targets() {
            let (across, along) = (centre_range + offset, azimuth - place);
            let off_beam = (along / across).atan() + (place / radar.rotation_range).atan();
            if off_beam.abs() > wavelength / (2.0 * radar.antenna_length) {
                continue;
            }
            let range = across.hypot(along);
            let first = -((range_samples / 2) as f64) / sampling_rate - 2.0 * (range - centre_range) / LIGHT;
            for (sample, value) in echo.iter_mut().enumerate() {
                let delay = first + sample as f64 / sampling_rate;
                if delay.abs() <= pulse_length / 2.0 {
                    let turns = radar.bandwidth / pulse_length / 2.0 * delay * delay - 2.0 * range / wavelength;
                    *value += Complex32::cis((TAU * turns.fract()) as f32);
                }
            }
        }
    });
}

/// The numbers of pulses and samples, and the echoes.
pub fn read(path: &Path) -> Result<([usize; 2], Vec<Complex32>)> {
    let damaged =
        |error: io::Error| Error::in_file(path, format!("is cut off, or is no NumPy array ({error}); save it again"));
    let unfit =
        || Error::in_file(path, "must be a complex array of pulses by samples, with 1 to 2²⁹ values; save it so");
    let file = NpyFile::new(array::open(path)?).map_err(damaged)?;
    let (&[pulses, samples], order) = (file.shape(), file.order()) else { return Err(unfit()) };
    if !(1..=MOST_VALUES).contains(&pulses.saturating_mul(samples)) {
        return Err(unfit());
    }
    let narrowed = |value: Complex64| Complex32::new(value.re as f32, value.im as f32);
    let values: io::Result<Vec<Complex32>> = match file.try_data::<Complex32>() {
        Ok(values) => values.collect(),
        Err(file) => file.data().map_err(|_| unfit())?.map(|value| value.map(narrowed)).collect(),
    };
    let (mut values, [pulses, samples]) = (values.map_err(damaged)?, [pulses as usize, samples as usize]);
    if order == Order::Fortran {
        values = (0..values.len()).map(|at| values[at % samples * pulses + at / samples]).collect();
    }
    match values.iter().position(|value| value.l1_norm().is_nan() || value.l1_norm() > 1e20) {
        Some(at) => Err(Error::in_file(
            path,
            format!("has no number under 10²⁰ at [{}, {}]; mend it", at / samples, at % samples),
        )),
        None => Ok(([pulses, samples], values)),
    }
}
