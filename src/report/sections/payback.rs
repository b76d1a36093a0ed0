//! The work that repays the GPU's start-up.

use super::cells;
use crate::analysis::{Analysis, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::table::{Cell, Table};

pub fn section(analysis: &Analysis, _: &Palette) -> Result<Vec<Block>> {
    let numeric = ["Start-up", "Fair ratio once started", "Repaid after"];
    let mut table = Table::new("The work that repays start-up", &["Case"], &numeric);
    for case in &analysis.cases {
        let Some(payback) = case.payback() else { continue };
        let repaid = match payback.trials().zip(payback.steps()) {
            Some((trials, steps)) => {
                Cell::from(format!("{} {}", numbers::roughly(steps), if steps == 1.0 { "step" } else { "steps" }))
                    .with(format!("{}× this case's work", numbers::trimmed(trials, 2)))
                    .with(format!("{} on the CPU", numbers::duration(trials * payback.fair.baseline_seconds)))
            }
            None => Cell::from("never").with("the CPU is faster"),
        };
        let compiling = case.on(payback.fair.device).map(cells::compiling).unwrap_or_default();
        let start_up = Cell::from(numbers::duration(payback.start_up_seconds)).with(compiling);
        table.push([cells::case(case.case), start_up, cells::speedup(&payback.fair), repaid]);
    }
    let introduction = "Before its first step the GPU needs a context and compiled kernels. \
        Until it has made up that time, the best tuned CPU is ahead.";
    Ok(vec![Block::Text(introduction.to_owned()), Block::Table(table)])
}
