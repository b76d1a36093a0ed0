//! A folder's content, as it is stored and as the report wants it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::files::{FIGURES, RESERVED_NAME, RUN};
use super::{Experiment, FORMAT_VERSION, Figure, Results, Run, Trial, median, read};
use crate::error::{Error, Result};
use crate::text::name_of;

/// `run` describes the whole experiment, even if only some of its trials have run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stored {
    pub run: Run,
    pub trials: Vec<Trial>,
    /// By case.
    pub figures: IndexMap<String, Vec<Figure>>,
}

/// One experiment's results, with only the cases and devices that have trials.
pub fn load(folder: &Path) -> Result<Results> {
    Ok(Stored::read(folder)?.into_results(name_of(folder)))
}

/// The folders of the experiments directly under `out`, by name.
pub fn experiment_folders(out: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(out).map_err(|error| {
        Error::in_file(out, format!("cannot be read ({error}); name a folder that `repro run` wrote"))
    })?;
    let mut folders: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    folders.retain(|folder| is_experiment(folder) && !folder.ends_with(RESERVED_NAME));
    folders.sort();
    Ok(folders)
}

pub fn is_experiment(folder: &Path) -> bool {
    folder.join(RUN).is_file()
}

impl Stored {
    pub fn read(folder: &Path) -> Result<Self> {
        let run_file = folder.join(RUN);
        let version = read_json::<serde_json::Value>(&run_file)?["format_version"].take();
        if version != FORMAT_VERSION {
            let fault = format!("has format {version}, not {FORMAT_VERSION}; read it with the repro that wrote it");
            return Err(Error::in_file(&run_file, fault));
        }
        let run: Run = read_json(&run_file)?;
        let figures = folder.join(FIGURES);
        let figures = if figures.exists() { read_json(&figures)? } else { IndexMap::new() };
        Ok(Self { trials: read::trials(folder, &run.experiment)?, run, figures })
    }

    /// By case, device and seed, as the experiment lists them.
    pub fn sort(&mut self) {
        let Experiment { cases, devices, seeds, .. } = &self.run.experiment;
        self.trials.sort_by_cached_key(|trial| {
            let case = cases.iter().position(|case| case.name == trial.case);
            let device = devices.iter().position(|device| device.name == trial.device);
            (case, device, seeds.iter().position(|&seed| seed == trial.seed))
        });
    }

    pub fn into_results(mut self, name: String) -> Results {
        self.sort();
        let Self { mut run, trials, figures } = self;
        let mut given = HashSet::new();
        run.warnings.retain(|warning| given.insert(without_percentages(warning)));
        let Experiment { cases, devices, seeds, claims, .. } = &mut run.experiment;
        let planned = cases.len() * devices.len() * seeds.len();
        let present: HashSet<_> = trials.iter().map(|trial| (&trial.case, &trial.device, trial.seed)).collect();
        if present.len() < planned {
            run.warnings.push(format!("only {} of the experiment's {planned} trials have been run", present.len()));
        }
        run.warnings.extend(run.shardings.iter().flat_map(|sharding| sharding.gaps(&trials)));
        let tried: HashSet<&String> = trials.iter().map(|trial| &trial.case).collect();
        cases.retain(|case| tried.contains(&case.name));
        devices.retain(|device| trials.iter().any(|trial| trial.device == device.name));
        for claim in claims {
            claim.cases.retain(|case| tried.contains(case));
            if claim.cases.is_empty() {
                claim.not_run.get_or_insert_with(|| "none of its cases has been run".into());
            }
        }
        Results { name, run, trials, figures: figures.into_values().flatten().collect() }
    }

    /// The figures of every case would swamp a report, so only one case keeps its own.
    pub fn keep_best_figures(&mut self) {
        let best = self.best_case().cloned();
        self.figures.retain(|case, _| Some(case) == best.as_ref());
    }

    /// Among the cases with the most figures, the one that scores best.
    fn best_case(&self) -> Option<&String> {
        let Some(score) = self.run.experiment.scores.first() else { return self.figures.keys().next() };
        let merit = |case: &String| {
            let trials = self.trials.iter().filter(|trial| trial.case == *case);
            let values: Vec<f64> = trials.filter_map(|trial| trial.scores.get(&score.column).copied()).collect();
            let merit = if score.higher_is_better { median(&values) } else { -median(&values) };
            (self.figures[case].len(), merit.max(f64::NEG_INFINITY))
        };
        let merits = self.figures.keys().map(|case| (merit(case), case));
        merits.max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(_, case)| case)
    }
}

/// Each part of a run measures anew how busy the machine is, but one such warning says enough.
fn without_percentages(warning: &str) -> String {
    warning.split(' ').filter(|word| !word.ends_with('%')).collect()
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let content = fs::read(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))?;
    serde_json::from_slice(&content)
        .map_err(|error| Error::in_file(path, format!("is damaged ({error}); run the experiment again")))
}
