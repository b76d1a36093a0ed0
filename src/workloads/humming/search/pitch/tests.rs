use std::f64::consts::TAU;

use proptest::prelude::*;

use super::*;
use crate::random::Stream;
use crate::testing::seeded;

/// `wave` maps the time in seconds and the tone's phase to a sample.
fn tone(pitch: f64, rate: usize, seconds: f64, mut wave: impl FnMut(f64, f64) -> f64) -> Vec<f32> {
    let hertz = 440.0 * ((pitch - 69.0) / 12.0).exp2();
    let times = (0..(seconds * rate as f64) as usize).map(|at| at as f64 / rate as f64);
    times.map(|time| wave(time, TAU * hertz * time) as f32).collect()
}

fn is_near(tracked: &[f32], pitch: f64) -> bool {
    !tracked.is_empty() && tracked.iter().all(|&tracked| (f64::from(tracked) - pitch).abs() < 0.25)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_noisy_tone_is_tracked_at_any_rate_pitch_and_level(
        pitch in 36.0..84.0f64,
        rate in prop::sample::select(&[8000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000][..]),
        (level, second) in (-20.0..20.0f64, 0.0..2.0f64),
    ) {
        let mut noise = Stream::new(1, 0);
        let wave = |_, phase: f64| level.exp() * (0.3 + phase.sin() + second * (2.0 * phase).cos() + noise.symmetric(0.1));
        let tracked = track(&tone(pitch, rate, 0.3, wave), rate);
        prop_assert!(tracked.len() == 9 && is_near(&tracked, pitch), "{tracked:?}");
    }
}

#[test]
fn a_missing_fundamental_is_still_heard() {
    let tracked = track(&tone(48.0, RATE, 0.5, |_, phase| (2.0 * phase).sin() + (3.0 * phase).sin()), RATE);
    assert!(is_near(&tracked, 48.0), "{tracked:?}");
}

#[test]
fn a_moment_that_favours_another_octave_is_repaired() {
    let creak =
        |time, phase: f64| phase.sin() + if (0.48..0.55).contains(&time) { 0.4 * (phase / 2.0).sin() } else { 0.0 };
    let samples = tone(60.0, RATE, 1.0, creak);
    assert!((yin::analyse(&samples, 15).candidates[0].pitch - 48.0).abs() < 0.5, "the hop alone should mislead");
    assert!(is_near(&track(&samples, RATE), 60.0));
}

#[test]
fn silence_noise_and_a_faint_mains_hum_have_no_voice() {
    let mut stream = Stream::new(2, 0);
    let noise: Vec<f32> = (0..88_200).map(|_| stream.normal(0.2) as f32).collect();
    for samples in [&[][..], &[0.5; 100], &[0.0; 9000], &[0.25; 9000], &noise] {
        assert!(track(samples, 44_100).iter().all(|&pitch| pitch == 0.0));
    }
    let late = |time: f64, phase: f64| 0.005 * (TAU * 100.0 * time).sin() + if time > 1.0 { phase.sin() } else { 0.0 };
    let tracked = track(&tone(57.0, RATE, 2.0, late), RATE);
    assert!(tracked[..30] == [0.0; 30] && is_near(&tracked[33..], 57.0), "{tracked:?}");
}
