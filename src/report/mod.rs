//! Summaries, plots and the page, made from stored trials alone.

mod answer;
mod charts;
mod comparison;
mod files;
mod finding;
mod notices;
mod page;
mod palette;
mod plot;
mod reference;
mod sections;
mod sheets;
mod table;
mod terminal;

#[cfg(test)]
mod tests;

pub use comparison::comparison;
pub use files::{check_folder, check_page};
pub use finding::Finding;
pub use terminal::{closing_overview, closing_table, named_notices};

use std::cmp::Ordering;
use std::path::Path;

use askama::Template;

use crate::analysis::{Analysis, Role};
use crate::error::{Error, Result};
use crate::sort;
use crate::store::Results;
use answer::Answer;
use page::{Chapter, Page};
use palette::Palette;
use table::Table;

/// Writes each experiment's summaries, tables and plots into its folder under `out`, and the report on them all.
pub fn write(out: &Path, experiments: &[Results]) -> Result<Vec<Finding>> {
    let palette = Palette::new(experiments);
    let mut chapters = Vec::new();
    for results in experiments {
        let results = reference::reworded(results);
        let analysis = Analysis::new(&results);
        let chapter = sections::chapter(&analysis, &palette)?;
        write_folder(&files::folder(out, &results.name), &analysis, &chapter)?;
        chapters.push(chapter);
    }
    sort::by(&mut chapters, |a, b| rank(&b.finding).partial_cmp(&rank(&a.finding)).unwrap_or(Ordering::Equal));
    let findings: Vec<_> = chapters.iter().map(|chapter| &chapter.finding).collect();
    let (answer, overview) = (Answer::new(&findings), charts::overview(&findings).transpose()?);
    let chart = if let [only] = &chapters[..] { only.speed_up.as_ref() } else { overview.as_ref() };
    let page = Page { answer: &answer, chart, chapters: &chapters };
    let html = page.render().map_err(|error| Error::Failed(format!("cannot make the report: {error}")))?;
    files::PAGE.write(out, html.as_bytes())?;
    files::replace_overview(out, chart)?;
    let json = serde_json::json!({ "written_by": "repro", "answer": answer, "experiments": findings });
    files::FINDINGS.write(out, format!("{json:#}\n").as_bytes())?;
    Ok(chapters.into_iter().map(|chapter| chapter.finding).collect())
}

/// Papers come first, those with a textbook engine before the rest, and then by what the GPU gains in a fair race.
fn rank(finding: &Finding) -> (bool, bool, bool, Option<f64>, Option<f64>) {
    let value = |role| finding.ratio(role).filter(|_| finding.reruns_a_paper).map(|ratio| ratio.value);
    let tuning = value(Role::CpuTuning);
    (finding.reruns_a_paper, tuning.is_some(), !finding.was_not_run(), value(Role::Fair), tuning)
}

fn write_folder(folder: &Path, analysis: &Analysis, chapter: &Chapter) -> Result<()> {
    files::SUMMARY.write(folder, &sheets::summary(analysis)?)?;
    files::CLAIMS.write(folder, &sheets::claims(analysis)?)?;
    let exported = |format: fn(&Table) -> String| chapter.tables().map(format).collect::<Vec<_>>().join("\n");
    files::MARKDOWN.write(folder, (files::MARKDOWN_SIGNATURE.to_owned() + &exported(Table::markdown)).as_bytes())?;
    files::LATEX.write(folder, (table::LATEX_HEADER.to_owned() + &exported(Table::latex)).as_bytes())?;
    files::replace_plots(folder, chapter.plots())
}
