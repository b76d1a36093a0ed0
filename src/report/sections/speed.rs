//! The chart's ratios with the times behind them, every device's times, and what was checked.

use indexmap::{IndexMap, IndexSet};

use super::{MOST_ROWS, cells, claims, plots, spread, subtitle};
use crate::analysis::{Analysis, CaseTrials, Clock, Group, Metric, Role, case_label, median, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Plot, Row, Rows, Unit};
use crate::report::table::{Cell, Table};
use crate::store::{Claim, Kind, Status, Timing};

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let mut blocks = vec![Block::Table(ratios(analysis))];
    blocks.extend(plots([time_plot(analysis, palette)])?);
    blocks.extend([Block::Table(every_time(analysis, palette)), Block::Table(checks(analysis, palette))]);
    Ok(blocks)
}

/// The band of the first claim that is about what these plots show: a GPU against a CPU, with transfers.
pub fn claimed_band(analysis: &Analysis) -> Guides {
    let kind = |name: &Option<String>| {
        analysis.experiment.devices.iter().find(|device| Some(&device.name) == name.as_ref()).map(|device| device.kind)
    };
    let fits = |claim: &Claim| {
        (claim.timing, kind(&claim.device), kind(&claim.baseline)) == (Timing::Total, Some(Kind::Cuda), Some(Kind::Cpu))
    };
    let claimed = analysis
        .claims
        .iter()
        .find(|judged| judged.metric == Metric::Speedup && !judged.measured.is_empty() && fits(judged.claim));
    claimed.map_or(Guides { reference: Some(1.0), band: None }, claims::guides)
}

/// The usual three. Any other ratio is in the table of a claim, or in that of every device.
fn ratios(analysis: &Analysis) -> Table {
    let mut ratios = analysis.ratios();
    ratios.retain(|ratio| ratio.role < Role::MainClaim);
    let headings: Vec<_> = ratios.iter().map(|ratio| ratio.role.label()).collect();
    let mut table = Table::new("Speed-ups, with transfers and without start-up", &["Case"], &headings);
    for case in analysis.cases.iter().filter(|_| !ratios.is_empty()) {
        let cells = ratios.iter().map(|ratio| match ratio.in_case(&case.case.name).and_then(|found| found.speedup) {
            Some(speedup) => cells::ratio(&speedup.ratio)
                .with(format!("{} → {}", speedup.baseline, speedup.device))
                .with(speedup.times()),
            None => Cell::default().with("not measured"),
        });
        table.push([cells::case(case.case)].into_iter().chain(cells));
    }
    table.notes.extend(cells::scaled_note(analysis));
    table
}

fn time_plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let any_scaled = cells::scaled_note(analysis).is_some();
    let hint = if any_scaled { "Some times are scaled up from part of the work" } else { "Further left is faster" };
    let rows = spread(&analysis.cases, MOST_ROWS).map(|case| {
        let mark = |group: &Group| {
            Some(cells::mark(&group.device.name, palette.of(&group.device.name), &group.typical("seconds")?))
        };
        let marks: Vec<_> = case.sound().filter_map(mark).collect();
        let note = numbers::span(marks.iter().map(|mark| mark.value), numbers::duration).unwrap_or_default();
        Row { label: case_label(&case.case.name), note, marks }
    });
    let heading = Heading::new("time", "Time for the whole work", subtitle(hint, analysis.cases.len()));
    let axis = Axis::logarithmic("Time, with transfers", Unit::Seconds);
    Rows { heading, axis, guides: Guides::default(), rows: rows.collect() }.draw()
}

fn every_time(analysis: &Analysis, palette: &Palette) -> Table {
    let step = cells::step_name(analysis);
    let numeric =
        ["Time", "Against baseline", "Against textbook CPU", step.unwrap_or_default(), "Transfers", "Start-up"];
    let mut table = Table::new("Every device's times", &["Case", "Device"], &numeric).grouped();
    let mut outliers = Vec::new();
    for case in &analysis.cases {
        for group in case.groups.iter().filter(|group| group.status() != Status::Skipped) {
            let paths: IndexSet<&str> = group.finished().map(|trial| trial.path.as_str()).collect();
            let device = cells::device(&group.device.name, palette).with(Vec::from_iter(paths).join(", "));
            table.push([cells::case(case.case), device].into_iter().chain(times(case, group, step.is_some())));
            let seeds: Vec<_> = group.outliers().iter().map(u64::to_string).collect();
            if !seeds.is_empty() {
                outliers.push(format!(
                    "{} in {} (seed {})",
                    group.device.name,
                    case_label(&case.case.name),
                    seeds.join(", ")
                ));
            }
        }
    }
    table.notes.push("Times are medians over seeds. The baseline is the device marked 1×: the fastest tuned CPU, where one ran. Start-up under 1 ms is left out. Small print gives 95% intervals.".to_owned());
    table.notes.extend(cells::scaled_note(analysis));
    if !outliers.is_empty() {
        table.notes.push(format!("Outlying times, kept in every figure: {}.", outliers.join("; ")));
    }
    table.without_empty_columns()
}

/// A ratio is as well checked as its two devices are.
fn checks(analysis: &Analysis, palette: &Palette) -> Table {
    let mut table = Table::new("What was checked, on each side of every ratio", &["Device", "Compared"], &[]);
    let mut cases: IndexMap<_, Vec<String>> = IndexMap::new();
    for group in analysis.groups().filter(|group| group.is_sound()) {
        cases.entry((&group.device.name, group.checked())).or_default().push(case_label(&group.case.name));
    }
    for ((device, checked), names) in &cases {
        let varies = cases.keys().filter(|(other, _)| other == device).count() > 1;
        let checked = checked.as_deref().unwrap_or("It passed its check, whose tolerance repro 0.1.0 did not store");
        let cell =
            Cell::from(numbers::capitalised(checked)).with(if varies { names.join("; ") } else { String::new() });
        table.push([cells::device(device, palette), cell]);
    }
    table
}

fn times(case: &CaseTrials, group: &Group, has_steps: bool) -> Vec<Cell> {
    let Some(seconds) = group.typical("seconds").filter(|_| group.is_sound()) else {
        return vec![group.failure().into()];
    };
    let mut time = cells::estimate(&seconds, numbers::duration);
    if let Some(share) = group.prefix() {
        time = time.with(format!("† from {} of the work", numbers::percent(share)));
    }
    if !group.outliers().is_empty() {
        time = time.with(numbers::counted(group.outliers().len(), "outlier"));
    }
    let transfers = median(group.timings().map(|timed| timed.seconds - timed.compute_seconds));
    let against = |baseline: Option<&Group>| match baseline {
        Some(baseline) if baseline.device == group.device => "1×".into(),
        _ => (baseline.and_then(|baseline| group.speedup_over(baseline, Clock::WithTransfers)))
            .map(|speedup| cells::ratio(&speedup.ratio).with(speedup.steadiness().unwrap_or_default()))
            .unwrap_or_default(),
    };
    vec![
        time,
        against(case.fair_baseline()),
        against(case.paper_baseline()),
        cells::optional(group.median("step_us").filter(|_| has_steps), |step| numbers::duration(step / 1e6)),
        cells::optional(
            transfers.filter(|&seconds| seconds > 0.0 && group.device.kind != Kind::Cpu),
            numbers::duration,
        ),
        cells::optional(group.median("setup_seconds").filter(|&seconds| seconds >= 1e-3), numbers::duration)
            .with(cells::compiling(group)),
    ]
}
