//! A folder's content, as it is stored and as the report wants it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use super::files::{FIGURES, KEPT, RESERVED_NAME, RUN, SUPERSEDED};
use super::{Experiment, FORMAT_VERSION, Figure, Over, Results, Run, Status, Trial, median, read};
use crate::error::{Error, Result};
use crate::text::name_of;

/// `run` describes the whole experiment, even if only some of its trials have run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stored {
    pub run: Run,
    pub trials: Vec<Trial>,
    pub superseded: Vec<Trial>,
    /// By case.
    pub figures: IndexMap<String, Vec<Figure>>,
    /// Whether the file of trials ends in a row that could not be read, because it is cut off.
    pub has_cut_row: bool,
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
        if !version.as_u64().is_some_and(|version| (1..=FORMAT_VERSION.into()).contains(&version)) {
            let fault =
                format!("has format {version}, not 1 to {FORMAT_VERSION}; read it with the repro that wrote it");
            return Err(Error::in_file(&run_file, fault));
        }
        let mut run: Run = read_json(&run_file)?;
        let figures = folder.join(FIGURES);
        let figures = if figures.exists() { read_figures(&figures)? } else { IndexMap::new() };
        let (trials, has_cut_row) = read::trials(folder, KEPT, &run)?;
        let (superseded, _) = read::trials(folder, SUPERSEDED, &run)?;
        // What was read is now in today's form, and would be written so.
        run.format_version = FORMAT_VERSION;
        let mut stored = Self { run, trials, superseded, figures, has_cut_row };
        stored.drop_stray_attempts();
        Ok(stored)
    }

    /// A superseded attempt goes wherever the trial that replaced it goes.
    pub fn drop_stray_attempts(&mut self) {
        fn place(trial: &Trial) -> (&str, &str, u64, &str) {
            (&trial.case, &trial.device, trial.seed, &trial.sitting)
        }
        let kept: HashSet<_> = self.trials.iter().map(place).collect();
        self.superseded.retain(|attempt| kept.contains(&place(attempt)));
    }

    /// By case, device and seed, as the experiment lists them.
    pub fn sort(&mut self) {
        let Experiment { cases, devices, seeds, .. } = &self.run.experiment;
        let cases: HashMap<_, _> = cases.iter().map(|case| &case.name).zip(0..).collect();
        let devices: HashMap<_, _> = devices.iter().map(|device| &device.name).zip(0..).collect();
        let seeds: HashMap<_, _> = seeds.iter().zip(0..).collect();
        let place = |trial: &Trial| -> [Option<&usize>; 3] {
            [cases.get(&trial.case), devices.get(&trial.device), seeds.get(&trial.seed)]
        };
        self.trials.sort_by_cached_key(place);
        self.superseded.sort_by_cached_key(place);
    }

    pub fn into_results(mut self, name: String) -> Results {
        self.sort();
        let Self { mut run, trials, superseded, figures, .. } = self;
        let mut given = HashSet::new();
        run.warnings.retain(|warning| given.insert(without_percentages(warning)));
        let Experiment { cases, devices, seeds, claims, .. } = &mut run.experiment;
        let pairs = cases.iter().flat_map(|case| devices.iter().filter(|device| device.runs(&case.name)));
        let planned = pairs.count() * seeds.len();
        let present: HashSet<_> = trials.iter().map(|trial| (&trial.case, &trial.device, trial.seed)).collect();
        if present.len() < planned {
            let skipped = trials.iter().filter(|trial| trial.status == Status::Skipped).count();
            let (ran, missing) = (present.len().saturating_sub(skipped), planned - present.len());
            let rest =
                if skipped > 0 { format!("; {skipped} were skipped, and {missing} not tried") } else { String::new() };
            run.warnings.push(format!("only {ran} of the experiment's {planned} trials have been run{rest}"));
        }
        run.warnings.extend(run.shardings.iter().flat_map(|sharding| sharding.gaps(&trials, devices)));
        let tried: HashSet<&String> = trials.iter().map(|trial| &trial.case).collect();
        cases.retain(|case| tried.contains(&case.name));
        devices.retain(|device| trials.iter().any(|trial| trial.device == device.name));
        for claim in claims {
            if !claim.cases.iter().any(|case| tried.contains(case)) {
                claim.cases.clear();
                claim.not_run.get_or_insert_with(|| "none of its cases has been run".into());
            }
            // The best of a claim's cases may be one that has not run.
            claim.cases.retain(|case| claim.over == Over::Best || tried.contains(case));
        }
        Results { name, run, trials, superseded, figures: figures.into_values().flatten().collect() }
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

pub(super) fn read_figures(path: &Path) -> Result<IndexMap<String, Vec<Figure>>> {
    read_json(path)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let content = fs::read(path).map_err(|error| Error::in_file(path, format!("cannot be read ({error})")))?;
    serde_json::from_slice(&content)
        .map_err(|error| Error::in_file(path, format!("is damaged ({error}); run the experiment again")))
}
