//! One experiment's part of the page. Each module makes a section, or nothing if it has nothing to say.

mod cells;
mod claims;
mod curves;
mod figures;
mod ladder;
mod machine;
mod opening;
mod payback;
mod roofline;
mod scaling;
mod scores;
mod speed;
mod sweeps;

pub use cells::{prefix_note, ratio};
pub use opening::{findings, notices, title};

use super::page::{Block, Chapter, Section};
use super::palette::Palette;
use super::plot::Plot;
use crate::analysis::Analysis;
use crate::error::Result;

/// A large sweep would make hundreds of plots, or one plot metres long. The tables hold every case.
const MOST_PLOTS: usize = 12;
const MOST_ROWS: usize = 24;

type Maker = fn(&Analysis, &Palette) -> Result<Vec<Block>>;

const SECTIONS: [(&str, Maker); 12] = [
    ("Claims", claims::section),
    ("Speed", speed::section),
    ("What the speed-up is made of", ladder::section),
    ("Several cards", scaling::section),
    ("Sweeps", sweeps::section),
    ("Start-up", payback::section),
    ("Scores", scores::scores),
    ("Learning curves", curves::section),
    ("Measures", scores::measures),
    ("A closer look", figures::section),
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
    Ok(Chapter {
        title: title(analysis.results).to_owned(),
        scope: opening::scope(analysis),
        scoreboard: claims::scoreboard(analysis),
        headlines: opening::headlines(analysis),
        finding: findings(analysis).join(" "),
        assumptions: analysis.experiment.assumptions.clone(),
        notices: notices(analysis),
        sections,
    })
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
fn spread<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    let count = items.len().min(most);
    (0..count).map(move |at| &items[at * (items.len() - 1) / (count - 1).max(1)])
}

/// A subtitle, which owns up if the plot leaves cases out.
fn subtitle(text: &str, cases: usize) -> String {
    if cases > MOST_ROWS { format!("{MOST_ROWS} of {cases} cases. {text}") } else { text.to_owned() }
}
