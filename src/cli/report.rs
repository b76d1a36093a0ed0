//! `repro report`.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use indexmap::IndexMap;

use super::{DEFAULT_OUT, show, tell};
use crate::error::{Error, Result};
use crate::report::{self, Finding};
use crate::store::{self, Experiment, Lock, Results};
use crate::text::name_of;

#[derive(clap::Args)]
pub struct Arguments {
    /// Folders that `repro run` wrote [default: the --out folder]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Where to write [default: DIR if there is just one, else results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let out = match (&arguments.out, &arguments.folders[..]) {
        (Some(out), _) => out.clone(),
        (None, [only]) if store::is_experiment(only) => resolved(only).parent().unwrap_or(only).into(),
        (None, [only]) => only.clone(),
        (None, _) => DEFAULT_OUT.into(),
    };
    check_out(&out)?;
    let folders = if arguments.folders.is_empty() { std::slice::from_ref(&out) } else { &arguments.folders };
    let mut parts: IndexMap<String, Vec<PathBuf>> = IndexMap::new();
    for folder in folders {
        match experiments_in(folder) {
            Ok(found) => found.into_iter().for_each(|part| parts.entry(name_of(&part)).or_default().push(part)),
            // A shard that was stopped as it began leaves such a folder.
            Err(fault) if folders.len() > 1 && folder.is_dir() => tell(format!("Warning: {fault}.")),
            Err(fault) => return Err(fault),
        }
    }
    if parts.is_empty() {
        return Err(Error::Input("none of the folders holds results".into()));
    }
    let named = parts.iter().flat_map(|(name, sources)| sources.iter().map(move |source| (name, source)));
    let incoming: Vec<_> =
        named.map(|(name, source)| Ok((name, store::load(source)?.run.experiment))).collect::<Result<_>>()?;
    check_files(&out, incoming.iter().map(|(name, experiment)| (name.as_str(), experiment)))?;
    for (name, sources) in &parts {
        let destination = out.join(name);
        if sources.iter().any(|source| resolved(source) != resolved(&destination)) {
            store::merge(sources, &destination)?.iter().for_each(tell);
        }
        let results = store::load(&destination)?;
        let text = if parts.len() == 1 { report::closing_table(&results) } else { report::named_notices(&results) };
        if !text.is_empty() {
            show(text);
        }
    }
    let findings = rebuild(&out, None)?;
    announce(&out, &findings, &Vec::from_iter(parts.into_keys()));
    Ok(ExitCode::SUCCESS)
}

/// Results nested in one experiment's folder would be hidden from every later `report` and `compare` of it.
pub fn check_out(out: &Path) -> Result<()> {
    if store::is_experiment(out) {
        return Err(Error::in_file(out, "is one experiment's folder; give --out the folder above it, or a new one"));
    }
    Ok(())
}

/// Refuses an `out` where the report on its experiments, and on the `incoming` ones, would overwrite a user's file.
pub fn check_files<'a>(out: &Path, incoming: impl Iterator<Item = (&'a str, &'a Experiment)>) -> Result<()> {
    report::check_page(out)?;
    let mut checked = HashSet::new();
    for (name, experiment) in incoming {
        report::check_folder(&out.join(name), experiment)?;
        checked.insert(out.join(name));
    }
    let others = store::experiment_folders(out).into_iter().flatten().filter(|folder| !checked.contains(folder));
    // One that cannot be read is left out of the report.
    let mut readable = others.filter_map(|folder| Some((store::load(&folder).ok()?, folder)));
    readable.try_for_each(|(results, folder)| report::check_folder(&folder, &results.run.experiment))
}

/// The experiments under `folder`, or `folder` itself if it is one.
pub fn experiments_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let found = if store::is_experiment(folder) { vec![resolved(folder)] } else { store::experiment_folders(folder)? };
    if found.is_empty() {
        return Err(Error::in_file(folder, "holds no results; name a folder that `repro run` wrote"));
    }
    Ok(found)
}

/// Writes the report on all the experiments under `out`. `at_hand` need not be read again.
pub fn rebuild(out: &Path, mut at_hand: Option<Results>) -> Result<Vec<Finding>> {
    let _lock = Lock::wait_for(out)?;
    let mut experiments = Vec::new();
    for folder in store::experiment_folders(out)? {
        let known = at_hand.take_if(|results| results.name == name_of(&folder));
        match known.map_or_else(|| store::load(&folder), Ok) {
            Ok(results) => experiments.push(results),
            Err(fault) => tell(format!("Warning: the report leaves out an experiment. {fault}.")),
        }
    }
    report::write(out, &experiments)
}

/// Sums up the experiments with these `names`, if there are several, and says where the report is.
pub fn announce(out: &Path, findings: &[Finding], names: &[String]) {
    let named = Vec::from_iter(findings.iter().filter(|finding| names.contains(&finding.name)));
    if named.len() > 1 {
        show(report::closing_overview(&named));
    }
    show(format!("Report: {}", out.join("report.html").display()));
}

fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}
