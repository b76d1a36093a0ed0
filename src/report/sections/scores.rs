//! The workload's scores beside the spread of the seeds, its further measures, and the GPU's readings.

use super::{MOST_ROWS, cells, claims, plots, spread, subtitle, sweeps};
use crate::analysis::{Analysis, CaseTrials, Estimate, Group, Metric, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::{Palette, Style};
use crate::report::plot::{Axis, Guides, Heading, Mark, Plot, Row, Rows};
use crate::report::table::{Cell, Table};
use crate::store::Quantity;

/// With more sweeps than this, one plot of all cases says more than a plot for each.
const MOST_SWEEPS: usize = 2;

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
        table.push([cells::case(case.case), cells::device(&group.device.name, palette)].into_iter().chain(values));
    }
    if analysis.groups().any(|group| group.prefix().is_some()) {
        table.notes.push("A device that was timed on part of the work has no score.".to_owned());
    }
    let introduction = "Devices given the same seed start alike and see the same data in the same order, so they differ only by rounding. \
        That is all that a paired difference measures. Beside it stands how far apart two runs with different seeds typically fall: \
        a published gain of that size may be luck.";
    let drawn = [delta_plot(analysis, palette, first)]
        .into_iter()
        .chain(scores.iter().flat_map(|score| quantity_plots(analysis, palette, score)));
    Ok(vec![Block::Text(introduction.to_owned()), plots(drawn)?, Block::Table(table.without_empty_columns())])
}

pub fn measures(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let measures = &analysis.experiment.measures;
    let headings: Vec<&str> = measures.iter().map(|measure| measure.label.as_str()).collect();
    let mut table = Table::new("Every device's measures", &["Case", "Device"], &headings).grouped();
    for (case, group) in having(analysis, measures) {
        let values = measures.iter().map(|measure| value(group, &measure.column));
        table.push([cells::case(case.case), cells::device(&group.device.name, palette)].into_iter().chain(values));
    }
    let drawn = measures.iter().flat_map(|measure| quantity_plots(analysis, palette, measure));
    Ok(vec![plots(drawn)?, Block::Table(table.without_empty_columns())])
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
    match cells::typical(group, column) {
        // Such as the time to an accuracy that some seeds never reached.
        Some(typical) if seeds < all_seeds => {
            Cell::from(numbers::score(typical.value)).with(format!("in {seeds} of {all_seeds} seeds"))
        }
        Some(typical) => cells::estimate(&typical, numbers::score),
        None if seeds > 0 => "not a number".into(),
        None => Cell::default(),
    }
}

fn delta(case: &CaseTrials, group: &Group, score: &Quantity) -> Option<Estimate> {
    let baseline = case.score_baseline(&score.column).filter(|baseline| baseline.device != group.device)?;
    group.delta_from(baseline, &score.column)
}

fn delta_plot(analysis: &Analysis, palette: &Palette, score: &Quantity) -> Option<Result<Plot>> {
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
        Some(Row { label: format!("{}, against {}", case.case.name, baseline.device.name), note, marks })
    });
    let metric = Metric::Delta(score.clone());
    let claimed = analysis.claims.iter().find(|judged| judged.metric == metric && judged.measured_cases > 0);
    let guides = claimed.map_or(Guides { reference: Some(0.0), band: None }, claims::guides);
    let heading = Heading::new(
        "accuracy-delta",
        "Another device, or another seed",
        subtitle("What each does to the score", analysis.cases.len()),
    );
    Rows { heading, axis: Axis::linear(&metric.label()), guides, rows: rows.collect() }.draw()
}

fn quantity_plots(analysis: &Analysis, palette: &Palette, quantity: &Quantity) -> Vec<Option<Result<Plot>>> {
    let Quantity { column, label, higher_is_better } = quantity;
    let axis = Axis::suiting(label, analysis.groups().filter_map(|group| group.median(column)));
    let sweeps = analysis.sweeps();
    if (1..=MOST_SWEEPS).contains(&sweeps.len()) {
        return sweeps
            .iter()
            .map(|sweep| sweeps::by_device(sweep, analysis, palette, column, label, axis.clone()))
            .collect();
    }
    let rows = spread(&analysis.cases, MOST_ROWS).map(|case| {
        let mark = |group: &Group| {
            Some(cells::mark(&group.device.name, palette.of(&group.device.name), &cells::typical(group, column)?))
        };
        let marks: Vec<Mark> = case.sound().filter_map(mark).collect();
        let note = numbers::span(marks.iter().map(|mark| mark.value), numbers::score).unwrap_or_default();
        Row { label: case.case.name.clone(), note, marks }
    });
    let better = if *higher_is_better { "Higher is better" } else { "Lower is better" };
    let heading = Heading::new(format!("by-case.{column}"), label, subtitle(better, analysis.cases.len()));
    vec![Rows { heading, axis, guides: Guides::default(), rows: rows.collect() }.draw()]
}
