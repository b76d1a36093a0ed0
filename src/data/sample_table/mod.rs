//! Samples from one table, or from one for training and one for testing.

mod columns;

use std::path::{Path, PathBuf};

use self::columns::Columns;
pub use self::columns::square;
use super::labels::{self, Fault};
use super::listing::Listing;
use super::samples::{self, Answers, Cells, Samples};
use super::table::{Column, Remarks, Row, Selection, Sheet, Table, cell};
use super::{Options, Shape};
use crate::error::{Error, Result};
use crate::text::name_of;

pub fn is_table(file: &Path) -> bool {
    let name = name_of(file).to_lowercase();
    [".csv", ".tsv"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}

/// The one table with `train` in its name and the one with `test`, or else whichever of them is there.
pub fn find(listing: &Listing) -> Vec<(PathBuf, Option<PathBuf>)> {
    // The `test` in `latest_train.csv` begins no word, and so counts for less.
    let mention = |name: &str, word: &str| {
        (name.split(|letter: char| !letter.is_alphabetic()).any(|part| part.starts_with(word)), name.contains(word))
    };
    let named = |word: &str, other: &str| -> Vec<PathBuf> {
        let fits = |name: String| mention(&name, word) > mention(&name, other);
        listing.files.iter().filter(|file| is_table(file) && fits(name_of(file).to_lowercase())).cloned().collect()
    };
    match (&named("train", "test")[..], &named("test", "train")[..]) {
        ([train], [test]) => vec![(train.clone(), Some(test.clone()))],
        (train, test) => train.iter().chain(test).map(|file| (file.clone(), None)).collect(),
    }
}

pub fn read(path: &Path, test_path: Option<&Path>, options: &Options) -> Result<Samples> {
    let (expected, mut remarks) = (columns::expected_names(options), Remarks::default());
    let table = Table::read(path, &expected, options.encoding)?;
    let may_lack_answers = options.only_tested && test_path.is_none();
    let Columns { sheet, mut inputs, shape, are_pixels } =
        Columns::choose(table, options, may_lack_answers, &mut remarks)?;
    let sheets = sheet.with_test_rows(test_path, &expected, options.encoding, &mut remarks)?;
    let first = &sheets[0];
    let names = match &options.targets {
        Some(targets) if first.answers.is_empty() => {
            targets.iter().filter_map(Column::name).map(String::from).collect()
        }
        _ => Vec::from_iter(first.answers.iter().map(|&column| first.table.name(column))),
    };

    let (mut labels, mut targets) = (labels::Reader::default(), Vec::new());
    let mut answer = |sheet: &Sheet, row: &Row| {
        let label = sheet.answers.first().filter(|_| options.targets.is_none());
        labels.add(label.map(|&column| row.cell(column)));
        for at in (0..names.len()).filter(|_| options.targets.is_some()) {
            targets.push(sheet.answers.get(at).map_or(Ok(0.0), |&column| row.number(column))?);
        }
        Ok(())
    };
    let listed = options.classes.as_ref().or(options.trained.as_ref().map(|schema| &schema.classes));
    let classes = options.targets.is_none().then(|| listed.map_or(&[][..], Vec::as_slice));
    let selection = Selection { sheets: &sheets, inputs: &inputs, missing: options.missing, classes };
    let mut pixels = Vec::new();
    let (first_rows, rows) = if are_pixels {
        let visit = |sheet: &Sheet, row: &Row| read_pixels(sheet, row, &mut pixels).and_then(|()| answer(sheet, row));
        (selection.for_each(&mut remarks, visit)?, None)
    } else {
        let rows = selection.read(&mut remarks, answer)?;
        (rows.first_file_rows, Some(rows))
    };

    if options.label.is_none() && first.table.names().is_empty() && labels.is_constant() {
        let fault = "has one value throughout its first column, which was taken for the label; set `label` to the label's column, counted from 1";
        return Err(Error::in_file(path, fault));
    }
    let labels = labels.finish(first_rows, options).map_err(|fault| located(&sheets, fault))?;
    let splits = samples::splits(&labels, test_path.map(|_| first_rows), options);
    let cells = match rows {
        None => Cells::Pixels(pixels),
        Some(rows) => {
            if options.trained_inputs().is_none() {
                rows.fit(&mut inputs, &splits[usize::from(splits[0].is_empty())]);
            }
            Cells::Floats(
                rows.encoded(&inputs, &mut remarks, |value| value as f32)
                    .map_err(|fault| Error::in_file(path, fault))?,
            )
        }
    };
    let count = inputs.names().len();
    let shape = shape.unwrap_or(Shape::flat(count));
    if shape.size() != count {
        let fault = format!("has {count} input columns, but a `shape` of {shape} takes {}; mend that", shape.size());
        return Err(Error::in_file(path, fault));
    }
    let note = match &inputs.columns[..] {
        [first, .., last] if shape.plane() > 1 => {
            format!("inputs: {} to {}, as pictures of {shape}", first.title(), last.title())
        }
        _ => inputs.note(),
    };
    remarks.notes.insert(0, note + if are_pixels { ", over 255" } else { "" });
    let unscored = sheets.last().filter(|last| last.answers.is_empty()).map(|last| last.table.path().into());
    Samples::new(
        path,
        (shape, cells, Some(inputs)),
        Answers { names, labels, targets, splits, unscored },
        remarks,
        options,
    )
}

fn read_pixels(sheet: &Sheet, row: &Row, pixels: &mut Vec<u8>) -> Result<()> {
    for &column in &sheet.inputs {
        let number = row.number(column)?;
        if f64::from(number as u8) != number {
            let remedy = "mend it, or set `values = \"exact\"` if these are not such pixels";
            return Err(row.cell_fault(column, format!("{number} is no whole number from 0 to 255; {remedy}")));
        }
        pixels.push(number as u8);
    }
    Ok(())
}

/// Names the first cell that holds the faulty label, or else the labels' column.
fn located(sheets: &[Sheet], Fault { label, fault }: Fault) -> Error {
    let in_sheet = |Sheet { table, answers, .. }: &Sheet| {
        let (&column, label) = answers.first().zip(label.as_ref())?;
        let check = |row: &Row| {
            if cell::spaced(row.cell(column)) == *label { Err(row.cell_fault(column, &fault)) } else { Ok(()) }
        };
        table.for_each_row(check).err()
    };
    let Sheet { table, answers, .. } = &sheets[0];
    sheets
        .iter()
        .find_map(in_sheet)
        .unwrap_or_else(|| Error::in_file(table.path(), format!("{} {fault}", table.title(answers[0]))))
}
