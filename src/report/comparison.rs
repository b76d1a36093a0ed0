//! What `repro compare` prints.

use super::sections::ratio;
use super::table::{Cell, Table, one_line};
use crate::analysis::{Analysis, Change, Direction, changes, count_comparisons, numbers};
use crate::error::{Error, Result};
use crate::store::Results;

pub struct Comparison {
    pub text: String,
    /// Something is slower, or has begun to fail.
    pub any_worse: bool,
}

/// Experiments are matched by name, unless each side has only one.
pub fn comparison(old: &[Results], new: &[Results]) -> Result<Comparison> {
    let pairs: Vec<(&Results, &Results)> = match (old, new) {
        ([old], [new]) => vec![(old, new)],
        _ => new.iter().filter_map(|new| Some((old.iter().find(|old| old.name == new.name)?, new))).collect(),
    };
    let mut text = String::new();
    let mut directions = Vec::new();
    let (mut any_in_common, mut any_broke) = (false, false);
    let analyses: Vec<_> = pairs.iter().map(|(old, new)| (Analysis::new(old), Analysis::new(new))).collect();
    let comparisons = analyses.iter().map(|(before, after)| count_comparisons(before, after)).sum();
    for (before, after) in &analyses {
        any_in_common |= after.groups().any(|group| before.counterpart(group).is_some());
        let changes = changes(before, after, comparisons);
        any_broke |= changes.iter().any(|change| change.broke);
        directions.extend(changes.iter().map(|change| change.direction));
        text += &format!("{}\n{}\n", one_line(&after.results.name), change_table(&changes).plain());
    }
    if !any_in_common {
        let remedy = "compare two runs of the same experiment";
        return Err(Error::Input(format!("the two folders have no experiment, case and device in common; {remedy}")));
    }
    for (side, experiments) in [("old", old), ("new", new)] {
        let is_paired =
            |results: &&Results| pairs.iter().any(|pair| pair.0.name == results.name || pair.1.name == results.name);
        for alone in experiments.iter().filter(|results| !is_paired(results)) {
            text += &format!("{} is only in the {side} run.\n", one_line(&alone.name));
        }
    }
    if comparisons > 1 {
        text += &format!("The intervals are widened so that all {comparisons} hold together 95 times in 100.\n");
    }
    let count = |direction| directions.iter().filter(|&&other| other == direction).count();
    let (faster, slower) = (count(Direction::Faster), count(Direction::Slower));
    let counts = [(faster, "faster"), (slower, "slower"), (directions.len() - faster - slower, "unclear")];
    let counts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    text += &format!("{}.\n", counts.join(", "));
    Ok(Comparison { text, any_worse: slower > 0 || any_broke })
}

fn change_table(changes: &[Change]) -> Table {
    let mut table = Table::new("", &["case", "device"], &["old", "new", "speed-up (95%)", "verdict"]);
    table.columns[5].numeric = false;
    for change in changes {
        let time = |seconds: Option<f64>| seconds.map(numbers::duration).unwrap_or_default().into();
        let verdict = match change.direction {
            Direction::Faster => "faster".into(),
            Direction::Slower => "slower".into(),
            Direction::Unclear(reason) => Cell::from("unclear").with(reason),
        };
        let speedup = change.speedup.as_ref().map(ratio).unwrap_or_default();
        table.push([
            change.case.into(),
            change.device.into(),
            time(change.old_seconds),
            time(change.new_seconds),
            speedup,
            verdict,
        ]);
    }
    table
}
