//! The keys to suggest when answers differ only in what looks like timings and banners.
//!
//! This only words a message. The answer stays wrong until the user says what the real one is.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::agreement::Agreement;
use super::figures::Pattern;
use super::output::{Part, lines, matches_any};
use super::program::Program;

const MOST_PATTERNS: usize = 12;
const LONGEST_LINE: usize = 200;
/// Only the lines at each end of an answer are looked at.
const END_LINES: usize = 200;

static CHATTER: LazyLock<Regex> = LazyLock::new(|| {
    let words = "time|times|timing|runtime|elapsed|took|duration|secs?|seconds|ms|msec|us|usec|ns|.flops?|.b/s|speed-?up|\
        threads?|cores?|devices?|gpu|cpu|cuda|openmp|omp|opencl|kernel|block ?size|wg|grid|version|running|using|start.*|end.*";
    Regex::new(&format!(r"(?i)(^|[^a-z])({words})($|[^a-z])|\d\s*s\W*$")).expect("a valid pattern")
});
/// As in "GPU result: 41", which is no banner.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)(sum|result|answer|error|residual|norm|accuracy|loss|score|value)\W*\d|\b(pass|fail|mismatch|wrong)",
    )
    .expect("a valid pattern")
});
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[-+]?\d[\d.]*([eE][-+]?\d+)?").expect("a valid pattern"));
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let units = "seconds?|secs?|s|milliseconds|msecs?|ms|microseconds|usecs?|us|nanoseconds|ns";
    Regex::new(&format!(r"^\s*(\D+?)\s*(\d[\d.eE+-]*)\s*(?i:\(?({units}))\W*$")).expect("a valid pattern")
});

/// A device's part in one seed.
pub struct Side<'a> {
    pub program: &'a Program,
    pub answers: &'a [Vec<Part>],
    /// Files that it wrote beside its answer.
    pub written: &'a [String],
}

/// For a `side` that differs from the first of `all`. The keys are to serve every device.
pub fn suggest(side: &Side, all: &[Side]) -> Option<String> {
    let (agreement, expected) = (side.program.output.agreement, &all[0].answers[0]);
    let loose = Agreement::Numbers { tolerance: 1e-3, absolute_tolerance: 1e-6 };
    let agrees = |by: Agreement, patterns: &[Pattern]| {
        let expected = without(patterns, expected);
        side.answers.iter().all(|answer| by.compare(&without(patterns, answer), &expected, &[]).is_ok())
    };
    let rounding = "The numbers are close; if rounding explains that, give a `tolerance` under [output]";
    let is_close = |patterns| agreement == Agreement::Exact && agrees(loose, patterns);
    let ignored = chatter(all);
    let patterns = Vec::from_iter(ignored.iter().take(MOST_PATTERNS).filter_map(|text| Pattern::new(text).ok()));
    let is_enough = agrees(agreement, &patterns);
    if patterns.is_empty() || ignored.len() > MOST_PATTERNS || !(is_enough || is_close(&patterns)) {
        return is_close(&[]).then(|| rounding.into());
    }

    let mut keys = Vec::new();
    let has_answer = holds_a_number(&without(&patterns, expected));
    let writers = Vec::from_iter(all.iter().filter(|side| !side.written.is_empty()));
    if !writers.is_empty() {
        let files = |side: &Side| format!("files = {}", list(side.written));
        keys.push(match writers.len() == all.len() && all.iter().all(|side| side.written == all[0].written) {
            true => format!("If the answer is in what they wrote, add under [output]: {}", files(&all[0])),
            false => {
                let own = writers.iter().map(|side| format!("to {}: output.{}", side.program.device.name, files(side)));
                format!("If the answer is in what they wrote, add {}", Vec::from_iter(own).join(" and "))
            }
        });
    } else if !has_answer {
        keys.push("If the answer is in a file, name it under [output]: files = ['NAME']".into());
    }
    if has_answer || writers.is_empty() {
        let known = side.program.output.ignore.iter().map(|pattern| pattern.0.as_str().to_owned());
        let lines = list(&Vec::from_iter(known.chain(ignored)));
        keys.push(format!("To leave those lines out, add under [output]: ignore = {lines}"));
    }
    if side.program.timing.total.is_none() {
        keys.extend(ends(&side.answers[0]).iter().rev().find_map(|line| time_keys(line)));
    }
    keys.extend((!is_enough).then(|| rounding.into()));
    Some(format!("Only lines that look like timings or banners differ. {}", keys.join(". ")))
}

pub fn holds_a_number(answer: &[Part]) -> bool {
    answer.iter().any(|part| !matches!(part, Part::Text(text) if !text.iter().any(u8::is_ascii_digit)))
}

/// Patterns for the lines that not every answer has, and that look like no result.
fn chatter(all: &[Side]) -> IndexSet<String> {
    let answers = Vec::from_iter(all.iter().flat_map(|side| side.answers).map(|answer| ends(answer)));
    let sets = Vec::from_iter(answers.iter().map(HashSet::<&String>::from_iter));
    let odd = answers.iter().flatten().filter(|line| !sets.iter().all(|set| set.contains(line)));
    // A bare word such as FAILED may well be the answer.
    let is_sentence =
        |line: &str| !NUMBER.is_match(line) && (line.contains(' ') || !line.contains(char::is_alphabetic));
    odd.filter(|line| (CHATTER.is_match(line) || is_sentence(line.trim())) && !RESULT.is_match(line))
        .map(|line| pattern_for(line))
        .collect()
}

/// One that matches the line with any numbers in it.
fn pattern_for(line: &str) -> String {
    let line = line.trim_end();
    match NUMBER.find(line).map(|number| line[..number.start()].trim_end()) {
        Some(start) if CHATTER.is_match(start) => format!("^{}", escaped(start)),
        _ => {
            format!(r"^{}\s*$", Vec::from_iter(NUMBER.split(line).map(|text| escaped(text.trim_end()))).join(r"\s*\S+"))
        }
    }
}

fn time_keys(line: &str) -> Option<String> {
    let found = TIME.captures(line)?;
    let unit = match &found[3].to_lowercase()[..] {
        unit if unit.starts_with('s') => "s",
        unit if unit.starts_with('n') => "ns",
        unit if unit.starts_with('u') || unit.starts_with("mic") => "us",
        _ => "ms",
    };
    let pattern = toml::Value::from(format!(r"{}\s*([\d.eE+-]+)", escaped(&found[1])));
    Some(format!("To use its own time, add under [timing]: pattern = {pattern} and unit = \"{unit}\""))
}

fn escaped(text: &str) -> String {
    regex::escape(text).replace('\t', r"\t").replace(r"\-", "-")
}

fn list(items: &[String]) -> String {
    toml::Value::from(items.to_vec()).to_string()
}

fn ends(answer: &[Part]) -> Vec<String> {
    let mut found = Vec::new();
    for part in answer {
        let Part::Text(text) = part else { continue };
        let count = lines(text).count();
        let chosen = lines(text)
            .enumerate()
            .filter(|(at, line)| *at.min(&(count - at)) < END_LINES && line.len() <= LONGEST_LINE);
        found.extend(chosen.filter_map(|(_, line)| str::from_utf8(line).ok().map(String::from)));
    }
    found
}

fn without(patterns: &[Pattern], answer: &[Part]) -> Vec<Part> {
    let part = |part: &Part| match part {
        Part::Text(text) => {
            Part::Text(lines(text).filter(|line| !matches_any(patterns, line)).flatten().copied().collect())
        }
        array => array.clone(),
    };
    answer.iter().map(part).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_time_line_gives_its_pattern_and_unit() {
        let keys = |line| time_keys(line).unwrap().split_once("]: ").unwrap().1.to_owned();
        assert_eq!(keys("Total time: 0.25 seconds\n"), r#"pattern = 'Total time:\s*([\d.eE+-]+)' and unit = "s""#);
        assert_eq!(keys(" GPU (all)\t12ms"), r#"pattern = 'GPU \(all\)\s*([\d.eE+-]+)' and unit = "ms""#);
        assert_eq!(time_keys("sum 12 items"), None);
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn a_suggested_pattern_matches_its_line(line in "(time|[ \t.*(\\\\'é-]|[0-9]){0,8}\r?\n") {
            prop_assert!(matches_any(&[Pattern::new(&pattern_for(&line)).unwrap()], line.as_bytes()));
        }
    }
}
