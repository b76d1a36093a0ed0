//! The closing table of a run.

use super::sections::{findings, notices, prefix_note, ratio};
use super::table::{Cell, Table, one_line};
use crate::analysis::{Analysis, Clock, numbers};
use crate::store::{Results, Status};

pub fn closing_table(results: &Results) -> String {
    let analysis = Analysis::new(results);
    let score = analysis.experiment.scores.first();
    let mut table =
        Table::new("", &["case", "device"], &["time", "a step", "speed-up (95%)", "over", "CPU varied by"]).grouped();
    table.columns[5].numeric = false;
    table.columns.extend(Table::new("", &[], &[score.map_or("", |score| &score.column)]).columns);
    for case in &analysis.cases {
        for group in case.groups.iter().filter(|group| group.status() != Status::Skipped) {
            let mut row: Vec<Cell> = vec![case.case.name.as_str().into(), group.device.name.as_str().into()];
            if group.is_sound() {
                let baseline = case.fair_baseline().filter(|baseline| baseline.device != group.device);
                let speedup = baseline.and_then(|baseline| group.speedup_over(baseline, Clock::WithTransfers));
                let dagger = if group.prefix().is_some() { "†" } else { "" };
                let cells = [
                    group
                        .seconds(Clock::WithTransfers)
                        .map(|seconds| format!("{dagger}{}", numbers::duration(seconds)).into()),
                    group.median("step_us").map(|step| numbers::duration(step / 1e6).into()),
                    speedup.map(|speedup| ratio(&speedup.ratio)),
                    speedup.map(|speedup| speedup.baseline.into()),
                    speedup.and_then(|speedup| speedup.cpu_spread).map(|share| numbers::percent(share).into()),
                    score.and_then(|score| group.median(&score.column)).map(|score| numbers::score(score).into()),
                ];
                row.extend(cells.map(Option::unwrap_or_default));
            } else {
                row.push(group.failure().into());
            }
            table.push(row);
        }
    }
    table.notes.extend(prefix_note(&analysis));

    let verdicts = analysis.claims.iter().map(|judged| {
        format!(
            "{}. {}.\n  {}",
            one_line(&judged.claim.source),
            one_line(&judged.subject()),
            one_line(&judged.summing_up())
        )
    });
    let lines = |lines: Vec<String>| lines.iter().map(|line| one_line(line) + "\n").collect::<String>();
    let parts = [
        lines(vec![super::sections::title(results).to_owned()]),
        if table.rows.is_empty() { String::new() } else { table.without_empty_columns().plain() },
        lines(notices(&analysis)),
        lines(findings(&analysis)),
        verdicts.map(|verdict| verdict + "\n").collect(),
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
