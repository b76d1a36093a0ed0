//! What a program printed, and whether two programs agree.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use crate::error::Result;
use crate::settings::{Node, Table};

/// Starts a line of `name=value` figures, which is no part of the answer.
const MARK: &[u8] = b"repro:";
const SHOWN_CHARACTERS: usize = 60;

#[derive(Debug, Default)]
pub struct Output {
    pub answer: Vec<u8>,
    pub figures: IndexMap<String, f64>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "compare", rename_all = "snake_case")]
pub enum Agreement {
    Exact,
    /// Numbers may differ by `absolute_tolerance + tolerance × |expected|`, and spacing is free.
    Numbers {
        tolerance: f64,
        absolute_tolerance: f64,
    },
    None,
}

impl Output {
    pub fn parse(printed: &[u8]) -> Result<Self, String> {
        let mut output = Self::default();
        for line in printed.split_inclusive(|&byte| byte == b'\n') {
            let Some(figures) = line.strip_prefix(MARK) else {
                output.answer.extend(line);
                continue;
            };
            for figure in String::from_utf8_lossy(figures).split_whitespace() {
                let parsed =
                    figure.split_once('=').and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
                let (name, value) =
                    parsed.ok_or(format!("printed {} after `repro:`, not name=number", shown(figure)))?;
                output.figures.insert(name, value);
            }
        }
        Ok(output)
    }
}

impl Agreement {
    pub fn read(output: Table) -> Result<Self> {
        let numbers = Self::Numbers {
            tolerance: output.optional("tolerance", Node::not_negative)?.unwrap_or(0.0),
            absolute_tolerance: output.optional("absolute_tolerance", Node::not_negative)?.unwrap_or(0.0),
        };
        let choices = [("exact", Self::Exact), ("numbers", numbers), ("none", Self::None)];
        match (
            output.optional("compare", |node| node.choice(&choices))?,
            output.get("tolerance").or(output.get("absolute_tolerance")),
        ) {
            (Some(Self::Exact), Some(tolerance)) => {
                Err(tolerance.error("an exact comparison has no tolerance; use compare = \"numbers\""))
            }
            (Some(chosen), _) => Ok(chosen),
            (None, Some(_)) => Ok(numbers),
            (None, None) => Ok(Self::Exact),
        }
    }

    /// Whether an answer gives the comparison nothing to go by.
    pub fn is_empty(self, answer: &[u8]) -> bool {
        answer.iter().all(if matches!(self, Self::Numbers { .. }) { is_separator } else { u8::is_ascii_whitespace })
    }

    /// The error says where the first difference is.
    pub fn compare(self, found: &[u8], expected: &[u8]) -> Result<(), String> {
        match self {
            Self::None => Ok(()),
            Self::Exact => {
                let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
                first_difference("line", lines(found), lines(expected), |a, b| a == b)
            }
            Self::Numbers { tolerance, absolute_tolerance } => {
                let words = |text| <[u8]>::split(text, is_separator).filter(|word| !word.is_empty());
                let number = |word| str::from_utf8(word).ok()?.parse::<f64>().ok();
                // A 64-bit checksum has more digits than a float.
                let whole = |word| str::from_utf8(word).ok()?.parse::<i128>().ok();
                first_difference("word", words(found), words(expected), |a, b| {
                    let (Some(x), Some(y)) = (number(a), number(b)) else { return a == b };
                    let is_close = |gap: f64| y.is_finite() && gap <= absolute_tolerance + tolerance * y.abs();
                    match whole(a).zip(whole(b)) {
                        Some((a, b)) => is_close(a.abs_diff(b) as f64),
                        None => x == y || is_close((x - y).abs()),
                    }
                })
            }
        }
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact => write!(f, "outputs must be equal byte for byte"),
            Self::Numbers { tolerance, absolute_tolerance } => {
                write!(f, "numbers must agree within {absolute_tolerance:e} + {tolerance:e} of their size")
            }
            Self::None => write!(f, "outputs are not compared"),
        }
    }
}

fn is_separator(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b",;:=()[]{}".contains(byte)
}

fn first_difference<'a>(
    unit: &str,
    mut found: impl Iterator<Item = &'a [u8]>,
    mut expected: impl Iterator<Item = &'a [u8]>,
    agree: impl Fn(&'a [u8], &'a [u8]) -> bool,
) -> Result<(), String> {
    let show = |part: Option<&[u8]>| part.map_or("nothing".into(), |part| shown(&String::from_utf8_lossy(part)));
    let mut number = 1;
    loop {
        match (found.next(), expected.next()) {
            (None, None) => return Ok(()),
            (Some(a), Some(b)) if agree(a, b) => number += 1,
            (a, b) => return Err(format!("{unit} {number} is {} against {}", show(a), show(b))),
        }
    }
}

fn shown(text: &str) -> String {
    format!("{:?}", text.chars().take(SHOWN_CHARACTERS).collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{mutated, mutations, seeded};

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn garbled_output_never_passes_for_exact(changes in mutations()) {
            let printed = "é 1.5\nrepro: seconds=0.5 accuracy=9e30\n[2, 3]\n".as_bytes();
            if let Ok(Output { answer, .. }) = Output::parse(&mutated(printed.into(), &changes)) {
                let expected = Output::parse(printed).unwrap().answer;
                prop_assert_eq!(Agreement::Exact.compare(&answer, &expected).is_ok(), answer == expected);
                let numbers = Agreement::Numbers { tolerance: 0.0, absolute_tolerance: 0.0 };
                prop_assert!(numbers.compare(&answer, &expected).is_ok() || answer != expected);
            }
        }
    }

    #[test]
    fn figures_are_taken_out_of_the_answer() {
        let output = Output::parse(b"a\nrepro: seconds=0.5 accuracy=98\r\nb").unwrap();
        assert_eq!(output.answer, b"a\nb");
        assert_eq!(output.figures, IndexMap::from([("seconds".to_owned(), 0.5), ("accuracy".to_owned(), 98.0)]));
        assert!(Output::parse(b"repro: seconds=fast").unwrap_err().contains("seconds=fast"));
    }

    #[test]
    fn exact_means_every_byte() {
        assert_eq!(Agreement::Exact.compare(b"1\n2\n", b"1\n2\n"), Ok(()));
        assert_eq!(Agreement::Exact.compare(b"1\n", b"1\n2").unwrap_err(), r#"line 2 is nothing against "2""#);
    }

    #[test]
    fn a_tolerance_covers_rounding_and_nothing_else() {
        let numbers = Agreement::Numbers { tolerance: 1e-3, absolute_tolerance: 1e-9 };
        let agree = |found: &str, expected: &str| numbers.compare(found.as_bytes(), expected.as_bytes()).is_ok();
        assert!(agree("sum=[100.05, 1e-10] inf\n", "sum = [100, 0] inf"));
        for (found, expected) in
            [("100.2", "100"), ("NaN", "NaN"), ("1", "nan"), ("1", "inf"), ("1", "1 2"), ("a 1", "b 1")]
        {
            assert!(!agree(found, expected), "{found} against {expected}");
        }
        let equal = Agreement::Numbers { tolerance: 0.0, absolute_tolerance: 0.0 };
        assert!(equal.compare(b"12345678901234567890", b"12345678901234567000").is_err());
    }
}
