//! Works out, from a table's first lines, what separates its cells and where its header and rows begin.

use std::collections::HashSet;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::cell::{is_gap, number, trimmed};
use crate::sort;

/// On a tie the later wins, since a comma may also be a decimal mark.
const SEPARATORS: [u8; 4] = [b'|', b',', b';', b'\t'];
const SAMPLED_ROWS: usize = 200;
/// A row that starts later is not sampled, so that wide rows do not fill the memory.
const SAMPLED_BYTES: u64 = 32 << 20;

#[derive(Debug)]
pub struct Layout {
    pub separator: u8,
    /// Empty if there is no header.
    pub names: Vec<String>,
    pub width: usize,
    /// The byte at which the rows begin.
    pub body: usize,
}

/// What a separator brings out in the sampled lines.
struct Fit {
    /// Expected names in the header.
    known: usize,
    numbers: usize,
    /// Rows of another width than the table's, and then cells that are no numbers.
    oddities: (usize, usize),
}

/// It leaves the spaces around a cell, since trimming would copy every row.
pub fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// A name without the differences that people overlook: letter case, spaces, underscores and a comment's `#`.
pub fn folded(name: &str) -> String {
    name.trim_start_matches('#')
        .chars()
        .filter(|&c| !c.is_whitespace() && c != '_')
        .flat_map(char::to_lowercase)
        .collect()
}

/// Up to the last cell that is not empty.
pub fn filled(record: &StringRecord) -> usize {
    (0..record.len()).rfind(|&at| !record[at].trim().is_empty()).map_or(0, |last| last + 1)
}

impl Layout {
    /// The header is the line with most of the `expected` names. Failing that, it is the line of words above the
    /// rows. Where spaces part the columns, the text is rewritten with tabs.
    pub fn find(text: &mut String, expected: &[&str]) -> Self {
        let expected: HashSet<String> = expected.iter().map(|name| folded(name)).collect();
        let layouts = SEPARATORS.map(|separator| Self::with(separator, text, &expected)).into_iter();
        let best = layouts.max_by_key(|(fit, layout)| (fit.known, fit.numbers, layout.width > 1));
        let (fit, layout) = best.expect("there are separators");

        let sample = text.lines().filter(|line| !line.is_empty()).take(SAMPLED_ROWS);
        let (by_spaces, Self { width, .. }) = Self::with(b'\t', &tabbed(sample), &expected);
        let is_tidier = layout.width <= 1 || (layout.names.is_empty() && by_spaces.oddities < fit.oddities);
        if width > 1 && (by_spaces.known > fit.known || (fit.known == 0 && is_tidier)) {
            *text = tabbed(text.lines());
            return Self::with(b'\t', text, &expected).1;
        }
        layout
    }

    fn with(separator: u8, text: &str, expected: &HashSet<String>) -> (Fit, Self) {
        let records = reader(text, separator).into_records().map_while(Result::ok);
        let records = records.take_while(|record| record.position().is_some_and(|at| at.byte() <= SAMPLED_BYTES));
        let mut records: Vec<StringRecord> = records.filter(|record| filled(record) > 0).take(SAMPLED_ROWS).collect();
        records.iter_mut().for_each(StringRecord::trim);
        let known = |record: &StringRecord| {
            record.iter().filter(|cell| !cell.is_empty() && expected.contains(&folded(trimmed(cell)))).count()
        };
        let mut widths: Vec<usize> = records.iter().map(filled).collect();
        sort::ascending(&mut widths);
        let usual_width = widths.get(widths.len() / 2).copied().unwrap_or(0);

        let most_known = records.iter().map(known).max().unwrap_or(0);
        let named = records.iter().position(|record| most_known > 0 && known(record) == most_known);
        let first_row = named.map(|header| header + 1).unwrap_or_else(|| {
            let is_row =
                |&at: &usize| 2 * filled(&records[at]) > usual_width && is_data(&records[at], &records[at + 1..]);
            (0..records.len()).find(is_row).unwrap_or(records.len().min(1))
        });
        let (above, rows) = records.split_at(first_row);
        let body = rows.first().and_then(StringRecord::position).map_or(text.len(), |at| at.byte() as usize);
        let may_be_numbers = separator != b',' || text[body..].trim_start().starts_with('"');
        let has_row_names =
            |header: &StringRecord| filled(header) + 1 == usual_width && are_named(rows, may_be_numbers);
        let header =
            above.last().filter(|&header| named.is_some() || filled(header) >= usual_width || has_row_names(header));

        // R leaves the column of row names out of the header.
        let unnamed = header.filter(|header| has_row_names(header)).map(|_| "");
        let cells = header.iter().flat_map(|header| header.iter().take(filled(header)).map(trimmed));
        let names: Vec<String> = unnamed.into_iter().chain(cells).map(String::from).collect();
        let width = if header.is_some() { names.len() } else { width_without_header(rows, usual_width) };
        let misfits = rows.iter().filter(|row| filled(row) > width || row.len() < width).count();
        let texts = rows.iter().flatten().filter(|cell| !cell.is_empty() && number(cell).is_none()).count();
        let fit = Fit { known: most_known, numbers: records.iter().map(numbers).sum(), oddities: (misfits, texts) };
        (fit, Self { separator, names, width, body })
    }
}

fn numbers(record: &StringRecord) -> usize {
    record.iter().filter(|cell| number(cell).is_some()).count()
}

/// A last column that is mostly empty still counts, if every row has a cell for it.
fn width_without_header(rows: &[StringRecord], usual_width: usize) -> usize {
    let widest = rows.iter().map(filled).max().unwrap_or(0);
    if rows.iter().all(|row| row.len() >= widest) { widest } else { usual_width }
}

/// Whether a line is a row and no header: it has a number, or its cells recur in the rows below.
fn is_data(record: &StringRecord, below: &[StringRecord]) -> bool {
    // pandas numbers the columns of a table that has no names.
    let names = Vec::from_iter(record.iter().skip_while(|cell| cell.is_empty()));
    let is_numbering = |row: &[&str]| row.len() > 2 && row.iter().zip(0..).all(|(cell, at)| *cell == at.to_string());
    let recurs = |&(at, cell): &(usize, &str)| is_gap(cell, false) || below.iter().any(|row| row.get(at) == Some(cell));
    let is_comment = record[0].starts_with('#') && number(&record[0][1..]).is_none();
    !is_comment
        && !is_numbering(&names)
        && (numbers(record) > 0 || 2 * record.iter().enumerate().filter(recurs).count() > record.len())
}

/// Whether the first cells could be row names: all different, and words or whole numbers.
fn are_named(rows: &[StringRecord], may_be_numbers: bool) -> bool {
    let mut seen = HashSet::new();
    let is_name = |cell: &str| number(cell).is_none() || (may_be_numbers && cell.parse::<u64>().is_ok());
    rows.len() > 1 && rows.iter().all(|row| is_name(&row[0]) && seen.insert(&row[0]))
}

/// The lines, with a tab for each run of spaces outside quotes.
fn tabbed<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for line in lines.map(str::trim) {
        let (mut is_quoted, mut is_parted) = (false, false);
        for (at, letter) in line.char_indices() {
            is_quoted ^= letter == '"';
            if letter.is_whitespace() && !is_quoted {
                // NumPy starts a header with `# `.
                is_parted |= at > 1 || !line.starts_with('#');
            } else {
                text.extend(std::mem::take(&mut is_parted).then_some('\t').into_iter().chain([letter]));
            }
        }
        text.push('\n');
    }
    text
}
