//! Summaries, plots and the page, made from stored trials alone.

mod comparison;
mod files;
mod page;
mod palette;
mod plot;
mod sections;
mod sheets;
mod table;
mod terminal;

#[cfg(test)]
mod tests;

pub use comparison::comparison;
pub use files::{check_folder, check_page};
pub use terminal::closing_table;

use std::path::Path;

use askama::Template;

use crate::analysis::Analysis;
use crate::error::{Error, Result};
use crate::store::Results;
use page::{Chapter, Page};
use palette::Palette;
use table::Table;

/// Writes each experiment's summaries, tables and plots into its folder under `out`, and one `report.html`.
pub fn write(out: &Path, experiments: &[Results]) -> Result<()> {
    let palette = Palette::new(experiments);
    let mut chapters = Vec::new();
    for results in experiments {
        let analysis = Analysis::new(results);
        let chapter = sections::chapter(&analysis, &palette)?;
        write_folder(&files::folder(out, &results.name), &analysis, &chapter)?;
        chapters.push(chapter);
    }
    let html = Page { chapters }.render().map_err(|error| Error::Failed(format!("cannot make the report: {error}")))?;
    files::PAGE.write(out, html.as_bytes())
}

fn write_folder(folder: &Path, analysis: &Analysis, chapter: &Chapter) -> Result<()> {
    files::SUMMARY.write(folder, &sheets::summary(analysis)?)?;
    files::CLAIMS.write(folder, &sheets::claims(analysis)?)?;
    let exported = |format: fn(&Table) -> String| chapter.tables().map(format).collect::<Vec<_>>().join("\n");
    files::MARKDOWN.write(folder, (files::MARKDOWN_SIGNATURE.to_owned() + &exported(Table::markdown)).as_bytes())?;
    files::LATEX.write(folder, (table::LATEX_HEADER.to_owned() + &exported(Table::latex)).as_bytes())?;
    files::replace_plots(folder, chapter.plots())
}
