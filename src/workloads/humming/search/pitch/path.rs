//! Chooses one candidate or silence for each hop, by the cheapest path through them all. A jump costs
//! more than a slightly worse period, which removes brief octave errors and flickers of voicing.

use super::yin::{Candidate, Hop};

/// What a hop without voice costs. A candidate must do better.
const UNVOICED_COST: f32 = 0.55;
const SWITCH_COST: f32 = 0.2;
const SEMITONE_COST: f32 = 0.03;
/// Hops this far under the loud ones, in power, are silent: 30 dB.
const QUIETEST: f32 = 0.001;
/// A pitch further than this from the singer's middle is more likely an octave error than a note.
const USUAL_RANGE: f32 = 8.0;
const STRAY_COST: f32 = 0.03;

/// A pitch for each hop, or 0.
pub fn follow(hops: &[Hop]) -> Vec<f32> {
    let loud = quantile(hops.iter().map(|hop| hop.power).collect(), 0.98);
    let first = cheapest_path(hops, loud, |_| 0.0);
    // A whole note in the wrong octave has no jump within it, so only the rest of the hum can show it up.
    let middle = quantile(first.into_iter().filter(|&pitch| pitch > 0.0).collect(), 0.5);
    cheapest_path(hops, loud, |pitch| STRAY_COST * ((pitch - middle).abs() - USUAL_RANGE).clamp(0.0, USUAL_RANGE))
}

fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    values.sort_by(f32::total_cmp);
    values.get((share * values.len() as f32) as usize).copied().unwrap_or(0.0)
}

struct State {
    pitch: f32,
    total: f64,
    /// Its place among the states of the hop before.
    from: usize,
}

fn cheapest_path(hops: &[Hop], loud: f32, stray_cost: impl Fn(f32) -> f32) -> Vec<f32> {
    let mut trellis = vec![vec![State { pitch: 0.0, total: 0.0, from: 0 }]];
    for hop in hops {
        let heard = hop.candidates.iter().filter(|_| hop.power > QUIETEST * loud);
        let voiced = heard.map(|&Candidate { pitch, cost }| (pitch, cost + stray_cost(pitch)));
        let states = [(0.0, UNVOICED_COST)].into_iter().chain(voiced).map(|(pitch, cost)| {
            let before = trellis[trellis.len() - 1].iter();
            let (from, total) = least(before.map(|state| state.total + f64::from(move_cost(state.pitch, pitch))));
            State { pitch, total: total + f64::from(cost), from }
        });
        trellis.push(states.collect());
    }
    let (mut place, _) = least(trellis[hops.len()].iter().map(|state| state.total));
    let mut pitch = vec![0.0; hops.len()];
    for (pitch, states) in pitch.iter_mut().zip(&trellis[1..]).rev() {
        (*pitch, place) = (states[place].pitch, states[place].from);
    }
    pitch
}

fn move_cost(from: f32, to: f32) -> f32 {
    if (from > 0.0) == (to > 0.0) { SEMITONE_COST * (from - to).abs() } else { SWITCH_COST }
}

fn least(totals: impl Iterator<Item = f64>) -> (usize, f64) {
    totals.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).expect("silence is always a state")
}
