//! One experiment's part of the page. Each module makes a section, or nothing if it has nothing to say.

mod cells;
mod claims;
mod curves;
mod figures;
mod ladder;
mod machine;
mod notes;
mod payback;
mod roofline;
mod scaling;
mod scores;
mod speed;
mod sweeps;

pub use cells::{ratio, scaled_note, step_name};
pub use payback::remark as start_up_remark;

use std::collections::HashSet;

use super::finding::Finding;
use super::page::{Block, Chapter, Section};
use super::palette::Palette;
use super::plot::Plot;
use super::{charts, notices};
use crate::analysis::{Analysis, numbers};
use crate::error::Result;
use crate::store::{Status, Trial};

/// A large sweep would make hundreds of plots, or one plot metres long. The tables hold every case.
const MOST_PLOTS: usize = 12;
pub const MOST_ROWS: usize = 24;

type Maker = fn(&Analysis, &Palette) -> Result<Vec<Block>>;

const SECTIONS: [(&str, Maker); 13] = [
    ("The claims, case by case", claims::section),
    ("Times and checks", speed::section),
    ("Notes on the data", notes::section),
    ("Pictures and figures", figures::section),
    ("What the speed-up is made of", ladder::section),
    ("Several cards", scaling::section),
    ("Sweeps", sweeps::section),
    ("Start-up", payback::section),
    ("Scores", scores::scores),
    ("Learning curves", curves::section),
    ("Measures", scores::measures),
    ("Roofline", roofline::section),
    ("Machine and command", machine::section),
];

pub fn chapter(analysis: &Analysis, palette: &Palette) -> Result<Chapter> {
    let mut sections = Vec::new();
    for (title, make) in SECTIONS {
        let blocks: Vec<_> = make(analysis, palette)?.into_iter().filter(|block| !block.is_empty()).collect();
        // An introduction to nothing is left out.
        if blocks.iter().any(|block| !matches!(block, Block::Text(_))) {
            sections.push(Section { title, blocks });
        }
    }
    let finding = Finding::new(analysis);
    Ok(Chapter {
        speed_up: charts::cases(analysis, &finding, palette).transpose()?,
        score_difference: scores::difference_plot(analysis, palette).transpose()?,
        finding,
        scope: scope(analysis),
        scoreboard: claims::scoreboard(analysis),
        start_up: payback::remark(analysis),
        assumptions: analysis.experiment.assumptions.clone(),
        notes: notes::shared(analysis),
        notices: notices::notices(analysis),
        sections,
    })
}

/// `126 trials ran and 168 were skipped: 7 cases on 3 devices with 6 seeds.`
fn scope(analysis: &Analysis) -> String {
    let (run, skipped): (Vec<_>, Vec<_>) =
        analysis.results.trials.iter().partition(|trial| trial.status != Status::Skipped);
    let distinct = |noun, key: fn(&Trial) -> String| {
        numbers::counted(HashSet::<String>::from_iter(run.iter().map(|trial| key(trial))).len(), noun)
    };
    format!(
        "{} ran{}: {} on {} with {}.",
        numbers::counted(run.len(), "trial"),
        if skipped.is_empty() { String::new() } else { format!(" and {} were skipped", skipped.len()) },
        distinct("case", |trial| trial.case.clone()),
        distinct("device", |trial| trial.device.clone()),
        distinct("seed", |trial| trial.seed.to_string()),
    )
}

/// The plots that had something to show, and a note if there are more than a section takes.
fn plots(drawn: impl IntoIterator<Item = Option<Result<Plot>>>) -> Result<Vec<Block>> {
    let mut drawn = drawn.into_iter().flatten();
    let shown = drawn.by_ref().take(MOST_PLOTS).collect::<Result<_>>()?;
    let note = drawn
        .next()
        .map(|_| format!("Only the first {MOST_PLOTS} plots are drawn. The tables and summary.csv have every case."));
    Ok([Block::Plots(shown)].into_iter().chain(note.map(Block::Text)).collect())
}

/// A sentence to add, if only `most` of the cases are plotted.
fn cases_plotted(cases: usize, most: usize) -> String {
    if cases > most { format!(" The plots are of {most} of the {cases} cases, evenly spaced.") } else { String::new() }
}

/// The words beside their plot, or alone if it had nothing to show.
fn illustrated(mut words: Vec<Block>, plot: Option<Result<Plot>>) -> Result<Vec<Block>> {
    words.retain(|block| !block.is_empty());
    Ok(match plot.transpose()? {
        Some(plot) => vec![Block::Illustrated(words, plot)],
        None => words,
    })
}

/// Evenly spaced items, the first and last among them.
pub fn spread<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = items.len().min(most);
    (0..count).map(move |at| &items[at * (items.len() - 1) / (count - 1).max(1)])
}

/// A subtitle, which owns up if the plot leaves cases out.
fn subtitle(text: &str, cases: usize) -> String {
    if cases > MOST_ROWS { format!("{MOST_ROWS} of {cases} cases. {text}") } else { text.to_owned() }
}
