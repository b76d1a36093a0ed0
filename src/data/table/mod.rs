//! Tables as people have them: any usual separator, decimal commas, a title above the header, empty rows.
//!
//! What could be read in two ways is refused. Rows are numbered as an editor numbers the file's lines.

pub mod cell;
mod inputs;
mod keys;
mod layout;
mod rows;
mod survey;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use csv::StringRecord;
use encoding_rs::{Encoding, UTF_8};

use self::cell::shown;
use self::inputs::Input;
pub use self::inputs::{Inputs, Remarks, Wanted};
pub use self::keys::{Column, Missing, TextEncoding};
pub(super) use self::layout::folded;
use self::layout::{Layout, filled, reader};
pub use self::rows::{Selection, Sheet};
pub use self::survey::LeaveOut;
use self::survey::has_counter_name;
use super::{array, text_file};
use crate::error::{Error, Result};
use crate::text::suggest;

pub struct Table {
    path: PathBuf,
    text: String,
    encoding: &'static Encoding,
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
    /// A mark that cannot be one between thousands.
    sure: Cell<bool>,
    /// For each column, whether it has a point, and a whole number in the hundreds: `1.050` and `950`.
    columns: Vec<[Cell<bool>; 2]>,
}

impl Table {
    /// `expected` are names that the header may hold; they help to find it.
    pub fn read(path: &Path, expected: &[&str], encoding: Option<TextEncoding>) -> Result<Self> {
        let (text, encoding) = if array::is_array(path) {
            (array::Array::read(path)?.into_csv().map_err(|fault| Error::in_file(path, fault))?, UTF_8)
        } else {
            text_file::read_as(path, encoding.map(|given| given.0))?
        };
        Ok(Self { encoding, ..Self::new(path, text, expected) })
    }

    /// For a format that is known to have this separator and no header.
    pub fn read_parted_by(path: &Path, separator: u8) -> Result<Self> {
        let (text, encoding) = text_file::read_as(path, None)?;
        let width = reader(&text, separator).records().flatten().next().map_or(0, |first| filled(&first));
        Ok(Self { path: path.into(), text, encoding, layout: Layout { separator, names: Vec::new(), width, body: 0 } })
    }

    fn new(path: &Path, mut text: String, expected: &[&str]) -> Self {
        Self { path: path.into(), layout: Layout::find(&mut text, expected), text, encoding: UTF_8 }
    }

    /// Says how the text was decoded, if that could be doubted.
    pub fn encoding_note(&self) -> Option<String> {
        let (path, name) = (self.path.display(), self.encoding.name());
        (!name.starts_with("UTF")).then(|| format!("{path} is read as {name}; `encoding` can name another"))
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
                format!("has no header with `{name}`; add one, or give columns by number, from 1 to {}", self.width()),
            ));
        }
        let note = self.encoding_note().map_or(String::new(), |note| format!(" ({note})"));
        find_column(self.names(), name).map_err(|fault| Error::in_file(&self.path, fault + &note))
    }

    pub fn has_column(&self, name: &str) -> bool {
        let wanted = folded(name);
        self.names().iter().any(|other| folded(other) == wanted)
    }

    pub fn find(&self, column: &Column) -> Result<usize> {
        match (column, self.width()) {
            (Column::Named(name), _) => self.column(name),
            (Column::Numbered(_), 0) => Err(self.no_rows()),
            (&Column::Numbered(number), width) if number <= width => Ok(number - 1),
            (Column::Numbered(number), width) => Err(Error::in_file(
                &self.path,
                format!("has {width} columns, so none is number {number}; count them from 1"),
            )),
        }
    }

    /// A number that is also another column's name is refused.
    pub fn find_all(&self, columns: &[Column]) -> Result<Vec<usize>> {
        let place = |column: &Column| match *column {
            Column::Numbered(number)
                if self
                    .names()
                    .iter()
                    .position(|name| *name == number.to_string())
                    .is_some_and(|at| at + 1 != number) =>
            {
                let fault = format!("has a column called {number}, which is not column {number}; give names in quotes");
                Err(Error::in_file(&self.path, fault))
            }
            _ => self.find(column),
        };
        columns.iter().map(place).collect()
    }

    /// Refuses a column that is both an input and an answer, or either of them twice.
    fn check_distinct(&self, inputs: &[usize], answers: &[usize]) -> Result<()> {
        let mut is_taken = vec![false; self.width()];
        match inputs.iter().chain(answers).find(|&&column| std::mem::replace(&mut is_taken[column], true)) {
            Some(&column) => {
                let fault = "is named twice among the inputs and what is predicted; keep one";
                Err(Error::in_file(&self.path, format!("{} {fault}", self.title(column))))
            }
            None => Ok(()),
        }
    }

    /// The columns that are inputs unless `inputs` says otherwise, before a look at what they hold.
    pub fn others(&self, answers: &[usize]) -> Vec<usize> {
        (0..self.width()).filter(|column| !answers.contains(column) && !has_counter_name(self, *column)).collect()
    }

    /// Such as `age`, or `column 3` if it has no name.
    pub fn name(&self, column: usize) -> String {
        self.names()
            .get(column)
            .filter(|name| !name.is_empty())
            .map_or(format!("column {}", column + 1), |name| shown(name))
    }

    /// The same, for a sentence.
    pub fn title(&self, column: usize) -> String {
        let is_named = self.names().get(column).is_some_and(|name| !name.is_empty());
        if is_named { format!("`{}`", self.name(column)) } else { self.name(column) }
    }

    pub fn no_rows(&self) -> Error {
        Error::in_file(&self.path, "has no rows of data; use another file")
    }

    /// The cells of the first rows, as they are.
    pub fn first_rows(&self, count: usize) -> impl Iterator<Item = StringRecord> {
        reader(&self.text[self.layout.body..], self.layout.separator).into_records().map_while(Result::ok).take(count)
    }

    pub fn for_each_row(&self, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let Layout { separator, width, body, .. } = self.layout;
        let (mut reader, mut cells) = (reader(&self.text[body..], separator), StringRecord::new());
        let (marks, mut rows) = (Marks { columns: vec![Default::default(); width], ..Marks::default() }, 0);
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
        let are_thousands = |[point, hundreds]: &[Cell<bool>; 2]| point.get() && hundreds.get();
        let fault = match separator {
            _ if marks.sure.get() => None,
            b';' => marks.columns.iter().any(are_thousands).then_some("points"),
            _ => marks.comma.get().then_some("commas"),
        };
        if let Some(marks) = fault {
            let remedy = "save it with commas between cells, decimal points, and nothing between thousands";
            return Err(Error::in_file(
                &self.path,
                format!("has {marks} that could mark decimals or thousands; {remedy}"),
            ));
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

impl Row<'_> {
    /// It may be empty.
    pub fn cell(&self, column: usize) -> &str {
        cell::trimmed(&self.cells[column])
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        Some(self.cell(column))
            .filter(|cell| !cell.is_empty())
            .ok_or_else(|| self.cell_fault(column, "is empty; fill it or remove the row"))
    }

    pub fn number(&self, column: usize) -> Result<f64> {
        // Most cells of a large table are pixels.
        if let Ok(whole) = self.cells[column].parse::<u32>() {
            self.marks.columns[column][1].update(|hundreds| hundreds || (100..1000).contains(&whole));
            return Ok(whole.into());
        }
        let (cell, marks) = (self.text(column)?, self.marks);
        let Some(value) = cell::value(cell).filter(|value| value.is_finite()) else {
            return Err(
                self.cell_fault(column, format!("`{}` is not a finite number; mend it or remove the row", shown(cell)))
            );
        };
        if let Some((whole, decimals)) = cell.trim_start_matches(['-', '+', '\u{2212}']).split_once([',', '.']) {
            let is_sure = decimals.len() != 3 || !(1..=3).contains(&whole.len()) || whole.starts_with('0');
            marks.sure.update(|sure| sure || is_sure);
            if cell.contains(',') {
                marks.comma.set(true);
            } else {
                marks.point.set(true);
                marks.columns[column][0].set(true);
            }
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
