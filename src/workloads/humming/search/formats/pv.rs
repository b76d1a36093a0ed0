//! Pitch vectors as the MIR-QBSH corpus writes them: MIDI semitones as text, with 0 where there is no voice.

const HIGHEST: f32 = 127.0;

/// The error says what is wrong, and the remedy.
pub fn decode(bytes: &[u8]) -> Result<Vec<f32>, String> {
    let text = str::from_utf8(bytes).map_err(|_| "is not text; write one pitch in MIDI semitones to a line")?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let words = lines.flat_map(|(number, line)| line.split_whitespace().map(move |word| (number, word)));
    let pitch = |(line, word): (usize, &str)| {
        word.parse().ok().filter(|pitch| (0.0..=HIGHEST).contains(pitch)).ok_or_else(|| {
            let word: String = word.chars().take(20).collect();
            format!("has {word:?} in line {line}; write a pitch in MIDI semitones up to {HIGHEST}, or 0 for no voice")
        })
    };
    words.map(pitch).collect()
}

pub fn encode(pitch: &[f32]) -> String {
    pitch.iter().map(|pitch| format!("{pitch}\n")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_bad_value_is_refused_at_its_line() {
        assert_eq!(decode(b"0 \r\n56.5\t57\n\n"), Ok(vec![0.0, 56.5, 57.0]));
        for bad in ["nan", "-1", "440", "6o"] {
            assert!(decode(format!("60\n{bad}").as_bytes()).unwrap_err().contains("line 2"), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn pitches_round_trip(pitch in prop::collection::vec(0.0..HIGHEST, 0..20)) {
            prop_assert_eq!(decode(encode(&pitch).as_bytes()), Ok(pitch));
        }
    }
}
