//! The speed-up, one cause at a time.

use std::collections::BTreeSet;

use super::{cells, plots, spread};
use crate::analysis::{Analysis, Cause, Rung, case_label, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::plot::{Axis, Guides, Heading, Mark, Plot, Row, Rows, Unit};
use crate::report::table::Table;
use crate::store::Case;

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let ladders: Vec<_> =
        analysis.cases.iter().map(|case| (case.case, case.ladder())).filter(|(_, rungs)| !rungs.is_empty()).collect();
    let causes: BTreeSet<Cause> = ladders.iter().flat_map(|(_, rungs)| rungs).map(|rung| rung.cause).collect();
    let headings: Vec<_> = causes.iter().map(|cause| cause.label()).collect();
    let mut table = Table::new("One change at a time", &["Case"], &headings);
    for (case, rungs) in &ladders {
        let factor =
            |cause: &Cause| rungs.iter().find(|rung| rung.cause == *cause).map(|rung| cells::speedup(&rung.speedup));
        table.push(
            [case_label(&case.name).into()]
                .into_iter()
                .chain(causes.iter().map(|cause| factor(cause).unwrap_or_default())),
        );
    }
    if ladders.iter().any(|(_, rungs)| rungs.len() < causes.len()) {
        table
            .notes
            .push("A cell is empty where its device did not run, or where more threads were no faster.".to_owned());
    }
    table.notes.extend(cells::scaled_note(analysis));
    let meanings: Vec<_> = causes.iter().map(|&cause| meaning(cause)).collect();
    let introduction = format!(
        "Start from the plainest CPU program and change one thing at a time: {}. The factors multiply, and one below 1× is a cost.",
        meanings.join("; ")
    );
    let drawn = spread(&ladders, 2).map(|(case, rungs)| plot(case, rungs, palette));
    let introduction = Block::Text(introduction);
    Ok([introduction].into_iter().chain(plots(drawn)?).chain([Block::Table(table)]).collect())
}

fn meaning(cause: Cause) -> &'static str {
    match cause {
        Cause::Vectorising => "vectorise and tune it",
        Cause::VectorisingAndThreads => "tune it and give it threads",
        Cause::Threads => "give it threads",
        Cause::Device => "move to the plainest GPU program",
        Cause::GpuTuning => "tune that",
        Cause::Transfers => "count the copies to and from the card",
        Cause::StartUp => "count the context and compilation",
    }
}

fn plot(case: &Case, rungs: &[Rung], palette: &Palette) -> Option<Result<Plot>> {
    let mark = |device: &str, value, from| Mark {
        series: String::new(),
        style: palette.of(device),
        value,
        interval: None,
        from,
    };
    let first = rungs.first()?.speedup;
    let start = Row {
        label: format!("Start: {}", first.baseline),
        note: numbers::duration(first.baseline_seconds),
        marks: vec![mark(first.baseline, first.baseline_seconds, None)],
    };
    let steps = rungs.iter().map(|Rung { cause, speedup }| Row {
        label: format!("{}: {}", cause.label(), speedup.device),
        note: format!("{}, to {}", numbers::ratio(speedup.ratio.value), numbers::duration(speedup.device_seconds)),
        marks: vec![mark(speedup.device, speedup.device_seconds, Some(speedup.baseline_seconds))],
    });
    let whole = format!(
        "{}: {} in all",
        case_label(&case.name),
        numbers::ratio(rungs.iter().map(|rung| rung.speedup.ratio.value).product())
    );
    let heading = Heading::new(format!("ladder.{}", case.name), whole, &case.summary);
    let rows = [start].into_iter().chain(steps).collect();
    Rows { heading, axis: Axis::logarithmic("Time after each change", Unit::Seconds), guides: Guides::default(), rows }
        .draw()
}
