//! Cells and marks that several sections use.

use crate::analysis::{Analysis, Estimate, Group, Speedup, case_label, numbers};
use crate::report::palette::{Palette, Style};
use crate::report::plot::{Mark, Point};
use crate::report::table::Cell;
use crate::store::{COMPILE_SECONDS, Case, KERNELS_CACHED};
use crate::workloads;

pub fn case(case: &Case) -> Cell {
    Cell::from(case_label(&case.name)).with(&case.summary)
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

/// The part of a start-up that is compiling, and whether it was done in that run. Empty if there is none on record.
pub fn compiling(group: &Group) -> String {
    let Some(seconds) = group.median(COMPILE_SECONDS).filter(|&seconds| seconds > 0.0) else { return String::new() };
    let when = match group.values(KERNELS_CACHED).contains(&1.0) {
        true => "kernels cached, so as first timed",
        false => "no kernel cached",
    };
    format!("{} compiling; {when}", numbers::duration(seconds))
}

pub fn scaled_note(analysis: &Analysis) -> Option<String> {
    let note = "† Timed on the first part of the work and scaled up to all of it.";
    analysis.groups().any(|group| group.prefix().is_some()).then(|| note.to_owned())
}

pub fn step_name(analysis: &Analysis) -> Option<&'static str> {
    let (_, create) = workloads::ALL.iter().find(|(name, _)| *name == analysis.experiment.workload)?;
    create().step_name()
}

pub fn mark(series: &str, style: Style, estimate: &Estimate) -> Mark {
    Mark { series: series.to_owned(), style, value: estimate.value, interval: estimate.interval, from: None }
}

pub fn point(x: f64, estimate: &Estimate) -> Point {
    Point { x, y: estimate.value, interval: estimate.interval }
}
