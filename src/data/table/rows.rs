//! The rows of a training table and of a test table, as a network's inputs.

use std::path::Path;

use indexmap::IndexMap;

use super::cell::{self, listed, shown};
use super::{Input, Inputs, Missing, Remarks, Row, Table, TextEncoding};
use crate::error::{Error, Result};
use crate::sort;

const MOST_NAMED: usize = 5;
/// In all rows, once the categories are encoded.
const MOST_VALUES: usize = 1 << 30;

/// One file.
pub struct Sheet {
    pub table: Table,
    pub inputs: Vec<usize>,
    /// The label or the targets. A file that is only tested may lack them.
    pub answers: Vec<usize>,
}

/// Which rows are read.
pub struct Selection<'a> {
    pub sheets: &'a [Sheet],
    pub inputs: &'a Inputs,
    pub missing: Option<Missing>,
    /// For a label, the classes that were listed, which are never gaps. `None` for targets.
    pub classes: Option<&'a [String]>,
}

/// The input cells, with categories by number.
pub struct Rows {
    /// Row by row. A missing cell is NaN.
    cells: Vec<f64>,
    /// For each column, the first spelling of each category, by what its spellings have in common.
    categories: Vec<IndexMap<String, String>>,
    pub first_file_rows: usize,
}

impl Sheet {
    /// This sheet, and then the table at `test_path` with the same columns.
    pub fn with_test_rows(
        self,
        test_path: Option<&Path>,
        expected: &[&str],
        encoding: Option<TextEncoding>,
        remarks: &mut Remarks,
    ) -> Result<Vec<Self>> {
        let own = self.inputs.iter().filter_map(|&column| self.table.names().get(column)).map(String::as_str);
        let names = Vec::from_iter(expected.iter().copied().chain(own.take(2)));
        let test = test_path.map(|path| self.matched(Table::read(path, &names, encoding)?)).transpose()?;
        let sheets = Vec::from_iter([self].into_iter().chain(test));
        remarks.notes.extend(sheets.iter().filter_map(|sheet| sheet.table.encoding_note()));
        Ok(sheets)
    }

    fn matched(&self, table: Table) -> Result<Self> {
        let inputs = Inputs::of_numbers(&self.table, &self.inputs).places(&table)?;
        let has_answers = match (self.table.names(), table.names()) {
            ([], _) | (_, []) => table.width() == self.table.width(),
            (names, _) => self.answers.iter().any(|&at| table.has_column(&names[at])),
        };
        let answers =
            if has_answers { Inputs::of_numbers(&self.table, &self.answers).places(&table)? } else { Vec::new() };
        Ok(Self { table, inputs, answers })
    }
}

impl Selection<'_> {
    /// Visits the rows that `missing` keeps. Returns how many of them are in the first file.
    pub fn for_each(&self, remarks: &mut Remarks, mut visit: impl FnMut(&Sheet, &Row) -> Result<()>) -> Result<usize> {
        let mut counts = Vec::new();
        for sheet in self.sheets {
            let (mut kept, mut dropped, mut gaps) = (0, 0, 0);
            sheet.table.for_each_row(|row| {
                match self.gaps(sheet, row)? {
                    Some(count) => (kept, gaps) = (kept + 1, gaps + count),
                    None => {
                        dropped += 1;
                        return Ok(());
                    }
                }
                visit(sheet, row)
            })?;
            let (path, all) = (sheet.table.path(), kept + dropped);
            if kept == 0 {
                return Err(Error::in_file(path, "has a missing cell in every row; list fuller columns in `inputs`"));
            }
            let path = path.display();
            if dropped > 0 {
                let lines = if dropped > kept { &mut remarks.warnings } else { &mut remarks.notes };
                lines.push(format!("rows of {path} that are left out for a missing cell: {dropped} of {all}"));
            }
            if gaps > 0 {
                remarks.notes.push(format!("missing cells of {path} that take the training rows' mean: {gaps}"));
            }
            counts.push(kept);
        }
        Ok(counts[0])
    }

    /// How many cells are to be filled in, or `None` if the row is left out.
    fn gaps(&self, sheet: &Sheet, row: &Row) -> Result<Option<usize>> {
        let lacks_answer = |&&at: &&usize| {
            let text = row.cell(at);
            cell::is_gap(text, self.classes.is_none()) && !self.classes.into_iter().flatten().any(|class| class == text)
        };
        let lacks_input =
            |(&at, input): (&usize, &Input)| cell::is_gap(row.cell(at), input.categories.is_none()).then_some(at);
        let answer = sheet.answers.iter().find(lacks_answer).copied();
        let mut inputs = sheet.inputs.iter().zip(&self.inputs.columns).filter_map(lacks_input);
        match (answer.or_else(|| inputs.next()), self.missing) {
            (None, _) => Ok(Some(0)),
            (Some(_), Some(Missing::Mean)) if answer.is_none() => Ok(Some(1 + inputs.count())),
            (Some(_), Some(_)) => Ok(None),
            (Some(column), None) => {
                let fault = match row.cell(column) {
                    "" => "is empty".into(),
                    text => format!("`{text}` marks a missing value"),
                };
                let other = match (answer, self.classes) {
                    (None, _) => ", or `missing = \"mean\"` to fill in the training rows' mean",
                    (Some(_), Some(_)) if !row.cell(column).is_empty() => ", or list every class in `classes`",
                    (Some(_), _) => "",
                };
                Err(row.cell_fault(column, format!("{fault}; set `missing = \"drop\"` to leave out such rows{other}")))
            }
        }
    }

    /// `answer` is called for each row that is kept.
    pub fn read(&self, remarks: &mut Remarks, mut answer: impl FnMut(&Sheet, &Row) -> Result<()>) -> Result<Rows> {
        let (mut cells, mut categories) = (Vec::new(), vec![IndexMap::new(); self.inputs.columns.len()]);
        let first_file_rows = self.for_each(remarks, |sheet, row| {
            for ((&column, input), seen) in sheet.inputs.iter().zip(&self.inputs.columns).zip(&mut categories) {
                let text = row.cell(column);
                cells.push(match input.categories {
                    _ if cell::is_gap(text, input.categories.is_none()) => f64::NAN,
                    None => row.number(column)?,
                    Some(_) => {
                        let entry = seen.entry(category(text));
                        let place = entry.index();
                        entry.or_insert_with(|| cell::spaced(text).into_owned());
                        place as f64
                    }
                });
            }
            answer(sheet, row)
        })?;
        Ok(Rows { cells, categories, first_file_rows })
    }
}

/// What the spellings of a category have in common. Letter case tells only short codes apart, such as `Aa` and `AA`.
fn category(text: &str) -> String {
    match (text.parse::<f64>(), cell::spaced(text)) {
        (Ok(number), _) => number.to_string(),
        (_, text) if text.chars().count() > 2 || text.eq_ignore_ascii_case("no") => text.to_lowercase(),
        (_, text) => text.into_owned(),
    }
}

impl Rows {
    pub fn count(&self) -> usize {
        self.cells.len() / self.categories.len()
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.categories.len()..][..self.categories.len()]
    }

    /// Gives the inputs the categories and the means of the `training` rows.
    pub fn fit(&self, inputs: &mut Inputs, training: &[usize]) {
        // For each column, its sum or the count of each category; and how many cells it has.
        let mut totals = Vec::from_iter(self.categories.iter().map(|seen| (vec![0.0; seen.len().max(1)], 0.0)));
        for &row in training {
            for ((&cell, input), (sums, count)) in self.row(row).iter().zip(&inputs.columns).zip(&mut totals) {
                match input.categories {
                    _ if cell.is_nan() => continue,
                    None => sums[0] += cell,
                    Some(_) => sums[cell as usize] += 1.0,
                }
                *count += 1.0;
            }
        }
        for ((input, seen), (sums, count)) in inputs.columns.iter_mut().zip(&self.categories).zip(totals) {
            let mut means = Vec::from_iter(sums.iter().map(|sum| sum / f64::max(count, 1.0)));
            if let Some(categories) = &mut input.categories {
                let mut shares = Vec::from_iter(seen.values().cloned().zip(means).filter(|(_, share)| *share > 0.0));
                sort::by_key(&mut shares, |(name, _)| category(name));
                (*categories, means) = shares.into_iter().unzip();
            }
            input.fill = means;
        }
    }

    /// The network's inputs, row by row. A missing cell with nothing to fill it stays NaN.
    pub fn encoded<T>(&self, inputs: &Inputs, remarks: &mut Remarks, convert: fn(f64) -> T) -> Result<Vec<T>, String> {
        let size = inputs.names().len();
        if size == 0 || size.saturating_mul(self.count()) > MOST_VALUES {
            let fault = format!("has {} rows of {size} inputs, which is none or over {MOST_VALUES}", self.count());
            return Err(fault + "; choose other `inputs`, or use a part of it");
        }
        // For each column, the input that each of its categories sets.
        let mut places = Vec::new();
        for (input, seen) in inputs.columns.iter().zip(&self.categories) {
            let known = Vec::from_iter(input.categories.iter().flatten().map(|name| category(name)));
            let own = Vec::from_iter(seen.keys().map(|key| known.iter().position(|other| other == key)));
            let unknown = seen.values().zip(&own).filter(|(_, place)| place.is_none());
            let unknown = listed(unknown.map(|(name, _)| format!("`{}`", shown(name))), MOST_NAMED);
            if !unknown.is_empty() {
                let title = shown(&input.title());
                remarks
                    .warnings
                    .push(format!("no training row has {unknown} in `{title}`, so that counts as no category"));
            }
            places.push(own);
        }
        let mut values = Vec::with_capacity(size * self.count());
        for row in self.cells.chunks(self.categories.len()) {
            for ((&cell, input), places) in row.iter().zip(&inputs.columns).zip(&places) {
                let value = |at: usize| match input.categories {
                    _ if cell.is_nan() => input.fill.get(at).copied().unwrap_or(cell),
                    None => cell,
                    Some(_) => f64::from(places[cell as usize] == Some(at)),
                };
                values.extend((0..input.categories.as_ref().map_or(1, Vec::len)).map(value).map(convert));
            }
        }
        Ok(values)
    }
}
