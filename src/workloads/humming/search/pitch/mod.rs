//! The pitch tracker.

mod path;
mod resample;
#[cfg(test)]
mod tests;
mod yin;

/// The samples a second, and the samples to each pitch, of a `.pv` file and so of the tracker.
pub const RATE: usize = 8000;
const HOP: usize = 256;
pub const HOP_SECONDS: f64 = HOP as f64 / RATE as f64;

/// A pitch in MIDI semitones for each hop, or 0 where there is no voice.
pub fn track(samples: &[f32], rate: usize) -> Vec<f32> {
    let samples = resample::resample(samples, rate);
    let hops: Vec<yin::Hop> = (0..samples.len() / HOP).map(|hop| yin::analyse(&samples, hop)).collect();
    path::follow(&hops)
}
