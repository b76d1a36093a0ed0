//! Writing the report's files, so that a reader never sees half of one and no user's file is lost.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use super::plot::Plot;
use super::table::LATEX_HEADER;
use crate::error::{Error, Result};
use crate::store::{Experiment, check_writable, is_signed};
use crate::text::{file_name, name_of};

/// Opens each of our plots, so that a user's own SVG in the folder is never taken for a stale one.
const SIGNATURE: &str = "<!-- drawn by repro -->\n";
pub const MARKDOWN_SIGNATURE: &str = "<!-- tables written by repro -->\n\n";

/// A file of the report, and the openings by which it is known to be ours.
pub struct Derived {
    name: &'static str,
    signs: &'static [&'static str],
}

pub const PAGE: Derived = Derived {
    name: "report.html",
    signs: &[concat!(
        r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">"#,
        r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
        r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">"#,
        "<title>Do the speed-ups hold?</title>"
    )],
};
pub const OVERVIEW: Derived = Derived { name: "overview.svg", signs: &[SIGNATURE] };
pub const FINDINGS: Derived = Derived { name: "findings.json", signs: &[r#"{"written_by": "repro""#] };
pub const SUMMARY: Derived = Derived { name: "summary.csv", signs: &["case,device,status,reason,trials,prefix"] };
pub const CLAIMS: Derived = Derived { name: "claims.csv", signs: &["source,metric,case,measured,low,high,verdict"] };
pub const LATEX: Derived = Derived { name: "tables.tex", signs: &[LATEX_HEADER] };
/// In format 1 it had no signature, and began with one of the tables that follow.
pub const MARKDOWN: Derived = Derived {
    name: "tables.md",
    signs: &[
        MARKDOWN_SIGNATURE,
        "## Scoreboard | Paper | Claim | Measured, with 95% interval",
        "## Paper-style and fair speed-ups | Case",
        "## Every device's times | Case | Device",
    ],
};

impl Derived {
    fn check(&self, folder: &Path) -> Result<()> {
        check_writable(&folder.join(self.name), || is_signed(&folder.join(self.name), self.signs))
    }

    pub fn write(&self, folder: &Path, content: &[u8]) -> Result<()> {
        self.check(folder)?;
        replace(&folder.join(self.name), content)
    }
}

/// Refuses an `out` whose `report.html`, or a file beside it, is a user's.
pub fn check_page(out: &Path) -> Result<()> {
    [PAGE, OVERVIEW, FINDINGS].iter().try_for_each(|file| file.check(out))
}

/// Refuses a folder in which the experiment's summaries or plots could overwrite a user's file.
pub fn check_folder(folder: &Path, experiment: &Experiment) -> Result<()> {
    [SUMMARY, CLAIMS, MARKDOWN, LATEX].iter().try_for_each(|file| file.check(folder))?;
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut plots =
        paths.filter(|path| name_of(path).strip_suffix(".svg").is_some_and(|name| may_draw(name, experiment)));
    plots.try_for_each(|path| check_writable(&path, || is_ours(&path)))
}

/// Which plots are drawn depends on the trials, so this covers every name that one could have.
pub(super) fn may_draw(name: &str, experiment: &Experiment) -> bool {
    let is_swept = |key: &String| name.split_once('.').is_some_and(|(_, rest)| rest.contains(&file_name(key)));
    ["speedup", "time", "roofline", "scaling", "accuracy-delta"].contains(&name)
        || name.strip_prefix("figure-").is_some_and(|number| number.parse::<usize>().is_ok())
        || ["ladder.", "by-case.", "by-epoch.", "by-time."].iter().any(|kind| name.starts_with(kind))
        || experiment.cases.iter().flat_map(|case| case.swept.keys()).any(is_swept)
}

/// An experiment's name is its folder's, unless it would lead out of `out`.
pub fn folder(out: &Path, name: &str) -> PathBuf {
    match Path::new(name).components().next() {
        Some(Component::Normal(whole)) if whole == name => out.join(name),
        _ => out.join(file_name(name)),
    }
}

fn replace(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Created by hand, since a temporary file's default permissions would hide the report from other users.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        draft.write_all(content)?;
        draft.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|error| cannot("write", path, error))
}

/// A stale chart is not left behind.
pub fn replace_overview(out: &Path, chart: Option<&Plot>) -> Result<()> {
    let path = out.join(OVERVIEW.name);
    match chart {
        Some(chart) => OVERVIEW.write(out, format!("{SIGNATURE}{}", chart.svg).as_bytes()),
        None if is_ours(&path) => fs::remove_file(&path).map_err(|error| cannot("remove", &path, error)),
        None => Ok(()),
    }
}

pub fn replace_plots<'a>(folder: &Path, plots: impl Iterator<Item = &'a Plot>) -> Result<()> {
    let mut current = HashSet::new();
    for plot in plots {
        let path = folder.join(file_name(&plot.name) + ".svg");
        check_writable(&path, || is_ours(&path))?;
        replace(&path, format!("{SIGNATURE}{}", plot.svg).as_bytes())?;
        current.insert(path);
    }
    for entry in fs::read_dir(folder).map_err(|error| cannot("list", folder, error))?.flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "svg") && !current.contains(&path) && is_ours(&path) {
            match fs::remove_file(&path) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(cannot("remove", &path, error)),
                _ => {}
            }
        }
    }
    Ok(())
}

fn is_ours(path: &Path) -> bool {
    let mut opening = [0; SIGNATURE.len()];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut opening)).is_ok()
        && opening == SIGNATURE.as_bytes()
}

fn cannot(action: &str, path: &Path, error: io::Error) -> Error {
    Error::Failed(format!("cannot {action} {}: {error}", path.display()))
}
