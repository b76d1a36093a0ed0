//! Times, and the paper-style and fair ratios side by side.

use indexmap::{IndexMap, IndexSet};

use super::{MOST_ROWS, cells, claims, plots, spread, subtitle};
use crate::analysis::{Analysis, CaseTrials, Clock, Group, Metric, Speedup, median, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Plot, Row, Rows, Unit};
use crate::report::table::{Cell, Table};
use crate::store::{Claim, Kind, Status, Timing};

pub type Ratio<'a> = fn(&CaseTrials<'a>) -> Option<Speedup<'a>>;

pub fn gpu_ratios<'a>() -> [(&'static str, Ratio<'a>); 2] {
    [("paper-style", CaseTrials::paper_style_ratio), ("fair", CaseTrials::fair_ratio)]
}

pub fn has_gpu_ratio(case: &CaseTrials) -> bool {
    gpu_ratios().iter().any(|(_, ratio)| ratio(case).is_some())
}

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let times = every_time(analysis, palette);
    let mut blocks = Vec::new();
    if analysis.cases.iter().any(has_gpu_ratio) {
        let introduction = "The paper-style ratio sets a textbook GPU program against a textbook CPU program, as papers often do. \
            The fair ratio sets our fastest GPU code against our fastest CPU code. Both count transfers and leave out start-up.";
        blocks.push(Block::Text(introduction.to_owned()));
        blocks.extend(plots([both_ratios_plot(analysis, palette), time_plot(analysis, palette)])?);
        blocks.push(Block::Table(both_ratios(analysis)));
    } else {
        blocks.extend(plots([baseline_ratios_plot(analysis, palette), time_plot(analysis, palette)])?);
    }
    blocks.extend([Block::Table(times), Block::Table(checks(analysis, palette))]);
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

fn both_ratios(analysis: &Analysis) -> Table {
    let mut table = Table::new("Paper-style and fair speed-ups", &["Case"], &["Paper-style", "Fair"]);
    for case in &analysis.cases {
        let ratios = gpu_ratios().map(|(_, ratio)| match ratio(case) {
            Some(speedup) => cells::ratio(&speedup.ratio).with(format!(
                "{} → {}: {}",
                speedup.baseline,
                speedup.device,
                speedup.times()
            )),
            None => Cell::default().with("not measured"),
        });
        table.push([cells::case(case.case)].into_iter().chain(ratios));
    }
    table.notes.extend(cells::prefix_note(analysis));
    table
}

fn both_ratios_plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let rows = spread(&analysis.cases, MOST_ROWS).map(|case| {
        let ratios: Vec<_> = gpu_ratios().into_iter().filter_map(|(name, ratio)| Some((name, ratio(case)?))).collect();
        let note: Vec<_> =
            ratios.iter().map(|(name, speedup)| format!("{name} {}", numbers::ratio(speedup.ratio.value))).collect();
        let marks = ratios.iter().map(|(name, speedup)| cells::mark(name, palette.of(speedup.device), &speedup.ratio));
        Row { label: case.case.name.clone(), note: note.join(", "), marks: marks.collect() }
    });
    let heading = Heading::new(
        "speedup",
        "GPU against CPU",
        subtitle("Right of the line, the GPU is faster", analysis.cases.len()),
    );
    Rows {
        heading,
        axis: Axis::logarithmic("Speed-up", Unit::Ratio),
        guides: claimed_band(analysis),
        rows: rows.collect(),
    }
    .draw()
}

fn baseline_ratios_plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let rows = spread(&analysis.cases, MOST_ROWS).filter_map(|case| {
        let baseline = case.paper_baseline().or(case.fair_baseline())?;
        let others = case.sound().filter(|group| group.device != baseline.device);
        let speedups = others.filter_map(|group| group.speedup_over(baseline, Clock::WithTransfers));
        let marks = speedups.map(|speedup| cells::mark(speedup.device, palette.of(speedup.device), &speedup.ratio));
        let note = format!("1× is {}", numbers::duration(baseline.seconds(Clock::WithTransfers)?));
        Some((&baseline.device.name, Row { label: case.case.name.clone(), note, marks: marks.collect() }))
    });
    let (baselines, rows): (IndexSet<_>, Vec<_>) = rows.unzip();
    let against = format!("Against {}", Vec::from_iter(baselines.into_iter().cloned()).join(" or "));
    let heading = Heading::new("speedup", "Speed-up", subtitle(&against, analysis.cases.len()));
    Rows {
        heading,
        axis: Axis::logarithmic("Speed-up", Unit::Ratio),
        guides: Guides { reference: Some(1.0), band: None },
        rows,
    }
    .draw()
}

fn time_plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let any_scaled = cells::prefix_note(analysis).is_some();
    let hint = if any_scaled { "Some times are scaled up from part of the work" } else { "Further left is faster" };
    let rows = spread(&analysis.cases, MOST_ROWS).map(|case| {
        let mark = |group: &Group| {
            Some(cells::mark(&group.device.name, palette.of(&group.device.name), &group.typical("seconds")?))
        };
        let marks: Vec<_> = case.sound().filter_map(mark).collect();
        let note = numbers::span(marks.iter().map(|mark| mark.value), numbers::duration).unwrap_or_default();
        Row { label: case.case.name.clone(), note, marks }
    });
    let heading = Heading::new("time", "Time for the whole work", subtitle(hint, analysis.cases.len()));
    let axis = Axis::logarithmic("Time, with transfers", Unit::Seconds);
    Rows { heading, axis, guides: Guides::default(), rows: rows.collect() }.draw()
}

fn every_time(analysis: &Analysis, palette: &Palette) -> Table {
    let numeric = ["Time", "A step", "Transfers", "Start-up", "Against textbook CPU", "Against baseline"];
    let mut table = Table::new("Every device's times", &["Case", "Device"], &numeric).grouped();
    let mut outliers = Vec::new();
    for case in &analysis.cases {
        for group in case.groups.iter().filter(|group| group.status() != Status::Skipped) {
            let paths: IndexSet<&str> = group.finished().map(|trial| trial.path.as_str()).collect();
            let device = cells::device(&group.device.name, palette).with(Vec::from_iter(paths).join(", "));
            table.push([cells::case(case.case), device].into_iter().chain(times(case, group)));
            let seeds: Vec<_> = group.outliers().iter().map(u64::to_string).collect();
            if !seeds.is_empty() {
                outliers.push(format!("{} in {} (seed {})", group.device.name, case.case.name, seeds.join(", ")));
            }
        }
    }
    table.notes.push("Times are medians over seeds. The baseline is the best tuned CPU, where one ran. Start-up under 1 ms is left out. Small print gives 95% intervals.".to_owned());
    table.notes.extend(cells::prefix_note(analysis));
    if !outliers.is_empty() {
        table.notes.push(format!("Outlying times, kept in every figure: {}.", outliers.join("; ")));
    }
    table.without_empty_columns()
}

/// A ratio is as well checked as its two devices are.
fn checks(analysis: &Analysis, palette: &Palette) -> Table {
    let mut table = Table::new("What was checked, on each side of every ratio", &["Device", "Compared"], &[]);
    let mut cases: IndexMap<_, Vec<&str>> = IndexMap::new();
    for group in analysis.groups().filter(|group| group.is_sound()) {
        cases.entry((&group.device.name, group.checked())).or_default().push(&group.case.name);
    }
    for ((device, checked), names) in &cases {
        let varies = cases.keys().filter(|(other, _)| other == device).count() > 1;
        let checked = checked.as_deref().unwrap_or("It passed its check. Results of format 1 do not say which");
        let cell =
            Cell::from(numbers::capitalised(checked)).with(if varies { names.join("; ") } else { String::new() });
        table.push([cells::device(device, palette), cell]);
    }
    table
}

fn times(case: &CaseTrials, group: &Group) -> Vec<Cell> {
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
        cells::optional(group.median("step_us"), |step| numbers::duration(step / 1e6)),
        cells::optional(
            transfers.filter(|&seconds| seconds > 0.0 && group.device.kind != Kind::Cpu),
            numbers::duration,
        ),
        cells::optional(group.median("setup_seconds").filter(|&seconds| seconds >= 1e-3), numbers::duration)
            .with(cells::compiling(group)),
        against(case.paper_baseline()),
        against(case.fair_baseline()),
    ]
}
