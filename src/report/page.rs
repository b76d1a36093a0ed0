//! What the page is made of. `templates/` gives it its look.

use askama::Template;

use super::answer::Answer;
use super::finding::Finding;
use super::plot::Plot;
use super::table::Table;
use crate::analysis::Verdict;

#[derive(Template)]
#[template(path = "report.html")]
pub struct Page<'a> {
    pub answer: &'a Answer,
    /// Of all the papers, or of a lone experiment's cases.
    pub chart: Option<&'a Plot>,
    /// Those that rerun a paper come first.
    pub chapters: &'a [Chapter],
}

/// One experiment.
pub struct Chapter {
    pub finding: Finding,
    pub speed_up: Option<Plot>,
    pub score_difference: Option<Plot>,
    pub scoreboard: Table,
    pub scope: String,
    pub start_up: Option<String>,
    pub assumptions: Option<String>,
    /// How the data was read.
    pub notes: String,
    pub notices: Vec<String>,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub title: &'static str,
    pub blocks: Vec<Block>,
}

#[derive(Template)]
#[template(path = "block.html")]
pub enum Block {
    Heading(String),
    Text(String),
    Quote(String),
    Facts(Vec<(String, String)>),
    Command(String),
    Table(Table),
    Plots(Vec<Plot>),
    /// Words, and a plot to stand beside them where there is room.
    Illustrated(Vec<Block>, Plot),
    Pictures(Vec<EncodedPicture>),
}

pub struct EncodedPicture {
    /// A photograph is shown at its own size, and a thumbnail enlarged.
    pub is_large: bool,
    pub caption: String,
    pub png_base64: String,
}

impl Page<'_> {
    /// The papers, then the rest.
    fn groups(&self) -> impl Iterator<Item = &[Chapter]> {
        self.chapters.chunk_by(|a, b| a.finding.reruns_a_paper == b.finding.reruns_a_paper)
    }

    fn has_fair_ratios(&self) -> bool {
        self.chapters.iter().any(|chapter| chapter.finding.fair().is_some())
    }
}

impl Chapter {
    /// Whether the table of every claim says more than the experiment's line.
    fn has_more_verdicts(&self) -> bool {
        let others = &self.finding.other_claims;
        others.keys().any(|&verdict| verdict != Verdict::NotRun || !self.finding.was_not_run())
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.sections.iter().flat_map(|section| &section.blocks)
    }

    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        let in_sections = self.blocks().filter_map(|block| match block {
            Block::Table(table) => Some(table),
            _ => None,
        });
        [&self.scoreboard].into_iter().chain(in_sections).filter(|table| !table.rows.is_empty())
    }

    pub fn plots(&self) -> impl Iterator<Item = &Plot> {
        let in_sections = self.blocks().flat_map(|block| match block {
            Block::Plots(plots) => plots.as_slice(),
            Block::Illustrated(_, plot) => std::slice::from_ref(plot),
            _ => &[],
        });
        self.speed_up.iter().chain(&self.score_difference).chain(in_sections)
    }
}

impl Block {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Heading(text) | Self::Text(text) | Self::Quote(text) | Self::Command(text) => text.is_empty(),
            Self::Facts(facts) => facts.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Plots(plots) => plots.is_empty(),
            Self::Illustrated(..) => false,
            Self::Pictures(pictures) => pictures.is_empty(),
        }
    }
}
