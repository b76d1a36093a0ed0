//! The workload's scores beside the spread of the seeds, and its further measures.

use indexmap::IndexSet;

use super::{MOST_ROWS, cells, claims, plots, spread, subtitle, sweeps};
use crate::analysis::{Analysis, CaseTrials, Estimate, Group, Metric, Sweep, case_label, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::{Palette, Style};
use crate::report::plot::{Axis, Guides, Heading, Mark, Plot, Row, Rows};
use crate::report::table::{Cell, Table};
use crate::store::Quantity;

/// More measures than this would not fit across a page.
const MOST_COLUMNS: usize = 4;

pub fn scores(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let scores = &analysis.experiment.scores;
    let Some(first) = scores.first() else { return Ok(Vec::new()) };
    let mut headings: Vec<&str> = scores.iter().map(|score| score.label.as_str()).collect();
    headings.splice(1..1, ["Paired difference", "Two seeds differ by"]);
    let mut table = Table::new("Every device's scores", &["Case", "Device"], &headings).grouped();
    for (case, group) in having(analysis, scores) {
        let mut values: Vec<Cell> = scores.iter().map(|score| value(group, &score.column)).collect();
        let difference = delta(case, group, first).map(|delta| cells::estimate(&delta, numbers::delta));
        let is_baseline = case.score_baseline(&first.column).is_some_and(|baseline| baseline.device == group.device);
        let difference = difference.unwrap_or_else(|| Cell::default().with(if is_baseline { "baseline" } else { "" }));
        values.splice(
            1..1,
            [difference, cells::optional(group.seed_spread(&first.column), |gap| numbers::trimmed(gap, 2))],
        );
        let endings: IndexSet<&str> =
            group.finished().map(|trial| trial.reason.as_str()).filter(|why| !why.is_empty()).collect();
        let device = endings.into_iter().fold(cells::device(&group.device.name, palette), Cell::with);
        table.push([cells::case(case.case), device].into_iter().chain(values));
    }
    if analysis.groups().any(|group| group.prefix().is_some()) {
        table.notes.push("A device that was timed on part of the work has no score.".to_owned());
    }
    if let Some(sentence) = constant(analysis, scores) {
        return Ok(vec![Block::Text(sentence), Block::Table(table.without_empty_columns())]);
    }
    let introduction = "Devices given the same seed start alike and see the same data in the same order, so they differ only by rounding. \
        That is all that a paired difference measures. Beside it stands how far apart two runs with different seeds typically fall: \
        a published gain of that size may be luck.";
    let drawn = [quantity_plot(analysis, palette, first)];
    let table = Block::Table(table.without_empty_columns());
    Ok([Block::Text(introduction.to_owned())].into_iter().chain(plots(drawn)?).chain([table]).collect())
}

pub fn measures(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let all = &analysis.experiment.measures;
    let is_claimed = |measure| analysis.claims.iter().any(|judged| judged.metric.quantity() == Some(measure));
    let claimed = all.iter().filter(|&measure| is_claimed(measure));
    let mut blocks = plots(claimed.map(|measure| quantity_plot(analysis, palette, measure)))?;
    for (part, measures) in all.chunks(MOST_COLUMNS).enumerate() {
        let headings: Vec<&str> = measures.iter().map(|measure| measure.label.trim_end_matches(" (bytes)")).collect();
        let title = if part == 0 { "Every device's measures" } else { "Every device's measures, continued" };
        let mut table = Table::new(title, &["Case", "Device"], &headings).grouped();
        for (case, group) in having(analysis, measures) {
            let values = measures.iter().map(|measure| value(group, &measure.column));
            table.push([cells::case(case.case), cells::device(&group.device.name, palette)].into_iter().chain(values));
        }
        blocks.push(Block::Table(table.without_empty_columns()));
    }
    Ok(blocks)
}

/// The one value of an experiment whose score depends on nothing, so that its plots would be bare.
fn constant(analysis: &Analysis, scores: &[Quantity]) -> Option<String> {
    let [score] = scores else { return None };
    let values: Vec<f64> = analysis.groups().flat_map(|group| group.values(&score.column)).collect();
    let [first, _, ..] = values[..] else { return None };
    (values.iter().all(|&value| value == first)).then(|| {
        format!("{} is {} in every case, on every device and with every seed.", score.label, numbers::score(first))
    })
}

/// The sound groups that have any of the quantities.
fn having<'r, 'a>(
    analysis: &'r Analysis<'a>,
    quantities: &[Quantity],
) -> impl Iterator<Item = (&'r CaseTrials<'a>, &'r Group<'a>)> {
    let groups = analysis.cases.iter().flat_map(|case| case.sound().map(move |group| (case, group)));
    groups.filter(|(_, group)| quantities.iter().any(|quantity| !group.values(&quantity.column).is_empty()))
}

fn value(group: &Group, column: &str) -> Cell {
    let (seeds, all_seeds) = (group.values(column).len(), group.finished().count());
    let show = if column.ends_with("_bytes") { numbers::bytes } else { numbers::score };
    match group.typical(column) {
        // Such as the time to an accuracy that some seeds never reached.
        Some(typical) if seeds < all_seeds => {
            Cell::from(show(typical.value)).with(format!("in {seeds} of {all_seeds} seeds"))
        }
        Some(typical) => cells::estimate(&typical, show),
        None if seeds > 0 => "not a number".into(),
        None => Cell::default(),
    }
}

fn delta(case: &CaseTrials, group: &Group, score: &Quantity) -> Option<Estimate> {
    let baseline = case.score_baseline(&score.column).filter(|baseline| baseline.device != group.device)?;
    group.delta_from(baseline, &score.column)
}

/// What another device does to the first score, beside what another seed does.
pub fn difference_plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let scores = &analysis.experiment.scores;
    let score = scores.first().filter(|_| constant(analysis, scores).is_none())?;
    let rows = spread(&analysis.cases, MOST_ROWS).filter_map(|case| {
        let mark = |group: &Group| {
            Some(cells::mark(&group.device.name, palette.of(&group.device.name), &delta(case, group, score)?))
        };
        let mut marks: Vec<Mark> = case.sound().filter_map(mark).collect();
        let baseline = case.score_baseline(&score.column).filter(|_| !marks.is_empty())?;
        let gap = baseline.seed_spread(&score.column);
        let seeds = |gap: f64| Mark {
            series: "another seed".to_owned(),
            style: Style::RANGE,
            value: gap,
            interval: None,
            from: Some(-gap),
        };
        marks.extend(gap.map(seeds));
        let note = gap.map(|gap| format!("seeds differ by {}", numbers::trimmed(gap, 2))).unwrap_or_default();
        Some(Row { label: format!("{}, against {}", case_label(&case.case.name), baseline.device.name), note, marks })
    });
    let metric = Metric::Delta(score.clone());
    let claimed = analysis.claims.iter().find(|judged| judged.metric == metric && !judged.measured.is_empty());
    let guides = claimed.map_or(Guides { reference: Some(0.0), band: None }, claims::guides);
    let heading = Heading::new(
        "accuracy-delta",
        "Does the device change the score?",
        subtitle("Beside what another seed does to it", analysis.cases.len()),
    );
    Rows { heading, axis: Axis::linear(&metric.label()), guides, rows: rows.collect() }.draw()
}

/// Lines over the swept value if the experiment is mostly one sweep, or else a row for each case.
fn quantity_plot(analysis: &Analysis, palette: &Palette, quantity: &Quantity) -> Option<Result<Plot>> {
    match &analysis.sweeps()[..] {
        [only] if 2 * only.points.len() > analysis.cases.len() => by_swept_value(only, analysis, palette, quantity),
        _ => by_case(analysis, palette, quantity),
    }
}

fn axis(analysis: &Analysis, quantity: &Quantity) -> Axis {
    Axis::suiting(&quantity.label, analysis.groups().filter_map(|group| group.median(&quantity.column)))
}

fn by_swept_value(sweep: &Sweep, analysis: &Analysis, palette: &Palette, quantity: &Quantity) -> Option<Result<Plot>> {
    sweeps::by_device(sweep, analysis, palette, &quantity.column, &quantity.label, axis(analysis, quantity))
}

fn by_case(analysis: &Analysis, palette: &Palette, quantity: &Quantity) -> Option<Result<Plot>> {
    let Quantity { column, label, higher_is_better } = quantity;
    let rows = spread(&analysis.cases, MOST_ROWS).map(|case| {
        let mark = |group: &Group| {
            Some(cells::mark(&group.device.name, palette.of(&group.device.name), &group.typical(column)?))
        };
        let marks: Vec<Mark> = case.sound().filter_map(mark).collect();
        let note = numbers::span(marks.iter().map(|mark| mark.value), numbers::score).unwrap_or_default();
        Row { label: case_label(&case.case.name), note, marks }
    });
    let better = if *higher_is_better { "Higher is better" } else { "Lower is better" };
    let heading = Heading::new(format!("by-case.{column}"), label, subtitle(better, analysis.cases.len()));
    Rows { heading, axis: axis(analysis, quantity), guides: Guides::default(), rows: rows.collect() }.draw()
}
