//! Rows from one table, or from one for training and one for testing.

use std::path::{Path, PathBuf};

use super::data::Frame;
use super::source::{DataSet, Source};
use crate::data::listing::Listing;
use crate::data::sample_table;
use crate::data::table::{Inputs, LeaveOut, Remarks, Selection, Sheet, Table, Wanted, cell};
use crate::error::{Error, Result};
use crate::settings::Node;

const MOST_LISTED: usize = 40;

/// A folder stands for the one table in it, or for its tables for training and testing.
pub fn find(path: &Path) -> Result<(PathBuf, Option<PathBuf>)> {
    if !path.is_dir() {
        return Ok((path.into(), None));
    }
    let listing = Listing::of(path)?;
    let tables = Vec::from_iter(listing.files.iter().filter(|file| sample_table::is_table(file)));
    match (&tables[..], &sample_table::find(&listing)[..]) {
        ([only], _) => Ok((only.into(), None)),
        ([_, _], [pair @ (_, Some(_))]) => Ok(pair.clone()),
        _ => Err(Error::in_file(
            path,
            format!(
                "is a folder with {} tables; name one file. A family of Touchstone files needs a CSV table with a `file` column",
                tables.len()
            ),
        )),
    }
}

/// `named` are the columns that the settings name, and `node` is their table.
pub fn read(source: &Source, table: Table, test_path: Option<&Path>, named: &[&str], node: &Node) -> Result<DataSet> {
    let Some(targets) = &source.targets else {
        let (path, columns) =
            (table.path().display(), cell::listed((0..table.width()).map(|at| table.name(at)), MOST_LISTED));
        let remedy = "list them by name, or by number from 1";
        return Err(node.error(format!("a table needs `targets`; {remedy}. The columns of {path} are: {columns}")));
    };
    let (answers, mut remarks, path) = (table.find_all(&targets.0)?, Remarks::default(), table.path().to_owned());
    let wanted = Wanted { trained: source.trained.as_ref(), named: source.inputs.as_ref().map(|inputs| &inputs.0[..]) };
    let (names, inputs) = (Inputs::of_numbers(&table, &answers).names(), wanted.columns(&table)?);
    let sheet = Sheet { inputs: inputs.unwrap_or_else(|| table.others(&answers)), table, answers };
    let (sheet, mut inputs) = wanted.take(sheet, Some(LeaveOut::TextAndCounters), &mut remarks)?;
    let sheets = sheet.with_test_rows(test_path, named, source.encoding, &mut remarks)?;
    if let Some(sheet) = sheets.iter().find(|sheet| sheet.answers.is_empty()) {
        return Err(Error::in_file(sheet.table.path(), "has no targets; set `test_fraction` to test on training rows"));
    }

    let mut targets = Frame { columns: vec![Vec::new(); names.len()], names };
    let selection = Selection { sheets: &sheets, inputs: &inputs, missing: source.missing, classes: None };
    let rows = selection.read(&mut remarks, |sheet, row| {
        sheet
            .answers
            .iter()
            .zip(&mut targets.columns)
            .try_for_each(|(&at, values)| row.number(at).map(|value| values.push(value)))
    })?;
    if source.trained.is_none() {
        // Each seed holds out other rows, so its scaling fills in the means.
        rows.fit(&mut inputs, &Vec::from_iter(0..rows.first_file_rows));
        inputs.columns.iter_mut().for_each(|input| input.fill.clear());
    }
    let (names, values) = (inputs.names(), rows.encoded(&inputs, &mut remarks, |value| value));
    let values = values.map_err(|fault| Error::in_file(&path, fault))?;
    let columns = (0..names.len()).map(|at| values[at..].iter().step_by(names.len()).copied().collect()).collect();
    remarks.notes.splice(0..0, [inputs.note(), format!("targets: {}", targets.names.join(", "))]);
    Ok(DataSet {
        inputs: Frame { names, columns },
        targets,
        test_rows: rows.count() - rows.first_file_rows,
        has_test_file: sheets.len() > 1,
        table: Some(inputs),
        remarks,
        ..DataSet::default()
    })
}
