//! Pitch vectors as the MIR-QBSH corpus writes them: MIDI semitones as text, with 0 where there is no voice.
//! A line may also be a time in seconds and a pitch, as pitch trackers write them.

use crate::workloads::humming::search::pitch::HOP_SECONDS;

const HIGHEST: f32 = 127.0;
const LONGEST_SECONDS: f64 = 7200.0;
/// Times further apart than this are not in seconds.
const LONGEST_STEP: f64 = 0.5;

/// A line's number, and its words.
type Line<'a> = (usize, Vec<&'a str>);

/// The error says what is wrong, and the remedy.
pub fn decode(text: &str) -> Result<Vec<f32>, String> {
    let mut lines: Vec<Line> = (1..).zip(text.lines().map(words)).filter(|(_, words)| !words.is_empty()).collect();
    let is_header = |(_, words): &Line| words.len() > 1 && words.iter().all(|word| word.parse::<f64>().is_err());
    if lines.len() > 1 && is_header(&lines[0]) {
        lines.remove(0);
    }
    let Some((column, times)) = (0..2).find_map(|column| Some(column).zip(times(&lines, column))) else {
        return lines.iter().flat_map(|(line, words)| words.iter().map(|word| pitch(*line, word))).collect();
    };
    let pitches = lines.iter().map(|(line, words)| pitch(*line, words[1 - column])).collect::<Result<_, _>>()?;
    at_each_hop(&times, pitches)
}

/// A comma parts them only where nothing else does, since it may be a decimal mark.
fn words(line: &str) -> Vec<&str> {
    let line = line.trim();
    let is_csv = !line.contains(char::is_whitespace) && line.contains('.') && line.contains(',');
    let is_header = line.starts_with(char::is_alphabetic);
    let words = line.split(|letter: char| letter.is_whitespace() || (letter == ',' && (is_csv || is_header)));
    words.map(|word| word.trim_end_matches(',')).filter(|word| !word.is_empty()).collect()
}

fn pitch(line: usize, word: &str) -> Result<f32, String> {
    word.parse().ok().filter(|pitch| (0.0..=HIGHEST).contains(pitch)).ok_or_else(|| {
        let word: String = word.chars().take(20).collect();
        format!("has {word:?} in line {line}; write a pitch in MIDI semitones up to {HIGHEST}, or 0 for no voice")
    })
}

/// The column, if it rises from each line to the next as no tune does.
fn times(lines: &[Line], column: usize) -> Option<Vec<f64>> {
    let time = |(_, words): &Line| words.get(column).filter(|_| words.len() > 1)?.parse().ok();
    let times: Vec<f64> = lines.iter().map(time).collect::<Option<_>>()?;
    (times.len() > 2 && times.is_sorted_by(|a, b| a < b)).then_some(times)
}

/// Each hop takes the pitch at the nearest time. Where lines are left out there is no voice.
fn at_each_hop(times: &[f64], pitches: Vec<f32>) -> Result<Vec<f32>, String> {
    let mut steps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    steps.sort_by(f64::total_cmp);
    let (step, span) = (steps[steps.len() / 2], times[times.len() - 1] - times[0]);
    // The lines are merely numbered.
    if steps.iter().all(|&step| step == 1.0) {
        return Ok(pitches);
    }
    if step > LONGEST_STEP || span > LONGEST_SECONDS {
        return Err(format!("has times that are {step} apart and span {span}; write them in seconds"));
    }
    let of_hop = |hop: usize| {
        let time = times[0] + hop as f64 * HOP_SECONDS;
        let nearest = times.partition_point(|&other| other < time - step / 2.0).min(times.len() - 1);
        if (times[nearest] - time).abs() < step * 0.99 { pitches[nearest] } else { 0.0 }
    };
    Ok((0..=(span / HOP_SECONDS + 1e-6) as usize).map(of_hop).collect())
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
        assert_eq!(decode("0 \r\n56.5\t57\n\n"), Ok(vec![0.0, 56.5, 57.0]));
        for bad in ["nan", "-1", "440", "6o", "60,5"] {
            assert!(decode(&format!("60\n{bad}")).unwrap_err().contains("line 2"), "{bad}");
        }
    }

    #[test]
    fn times_say_where_the_pitches_belong() {
        for text in [
            "0.000 60\n0.032 61\n0.064 0\n0.096 59",
            "time,pitch,confidence\n1.0,60,1\n1.032,61,1\n1.064,0,0\n1.096,59,1",
            "60\t0\n60\t0.016\n61\t0.032\n59\t0.08\n59\t0.096",
            "1 60\n2 61\n3 0\n4 59",
        ] {
            assert_eq!(decode(text), Ok(vec![60.0, 61.0, 0.0, 59.0]), "{text}");
        }
        assert!(decode("0 60\n32 60\n64 60").unwrap_err().contains("in seconds"));
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn pitches_round_trip(pitch in prop::collection::vec(0.0..HIGHEST, 0..20)) {
            prop_assert_eq!(decode(&encode(&pitch)), Ok(pitch));
        }
    }
}
