//! The chart of the first screen: a row for each experiment, or for each of one experiment's cases.

use super::finding::{Claimed, Finding, RatioSummary};
use super::palette::{Palette, Style};
use super::plot::{Plot, RatioChart, RatioKey, RatioMark, RatioRow};
use super::sections::{MOST_ROWS, spread};
use crate::analysis::numbers::counted;
use crate::analysis::{Analysis, Role, case_label};
use crate::error::Result;
use crate::store::Status;

const ELSEWHERE: &str = "Our H100, another machine";
/// The lanes of more would run together.
const MOST_KEYS: usize = 6;

fn key(role: Role, meaning: String) -> RatioKey {
    RatioKey { name: role.label().to_owned(), meaning, style: Style::of_ratio(role) }
}

fn meaning(role: Role) -> &'static str {
    match role {
        Role::PaperStyle => "textbook GPU against textbook CPU",
        Role::Fair => "tuned GPU against tuned CPU, with transfers",
        Role::CpuTuning => "tuned against textbook CPU, no GPU",
        Role::MainClaim | Role::Other => "a claim on another pair of devices",
    }
}

fn mark(ratio: &RatioSummary) -> RatioMark {
    RatioMark { value: ratio.value, range: Some(ratio.range).filter(|_| ratio.cases > 1), interval: ratio.interval }
}

fn claimed_mark(claimed: &Claimed) -> (RatioMark, String) {
    (RatioMark { value: claimed.value, range: claimed.range, interval: None }, claimed.figure())
}

/// A claim on a GPU against a CPU needs no mark of its own beside the paper-style one.
fn shown_ratio(finding: &Finding, role: Role) -> Option<&RatioSummary> {
    let is_covered = finding.is_against_a_cpu && finding.ratio(Role::PaperStyle).is_some();
    finding.ratio(role).filter(|_| role < Role::MainClaim || role == Role::MainClaim && !is_covered)
}

fn row(finding: &Finding, roles: &[Role]) -> RatioRow {
    RatioRow {
        label: finding.short_title().to_owned(),
        claimed: finding.claimed.as_ref().map(claimed_mark),
        marks: roles.iter().map(|&role| shown_ratio(finding, role).map(mark)).collect(),
        ..RatioRow::default()
    }
}

fn reference_row(finding: &Finding, roles: &[Role]) -> Option<RatioRow> {
    Some(RatioRow { label: ELSEWHERE.to_owned(), is_apart: true, ..row(finding.reference.as_ref()?, roles) })
}

/// The papers, or all the experiments if none reruns one.
pub fn overview(findings: &[&Finding]) -> Option<Result<Plot>> {
    let has_papers = findings.iter().any(|finding| finding.reruns_a_paper);
    let mut shown: Vec<_> = findings.iter().copied().filter(|finding| finding.reruns_a_paper || !has_papers).collect();
    // Its fair ratio would be taken for a test of its claim.
    let is_untested = |finding: &Finding| {
        finding.was_not_run() && !finding.is_against_a_cpu && finding.ratio(Role::CpuTuning).is_none()
    };
    let untested = shown.extract_if(.., |finding| is_untested(finding)).count();
    let left_out = if untested > 0 {
        format!(
            " {} could not be tested, and {} no row.",
            counted(untested, "claim"),
            if untested == 1 { "has" } else { "have" }
        )
    } else {
        String::new()
    };
    let with_references = || shown.iter().flat_map(|&finding| [Some(finding), finding.reference.as_deref()]).flatten();
    let mut roles = vec![Role::PaperStyle, Role::Fair, Role::CpuTuning, Role::MainClaim];
    roles.retain(|&role| with_references().any(|finding| shown_ratio(finding, role).is_some()));
    let rows = shown.iter().flat_map(|finding| [Some(row(finding, &roles)), reference_row(finding, &roles)]).flatten();
    let best = if shown.iter().any(|finding| finding.at_best) { ", or for a claimed peak the best" } else { "" };
    RatioChart {
        name: "overview",
        title: "Each experiment's claimed and measured speed-ups",
        claimed: "the paper's figure".to_owned(),
        has_claimed_column: true,
        keys: roles.iter().map(|&role| key(role, meaning(role).to_owned())).collect(),
        rows: rows.collect(),
        note: format!("Marks: the median case{best}.{left_out}"),
    }
    .draw()
}

pub fn cases(analysis: &Analysis, finding: &Finding, palette: &Palette) -> Option<Result<Plot>> {
    let mut ratios = analysis.ratios();
    let left_out = ratios.drain(ratios.len().min(MOST_KEYS)..).count();
    let mut roles: Vec<_> = ratios.iter().map(|ratio| ratio.role).collect();
    let mut keys: Vec<_> = (ratios.iter().enumerate())
        .map(|(at, ratio)| match ratio.role {
            Role::MainClaim | Role::Other => RatioKey {
                name: ratio.device.clone(),
                meaning: format!("against {}", ratio.baseline),
                style: match (ratio.cases[0].speedup, ratio.role) {
                    (Some(speedup), _) if !analysis.has_engines() => palette.of(speedup.device),
                    (_, Role::Other) => Style::of_other_ratio(at),
                    (_, role) => Style::of_ratio(role),
                },
            },
            // Two machines share the key, and their threads differ.
            role if finding.reference.is_some() => key(role, meaning(role).to_owned()),
            role => key(role, format!("against {}", ratio.baseline)),
        })
        .collect();
    for role in [Role::PaperStyle, Role::Fair, Role::MainClaim] {
        if !roles.contains(&role) && finding.reference.as_ref().and_then(|ours| shown_ratio(ours, role)).is_some() {
            roles.push(role);
            keys.push(key(role, meaning(role).to_owned()));
        }
    }

    let main = analysis.main_claims().first().map(|judged| judged.claim);
    let rows = spread(&analysis.cases, MOST_ROWS).filter(|_| !ratios.is_empty()).map(|trials| {
        let (case, is_claimed) = (trials.case, main.is_some_and(|claim| claim.cases.contains(&trials.case.name)));
        let marks = ratios.iter().map(|ratio| {
            let estimate = ratio.in_case(&case.name)?.estimate;
            Some(RatioMark { value: estimate.value, range: None, interval: estimate.interval })
        });
        let label = if analysis.cases.len() == 1 && case.swept.is_empty() {
            finding.short_title().into()
        } else {
            case_label(&case.name)
        };
        let letters = |text: &str| text.replace(|letter: char| !letter.is_alphanumeric(), "");
        let failure = trials.groups.iter().find(|group| group.status() == Status::Failed);
        RatioRow {
            detail: if letters(&label) == letters(&case.summary) { String::new() } else { case.summary.clone() },
            label: failure.map_or(label.clone(), |group| format!("{label}: {}", group.failure())),
            claimed: finding.claimed.as_ref().filter(|_| is_claimed).map(claimed_mark),
            marks: marks.collect(),
            is_apart: false,
        }
    });
    let elsewhere = finding.reference.as_ref().zip(reference_row(finding, &roles)).map(|(reference, row)| {
        let which = if reference.at_best { "best" } else { "median" };
        RatioRow { detail: format!("the {which} of its own cases"), ..row }
    });
    let notes = [
        (analysis.cases.len() > MOST_ROWS).then(|| format!("{MOST_ROWS} of {} cases.", analysis.cases.len())),
        (left_out > 0).then(|| format!("{left_out} more devices are in the tables.")),
    ];
    RatioChart {
        name: "speedup",
        title: "Claimed and measured speed-ups, case by case",
        claimed: finding.main_claims.first().map(|claim| claim.says.clone()).unwrap_or_default(),
        has_claimed_column: false,
        keys,
        rows: rows.chain(elsewhere).collect(),
        note: Vec::from_iter(notes.into_iter().flatten()).join(" "),
    }
    .draw()
}
