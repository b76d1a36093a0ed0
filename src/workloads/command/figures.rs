//! The times and scores that a program prints: on `repro:` lines, or in its own words.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Mutex, PoisonError};

use indexmap::IndexMap;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Serialize, Serializer};

use super::output::{lines, shown};
use crate::error::Result;
use crate::settings::{Node, Table};

/// Starts a line of `name=value` figures, which is no part of the answer.
pub const MARK: &[u8] = b"repro:";
const SHOWN_LINES: usize = 8;
const UNITS: [(&str, f64); 4] = [("s", 1.0), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)];
const TAKES: [(&str, Take); 3] = [("first", Take::First), ("last", Take::Last), ("sum", Take::Sum)];

/// A regular expression in which `^` and `$` are the ends of a line.
#[derive(Clone)]
pub struct Pattern(pub Regex);

/// What to make of several matches.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Take {
    First,
    Last,
    Sum,
}

/// A number that a pattern's group finds.
#[derive(Clone, Serialize)]
pub struct Reading {
    pub pattern: Pattern,
    take: Option<Take>,
    /// How many of the printed unit make one of ours.
    divisor: f64,
}

#[derive(Serialize)]
pub struct Timing {
    /// Whether the program's own time is the one that counts.
    pub is_reported: bool,
    pub warm_up: bool,
    pub total: Option<Reading>,
    pub compute: Option<Reading>,
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, regex::Error> {
        // Each of thousands of cases may hold the same pattern, and one takes many kilobytes.
        static COMPILED: Mutex<BTreeMap<String, Regex>> = Mutex::new(BTreeMap::new());
        Ok(Self(match COMPILED.lock().unwrap_or_else(PoisonError::into_inner).entry(text.into()) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(RegexBuilder::new(text).multi_line(true).crlf(true).build()?).clone(),
        }))
    }

    pub fn read(node: &Node) -> Result<Self> {
        Self::new(&node.text()?).map_err(|error| {
            let fault = error.to_string();
            let fault = fault.lines().next_back().unwrap_or_default().trim_start_matches("error: ");
            node.error(format!("this is not a valid regular expression: {fault}"))
        })
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.0.as_str())
    }
}

impl Reading {
    /// `table` holds the pattern under `key`, if it has one, and may hold `take`.
    pub fn read(table: Table, key: &str, divisor: f64) -> Result<Option<Self>> {
        let take = table.optional("take", |node| node.choice(&TAKES))?;
        table.optional(key, |node| {
            let pattern = Pattern::read(node)?;
            if pattern.0.static_captures_len().is_some_and(|groups| groups != 2) {
                return Err(node.error(
                    r"put the number, and nothing else, in brackets, as in 'time: (\S+) s'; \( and (?:…) make no group",
                ));
            }
            Ok(Self { pattern, take, divisor })
        })
    }

    /// `key` names the pattern to the user.
    pub fn find(&self, key: &str, streams: [&[u8]; 2]) -> Result<f64, String> {
        let named = format!("`{key}`, '{}',", self.pattern.0);
        let mut numbers = Vec::new();
        for found in streams.iter().flat_map(|stream| self.pattern.0.captures_iter(stream)) {
            let group = found.iter().skip(1).flatten().next().map_or(&[][..], |group| group.as_bytes());
            let unfit = || format!("{named} took {}, which is not a number; narrow its brackets", shown(group));
            numbers.push(number(group.trim_ascii()).ok_or_else(unfit)?);
        }
        let number = match (&numbers[..], self.take) {
            ([], _) => return Err(format!("{named} matches nothing; {}", what_was_printed(streams))),
            ([only], _) | ([only, ..], Some(Take::First)) | ([.., only], Some(Take::Last)) => *only,
            (all, Some(Take::Sum)) => all.iter().sum(),
            // As from a program that prints its time on both streams.
            ([first, rest @ ..], None) if rest.iter().all(|other| other == first) && self.is_on_both(streams) => *first,
            ([first, .., last], None) => {
                return Err(format!(
                    "{named} matches {} times, from {first} to {last}; narrow it, or add take = \"first\", \"last\" or \"sum\"",
                    numbers.len()
                ));
            }
        };
        Ok(number / self.divisor)
    }

    fn is_on_both(&self, streams: [&[u8]; 2]) -> bool {
        streams.iter().all(|stream| self.pattern.0.find_iter(stream).count() == 1)
    }
}

impl Timing {
    pub fn read(node: &Node) -> Result<Self> {
        let table = node.table(&["source", "warm_up", "pattern", "unit", "compute_pattern", "compute_unit", "take"])?;
        let unit = |key| table.optional(key, |node| node.choice(&UNITS));
        let divisor = unit("unit")?.unwrap_or(1.0);
        let total = Reading::read(table, "pattern", divisor)?;
        let source = table.optional("source", |node| node.choice(&[("wall", false), ("reported", true)]))?;
        Ok(Self {
            is_reported: source.unwrap_or(total.is_some()),
            warm_up: table.optional("warm_up", Node::flag)?.unwrap_or(true),
            compute: Reading::read(table, "compute_pattern", unit("compute_unit")?.unwrap_or(divisor))?,
            total,
        })
    }

    pub fn patterns(&self) -> Vec<&Pattern> {
        self.total.iter().chain(&self.compute).map(|reading| &reading.pattern).collect()
    }
}

/// As C or Fortran prints it.
pub fn number(word: &[u8]) -> Option<f64> {
    let text = str::from_utf8(word).ok()?;
    // Without a point and a sign, `12d4` is as likely a checksum.
    let fortran =
        || text.split_once(['D', 'd']).filter(|(before, after)| before.contains('.') && after.starts_with(['+', '-']));
    text.parse().ok().or_else(|| fortran().and_then(|(before, after)| format!("{before}e{after}").parse().ok()))
}

/// The figures on the `repro:` lines.
pub fn marked(printed: &[u8]) -> Result<IndexMap<String, f64>, String> {
    let pairs =
        lines(printed).filter_map(|line| line.strip_prefix(MARK)).flat_map(|rest| rest.split(u8::is_ascii_whitespace));
    let figure = |pair: &[u8]| {
        let parts = str::from_utf8(pair).ok().and_then(|pair| pair.split_once('='));
        let parsed = parts.and_then(|(name, value)| Some((name.to_owned(), value.parse().ok()?)));
        parsed.ok_or_else(|| format!("it printed {} after `repro:`, not name=number", shown(pair)))
    };
    pairs.filter(|pair| !pair.is_empty()).map(figure).collect()
}

fn what_was_printed(streams: [&[u8]; 2]) -> String {
    let ends = |(stream, name): (&[u8], &str)| {
        let all = Vec::from_iter(lines(stream).map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()));
        let mut parts = Vec::from_iter(all.iter().take(SHOWN_LINES / 2).map(|line| shown(line)));
        let rest = all.len().saturating_sub(SHOWN_LINES).max(parts.len());
        parts.extend((rest > parts.len()).then(|| "…".into()));
        parts.extend(all[rest..].iter().map(|line| shown(line)));
        (!parts.is_empty()).then(|| format!("{} on standard {name}", parts.join(" ")))
    };
    let parts = Vec::from_iter(streams.into_iter().zip(["output", "error"]).filter_map(ends));
    format!("the program printed {}", if parts.is_empty() { "nothing".into() } else { parts.join(", and ") })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(pattern: &str, take: Option<Take>, output: &str, errors: &str) -> Result<f64, String> {
        let reading = Reading { pattern: Pattern::new(pattern).unwrap(), take, divisor: 1e3 };
        reading.find("timing.pattern", [output.as_bytes(), errors.as_bytes()])
    }

    #[test]
    fn a_time_is_read_from_either_stream_in_its_unit() {
        assert_eq!(find(r"^took (\S+)$", None, "a\r\ntook 250\r\n", ""), Ok(0.25));
        assert_eq!(find(r"took(.*)ms", None, "", "took  0.5D+03 ms"), Ok(0.5));
        assert_eq!(find(r"took (\S+)", None, "took 250", "took 250"), Ok(0.25));
        assert!(find(r"took (\S+)", None, "took 1,5", "").unwrap_err().contains(r#""1,5", which is not a number"#));
    }

    #[test]
    fn several_matches_need_a_choice() {
        let taking = |take| find(r"t=(\d+)", take, "t=1000 t=2000\nt=4000", "");
        assert!(taking(None).unwrap_err().contains("matches 3 times"));
        assert_eq!(TAKES.map(|(_, take)| taking(Some(take)).unwrap()), [1.0, 4.0, 7.0]);
    }

    #[test]
    fn a_pattern_that_matches_nothing_shows_both_ends_of_the_output() {
        let printed = String::from_iter((1..=30).map(|line| format!("line {line}\n")));
        let fault = find(r"took (\S+)", None, &printed, "oops").unwrap_err();
        for part in
            [r#""line 1""#, r#""line 4" … "line 23""#, r#""line 30" on standard output"#, r#""oops" on standard error"#]
        {
            assert!(fault.contains(part), "{fault}");
        }
    }

    #[test]
    fn marked_lines_hold_figures() {
        let figures = marked(b"a\nrepro: seconds=0.5 accuracy=98\r\nb").unwrap();
        assert_eq!(figures, IndexMap::from([("seconds".to_owned(), 0.5), ("accuracy".to_owned(), 98.0)]));
        assert!(marked(b"repro: seconds=fast").unwrap_err().contains("seconds=fast"));
    }
}
