//! Trials read back from `trials.csv`, `samples.csv` and `epochs.csv`.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::str::FromStr;
use std::{fs, io};

use csv::StringRecord;
use indexmap::IndexMap;

use super::files::{SUPERSEDED, Tables};
use super::write::{ATTEMPT, is_fixed_column};
use super::{Answer, Epoch, Run, SITTING_LENGTH, Sample, Status, Timed, Trial, Turn};
use crate::error::{Error, Result};
use crate::text::from_csv_cell;

/// Case, device, seed and machine, and among superseded trials the attempt.
type Identity = (String, String, u64, String, Option<u64>);

struct Row<'a> {
    path: &'a Path,
    columns: &'a IndexMap<String, usize>,
    cells: &'a StringRecord,
}

/// Also says whether a last row was left out, because it was cut off.
pub fn trials(folder: &Path, tables: Tables, run: &Run) -> Result<(Vec<Trial>, bool)> {
    let (experiment, is_format_1) = (&run.experiment, run.format_version == 1);
    let identity = |row: &Row| -> Result<Identity> {
        let attempt = (tables == SUPERSEDED).then(|| row.parsed(ATTEMPT)).transpose()?;
        Ok((row.text("case")?, row.text("device")?, row.parsed("seed")?, row.text("machine")?, attempt))
    };
    let has_whole_sitting = |row: &Row| row.cell("sitting").is_ok_and(|sitting| sitting.len() == SITTING_LENGTH);
    let cases: HashSet<&str> = experiment.cases.iter().map(|case| case.name.as_str()).collect();
    let swept: HashSet<&str> = experiment.cases.iter().flat_map(|case| case.swept.keys()).map(String::as_str).collect();
    let is_score = |column: &str| experiment.scores.iter().any(|score| score.column == column);
    let is_measure = |column: &str| !is_fixed_column(column) && !is_score(column) && !swept.contains(column);

    let (mut trials, mut places) = (Vec::new(), HashMap::new());
    let is_cut = for_each_row(&folder.join(tables.trials), has_whole_sitting, |row| {
        let (case, device, seed, machine, _) = identity(&row)?;
        if !cases.contains(case.as_str()) || experiment.devices.iter().all(|known| known.name != device) {
            return Err(row.fault(format!("run.json has no case `{case}` with a device `{device}`")));
        }
        if places.insert(identity(&row)?, trials.len()).is_some() {
            return Err(row.fault("repeats an earlier row's case, device, seed and machine".into()));
        }
        let status = row.text("status")?;
        let status = Status::ALL.into_iter().find(|known| known.name() == status).ok_or_else(|| row.unfit("status"))?;
        let mut trial = Trial {
            case,
            device,
            seed,
            status,
            reason: row.text("reason")?,
            path: row.text("path")?,
            machine,
            timed: (status == Status::Ok).then(|| row.timed(is_format_1)).transpose()?,
            scores: row.numbers(is_score)?,
            measures: row.numbers(is_measure)?,
            ..Trial::default()
        };
        if !is_format_1 {
            (trial.sitting, trial.checked) = (row.text("sitting")?, row.text("checked_against")?);
            (trial.turn, trial.answer) = (row.turn()?, row.answer()?);
        }
        trials.push(trial);
        Ok(())
    })?;

    // Rows with no trial were left by a run that stopped while storing one. So a row that has a trial is whole.
    let has_trial = |row: &Row| identity(row).is_ok_and(|identity| places.contains_key(&identity));
    for_each_row(&folder.join(tables.samples), has_trial, |row| {
        if let Some(timed) = places.get(&identity(&row)?).and_then(|&place| trials[place].timed.as_mut()) {
            timed.samples.push(Sample { seconds: row.time("seconds")?, compute_seconds: row.time("compute_seconds")? });
        }
        Ok(())
    })?;
    for_each_row(&folder.join(tables.epochs), has_trial, |row| {
        if let Some(&place) = places.get(&identity(&row)?) {
            let (epoch, steps, seconds) = (row.parsed("epoch")?, row.parsed("steps")?, row.time("seconds")?);
            let scores = row.numbers(|column| !is_fixed_column(column))?;
            trials[place].epochs.push(Epoch { epoch, steps, seconds, scores });
        }
        Ok(())
    })?;
    Ok((trials, is_cut))
}

/// A missing file has no rows. A last row with no line end may have been cut off, or saved so by an editor: it is
/// left out unless `is_whole`, and the result says whether it was.
fn for_each_row(
    path: &Path,
    is_whole: impl Fn(&Row) -> bool,
    mut visit: impl FnMut(Row) -> Result<()>,
) -> Result<bool> {
    let content = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        content => content.map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))?,
    };
    let (ended, rest) =
        content.split_at(content.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |end| end + 1));
    let damaged = |error: csv::Error| Error::in_file(path, format!("is damaged ({error}); mend or remove that line"));
    let mut reader = csv::Reader::from_reader(ended);
    let columns: IndexMap<_, _> = reader.headers().map_err(damaged)?.iter().map(from_csv_cell).zip(0..).collect();
    reader.records().try_for_each(|cells| visit(Row { path, columns: &columns, cells: &cells.map_err(damaged)? }))?;

    let last =
        csv::ReaderBuilder::new().has_headers(false).from_reader(rest).into_records().next().and_then(Result::ok);
    let last = last.as_ref().filter(|cells| cells.len() == columns.len());
    match last.map(|cells| Row { path, columns: &columns, cells }).filter(is_whole) {
        Some(row) => visit(row).map(|()| false),
        None => Ok(!rest.is_empty()),
    }
}

impl Row<'_> {
    fn timed(&self, is_format_1: bool) -> Result<Timed> {
        Ok(Timed {
            seconds: self.time("seconds")?,
            compute_seconds: self.time("compute_seconds")?,
            setup_seconds: self.time("setup_seconds")?,
            steps: self.parsed("steps")?,
            work_fraction: self.fraction("work_fraction")?,
            transfer_fraction: if is_format_1 { 1.0 } else { self.fraction("transfer_fraction")? },
            samples: Vec::new(),
        })
    }

    fn turn(&self) -> Result<Option<Turn>> {
        if self.cell("turn_order")?.is_empty() {
            return Ok(None);
        }
        let probes = [self.time("cpu_probe_before_seconds")?, self.time("cpu_probe_after_seconds")?];
        Ok(Some(Turn { order: self.parsed("turn_order")?, attempt: self.parsed(ATTEMPT)?, probes }))
    }

    fn answer(&self) -> Result<Option<Answer>> {
        let named =
            |name| Answer::ALL.into_iter().find(|known| known.name() == name).ok_or_else(|| self.unfit("answer_check"));
        Some(self.cell("answer_check")?).filter(|name| !name.is_empty()).map(named).transpose()
    }

    fn fraction(&self, column: &str) -> Result<f64> {
        Some(self.number(column)?).filter(|&share| share > 0.0 && share <= 1.0).ok_or_else(|| self.unfit(column))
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
