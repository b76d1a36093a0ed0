//! What the workload noted of each case, such as which of a table's columns it took.

use indexmap::IndexSet;

use super::cells;
use crate::analysis::{Analysis, numbers};
use crate::error::Result;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::table::Table;

fn sentences<'a>(notes: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(notes.into_iter().map(|note| numbers::capitalised(note.trim_end_matches('.')) + ".")).join(" ")
}

fn of_every_case<'a>(analysis: &Analysis<'a>) -> IndexSet<&'a String> {
    let notes = analysis.cases.iter().take(1).flat_map(|trials| &trials.case.notes);
    notes.filter(|note| analysis.cases.iter().all(|trials| trials.case.notes.contains(note))).collect()
}

/// These open the experiment's details, and its section has the rest.
pub fn shared(analysis: &Analysis) -> String {
    sentences(of_every_case(analysis))
}

pub fn section(analysis: &Analysis, _: &Palette) -> Result<Vec<Block>> {
    let (mut table, shared) = (Table::new("Each case's own", &["Case", "Notes"], &[]), of_every_case(analysis));
    for case in analysis.cases.iter().map(|trials| trials.case) {
        let own = sentences(case.notes.iter().filter(|note| !shared.contains(note)));
        if !own.is_empty() {
            table.push([cells::case(case), own.into()]);
        }
    }
    Ok(vec![Block::Table(table)])
}
