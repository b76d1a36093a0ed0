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
    files::replace(&out.join("report.html"), html.as_bytes())
}

fn write_folder(folder: &Path, analysis: &Analysis, chapter: &Chapter) -> Result<()> {
    files::replace(&folder.join("summary.csv"), &sheets::summary(analysis)?)?;
    files::replace(&folder.join("claims.csv"), &sheets::claims(analysis)?)?;
    let exported = |format: fn(&Table) -> String| chapter.tables().map(format).collect::<Vec<_>>().join("\n");
    files::replace(&folder.join("tables.md"), exported(Table::markdown).as_bytes())?;
    files::replace(&folder.join("tables.tex"), (table::LATEX_HEADER.to_owned() + &exported(Table::latex)).as_bytes())?;
    files::replace_plots(folder, chapter.plots())
}
