//! Joining the folders that parts of one experiment were run into.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::load::{Stored, is_experiment};
use super::{Attachment, Claim, Folder, Run, Status, Trial};
use crate::error::{Error, Result};

/// Writes the trials of `sources` to `destination`, and returns what the user should be told.
/// Other trials already there are set aside.
pub fn merge(sources: &[PathBuf], destination: &Path) -> Result<Vec<String>> {
    let mut folder = Folder::lock(destination, Stored::default())?;
    let (mut merged, mut notes) = (Stored::default(), Vec::new());
    let mut trials: IndexMap<_, (Trial, &Path)> = IndexMap::new();
    let mut ranks = HashMap::new();
    for (index, source) in sources.iter().enumerate() {
        let part = Stored::read(source)?;
        if index == 0 {
            merged.run = part.run;
        } else {
            join(&mut merged.run, part.run).map_err(|what| {
                Error::in_file(
                    source,
                    format!("{what} differs from that in {}; merge only parts of one experiment", sources[0].display()),
                )
            })?;
        }
        for (case, figures) in part.figures {
            // Only the part that ran a case's first seed has all its figures.
            let known = merged.figures.entry(case).or_default();
            if figures.len() > known.len() {
                *known = figures;
            }
        }
        let mut finished: HashMap<_, usize> = HashMap::new();
        for trial in part.trials.iter().filter(|trial| trial.status == Status::Ok && !trial.sitting.is_empty()) {
            *finished.entry((trial.case.clone(), trial.seed, trial.sitting.clone())).or_default() += 1;
        }
        let mut repeated = 0;
        for trial in part.trials {
            // A wrong answer stays on the record. After that, the trial with more others to be paired with counts.
            let partners = finished.get(&(trial.case.clone(), trial.seed, trial.sitting.clone())).copied();
            let rank = (trial.is_wrong(), trial.status != Status::Skipped, partners.unwrap_or(1));
            let identity = (trial.case.clone(), trial.device.clone(), trial.seed, trial.machine.clone());
            let known = trials.get(&identity).map(|(known, _)| known).filter(|known| known.status != Status::Skipped);
            repeated += usize::from(trial.status != Status::Skipped && known.is_some_and(|known| *known != trial));
            if ranks.get(&identity).is_none_or(|known| rank > *known) {
                ranks.insert(identity.clone(), rank);
                trials.insert(identity, (trial, source));
            }
        }
        add_missing(&mut merged.superseded, part.superseded);
        if repeated > 0 {
            notes.push(format!(
                "{}: {repeated} trials are also in an earlier folder; only one of each is used.",
                source.display()
            ));
        }
    }
    merged.trials = trials.values().map(|(trial, _)| trial.clone()).collect();
    merged.drop_stray_attempts();
    merged.keep_best_figures();
    for (trial, source) in trials.values() {
        let mut present = Attachment::ALL.into_iter().filter(|kind| kind.path(source, trial).exists());
        present.try_for_each(|kind| kind.check_writable(destination, trial))?;
    }

    if is_experiment(destination) {
        let aside = match Stored::read(destination) {
            Ok(Stored { trials: mut leaving, has_cut_row, .. }) => {
                leaving.retain(|trial| !merged.trials.contains(trial));
                (has_cut_row || !leaving.is_empty()).then(|| folder.set_aside(&leaving)).transpose()?
            }
            Err(_) => Some(folder.set_aside_all()?),
        };
        notes.extend(aside.map(|aside| format!("The earlier results are set aside in {}.", aside.display())));
    }
    folder.stored = merged;
    folder.save()?;
    // Two machines' trials may share a file's name. What the destination has stays, and the other stays in its part.
    let is_foreign = |source: &Path| fs::canonicalize(source).ok() != fs::canonicalize(destination).ok();
    trials.sort_by_cached_key(|_, (_, source)| is_foreign(source));
    let mut written = HashSet::new();
    for ((trial, source), kind) in trials.values().flat_map(|entry| Attachment::ALL.map(|kind| (entry, kind))) {
        let Ok(content) = fs::read(kind.path(source, trial)) else { continue };
        if written.insert(kind.path(destination, trial)) {
            folder.attach(kind, trial, &content)?;
        } else if !matches!(kind, Attachment::Evidence) {
            notes
                .push(format!("{} is not copied: another machine's has its name.", kind.path(source, trial).display()));
        }
    }
    Ok(notes)
}

/// The error names what differs.
fn join(run: &mut Run, other: Run) -> Result<(), String> {
    let (experiment, mut more) = (&mut run.experiment, other.experiment);
    if experiment.workload != more.workload {
        return Err("the workload".into());
    }
    // A machine that lacked a case's data knows less of the case than one that had it.
    for case in &mut more.cases {
        match experiment.cases.iter_mut().find(|known| known.name == case.name) {
            Some(known) if known.absence.is_some() => known.clone_from(case),
            Some(known) if case.absence.is_some() => case.clone_from(known),
            _ => {}
        }
    }
    unite(&mut experiment.cases, more.cases, |case| case.name.clone()).map_err(|name| format!("the case `{name}`"))?;
    unite(&mut experiment.devices, more.devices, |device| device.name.clone())
        .map_err(|name| format!("the device `{name}`"))?;
    add_missing(&mut experiment.seeds, more.seeds);
    add_missing(&mut experiment.overridden, more.overridden);
    add_missing(&mut experiment.scores, more.scores);
    add_missing(&mut experiment.measures, more.measures);
    join_claims(&mut experiment.claims, more.claims);
    for machine in other.machines {
        match run.machines.iter_mut().find(|known| known.id == machine.id) {
            Some(known) => known.ceilings.extend(machine.ceilings),
            None => run.machines.push(machine),
        }
    }
    add_missing(&mut run.warnings, other.warnings);
    add_missing(&mut run.shardings, other.shardings);
    for (case, devices) in other.wrong_answers {
        run.wrong_answers.entry(case).or_default().extend(devices);
    }
    if !run.shardings.is_empty() && run.command != other.command {
        run.command = unsharded(&run.command);
    }
    let is_new_build = !run.build.split(", ").any(|build| build == other.build);
    if is_new_build {
        run.build = format!("{}, {}", run.build, other.build);
    }
    if run.code_hash != other.code_hash || is_new_build && run.code_hash.is_empty() {
        // No build has this hash, so a run into the merged folder keeps none of its trials.
        run.code_hash.clear();
        add_missing(&mut run.warnings, vec!["these trials were run by different builds of repro".into()]);
    }
    Ok(())
}

/// Parts that swept other values hold the same claim on other cases.
fn join_claims(known: &mut Vec<Claim>, more: Vec<Claim>) {
    let mut unmatched = Vec::from_iter(0..known.len());
    for claim in more {
        let (cases, says, value) = (&claim.cases, &claim.says, claim.value);
        let is_same =
            |&at: &usize| Claim { cases: cases.clone(), says: says.clone(), value, ..known[at].clone() } == claim;
        match unmatched.iter().position(is_same) {
            Some(place) => add_missing(&mut known[unmatched.remove(place)].cases, claim.cases),
            None => known.push(claim),
        }
    }
}

/// The command that runs all the shards at once.
fn unsharded(command: &[String]) -> Vec<String> {
    let (mut words, mut kept) = (command.iter(), Vec::new());
    while let Some(word) = words.next() {
        match word.split_once('=').map_or(word.as_str(), |(option, _)| option) {
            "--shard" | "--out" if word.contains('=') => {}
            "--shard" | "--out" => drop(words.next()),
            _ => kept.push(word.clone()),
        }
    }
    kept
}

/// Adds the items with new names. The error is a name that stands for two different items.
fn unite<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>, name: impl Fn(&T) -> String) -> Result<(), String> {
    for item in more {
        match known.iter().find(|other| name(other) == name(&item)) {
            Some(other) if *other != item => return Err(name(&item)),
            Some(_) => {}
            None => known.push(item),
        }
    }
    Ok(())
}

fn add_missing<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}
