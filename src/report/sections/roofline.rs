//! Each engine under the ceilings measured on its machine.

use super::{cells, illustrated};
use crate::analysis::{Analysis, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Lines, Plot, Series, Stroke, Unit};
use crate::report::table::{Cell, Table};
use crate::store::Ceiling;

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let numeric = ["Operations a byte", "GFLOP/s", "Ceiling (GFLOP/s)", "Share of it"];
    let mut table = Table::new("Every device against its ceiling", &["Case", "Device"], &numeric).grouped();
    for group in analysis.groups() {
        let Some(point) = group.roofline() else { continue };
        let figure = |value| Cell::from(numbers::significant(value, 3));
        let row = [
            cells::case(group.case),
            cells::device(&group.device.name, palette),
            figure(point.operations_per_byte),
            figure(point.gflops),
        ];
        let limit = point.attainable().map(|(most, bound)| {
            [figure(most).with(format!("set by {bound}")), numbers::percent(point.gflops / most).into()]
        });
        table.push(row.into_iter().chain(limit.into_iter().flatten()));
    }
    let introduction = "A line is a device's limit, which memory bandwidth sets on the left and arithmetic on the right. \
        A point far below it is waiting on something else, such as the latency of many small steps. \
        Operations are counted as the textbook does them, so an engine that saves some can pass its line.";
    let mut blocks = illustrated(vec![Block::Text(introduction.to_owned())], plot(analysis, palette))?;
    blocks.push(Block::Table(table.without_empty_columns()));
    Ok(blocks)
}

fn plot(analysis: &Analysis, palette: &Palette) -> Option<Result<Plot>> {
    let mut ceilings: Vec<(&str, Ceiling)> = Vec::new();
    let mut series = Vec::new();
    for device in &analysis.experiment.devices {
        let points: Vec<_> =
            analysis.groups().filter(|group| group.device == device).filter_map(|group| group.roofline()).collect();
        if let Some(ceiling) = points.iter().find_map(|point| point.ceiling) {
            // Two engines on the same hardware share one line, in the later one's colour.
            ceilings.retain(|&(_, other)| other != ceiling);
            ceilings.push((&device.name, ceiling));
        }
        let points = points.iter().map(|point| (point.operations_per_byte, point.gflops).into()).collect();
        series.push(Series {
            name: device.name.clone(),
            style: palette.of(&device.name),
            stroke: Stroke::PointsOnly,
            points,
        });
    }
    let ridge = |ceiling: &Ceiling| ceiling.gflops / ceiling.gigabytes_per_second;
    let intensities = || {
        series
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| point.x)
            .chain(ceilings.iter().map(|(_, ceiling)| ridge(ceiling)))
    };
    let (left, right) = (intensities().reduce(f64::min)? / 3.0, intensities().reduce(f64::max)? * 2.0);
    let roofs = ceilings.iter().map(|&(device, ceiling)| {
        let corners =
            [(left, left * ceiling.gigabytes_per_second), (ridge(&ceiling), ceiling.gflops), (right, ceiling.gflops)];
        Series {
            name: device.to_owned(),
            style: palette.of(device),
            stroke: Stroke::Limit,
            points: corners.map(Into::into).into(),
        }
    });
    let subtitle = if ceilings.is_empty() {
        "No ceilings were measured"
    } else {
        "A point for each case; lines are measured ceilings"
    };
    Lines {
        heading: Heading::new("roofline", "Roofline", subtitle),
        x: Axis::logarithmic("Operations for each byte of memory traffic", Unit::Plain),
        y: Axis::logarithmic("GFLOP/s", Unit::Plain),
        guides: Guides::default(),
        series: roofs.chain(series).collect(),
    }
    .draw()
}
