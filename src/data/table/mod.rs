//! CSV tables as people have them: commas, semicolons or tabs, decimal commas, a title above the header, empty rows.
//!
//! What could be read in two ways is refused. Rows are numbered as an editor numbers the file's lines.

mod layout;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use csv::StringRecord;

pub(super) use self::layout::folded;
use self::layout::{Layout, filled, reader};
use super::text_file;
use crate::error::{Error, Result};
use crate::text::suggest;

const SHOWN_CHARACTERS: usize = 40;

pub struct Table {
    path: PathBuf,
    text: String,
    layout: Layout,
}

pub struct Row<'a> {
    table: &'a Table,
    cells: &'a StringRecord,
    marks: &'a Marks,
}

/// The decimal marks met so far.
#[derive(Default)]
struct Marks {
    point: Cell<bool>,
    comma: Cell<bool>,
    /// A comma that cannot be one between thousands.
    sure_comma: Cell<bool>,
}

impl Table {
    /// `expected` are names that the header may hold; they help to find it.
    pub fn read(path: &Path, expected: &[&str]) -> Result<Self> {
        Ok(Self::new(path, text_file::read(path)?, expected))
    }

    fn new(path: &Path, text: String, expected: &[&str]) -> Self {
        Self { path: path.into(), layout: Layout::find(&text, expected), text }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn width(&self) -> usize {
        self.layout.width
    }

    /// Empty if the table has no header.
    pub fn names(&self) -> &[String] {
        &self.layout.names
    }

    pub fn column(&self, name: &str) -> Result<usize> {
        if self.width() == 0 {
            return Err(self.no_rows());
        }
        if self.names().is_empty() {
            return Err(Error::in_file(
                &self.path,
                format!("has no header with `{name}`; add a line that names the columns"),
            ));
        }
        find_column(self.names(), name).map_err(|fault| Error::in_file(&self.path, fault))
    }

    pub fn no_rows(&self) -> Error {
        Error::in_file(&self.path, "has no rows of data; use another file")
    }

    /// The columns' values, each column in a vector.
    pub fn numbers(&self, columns: &[usize]) -> Result<Vec<Vec<f64>>> {
        let mut values = vec![Vec::new(); columns.len()];
        self.for_each_row(|row| {
            columns.iter().zip(&mut values).try_for_each(|(&at, values)| row.number(at).map(|value| values.push(value)))
        })?;
        Ok(values)
    }

    pub fn for_each_row(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let Layout { separator, width, body, .. } = self.layout;
        let (mut reader, mut cells) = (reader(&self.text[body..], separator), StringRecord::new());
        let (marks, mut rows) = (Marks::default(), 0);
        while reader.read_record(&mut cells).map_err(|error| Error::in_file(&self.path, error))? {
            let row = Row { table: self, cells: &cells, marks: &marks };
            let written = &self.text.as_bytes()[row.start()..body + reader.position().byte() as usize];
            if cells.as_slice().contains('\n') && written.iter().filter(|&&byte| byte == b'"').count() % 2 == 1 {
                return Err(row.fault("opens a quote that is never closed; close or remove it"));
            }
            match filled(&cells) {
                0 => continue,
                count if count > width || cells.len() < width => {
                    let count = if count > width { count } else { cells.len() };
                    let cells = if count == 1 { "cell" } else { "cells" };
                    return Err(
                        row.fault(format!("has {count} {cells}, but the table has {width} columns; mend or remove it"))
                    );
                }
                _ => visit(&row)?,
            }
            rows += 1;
        }
        if rows == 0 {
            return Err(self.no_rows());
        }
        if separator == b'\t' && marks.comma.get() && !marks.sure_comma.get() {
            let fault = "has commas that could mark decimals or thousands; write its numbers with a decimal point";
            return Err(Error::in_file(&self.path, fault));
        }
        Ok(())
    }
}

/// The place of `name`, as it is spelt or else overlooking case and spaces. The error follows a file's name.
pub fn find_column(names: &[String], name: &str) -> Result<usize, String> {
    let places = |same: &dyn Fn(&str) -> bool| (0..names.len()).filter(|&at| same(&names[at])).collect::<Vec<_>>();
    let (exact, wanted) = (places(&|other| other == name), folded(name));
    match (if exact.is_empty() { places(&|other| folded(other) == wanted) } else { exact })[..] {
        [only] => Ok(only),
        [] => Err(format!(
            "has no column `{name}`; {}",
            suggest(name, &names.iter().map(|name| shown(name)).collect::<Vec<_>>())
        )),
        [first, second, ..] => Err(format!("has `{name}` as columns {} and {}; rename one", first + 1, second + 1)),
    }
}

fn shown(cell: &str) -> String {
    let cut = if cell.chars().nth(SHOWN_CHARACTERS).is_some() { "…" } else { "" };
    cell.chars().take(SHOWN_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>() + cut
}

impl Row<'_> {
    pub fn text(&self, column: usize) -> Result<&str> {
        Some(self.cells[column].trim())
            .filter(|cell| !cell.is_empty())
            .ok_or_else(|| self.cell_fault(column, "is empty; fill it or remove the row"))
    }

    pub fn number(&self, column: usize) -> Result<f64> {
        // Most cells of a large table are pixels.
        if let Ok(whole) = self.cells[column].parse::<u32>() {
            return Ok(whole.into());
        }
        let (cell, marks) = (self.text(column)?, self.marks);
        let has_comma = self.table.layout.separator != b',' && cell.contains(',');
        // U+2212 is the minus sign of typeset text.
        let plain = || cell.replacen(',', if has_comma { "." } else { "," }, 1).replace('\u{2212}', "-");
        let value = cell.parse::<f64>().or_else(|_| plain().parse());
        let Some(value) = value.ok().filter(|value| value.is_finite()) else {
            return Err(
                self.cell_fault(column, format!("`{}` is not a finite number; mend it or remove the row", shown(cell)))
            );
        };
        if has_comma {
            let (whole, decimals) = cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(',').unwrap_or_default();
            let is_sure = decimals.len() != 3 || !(1..=3).contains(&whole.len()) || whole.starts_with('0');
            marks.comma.set(true);
            marks.sure_comma.set(marks.sure_comma.get() || is_sure);
        } else if cell.contains('.') {
            marks.point.set(true);
        }
        if marks.comma.get() && marks.point.get() {
            let fault = format!(
                "`{}` has another decimal mark than earlier cells; use one mark, and none between thousands",
                shown(cell)
            );
            return Err(self.cell_fault(column, fault));
        }
        Ok(value)
    }

    /// `fault` follows the cell's place.
    pub fn cell_fault(&self, column: usize, fault: impl Display) -> Error {
        let name = self.table.names().get(column).map_or(String::new(), |name| format!(" (`{}`)", shown(name)));
        Error::in_file(&self.table.path, format!("row {}, column {}{name}: {fault}", self.line(), column + 1))
    }

    fn fault(&self, fault: impl Display) -> Error {
        Error::in_file(&self.table.path, format!("row {} {fault}", self.line()))
    }

    fn start(&self) -> usize {
        self.table.layout.body + self.cells.position().map_or(0, |at| at.byte() as usize)
    }

    fn line(&self) -> usize {
        let (before, after) = self.table.text.as_bytes().split_at(self.start());
        // The reader counts the blank lines above a row as part of it.
        1 + before.iter().filter(|&&byte| byte == b'\n').count()
            + after.iter().take_while(|&&byte| byte == b'\n').count()
    }
}
