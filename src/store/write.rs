//! Trials as rows of `trials.csv`, `samples.csv` and `epochs.csv`.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::files::{SUPERSEDED, Tables};
use super::{Experiment, Timed, Trial, Turn};
use crate::text::csv_cell;

#[rustfmt::skip]
const LEADING_COLUMNS: [&str; 12] = [
    "case", "device", "seed", "status", "reason", "seconds", "compute_seconds", "setup_seconds",
    "steps", "prefix", "path", "machine",
];
/// The sitting comes last, since its fixed length shows that a row is whole.
#[rustfmt::skip]
const CLOSING_COLUMNS: [&str; 9] = [
    "work_fraction", "transfer_fraction", "answer_check", "checked_against", "turn_order", ATTEMPT,
    "cpu_probe_before_seconds", "cpu_probe_after_seconds", "sitting",
];
pub const ATTEMPT: &str = "seed_attempt";
const SAMPLE_COLUMNS: [&str; 7] = ["case", "device", "seed", "repeat", "seconds", "compute_seconds", "machine"];
const EPOCH_COLUMNS: [&str; 7] = ["case", "device", "seed", "epoch", "steps", "seconds", "machine"];
/// Those of `summary.csv` that come before the workload's.
pub const SUMMARY_COLUMNS: &str = "case,device,status,reason,trials,prefix,outliers,\
    step_us,step_us_low,step_us_high,seconds,seconds_low,seconds_high,\
    compute_seconds,compute_seconds_low,compute_seconds_high,setup_seconds,\
    baseline,speedup,speedup_low,speedup_high,\
    textbook_baseline,textbook_speedup,textbook_speedup_low,textbook_speedup_high,\
    accuracy_baseline,accuracy_delta,accuracy_delta_low,accuracy_delta_high,seed_spread,\
    scaling_efficiency_percent,scaling_efficiency_percent_low,scaling_efficiency_percent_high,communication_percent,\
    cpu_probe_spread_percent";

/// Whether a score that a user names would share a column with another value.
pub fn is_taken_column(name: &str) -> bool {
    is_fixed_column(name)
        || SUMMARY_COLUMNS.split(',').any(|column| column == name)
        || name.starts_with("gpu_")
        || name == "energy_joules"
        || ["_low", "_high"].iter().any(|end| name.ends_with(end))
}

/// Whether a column of the trials or epochs holds neither a score nor a measure.
pub fn is_fixed_column(name: &str) -> bool {
    LEADING_COLUMNS.contains(&name) || EPOCH_COLUMNS.contains(&name) || CLOSING_COLUMNS.contains(&name)
}

/// The columns that vary from one experiment to another.
pub struct Layout {
    swept: IndexSet<String>,
    swept_values: HashMap<String, IndexMap<String, Value>>,
    scores: Vec<String>,
    measures: IndexSet<String>,
    epoch_scores: IndexSet<String>,
}

type Row = Vec<String>;

impl Layout {
    pub fn new<'a>(experiment: &'a Experiment, trials: impl Iterator<Item = &'a Trial> + Clone) -> Self {
        let scores: Vec<String> = experiment.scores.iter().map(|score| score.column.clone()).collect();
        let measures = experiment.measures.iter().map(|measure| &measure.column);
        let epochs = trials.clone().flat_map(|trial| &trial.epochs);
        Self {
            swept: experiment.cases.iter().flat_map(|case| case.swept.keys().cloned()).collect(),
            swept_values: experiment.cases.iter().map(|case| (case.name.clone(), case.swept.clone())).collect(),
            measures: measures.chain(trials.flat_map(|trial| trial.measures.keys())).cloned().collect(),
            epoch_scores: scores.iter().chain(epochs.flat_map(|epoch| epoch.scores.keys())).cloned().collect(),
            scores,
        }
    }

    /// Whether the trial needs no further column.
    pub fn holds(&self, trial: &Trial) -> bool {
        trial.measures.keys().all(|column| self.measures.contains(column))
            && trial
                .epochs
                .iter()
                .flat_map(|epoch| epoch.scores.keys())
                .all(|column| self.epoch_scores.contains(column))
    }

    /// Each file's name and content, in the order of writing.
    pub fn files(&self, tables: Tables, trials: &[Trial], with_headers: bool) -> [(&'static str, Vec<u8>); 3] {
        let header = |fixed: &[&str], more: Vec<&str>| {
            with_headers.then(|| fixed.iter().chain(&more).map(|name| csv_cell(name)).collect::<Row>()).into_iter()
        };
        // A seed may have several superseded attempts, which only their numbers tell apart.
        let attempt = (tables == SUPERSEDED).then_some(ATTEMPT);
        let numbered = |trial: &Trial| {
            let number = attempt.and(trial.turn).map(|turn| turn.attempt.to_string());
            move |row: Row| row.into_iter().chain(number.clone()).collect::<Row>()
        };
        let varying = self.swept.iter().chain(&self.scores).chain(&self.measures).map(String::as_str);
        let samples = header(&SAMPLE_COLUMNS, Vec::from_iter(attempt))
            .chain(trials.iter().flat_map(|trial| sample_rows(trial).map(numbered(trial))));
        let epochs = header(&EPOCH_COLUMNS, self.epoch_scores.iter().map(String::as_str).chain(attempt).collect())
            .chain(trials.iter().flat_map(|trial| self.epoch_rows(trial).map(numbered(trial))));
        let rows = header(&LEADING_COLUMNS, varying.chain(CLOSING_COLUMNS).collect())
            .chain(trials.iter().map(|trial| self.trial_row(trial)));
        [(tables.samples, encode(samples)), (tables.epochs, encode(epochs)), (tables.trials, encode(rows))]
    }

    fn trial_row(&self, trial: &Trial) -> Row {
        let timed = |cell: fn(&Timed) -> String| trial.timed.as_ref().map(cell).unwrap_or_default();
        let status = trial.status.name();
        let mut row = identity(trial);
        row.extend([
            status.into(),
            csv_cell(&trial.reason),
            timed(|timed| timed.seconds.to_string()),
            timed(|timed| timed.compute_seconds.to_string()),
            timed(|timed| timed.setup_seconds.to_string()),
            timed(|timed| timed.steps.to_string()),
            trial.timed.as_ref().is_some_and(|timed| timed.work_fraction < 1.0).to_string(),
            csv_cell(&trial.path),
            csv_cell(&trial.machine),
        ]);
        let values = self.swept_values.get(&trial.case);
        row.extend(self.swept.iter().map(|key| match values.and_then(|values| values.get(key)) {
            Some(Value::String(text)) => csv_cell(text),
            Some(value) => value.to_string(),
            None => String::new(),
        }));
        row.extend(numbers(&self.scores, &trial.scores));
        row.extend(numbers(&self.measures, &trial.measures));
        let turn = |cell: fn(Turn) -> String| trial.turn.map(cell).unwrap_or_default();
        row.extend([
            timed(|timed| timed.work_fraction.to_string()),
            timed(|timed| timed.transfer_fraction.to_string()),
            trial.answer.map_or("", |answer| answer.name()).into(),
            csv_cell(&trial.checked),
            turn(|turn| turn.order.to_string()),
            turn(|turn| turn.attempt.to_string()),
            turn(|turn| turn.probes[0].to_string()),
            turn(|turn| turn.probes[1].to_string()),
            csv_cell(&trial.sitting),
        ]);
        row
    }

    fn epoch_rows(&self, trial: &Trial) -> impl Iterator<Item = Row> {
        trial.epochs.iter().map(|epoch| {
            let mut row = identity(trial);
            row.extend([
                epoch.epoch.to_string(),
                epoch.steps.to_string(),
                epoch.seconds.to_string(),
                csv_cell(&trial.machine),
            ]);
            row.extend(numbers(&self.epoch_scores, &epoch.scores));
            row
        })
    }
}

fn sample_rows(trial: &Trial) -> impl Iterator<Item = Row> {
    (1..).zip(trial.timed.iter().flat_map(|timed| &timed.samples)).map(|(repeat, sample): (u64, _)| {
        let mut row = identity(trial);
        row.extend([
            repeat.to_string(),
            sample.seconds.to_string(),
            sample.compute_seconds.to_string(),
            csv_cell(&trial.machine),
        ]);
        row
    })
}

fn identity(trial: &Trial) -> Row {
    vec![csv_cell(&trial.case), csv_cell(&trial.device), trial.seed.to_string()]
}

fn numbers<'a>(columns: impl IntoIterator<Item = &'a String>, values: &IndexMap<String, f64>) -> Row {
    columns.into_iter().map(|column| values.get(column).map(f64::to_string).unwrap_or_default()).collect()
}

fn encode(rows: impl Iterator<Item = Row>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        // A row to a line lets a reader tell a cut-off row by its missing line end.
        let cells = row.iter().map(|cell| cell.replace(char::is_control, " "));
        writer.write_record(cells).expect("rows of one length, written to memory");
    }
    writer.into_inner().expect("writing to memory")
}
