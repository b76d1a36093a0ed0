//! The `output` table, and the answer that it takes from a run.

use serde::Serialize;

use super::agreement::Agreement;
use super::array::{self, Array, Dtype};
use super::figures::{MARK, Pattern, Reading};
use super::{session, template};
use crate::error::Result;
use crate::settings::{Node, Table, Value};
use crate::store::{self, Quantity};

const KEYS: [&str; 8] = ["compare", "tolerance", "absolute_tolerance", "scores", "files", "ignore", "keep", "dtype"];
const SHOWN_CHARACTERS: usize = 100;
/// What may be left of a line that held only a time.
const UNIT_WORDS: [&str; 13] = [
    "s",
    "sec",
    "secs",
    "second",
    "seconds",
    "ms",
    "msec",
    "milliseconds",
    "us",
    "usec",
    "microseconds",
    "ns",
    "nanoseconds",
];

#[derive(Serialize)]
pub struct Output {
    pub agreement: Agreement,
    pub scores: Vec<Score>,
    /// With their placeholders.
    pub files: Vec<String>,
    pub ignore: Vec<Pattern>,
    pub keep: Vec<Pattern>,
    /// Of raw arrays.
    dtype: Option<Dtype>,
}

#[derive(Serialize)]
pub struct Score {
    pub quantity: Quantity,
    /// Without one, the score is on a `repro:` line.
    pub reading: Option<Reading>,
}

/// Standard output, or one file. An answer is a list of these.
#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Text(Vec<u8>),
    Array(Array),
}

impl Output {
    pub fn read(node: &Node) -> Result<Self> {
        let table = node.table(&KEYS)?;
        let patterns = |key| one_or_more(table, key).iter().map(Pattern::read).collect::<Result<Vec<_>>>();
        Ok(Self {
            agreement: Agreement::read(table)?,
            scores: table.items("scores")?.iter().map(score).collect::<Result<_>>()?,
            files: one_or_more(table, "files").iter().map(Node::label).collect::<Result<_>>()?,
            ignore: patterns("ignore")?,
            keep: patterns("keep")?,
            dtype: table.optional("dtype", Dtype::read)?,
        })
    }

    /// Where the answer is, in words.
    pub fn source(&self) -> String {
        let whole = if self.files.is_empty() { "standard output".into() } else { self.files.join(" and ") };
        if self.keep.is_empty() && self.ignore.is_empty() { whole } else { format!("chosen lines of {whole}") }
    }

    /// `times` are the patterns whose matches are no part of standard output's answer.
    pub fn part(&self, content: Vec<u8>, times: &[&Pattern]) -> Result<Part, String> {
        if content.starts_with(array::NPY_MAGIC) {
            return Array::from_npy(content).map(Part::Array);
        }
        if let Some(dtype) = self.dtype {
            return Array::from_raw(content, dtype).map(Part::Array);
        }
        if !self.files.is_empty() {
            return Ok(Part::Text(self.chosen(content)));
        }
        let scores = self.scores.iter().filter_map(|score| Some(&score.reading.as_ref()?.pattern));
        let figures = Vec::from_iter(times.iter().copied().chain(scores));
        let mut text = Vec::new();
        for line in lines(&content).filter(|line| !line.starts_with(MARK)) {
            text.extend_from_slice(line);
        }
        // An `answer` group says exactly what is wanted, even if that is also a score.
        Ok(Part::Text(self.chosen(if self.keep.iter().any(has_answer_group) { text } else { without(&figures, text) })))
    }

    /// What `keep` and `ignore` leave.
    fn chosen(&self, text: Vec<u8>) -> Vec<u8> {
        if self.keep.is_empty() && self.ignore.is_empty() {
            return text;
        }
        let mut left = Vec::new();
        for line in lines(&text).filter(|line| !matches_any(&self.ignore, line)) {
            match self.keep.iter().find(|pattern| pattern.0.is_match(bare(line))) {
                Some(pattern) if has_answer_group(pattern) => {
                    for found in pattern.0.captures_iter(bare(line)).filter_map(|found| found.name("answer")) {
                        left.extend(found.as_bytes().iter().chain(b"\n"));
                    }
                }
                None if !self.keep.is_empty() => {}
                _ => left.extend_from_slice(line),
            }
        }
        left
    }
}

fn has_answer_group(pattern: &Pattern) -> bool {
    pattern.0.capture_names().any(|name| name == Some("answer"))
}

/// Takes out what the patterns match. The rest of such a line stays, since it may be an answer, unless it is only a unit.
fn without(figures: &[&Pattern], text: Vec<u8>) -> Vec<u8> {
    figures.iter().fold(text, |text, pattern| {
        let (mut left, mut done) = (Vec::new(), 0);
        let mut matches = pattern.0.find_iter(&text).peekable();
        while let Some(first) = matches.peek().copied() {
            let start =
                text[..first.start()].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1).max(done);
            let (mut rest, mut at, mut end) = (Vec::new(), start, first.start() + 1);
            while let Some(found) = matches.next_if(|found| found.start() < end) {
                rest.extend_from_slice(&text[at..found.start()]);
                at = found.end();
                let last = found.end().saturating_sub(1).max(found.start());
                end = text[last..].iter().position(|&byte| byte == b'\n').map_or(text.len(), |end| last + end + 1);
            }
            rest.extend_from_slice(&text[at..end]);
            left.extend_from_slice(&text[done..start]);
            let mut words = rest.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
            if !words
                .all(|word| word.is_empty() || UNIT_WORDS.iter().any(|unit| word.eq_ignore_ascii_case(unit.as_bytes())))
            {
                left.extend(rest);
            }
            done = end;
        }
        left.extend_from_slice(&text[done..]);
        left
    })
}

fn one_or_more<'a>(table: Table<'a>, key: &str) -> &'a [Node] {
    table.get(key).map(|node| node.list().unwrap_or(std::slice::from_ref(node))).unwrap_or_default()
}

fn score(item: &Node) -> Result<Score> {
    let (name, higher_is_better, reading) = match item.value {
        Value::Table(_) => {
            let table = item.table(&["name", "higher_is_better", "pattern", "take"])?;
            let higher_is_better = table.optional("higher_is_better", Node::flag)?.unwrap_or(true);
            (table.require("name")?, higher_is_better, Reading::read(table, "pattern", 1.0)?)
        }
        _ => (item, true, None),
    };
    let column = name.text()?;
    let is_taken =
        store::is_taken_column(&column) || session::measures().iter().any(|measure| measure.column == column);
    if is_taken || !template::is_name(&column) || column.ends_with("_delta") || column.ends_with("_ratio") {
        return Err(
            name.error(format!("`{column}` is not free to name a score; use another, of letters, digits and `_`"))
        );
    }
    Ok(Score { quantity: Quantity { label: column.clone(), column, higher_is_better }, reading })
}

/// With their ends.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// A line without its end, after which a pattern would find another, empty one.
fn bare(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

pub fn matches_any(patterns: &[Pattern], line: &[u8]) -> bool {
    patterns.iter().any(|pattern| pattern.0.is_match(bare(line)))
}

/// The start of a text, in quotes.
pub fn shown(text: &[u8]) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(4 * SHOWN_CHARACTERS)]);
    format!("{:?}", String::from_iter(start.chars().take(SHOWN_CHARACTERS)))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn answer(keys: &str, time: &str, printed: &str) -> String {
        let output = Output::read(&Node::parse_file(Path::new("test.toml"), keys).unwrap()).unwrap();
        match output.part(printed.into(), &[&Pattern::new(time).unwrap()]).unwrap() {
            Part::Text(text) => String::from_utf8_lossy(&text).into(),
            array => panic!("{array:?}"),
        }
    }

    #[test]
    fn figures_leave_the_answer_and_the_rest_of_their_line_stays() {
        let time = r"time: (\S+)";
        assert_eq!(answer("", time, "a\nrepro: x=1\ntime: 1.5 (ms).\r\nb"), "a\nb");
        assert_eq!(answer("", time, "sum 7 time: 1.5 time: 2\nFAILED time: 3"), "sum 7  \nFAILED ");
        assert_eq!(answer("", r"Total time:\n(\S+) s\n", "1\nTotal time:\n0.5 s\n2\n"), "1\n2\n");
        assert_eq!(answer("scores = [{ name = 'rate', pattern = '(\\d+) GB/s' }]", time, "40 GB/s\n7\n"), "7\n");
    }

    #[test]
    fn lines_can_be_chosen() {
        let printed = "WG size 16\r\nCPU sum = 7\r\n\r\nmax 9\r\n";
        assert_eq!(answer("ignore = ['^WG', '^$']", "(x{9})", printed), "CPU sum = 7\r\nmax 9\r\n");
        assert_eq!(answer("keep = '(sum|max)'\nignore = '9$'", "(x{9})", printed), "CPU sum = 7\r\n");
        assert_eq!(answer(r"keep = 'sum = (?<answer>.*)'", "(x{9})", printed), "7\n");
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn no_digit_is_lost_but_those_that_a_pattern_matched(printed in "[t1s \n]{0,16}", time in "t1|t1\\\\n|\\\\nt|t\\*|\\$|t\\\\s+1") {
            let matched = String::from_utf8(Pattern::new(&time).unwrap().0.replace_all(printed.as_bytes(), b"").into()).unwrap();
            prop_assert_eq!(answer("", &time, &printed).matches('1').count(), matched.matches('1').count());
        }
    }
}
