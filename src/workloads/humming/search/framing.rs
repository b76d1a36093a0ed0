//! From notes and tracked pitch to the contours that are compared. Songs and queries are treated alike.

use super::pitch::HOP_SECONDS;
use super::{Anchor, Contours, Matching, Method};
use crate::workloads::humming::search::formats::midi::Note;

/// A note is held through the rest after it, since a hummer's breaths fall elsewhere, but only this long.
const LONGEST_REST: f64 = 1.0;
/// The time constant of the mean that `detrend` takes a share of.
const TREND_SECONDS: f64 = 0.8;
/// With less voice than this, a query is silent.
const LEAST_VOICE_SECONDS: f64 = 0.25;
/// Half the width of the median that removes slips from tracked pitch.
const SMOOTHING: usize = 2;

/// A hum, centred on its mean: one contour for DTW, or one for each stretch, from the shortest to the longest.
#[derive(Debug, Clone, PartialEq)]
pub struct Query(Contours);

impl Query {
    /// `pitch` has a value for each hop, and 0 where there is no voice. The error says what the query lacks.
    pub fn new(pitch: &[f32], matching: &Matching) -> Result<Self, String> {
        let notes = voiced_notes(pitch);
        let voice = notes.len() as f64 * HOP_SECONDS;
        if voice < LEAST_VOICE_SECONDS {
            return Err(format!("is silent: it holds {voice:.2} s of voice; record 2 s or more of humming"));
        }
        let version = |stretch: f64| {
            let most = (matching.query_frames as f64 * stretch).round() as usize;
            contour(&notes, stretch, most.max(1), matching)
        };
        Ok(Self((0..matching.versions()).map(|index| version(stretch(index, matching))).collect()))
    }

    pub(super) fn of_versions(versions: Contours) -> Self {
        Self(versions)
    }

    pub fn versions(&self) -> &Contours {
        &self.0
    }

    pub fn frames(&self) -> usize {
        self.0.longest()
    }
}

impl Matching {
    /// The contour of a song's notes, of which there must be some, as far as a query can reach.
    pub fn melody(&self, notes: &[Note]) -> Vec<f32> {
        let most = if self.anchor == Anchor::Start { Self::FASTEST * self.query_frames } else { usize::MAX };
        contour(notes, 1.0, most, self)
    }
}

/// Equal ratios from half to twice the length.
fn stretch(index: usize, matching: &Matching) -> f64 {
    if matching.method == Method::Dtw || matching.stretches == 1 {
        return 1.0;
    }
    (Matching::FASTEST as f64).powf(2.0 * index as f64 / (matching.stretches - 1) as f64 - 1.0)
}

/// A short note for each voiced hop.
fn voiced_notes(pitch: &[f32]) -> Vec<Note> {
    let (hops, voiced): (Vec<usize>, Vec<f32>) = pitch.iter().enumerate().filter(|&(_, &pitch)| pitch > 0.0).unzip();
    let note = |(at, &hop): (usize, &usize)| {
        let mut near = voiced[at.saturating_sub(SMOOTHING)..voiced.len().min(at + SMOOTHING + 1)].to_vec();
        near.sort_by(f32::total_cmp);
        Note { start: hop as f64 * HOP_SECONDS, end: (hop + 1) as f64 * HOP_SECONDS, pitch: near[near.len() / 2] }
    };
    hops.iter().enumerate().map(note).collect()
}

/// The mean pitch of each frame, less its trend and then less the mean of all.
fn contour(notes: &[Note], stretch: f64, most: usize, matching: &Matching) -> Vec<f32> {
    let mut frames = mean_pitches(notes, matching.frame_seconds / stretch, most);
    let weight = 1.0 - (-matching.frame_seconds / TREND_SECONDS).exp();
    let (mut recent, mut total) = (0.0, 0.0);
    for frame in &mut frames {
        // Dividing by the total weight keeps the first frames' trend from leaning on what came before them.
        (recent, total) = (recent + weight * (*frame - recent), total + weight * (1.0 - total));
        *frame -= f64::from(matching.detrend) * recent / total;
    }
    let mean = frames.iter().sum::<f64>() / frames.len() as f64;
    frames.iter().map(|frame| (frame - mean) as f32).collect()
}

fn mean_pitches(notes: &[Note], frame_seconds: f64, most: usize) -> Vec<f64> {
    let mut frames = Vec::new();
    // The share of the next frame that is filled, and the pitch so far weighted by it.
    let (mut filled, mut sum) = (0.0, 0.0);
    for (index, note) in notes.iter().enumerate() {
        let rest = notes.get(index + 1).map_or(0.0, |next| (next.start - note.end).min(LONGEST_REST));
        let (mut left, pitch) = ((note.end - note.start + rest) / frame_seconds, f64::from(note.pitch));
        while filled + left >= 1.0 {
            frames.push(sum + (1.0 - filled) * pitch);
            if frames.len() == most {
                return frames;
            }
            (left, filled, sum) = (left - (1.0 - filled), 0.0, 0.0);
        }
        (filled, sum) = (filled + left, sum + left * pitch);
    }
    if filled >= 0.5 || frames.is_empty() {
        frames.push(sum / filled);
    }
    frames
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::workloads::humming::search::Steps;

    #[test]
    fn frames_average_their_notes_and_hold_them_through_a_rest() {
        let note = |start, end, pitch| Note { start, end, pitch };
        let notes = [note(3.0, 3.75, 60.0), note(3.75, 4.0, 64.0), note(9.0, 9.5, 70.0)];
        assert_eq!(mean_pitches(&notes, 0.5, usize::MAX), [60.0, 62.0, 64.0, 64.0, 70.0]);
        assert_eq!(mean_pitches(&notes, 0.5, 2), [60.0, 62.0]);
    }

    #[test]
    fn a_query_with_next_to_no_voice_is_silent() {
        for pitch in [&[][..], &[0.0; 250], &[0.0, 60.0, 60.0, 0.0]] {
            assert!(Query::new(pitch, &Matching::default()).unwrap_err().contains("is silent"));
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn key_and_outer_silence_change_nothing(
            pitch in prop::collection::vec(40.0f32..80.0, 8..400),
            (key, silence) in (-12.0f32..12.0, 0..50usize),
        ) {
            let matching = Matching::new(Method::LinearScaling, Anchor::Start, Steps::Sloped);
            let moved = pitch.iter().map(|pitch| pitch + key).collect();
            let padded = [vec![0.0; silence], moved, vec![0.0; silence]].concat();
            let [plain, padded] = [&pitch, &padded].map(|pitch| Query::new(pitch, &matching).unwrap());
            prop_assert!(plain.versions().iter().is_sorted_by_key(<[f32]>::len));
            for (plain, padded) in plain.versions().iter().zip(padded.versions().iter()) {
                // A last frame that is exactly half full may round either way.
                prop_assert!(plain.len().abs_diff(padded.len()) <= 1);
                let offset = plain[0] - padded[0];
                prop_assert!(plain.len() != padded.len() || offset.abs() < 1e-3);
                prop_assert!(plain.iter().zip(padded).all(|(a, b)| (a - b - offset).abs() < 1e-3));
            }
        }
    }
}
