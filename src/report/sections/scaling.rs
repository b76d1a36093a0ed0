//! Devices that list their cards: what more cards gain, and what talking between them costs.

use super::{MOST_ROWS, cells, plots, spread, subtitle};
use crate::analysis::{Analysis, Group, case_label, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Plot, Row, Rows};
use crate::report::table::{Cell, Table};
use crate::store::COMMUNICATION;

const INTRODUCTION: &str = "Each of these devices runs the same code on one or more cards. Efficiency is the speed-up \
    over one card, divided by the number of cards.";
const SHARING: &str = "Replicas that share a card check the splitting and merging. They take turns on that card, \
    so their times say nothing of several cards, and they have no scaling figure.";

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let percent = |value: f64| numbers::percent(value / 100.0);
    let figures = ["Time", "Communicating", "Over one card", "Efficiency"];
    let mut table = Table::new("Scaling", &["Case", "Device", "Runs on"], &figures).grouped();
    for case in &analysis.cases {
        for (group, replicas) in case.sound().filter_map(|group| Some((group, group.replicas()?))) {
            let cards = if group.shares_a_card() {
                format!("{replicas} replicas sharing a card")
            } else {
                numbers::counted(replicas, "card")
            };
            let scaling = case.scaling(group);
            table.push([
                cells::case(case.case),
                cells::device(&group.device.name, palette),
                Cell::from(cards),
                cells::optional(group.median("seconds"), numbers::duration),
                cells::optional(group.communication_percent(), percent)
                    .with(group.median(COMMUNICATION).map(numbers::duration).unwrap_or_default()),
                scaling.map(|scaling| cells::ratio(&scaling.speedup.ratio)).unwrap_or_default(),
                scaling.map(|scaling| cells::estimate(&scaling.efficiency, percent)).unwrap_or_default(),
            ]);
        }
    }
    table.notes.extend(analysis.groups().any(Group::shares_a_card).then(|| SHARING.to_owned()));
    if analysis.cases.iter().all(|case| case.sound().all(|group| case.scaling(group).is_none())) {
        table
            .notes
            .push("Scaling was not measured. It needs a device on several cards beside one with `gpus = [0]`.".into());
    }
    let drawn = plots([plot(analysis, palette)])?;
    Ok([Block::Text(INTRODUCTION.into())]
        .into_iter()
        .chain(drawn)
        .chain([Block::Table(table.without_empty_columns())])
        .collect())
}

fn plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let rows = spread(&analysis.cases, MOST_ROWS).map(|case| {
        let scalings = case.sound().filter_map(|group| case.scaling(group));
        let marks = scalings.map(|scaling| {
            cells::mark(scaling.speedup.device, palette.of(scaling.speedup.device), &scaling.efficiency)
        });
        Row { label: case_label(&case.case.name), note: String::new(), marks: marks.collect() }
    });
    let heading = Heading::new(
        "scaling",
        "Scaling efficiency",
        subtitle("100% is as many times faster as cards", analysis.cases.len()),
    );
    let guides = Guides { reference: Some(100.0), band: None };
    Rows { heading, axis: Axis::linear("Efficiency (%)"), guides, rows: rows.collect() }.draw()
}
