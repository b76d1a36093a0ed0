//! What the text of one cell means.

use std::borrow::Cow;

/// How tools write a value that is missing.
const GAPS: [&str; 11] = ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "?", ".", "\\N"];
/// These mean the same among numbers, but may be categories.
const GAPS_AMONG_NUMBERS: [&str; 4] = ["-", "--", "–", "none"];
const SHOWN_CHARACTERS: usize = 40;

/// Without the spaces around it, nor the quotes that a space before them kept.
pub fn trimmed(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

pub fn is_gap(cell: &str, among_numbers: bool) -> bool {
    let is_one_of = |gaps: &[&str]| gaps.iter().any(|gap| cell.eq_ignore_ascii_case(gap));
    !cell.starts_with(|letter: char| letter.is_ascii_digit())
        && (is_one_of(&GAPS) || (among_numbers && is_one_of(&GAPS_AMONG_NUMBERS)))
}

/// With either decimal mark. It may be infinite or NaN.
pub fn number(cell: &str) -> Option<f64> {
    // U+2212 is the minus sign of typeset text, and Fortran starts an exponent with D.
    let plain = || cell.replacen(',', ".", 1).replace('\u{2212}', "-").replace("D+", "e+").replace("D-", "e-");
    cell.parse().or_else(|_| plain().parse()).ok()
}

/// A number, or True as 1 and False as 0.
pub fn value(cell: &str) -> Option<f64> {
    let flag = ["false", "true"].iter().position(|word| cell.eq_ignore_ascii_case(word));
    flag.map(|flag| flag as f64).or_else(|| number(cell))
}

/// Such as `$1,200`, `12%` or `3.5 kg`, but not a date.
pub fn is_dressed_number(cell: &str) -> bool {
    let core = cell.trim_start_matches(|letter: char| !letter.is_alphanumeric());
    let core = core.trim_end_matches(|letter: char| !letter.is_ascii_digit());
    let is_date = core.matches('.').count() == 2 && core.split('.').nth(1).is_some_and(|month| month.len() < 3);
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter.is_whitespace() || ".,'’".contains(letter);
    !core.is_empty() && !is_date && core.chars().all(is_numeric)
}

/// With one plain space for any run of spaces, no-break ones included, and none of no width.
pub fn spaced(cell: &str) -> Cow<'_, str> {
    if cell.is_ascii() && !cell.contains("  ") {
        return cell.into();
    }
    Vec::from_iter(cell.replace(['\u{200b}', '\u{feff}'], "").split_whitespace()).join(" ").into()
}

/// Fit for a message.
pub fn shown(cell: &str) -> String {
    let cut = if cell.chars().nth(SHOWN_CHARACTERS).is_some() { "…" } else { "" };
    cell.chars().take(SHOWN_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>() + cut
}

/// The first `most` of the items, and how many more there are.
pub fn listed(items: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut items = items.into_iter();
    let first = Vec::from_iter(items.by_ref().take(most)).join(", ");
    match items.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
