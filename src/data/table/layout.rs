//! Works out, from a table's first lines, what separates its cells and where its header and rows begin.

use std::collections::HashSet;

use csv::{Reader, ReaderBuilder, StringRecord};

/// On a tie the later wins, since a comma may also be a decimal mark.
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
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

fn is_number(cell: &str) -> bool {
    cell.replacen(',', ".", 1).parse::<f64>().is_ok()
}

impl Layout {
    /// The header is the line with most of the `expected` names. Failing that, it is the line of words above the
    /// numbers.
    pub fn find(text: &str, expected: &[&str]) -> Self {
        let expected: HashSet<String> = expected.iter().map(|name| folded(name)).collect();
        let layouts = SEPARATORS.map(|separator| Self::with(separator, text, &expected));
        layouts.into_iter().max_by_key(|(fit, _)| *fit).expect("there are separators").1
    }

    /// Also says how well the separator fits: by the names and the numbers that it brings out.
    fn with(separator: u8, text: &str, expected: &HashSet<String>) -> ((usize, usize, bool), Self) {
        let records = reader(text, separator).into_records().map_while(Result::ok);
        let records = records.take_while(|record| record.position().is_some_and(|at| at.byte() <= SAMPLED_BYTES));
        let mut records: Vec<StringRecord> = records.filter(|record| filled(record) > 0).take(SAMPLED_ROWS).collect();
        records.iter_mut().for_each(StringRecord::trim);
        let numbers = |record: &StringRecord| record.iter().filter(|cell| is_number(cell)).count();
        let known = |record: &StringRecord| {
            record.iter().filter(|cell| !cell.is_empty() && expected.contains(&folded(cell))).count()
        };
        let mut widths: Vec<usize> = records.iter().map(filled).collect();
        widths.sort_unstable();
        let usual_width = widths.get(widths.len() / 2).copied().unwrap_or(0);

        let most_known = records.iter().map(known).max().unwrap_or(0);
        let (header, first_row) = match records.iter().position(|record| most_known > 0 && known(record) == most_known)
        {
            Some(header) => (Some(header), header + 1),
            None => {
                let is_row = |record: &StringRecord| 2 * filled(record) > usual_width && numbers(record) > 0;
                let first_row = records.iter().position(is_row).unwrap_or(records.len().min(1));
                (first_row.checked_sub(1).filter(|&above| filled(&records[above]) >= usual_width), first_row)
            }
        };
        let names: Vec<String> =
            header.iter().flat_map(|&at| records[at].iter().take(filled(&records[at]))).map(String::from).collect();
        let width = if header.is_some() { names.len() } else { usual_width };
        let body = records.get(first_row).and_then(StringRecord::position).map_or(text.len(), |at| at.byte() as usize);
        ((most_known, records.iter().map(numbers).sum(), width > 1), Self { separator, names, width, body })
    }
}
