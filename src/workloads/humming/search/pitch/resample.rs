//! Brings a recording to the tracker's rate, without what lies above a voice's first harmonics.

use std::f64::consts::PI;

use super::RATE;

/// In hertz. The fundamental and a harmonic or two decide the period, while hiss only blurs it.
const CUTOFF: f64 = 1500.0;
/// Of the filter, in seconds.
const HALF_WIDTH: f64 = 0.002;
/// The filter is tabulated at this many instants a side.
const STEPS: usize = 2048;

/// The loudest sample becomes ±1, so that no later square overflows or vanishes.
pub fn resample(samples: &[f32], rate: usize) -> Vec<f32> {
    let filter: Vec<f64> = (0..=STEPS).map(|step| windowed_sinc(step as f64 / STEPS as f64)).collect();
    let peak = samples.iter().fold(f32::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
    let reach = HALF_WIDTH * rate as f64;
    let sample = |at: usize| {
        let centre = at as f64 * rate as f64 / RATE as f64;
        let near = (centre - reach).ceil() as usize..samples.len().min((centre + reach) as usize + 1);
        let (mut sum, mut weights) = (0.0, 0.0);
        for source in near {
            let weight = filter[((source as f64 - centre).abs() * (STEPS as f64 / reach) + 0.5) as usize];
            (sum, weights) = (sum + weight * f64::from(samples[source]), weights + weight);
        }
        (sum / weights / f64::from(peak)) as f32
    };
    (0..(samples.len() as u64 * RATE as u64 / rate as u64) as usize).map(sample).collect()
}

/// `place` runs from 0 at the filter's centre to 1 at its end.
fn windowed_sinc(place: f64) -> f64 {
    let phase = 2.0 * PI * CUTOFF * HALF_WIDTH * place;
    (if phase == 0.0 { 1.0 } else { phase.sin() / phase }) * (1.0 + (PI * place).cos())
}
