//! Whether two answers agree.

use std::fmt;

use serde::Serialize;

use super::figures::number;
use super::output::{Part, lines, shown};
use crate::error::Result;
use crate::settings::{Node, Table};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "compare", rename_all = "snake_case")]
pub enum Agreement {
    Exact,
    /// Numbers may differ by `absolute_tolerance + tolerance × |expected|`, and separators are free.
    Numbers {
        tolerance: f64,
        absolute_tolerance: f64,
    },
    None,
}

#[derive(Clone, Copy)]
pub enum Token<'a> {
    Text(&'a [u8]),
    /// A 64-bit checksum has more digits than a float.
    Whole(i128),
    Real(f64),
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
    pub fn is_empty(self, answer: &[Part]) -> bool {
        answer.iter().all(|part| match part {
            Part::Text(text) if self == Self::Exact => text.trim_ascii().is_empty(),
            _ => tokens(part).next().is_none(),
        })
    }

    /// The error says where the first difference is. `names` are those of the parts of `found`, if they are files.
    pub fn compare(self, found: &[Part], expected: &[Part], names: &[String]) -> Result<(), String> {
        if found.len() != expected.len() {
            return Err(format!("it is in {} files against {}", found.len(), expected.len()));
        }
        found.iter().zip(expected).enumerate().try_for_each(|(at, (found, expected))| {
            let place = |fault: String| names.get(at).map_or(fault.clone(), |name| format!("in {name}, {fault}"));
            self.compare_part(found, expected).map_err(place)
        })
    }

    fn compare_part(self, found: &Part, expected: &Part) -> Result<(), String> {
        let (tolerance, absolute_tolerance) = match self {
            Self::None => return Ok(()),
            Self::Exact => (0.0, 0.0),
            Self::Numbers { tolerance, absolute_tolerance } => (tolerance, absolute_tolerance),
        };
        let mut unit = "number";
        match (found, expected) {
            (Part::Text(a), Part::Text(b)) if a.contains(&0) || b.contains(&0) => {
                let at = 1 + a.iter().zip(b).take_while(|(a, b)| a == b).count();
                let fault =
                    format!("byte {at} differs; to compare a raw array within a tolerance, give `output.dtype`");
                return if a == b { Ok(()) } else { Err(fault) };
            }
            (Part::Text(a), Part::Text(b)) if self == Self::Exact => {
                let same = |a, b| matches!((a, b), (Token::Text(a), Token::Text(b)) if a == b);
                return first_difference("line", lines(a).map(Token::Text), lines(b).map(Token::Text), same);
            }
            (Part::Array(a), Part::Array(b)) => {
                // A flat array may stand for one of any shape.
                let [a, b] = [a, b].map(|array| Vec::from_iter(array.shape.iter().filter(|&&side| side != 1)));
                if a != b && a.len().min(b.len()) > 1 {
                    return Err(format!("the shape is {a:?} against {b:?}"));
                }
            }
            (Part::Text(_), _) => unit = "word",
            _ => {}
        }
        first_difference(unit, tokens(found), tokens(expected), |a, b| {
            let is_close = |gap: f64, size: f64| size.is_finite() && gap <= absolute_tolerance + tolerance * size.abs();
            match (a.parsed(), b.parsed()) {
                (Token::Text(a), Token::Text(b)) => a == b,
                (Token::Whole(a), Token::Whole(b)) => is_close(a.abs_diff(b) as f64, b as f64),
                (a, b) => a.real() == b.real() || is_close((a.real() - b.real()).abs(), b.real()),
            }
        })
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

impl Token<'_> {
    /// As a number, if it is one.
    fn parsed(self) -> Self {
        let Self::Text(word) = self else { return self };
        let whole = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
        whole.map(Self::Whole).or_else(|| number(word).map(Self::Real)).unwrap_or(self)
    }

    fn real(self) -> f64 {
        match self {
            Self::Text(_) => f64::NAN,
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(&shown(text)),
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}

fn tokens(part: &Part) -> Box<dyn Iterator<Item = Token<'_>> + '_> {
    let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b",;:=|&\"'()[]{}".contains(byte);
    match part {
        Part::Array(array) => Box::new(array.numbers().map(|number| number as Token)),
        Part::Text(text) => {
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            Box::new(text.split(is_separator).filter(|word| !word.is_empty()).map(Token::Text))
        }
    }
}

fn first_difference<'a>(
    unit: &str,
    mut found: impl Iterator<Item = Token<'a>>,
    mut expected: impl Iterator<Item = Token<'a>>,
    agree: impl Fn(Token<'a>, Token<'a>) -> bool,
) -> Result<(), String> {
    let show = |token: Option<Token>| token.map_or("nothing".into(), |token| token.to_string());
    let mut number = 1;
    loop {
        match (found.next(), expected.next()) {
            (None, None) => return Ok(()),
            (Some(a), Some(b)) if agree(a, b) => number += 1,
            (a, b) => return Err(format!("{unit} {number} is {} against {}", show(a), show(b))),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{mutated, mutations, seeded};

    fn compare(agreement: Agreement, found: impl Into<Vec<u8>>, expected: &str) -> Result<(), String> {
        agreement.compare(&[Part::Text(found.into())], &[Part::Text(expected.into())], &[])
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn garbled_output_never_passes_for_exact(changes in mutations()) {
            let expected = "é 1.5\n[2, 3]\n";
            let found = mutated(expected.into(), &changes);
            let is_same = found == expected.as_bytes();
            prop_assert_eq!(compare(Agreement::Exact, found.clone(), expected).is_ok(), is_same);
            let numbers = Agreement::Numbers { tolerance: 0.0, absolute_tolerance: 0.0 };
            prop_assert!(compare(numbers, found, expected).is_ok() || !is_same);
        }
    }

    #[test]
    fn exact_means_every_byte() {
        assert_eq!(compare(Agreement::Exact, "1\n2\n", "1\n2\n"), Ok(()));
        assert_eq!(compare(Agreement::Exact, "1\n", "1\n2").unwrap_err(), r#"line 2 is nothing against "2""#);
    }

    #[test]
    fn a_tolerance_covers_rounding_and_separators_and_nothing_else() {
        let numbers = Agreement::Numbers { tolerance: 1e-3, absolute_tolerance: 1e-9 };
        let agree = |found: &str, expected: &str| compare(numbers, found, expected).is_ok();
        assert!(agree("sum=[100.05, 1e-10] inf\n", "sum = [100, 0] inf"));
        assert!(agree("\u{feff}\"a\";1.5D+02|3\r\n", "a\t150.01\n3.0"));
        for (found, expected) in [
            ("100.2", "100"),
            ("NaN", "NaN"),
            ("1", "nan"),
            ("1", "inf"),
            ("1", "1 2"),
            ("a 1", "b 1"),
            ("a", "1"),
            ("10000d1", "10001d1"),
            ("1\0 2", "1\0\t2"),
        ] {
            assert!(!agree(found, expected), "{found} against {expected}");
        }
        let equal = Agreement::Numbers { tolerance: 0.0, absolute_tolerance: 0.0 };
        assert!(compare(equal, "12345678901234567890", "12345678901234567000").is_err());
    }
}
