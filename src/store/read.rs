//! Trials read back from `trials.csv`, `samples.csv` and `epochs.csv`.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::str::FromStr;
use std::{fs, io};

use csv::StringRecord;
use indexmap::IndexMap;

use super::files::{EPOCHS, SAMPLES, TRIALS};
use super::write::is_fixed_column;
use super::{Epoch, Experiment, Sample, Status, Timed, Trial};
use crate::error::{Error, Result};
use crate::text::from_csv_cell;

/// Case, device, seed and machine.
type Identity = (String, String, u64, String);

struct Row<'a> {
    path: &'a Path,
    columns: &'a IndexMap<String, usize>,
    cells: &'a StringRecord,
}

pub fn trials(folder: &Path, experiment: &Experiment) -> Result<Vec<Trial>> {
    let cases: HashSet<&str> = experiment.cases.iter().map(|case| case.name.as_str()).collect();
    let swept: HashSet<&str> = experiment.cases.iter().flat_map(|case| case.swept.keys()).map(String::as_str).collect();
    let is_score = |column: &str| experiment.scores.iter().any(|score| score.column == column);
    let is_measure = |column: &str| !is_fixed_column(column) && !is_score(column) && !swept.contains(column);

    let (mut trials, mut places) = (Vec::new(), HashMap::new());
    for_each_row(&folder.join(TRIALS), |row| {
        let (case, device, seed, machine) = row.identity()?;
        if !cases.contains(case.as_str()) || experiment.devices.iter().all(|known| known.name != device) {
            return Err(row.fault(format!("run.json has no case `{case}` with a device `{device}`")));
        }
        if places.insert(row.identity()?, trials.len()).is_some() {
            return Err(row.fault("repeats an earlier row's case, device, seed and machine".into()));
        }
        let status = row.text("status")?;
        let status = Status::ALL.into_iter().find(|known| known.name() == status).ok_or_else(|| row.unfit("status"))?;
        trials.push(Trial {
            case,
            device,
            seed,
            status,
            reason: row.text("reason")?,
            path: row.text("path")?,
            machine,
            timed: (status == Status::Ok).then(|| row.timed()).transpose()?,
            scores: row.numbers(is_score)?,
            measures: row.numbers(is_measure)?,
            epochs: Vec::new(),
        });
        Ok(())
    })?;

    // Rows with no trial were left by a run that stopped while storing one.
    for_each_row(&folder.join(SAMPLES), |row| {
        if let Some(timed) = places.get(&row.identity()?).and_then(|&place| trials[place].timed.as_mut()) {
            timed.samples.push(Sample { seconds: row.time("seconds")?, compute_seconds: row.time("compute_seconds")? });
        }
        Ok(())
    })?;
    for_each_row(&folder.join(EPOCHS), |row| {
        if let Some(&place) = places.get(&row.identity()?) {
            let (epoch, steps, seconds) = (row.parsed("epoch")?, row.parsed("steps")?, row.time("seconds")?);
            let scores = row.numbers(|column| !is_fixed_column(column))?;
            trials[place].epochs.push(Epoch { epoch, steps, seconds, scores });
        }
        Ok(())
    })?;
    Ok(trials)
}

/// A missing file has no rows. A last row with no line end was cut off, and is left out.
fn for_each_row(path: &Path, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
    let content = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        content => content.map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))?,
    };
    let whole = &content[..content.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)];
    let damaged = |error: csv::Error| Error::in_file(path, format!("is damaged ({error}); mend or remove that line"));
    let mut reader = csv::Reader::from_reader(whole);
    let columns = reader.headers().map_err(damaged)?.iter().map(from_csv_cell).zip(0..).collect();
    reader.records().try_for_each(|cells| visit(Row { path, columns: &columns, cells: &cells.map_err(damaged)? }))
}

impl Row<'_> {
    fn identity(&self) -> Result<Identity> {
        Ok((self.text("case")?, self.text("device")?, self.parsed("seed")?, self.text("machine")?))
    }

    fn timed(&self) -> Result<Timed> {
        let work_fraction = self.parsed("work_fraction")?;
        if !(work_fraction > 0.0 && work_fraction <= 1.0) {
            return Err(self.unfit("work_fraction"));
        }
        Ok(Timed {
            seconds: self.time("seconds")?,
            compute_seconds: self.time("compute_seconds")?,
            setup_seconds: self.time("setup_seconds")?,
            steps: self.parsed("steps")?,
            work_fraction,
            samples: Vec::new(),
        })
    }

    fn cell(&self, column: &str) -> Result<&str> {
        let cell = self.columns.get(column).and_then(|&index| self.cells.get(index));
        cell.ok_or_else(|| Error::in_file(self.path, format!("has no column `{column}`; run the experiment again")))
    }

    fn text(&self, column: &str) -> Result<String> {
        self.cell(column).map(from_csv_cell)
    }

    fn parsed<T: FromStr>(&self, column: &str) -> Result<T> {
        self.cell(column)?.parse().map_err(|_| self.unfit(column))
    }

    fn number(&self, column: &str) -> Result<f64> {
        Some(self.parsed::<f64>(column)?).filter(|number| number.is_finite()).ok_or_else(|| self.unfit(column))
    }

    fn time(&self, column: &str) -> Result<f64> {
        Some(self.number(column)?).filter(|&seconds| seconds >= 0.0).ok_or_else(|| self.unfit(column))
    }

    /// The filled cells of the chosen columns.
    fn numbers(&self, is_chosen: impl Fn(&str) -> bool) -> Result<IndexMap<String, f64>> {
        let filled = self.columns.iter().filter(|&(column, &index)| is_chosen(column) && !self.cells[index].is_empty());
        filled.map(|(column, _)| Ok((column.clone(), self.number(column)?))).collect()
    }

    fn unfit(&self, column: &str) -> Error {
        self.fault(format!("`{column}` cannot be {:?}", self.cell(column).unwrap_or_default()))
    }

    fn fault(&self, fault: String) -> Error {
        let line = self.cells.position().map_or(0, csv::Position::line);
        Error::in_file(self.path, format!("line {line}: {fault}; mend or remove that line"))
    }
}
