//! Synthetic melodies, and synthetic recordings of someone humming them badly.

use std::f64::consts::TAU;

use super::pitch::RATE;
use crate::random::Stream;
use crate::workloads::humming::search::formats::midi::Note;

const SCALES: [[i32; 7]; 2] = [[0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10]];
/// In degrees of the scale, each as often as it is listed. Tunes move mostly by step.
const MOVES: [i32; 14] = [-4, -3, -2, -2, -1, -1, -1, 0, 0, 1, 1, 1, 2, 3];
/// In half beats.
const LENGTHS: [f64; 8] = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 3.0, 4.0];
/// In seconds. A quick singer has reached the end of a short melody by then.
pub const LONGEST_HUM: f64 = 30.0;
/// Hums draw on other streams than melodies do.
const HUM_STREAMS: u64 = 1 << 63;

/// A melody of 45 to 60 s that depends on its seed and index alone.
pub fn melody(seed: u64, index: usize) -> Vec<Note> {
    let mut stream = Stream::new(seed, index as u64);
    let (scale, key) = (SCALES[stream.below(2)], 55 + stream.below(12) as i32);
    let (half_beat, length) = (between(&mut stream, 0.2, 0.33), between(&mut stream, 45.0, 60.0));
    let (mut notes, mut degree, mut start) = (Vec::new(), stream.below(8) as i32, 0.0);
    while start < length {
        let end = start + half_beat * LENGTHS[stream.below(LENGTHS.len())];
        let pitch = key + 12 * degree.div_euclid(7) + scale[degree.rem_euclid(7) as usize];
        notes.push(Note { start, end, pitch: pitch as f32 });
        let step = MOVES[stream.below(MOVES.len())];
        degree += if (-2..=9).contains(&(degree + step)) { step } else { -step };
        start = end;
    }
    notes
}

pub struct Hum {
    /// The index of its melody.
    pub song: usize,
    /// At the tracker's [`RATE`].
    pub samples: Vec<f32>,
}

/// One of a seed's hums, of the start of one of the `melodies` that `tunes` seeds.
pub fn hum(seed: u64, index: usize, (tunes, melodies): (u64, usize), seconds: f64) -> Hum {
    let mut stream = Stream::new(seed, HUM_STREAMS | index as u64);
    let song = stream.below(melodies);
    let sung = perform(&melody(tunes, song), &mut stream);
    Hum { song, samples: voice(&sung, seconds, &mut stream) }
}

/// The notes as a singer gives them: in another key, off pitch, and drifting in key and tempo.
fn perform(notes: &[Note], stream: &mut Stream) -> Vec<Note> {
    let middle = notes.iter().map(|note| f64::from(note.pitch)).sum::<f64>() / notes.len() as f64;
    let (mut key, sloppiness) = (between(stream, 52.0, 64.0) - middle, between(stream, 0.3, 1.3));
    let (pace, mut drift, mut start) = (between(stream, 0.75, 1.25), 0.0, 0.0);
    let sing = |note: &Note| {
        key += stream.normal(0.15 * sloppiness);
        drift = 0.9 * drift + stream.normal(0.08 * sloppiness);
        let length = (note.end - note.start) * pace * (drift + stream.normal(0.1)).exp();
        let breath = if stream.below(4) == 0 { 0.25 * length } else { 0.0 };
        let pitch = f64::from(note.pitch) + key + stream.normal(sloppiness);
        let sung = Note { start, end: start + length - breath, pitch: pitch as f32 };
        start += length;
        sung
    };
    notes.iter().map(sing).collect()
}

/// Three harmonics that glide from note to note with a vibrato, over noise 13 to 27 dB below them.
pub(super) fn voice(notes: &[Note], seconds: f64, stream: &mut Stream) -> Vec<f32> {
    /// The share of the way to its target that pitch or loudness goes in a sample.
    const GLIDE: f64 = 1.0 / (0.02 * RATE as f64);
    let (noise, vibrato_hertz) = (between(stream, 0.02, 0.1), between(stream, 4.5, 6.5));
    let (mut current, mut pitch, mut loudness, mut phase) = (0, f64::from(notes[0].pitch), 0.0, 0.0);
    let sample = |at: usize| {
        let now = at as f64 / RATE as f64;
        current += usize::from(notes.get(current + 1).is_some_and(|next| next.start <= now));
        pitch += GLIDE * (f64::from(notes[current].pitch) - pitch);
        loudness += GLIDE * (f64::from(u8::from(now < notes[current].end)) - loudness);
        let wavering = pitch + 0.25 * (TAU * vibrato_hertz * now).sin();
        phase = (phase + 440.0 * ((wavering - 69.0) / 12.0).exp2() / RATE as f64).fract();
        let (sine, cosine) = (TAU * phase).sin_cos();
        let harmonics = sine * (0.3 + 0.2 * 2.0 * cosine + 0.1 * (4.0 * cosine * cosine - 1.0));
        (loudness * harmonics + stream.symmetric(noise)) as f32
    };
    (0..(seconds * RATE as f64) as usize).map(sample).collect()
}

fn between(stream: &mut Stream, least: f64, most: f64) -> f64 {
    least + (most - least) * stream.unit()
}
