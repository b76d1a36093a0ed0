//! The periods that one hop may have, by YIN's normalised difference (de Cheveigné and Kawahara, 2002).

use super::{HOP, RATE};

/// Periods in samples, for 62 to 1,330 Hz.
const SHORTEST: usize = 6;
const LONGEST: usize = 130;
/// The differences summed for each period.
const WINDOW: usize = 256;
const KEPT: usize = 6;
/// Any multiple of a period fits as well as the period, so each octave down must fit this much better.
const OCTAVE_COST: f32 = 0.05;
/// A dip that is no deeper is no period.
const SHALLOWEST: f32 = 0.8;

#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub pitch: f32,
    /// 0 for a perfect repeat, and about 1 for noise.
    pub cost: f32,
}

pub struct Hop {
    pub power: f32,
    pub candidates: Vec<Candidate>,
}

pub fn analyse(samples: &[f32], hop: usize) -> Hop {
    const SPAN: usize = WINDOW + LONGEST + 2;
    // Near an end the span moves inwards.
    let first = (hop * HOP + HOP / 2).saturating_sub(SPAN / 2).min(samples.len().saturating_sub(SPAN));
    let Some(span) = samples.get(first..first + SPAN) else { return Hop { power: 0.0, candidates: Vec::new() } };

    let (mut differences, mut normalised, mut total) = ([0.0; LONGEST + 2], [1.0; LONGEST + 2], 0.0);
    for period in 1..LONGEST + 2 {
        // Both windows together stay centred on the hop, whatever the period.
        let early = &span[(SPAN - WINDOW - period) / 2..];
        differences[period] = squared_distance(&early[..WINDOW], &early[period..][..WINDOW]);
        total += differences[period];
        if total > 0.0 {
            normalised[period] = differences[period] * period as f32 / total;
        }
    }

    let dips = (SHORTEST..=LONGEST).filter_map(|period| {
        let [before, at, after] = [period - 1, period, period + 1].map(|period| differences[period]);
        (at < before && at <= after).then(|| {
            // The lowest point of the parabola through the three.
            let offset = 0.5 * (before - after) / ((before - at) + (after - at));
            let depth = (at - 0.25 * (before - after) * offset).max(0.0);
            let hertz = RATE as f32 / (period as f32 + offset);
            let cost = normalised[period] * depth / at.max(f32::MIN_POSITIVE);
            Candidate { pitch: 69.0 + 12.0 * (hertz / 440.0).log2(), cost }
        })
    });
    let mut candidates: Vec<Candidate> = dips.filter(|dip| dip.cost < SHALLOWEST).collect();
    let biased = |dip: &Candidate| dip.cost - OCTAVE_COST * dip.pitch / 12.0;
    candidates.sort_by(|a, b| biased(a).total_cmp(&biased(b)));
    candidates.truncate(KEPT);
    // The bias only orders the candidates: it must not make a low voice seem less voiced than a high one.
    let allowance = candidates.first().map_or(0.0, |best| best.cost - biased(best));
    candidates.iter_mut().for_each(|dip| dip.cost = biased(dip) + allowance);
    Hop { power: total / (2 * WINDOW * (LONGEST + 1)) as f32, candidates }
}

/// Eight sums side by side, which the compiler turns into vectors.
fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks_exact(8).zip(b.chunks_exact(8)) {
        (0..8).for_each(|lane| sums[lane] += (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    sums.iter().sum()
}
