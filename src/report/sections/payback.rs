//! The work that repays the GPU's start-up.

use super::cells;
use crate::analysis::{Analysis, CaseTrials, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::table::{Cell, Table};

pub fn section(analysis: &Analysis, _: &Palette) -> Result<Vec<Block>> {
    let numeric = ["Start-up", "Repaid after"];
    let mut table = Table::new("The work that repays start-up", &["Case"], &numeric);
    for case in &analysis.cases {
        let Some(payback) = case.payback() else { continue };
        let repaid = match payback.trials() {
            Some(trials) => Cell::from(format!("{}× this case's work", numbers::trimmed(trials, 2)))
                .with(format!("{} on the CPU", numbers::duration(trials * payback.fair.baseline_seconds)))
                .with(batches(analysis, payback.steps()).unwrap_or_default()),
            None => Cell::from("never").with("the CPU is faster"),
        };
        let compiling = case.on(payback.fair.device).map(cells::compiling).unwrap_or_default();
        let start_up = Cell::from(numbers::duration(payback.start_up_seconds)).with(compiling);
        table.push([cells::case(case.case), start_up, repaid]);
    }
    let introduction = "Before it can begin, the GPU needs a context and compiled kernels. \
        Until it has made up that time, the best tuned CPU is ahead.";
    Ok(vec![Block::Text(introduction.to_owned()), Block::Table(table)])
}

fn batches(analysis: &Analysis, steps: Option<f64>) -> Option<String> {
    let noun = cells::step_name(analysis)?.split(' ').next_back()?;
    Some(format!("by {noun} {}", numbers::roughly(steps?)))
}

/// A sentence, if the work is too short to repay start-up.
pub fn remark(analysis: &Analysis) -> Option<String> {
    let paybacks: Vec<_> = analysis.cases.iter().filter_map(CaseTrials::payback).collect();
    let too_short = paybacks.iter().filter(|payback| payback.trials().is_some_and(|trials| trials > 1.0));
    let start_up = numbers::span(too_short.clone().map(|payback| payback.start_up_seconds), numbers::duration)?;
    let cases = match too_short.count() {
        count if count == paybacks.len() => String::new(),
        count => format!(" in {count} of {} cases", paybacks.len()),
    };
    Some(format!(
        "The ratios leave out the GPU's start-up of {start_up}. With it, the work is too short for the GPU to win{cases}."
    ))
}
