//! Cells and marks that several sections use.

use crate::analysis::{Analysis, Estimate, Speedup, numbers};
use crate::report::palette::{Palette, Style};
use crate::report::plot::{Mark, Point};
use crate::report::table::Cell;
use crate::store::Case;

pub fn case(case: &Case) -> Cell {
    Cell::from(&case.name).with(&case.summary)
}

pub fn device(name: &str, palette: &Palette) -> Cell {
    Cell { device: palette.get(name), ..name.into() }
}

pub fn estimate(estimate: &Estimate, show: impl Fn(f64) -> String) -> Cell {
    let is_exact = estimate.interval.is_some_and(|(low, high)| low == high);
    Cell::from(show(estimate.value)).with(if is_exact { String::new() } else { numbers::interval(estimate, show) })
}

pub fn ratio(estimate: &Estimate) -> Cell {
    Cell::from(numbers::ratio(estimate.value))
        .with(numbers::interval(estimate, |end| numbers::ratio(end).replace('×', "")))
}

/// A ratio with its interval and the two times behind it.
pub fn speedup(speedup: &Speedup) -> Cell {
    ratio(&speedup.ratio).with(speedup.times())
}

pub fn optional(value: Option<f64>, show: impl Fn(f64) -> String) -> Cell {
    value.map(show).unwrap_or_default().into()
}

pub fn prefix_note(analysis: &Analysis) -> Option<String> {
    let note = "† Timed on the first part of the work and scaled up to all of it, with transfers counted once.";
    analysis.groups().any(|group| group.prefix().is_some()).then(|| note.to_owned())
}

pub fn mark(series: &str, style: Style, estimate: &Estimate) -> Mark {
    Mark { series: series.to_owned(), style, value: estimate.value, interval: estimate.interval, from: None }
}

pub fn point(x: f64, estimate: &Estimate) -> Point {
    Point { x, y: estimate.value, interval: estimate.interval }
}
