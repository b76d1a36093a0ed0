//! `summary.csv` and `claims.csv`.

use std::fmt::Display;

use crate::analysis::{Analysis, CaseTrials, Clock, Estimate, Group, Speedup, round_off};
use crate::error::{Error, Result};
use crate::store::{Experiment, SUMMARY_COLUMNS};
use crate::text::csv_cell;

const CLAIM_COLUMNS: &str = "source,metric,case,measured,low,high,verdict,\
    device,baseline,claimed_low,claimed_high,pairs,device_seconds,baseline_seconds,seed_spread,sentence,\
    margin,checked_against,cpu_probe_spread_percent";

pub fn summary(analysis: &Analysis) -> Result<Vec<u8>> {
    let experiment = analysis.experiment;
    let mut header: Vec<String> = SUMMARY_COLUMNS.split(',').map(str::to_owned).collect();
    for quantity in experiment.scores.iter().chain(&experiment.measures) {
        header.extend(["", "_low", "_high"].map(|end| csv_cell(&format!("{}{end}", quantity.column))));
    }
    let rows =
        analysis.cases.iter().flat_map(|case| case.groups.iter().map(|group| summary_row(experiment, case, group)));
    sheet(header, rows)
}

fn summary_row<'a>(experiment: &Experiment, case: &CaseTrials<'a>, group: &Group<'a>) -> Vec<String> {
    let status = group.status().name();
    let mut row: Vec<String> = [&group.case.name, &group.device.name, status, group.reason()].map(csv_cell).into();
    row.extend([group.finished().count().to_string(), group.prefix().is_some().to_string()]);
    row.push(group.outliers().len().to_string());
    for column in ["step_us", "seconds", "compute_seconds"] {
        row.extend(with_interval(group.median(column), group.typical(column)));
    }
    row.push(number(group.median("setup_seconds")));
    for baseline in [case.fair_baseline(), case.paper_baseline()] {
        let speedup = baseline.and_then(|baseline| group.speedup_over(baseline, Clock::WithTransfers));
        row.push(csv_cell(speedup.map_or("", |speedup| speedup.baseline)));
        row.extend(estimated(speedup.map(|speedup| speedup.ratio)));
    }
    let accuracy = experiment.scores.first().map_or("", |score| &score.column);
    let delta =
        case.score_baseline(accuracy).and_then(|baseline| group.delta_from(baseline, accuracy).zip(Some(baseline)));
    row.push(csv_cell(delta.map_or("", |(_, baseline)| &baseline.device.name)));
    row.extend(estimated(delta.map(|(delta, _)| delta)));
    row.push(number(group.seed_spread(accuracy)));
    row.extend(estimated(case.scaling(group).map(|scaling| scaling.efficiency)));
    row.push(number(group.communication_percent()));
    row.push(number(group.cpu_spread().map(|share| 100.0 * share)));
    for quantity in experiment.scores.iter().chain(&experiment.measures) {
        row.extend(with_interval(group.median(&quantity.column), group.typical(&quantity.column)));
    }
    row
}

pub fn claims(analysis: &Analysis) -> Result<Vec<u8>> {
    let rows = analysis.claims.iter().flat_map(|judged| {
        judged.judgements.iter().map(move |judgement| {
            let claim = judged.claim;
            let seconds = |side: fn(Speedup) -> f64| number(judgement.speedup.map(side));
            let mut row: Vec<String> = [&claim.source, &claim.metric, judgement.case].map(csv_cell).into();
            row.extend(estimated(judgement.measured));
            row.push(judgement.verdict().name().to_owned());
            row.extend([&claim.device, &claim.baseline].map(|name| csv_cell(name.as_deref().unwrap_or_default())));
            row.extend([claim.low, claim.high].map(number));
            row.push(judgement.measured.map_or(0, |measured| measured.count).to_string());
            row.extend([seconds(|speedup| speedup.device_seconds), seconds(|speedup| speedup.baseline_seconds)]);
            row.extend([number(judgement.seed_spread), csv_cell(&judged.sentence(judgement))]);
            let cpu_spread = judgement.speedup.and_then(|speedup| speedup.cpu_spread).map(|share| 100.0 * share);
            let margin = claim.margin().filter(|_| claim.is_upwards().is_some());
            row.extend([number(margin), csv_cell(&judgement.checks()), number(cpu_spread)]);
            row
        })
    });
    sheet(CLAIM_COLUMNS.split(',').map(str::to_owned).collect(), rows)
}

fn estimated(estimate: Option<Estimate>) -> [String; 3] {
    with_interval(estimate.map(|estimate| estimate.value), estimate)
}

fn with_interval(value: Option<f64>, estimate: Option<Estimate>) -> [String; 3] {
    let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
    [value, low, high].map(number)
}

fn number(value: Option<f64>) -> String {
    value.map(|value| round_off(value).to_string()).unwrap_or_default()
}

fn sheet(header: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let failure = |error: &dyn Display| Error::Failed(format!("cannot make a summary: {error}"));
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in [header].into_iter().chain(rows) {
        writer.write_record(row).map_err(|error| failure(&error))?;
    }
    writer.into_inner().map_err(|error| failure(&error))
}
