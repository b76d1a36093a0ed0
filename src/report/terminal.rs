//! What a run prints at its end: the times, what to bear in mind, and last the finding and the verdicts.

use super::answer::Answer;
use super::finding::{ClaimSummary, Finding};
use super::notices::notices;
use super::reference::reworded;
use super::sections::{ratio, scaled_note, start_up_remark, step_name};
use super::table::{Cell, Table, one_line};
use crate::analysis::{Analysis, Clock, JudgedClaim, case_label, numbers};
use crate::store::Results;
use crate::target::Engine;

const ENGINES: &str = "A textbook device runs plain loops. The other engines are tuned: the fastest code at hand.";

pub fn closing_table(results: &Results) -> String {
    let results = reworded(results);
    let analysis = Analysis::new(&results);
    let finding = Finding::new(&analysis);
    let has_textbook = analysis.groups().any(|group| group.device.engine == Engine::Textbook && group.was_tried());
    let answer = Answer::new(&[&finding]);
    paragraphs([
        lines([finding.title.as_str()].into_iter().chain(has_textbook.then_some(ENGINES))),
        times(&analysis, finding.used_a_gpu),
        lines(notices(&analysis).into_iter().chain(start_up_remark(&analysis))),
        lines([answer.headline].into_iter().chain(answer.sentences)),
        lines(analysis.claims.iter().flat_map(|judged| verdict(&analysis, judged))),
    ])
}

/// For several experiments: the answer, and a line for each.
pub fn closing_overview(findings: &[&Finding]) -> String {
    let mut table = Table::new("", &["experiment", "verdict"], &["claimed", "measured", "fair", "CPU tuning"]);
    for finding in findings {
        let claim = finding.main_claims.first();
        let cells = [
            Some(finding.name.clone()),
            claim.and_then(|claim| Some(claim.verdict_in_full().split(" cases").next()?.to_owned())),
            finding.claimed.as_ref().map(|claimed| claimed.figure()),
            claim.and_then(|claim| claim.figure.clone()),
            finding.fair().map(|fair| fair.figure.clone()),
            finding.tuning_alone().map(|tuning| tuning.figure.clone()),
        ];
        table.push(cells.map(|cell| cell.unwrap_or_default().into()));
    }
    let answer = Answer::new(findings);
    paragraphs([lines([answer.headline].into_iter().chain(answer.sentences)), table.without_empty_columns().plain()])
}

/// An experiment's notices alone, each after its name.
pub fn named_notices(results: &Results) -> String {
    lines(notices(&Analysis::new(results)).iter().map(|notice| format!("{}: {notice}", results.name)))
}

fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| one_line(line.as_ref()) + "\n").collect()
}

fn paragraphs<const N: usize>(parts: [String; N]) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

fn verdict(analysis: &Analysis, judged: &JudgedClaim) -> Vec<String> {
    let claim = ClaimSummary::new(analysis, judged);
    let opening = format!("{}: {}", numbers::capitalised(&claim.verdict_in_full()), claim.says);
    let advice = judged.advice();
    let reason = if advice.is_empty() { format!("{}.", claim.reason) } else { advice.join(" ") };
    match claim.figure {
        Some(figure) => vec![format!("{opening}. {reason}"), format!("  {figure}, {}", claim.sides)],
        None => vec![format!("{opening}. {reason}")],
    }
}

/// With no GPU, the textbook CPU is the baseline, as it is in the finding.
fn times(analysis: &Analysis, has_gpu: bool) -> String {
    let (score, step) = (analysis.experiment.scores.first(), step_name(analysis));
    let headings = [
        "time",
        &step.unwrap_or_default().to_lowercase(),
        "speed-up (95%)",
        "against",
        "CPU varied by",
        &score.map(|score| numbers::mid_sentence(&score.label)).unwrap_or_default(),
    ];
    let mut table = Table::new("", &["case", "device"], &headings).grouped();
    table.columns[5].numeric = false;
    for case in &analysis.cases {
        for group in case.groups.iter().filter(|group| group.was_tried()) {
            let mut row: Vec<Cell> = vec![case_label(&case.case.name).into(), group.device.name.as_str().into()];
            if group.is_sound() {
                let baseline = case.paper_baseline().filter(|_| !has_gpu).or(case.fair_baseline());
                let baseline = baseline.filter(|baseline| baseline.device != group.device);
                let speedup = baseline.and_then(|baseline| group.speedup_over(baseline, Clock::WithTransfers));
                let dagger = if group.prefix().is_some() { "†" } else { "" };
                let cells = [
                    group
                        .seconds(Clock::WithTransfers)
                        .map(|seconds| format!("{dagger}{}", numbers::duration(seconds)).into()),
                    step.and(group.median("step_us")).map(|step| numbers::duration(step / 1e6).into()),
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
    table.notes.extend(scaled_note(analysis));
    if table.rows.is_empty() { String::new() } else { table.without_empty_columns().plain() }
}
