//! A table's labels as class numbers. Whole numbers stand for themselves, and names are numbered in sorted order.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::Sheet;
use crate::data::Options;
use crate::data::classes;
use crate::error::{Error, Result};

const LIST_THEM: &str = "mend it, or list every class in `classes`";
/// How tools write a value that is missing.
const GAPS: [&str; 6] = ["na", "n/a", "#n/a", "nan", "null", "?"];

pub struct Labels {
    /// A row with no label has 0.
    pub numbers: Vec<u32>,
    /// Empty if the labels were numbers.
    pub names: Vec<String>,
}

#[derive(Default)]
pub struct Reader {
    texts: IndexSet<String>,
    /// Each row's place in `texts`.
    rows: Vec<Option<u32>>,
    /// How many rows and texts there were as each file began.
    starts: Vec<(usize, usize)>,
}

/// A label, and what is wrong with it.
type Fault<'a> = (&'a str, String);

fn number(text: &str) -> Option<f64> {
    text.replacen(',', ".", 1).parse().ok().filter(|value: &f64| value.is_finite())
}

fn whole_number(text: &str) -> Option<u32> {
    number(text).filter(|&value| f64::from(value as u32) == value).map(|value| value as u32)
}

impl Reader {
    pub fn begin_file(&mut self) {
        self.starts.push((self.rows.len(), self.texts.len()));
    }

    pub fn add(&mut self, text: Option<&str>) {
        let place =
            text.map(|text| self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0));
        self.rows.push(place.map(|place| place as u32));
    }

    pub fn first_file_rows(&self) -> usize {
        self.starts.get(1).map_or(self.rows.len(), |start| start.0)
    }

    pub fn finish(self, sheets: &[Sheet], options: &Options) -> Result<Labels> {
        let is_guessed = options.label.is_none() && sheets[0].table.names().is_empty();
        if is_guessed && self.texts.len() == 1 && self.rows.len() > 1 {
            let fault = "has one value throughout its first column, which was taken for the label; set `label` to the label's column, counted from 1";
            return Err(Error::in_file(sheets[0].table.path(), fault));
        }
        let numbered = match &options.classes {
            Some(names) => self.by_list(names).map(|numbers| (numbers, names.clone())),
            None => self.by_themselves(),
        };
        let (numbers, names) = numbered.map_err(|fault| locate(sheets, fault))?;
        Ok(Labels {
            numbers: self.rows.iter().map(|row| row.map_or(0, |place| numbers[place as usize])).collect(),
            names,
        })
    }

    /// The list has the labels themselves, or else names for labels that are numbers.
    fn by_list(&self, names: &[String]) -> Result<Vec<u32>, Fault<'_>> {
        let places: HashMap<&str, u32> = names.iter().map(String::as_str).zip(0..).collect();
        let listed = |text: &str| places.get(text).or_else(|| places.get(&*number(text)?.to_string())).copied();
        let lists_labels = self.texts.iter().any(|text| listed(text).is_some());
        let class = |text: &str| {
            if lists_labels { listed(text) } else { whole_number(text).filter(|&class| (class as usize) < names.len()) }
        };
        self.texts
            .iter()
            .map(|text| class(text).ok_or((text.as_str(), format!("is not among `classes`; {LIST_THEM}"))))
            .collect()
    }

    fn by_themselves(&self) -> Result<(Vec<u32>, Vec<String>), Fault<'_>> {
        let texts = || self.texts.iter().map(String::as_str);
        let is_numeric = Vec::from_iter(texts().map(|text| number(text).is_some()));
        let numeric_rows = self.rows.iter().flatten().filter(|&&place| is_numeric[place as usize]).count();
        if 2 * numeric_rows >= self.rows.iter().flatten().count() {
            let class =
                |text| whole_number(text).ok_or((text, format!("is no class number (0, 1, 2, …); {LIST_THEM}")));
            return Ok((texts().map(class).collect::<Result<_, _>>()?, Vec::new()));
        }
        let (in_first_file, mut seen) = (self.starts.get(1).map_or(self.texts.len(), |start| start.1), HashSet::new());
        for (place, text) in texts().enumerate() {
            let fault = match text.to_lowercase() {
                _ if is_numeric[place] => "is a number among names",
                lower if GAPS.contains(&lower.as_str()) => "looks like a missing label",
                lower if !seen.insert(lower.clone()) => "differs from an earlier label only in letter case",
                _ if place >= in_first_file => "is not among the training labels",
                _ => continue,
            };
            return Err((text, format!("{fault}; {LIST_THEM}")));
        }
        let mut names = Vec::from_iter(self.texts.iter().cloned());
        classes::sort_names(&mut names);
        Ok((self.by_list(&names)?, names))
    }
}

/// Names the first cell that holds the label.
fn locate(sheets: &[Sheet], (text, fault): Fault) -> Error {
    let fault = format!("the label `{}` {fault}", text.escape_debug());
    let in_sheet = |Sheet { table, columns }: &Sheet| {
        let column = columns.label?;
        table
            .for_each_row(|row| if row.text(column)? == text { Err(row.cell_fault(column, &fault)) } else { Ok(()) })
            .err()
    };
    sheets.iter().find_map(in_sheet).unwrap_or_else(|| Error::in_file(sheets[0].table.path(), &fault))
}
