//! What the page is made of. `templates/` gives it its look.

use askama::Template;

use super::plot::Plot;
use super::table::Table;

/// A longer table is closed on screen until it is asked for. In print it is open.
const MOST_OPEN_ROWS: usize = 12;

#[derive(Template)]
#[template(path = "report.html")]
pub struct Page {
    pub chapters: Vec<Chapter>,
}

/// One experiment.
pub struct Chapter {
    pub title: String,
    pub scope: String,
    pub scoreboard: Table,
    pub headlines: Vec<Headline>,
    pub finding: String,
    pub assumptions: Option<String>,
    pub notices: Vec<String>,
    pub sections: Vec<Section>,
}

/// A figure in large type.
pub struct Headline {
    pub label: &'static str,
    pub figure: String,
    pub details: Vec<String>,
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
    pub caption: String,
    pub png_base64: String,
}

impl Chapter {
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
        self.blocks().flat_map(|block| match block {
            Block::Plots(plots) => plots.as_slice(),
            Block::Illustrated(_, plot) => std::slice::from_ref(plot),
            _ => &[],
        })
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

/// The plots that are shown at once, and those that wait behind a click.
fn fold(plots: &[Plot]) -> (&[Plot], &[Plot]) {
    plots.split_at(if plots.len() > 4 { 2 } else { plots.len() })
}
