//! One case: which of its seeds need timing, and storing them as they end.

use std::collections::{HashMap, HashSet};

use super::device_run::{DeviceRun, Finished};
use super::{Context, round};
use crate::error::Result;
use crate::store::{Attachment, Case, Device, Experiment, Folder, Status, Trial};
use crate::workloads::{Evidence, Job};

pub fn run(
    context: &Context,
    case: &Case,
    job: &dyn Job,
    devices: &[Device],
    seeds: &[u64],
    folder: &mut Folder,
) -> Result<()> {
    if devices.is_empty() {
        return Ok(());
    }
    let mut runs: Vec<DeviceRun> = devices.iter().map(|device| DeviceRun::new(context, case, job, device)).collect();
    retire_unpaired(context, case, &mut runs, seeds, folder)?;
    let of_case = folder.trials().iter().filter(|trial| trial.case == case.name);
    let done: HashSet<(String, u64)> = of_case.map(|trial| (trial.device.clone(), trial.seed)).collect();
    let mut spare_attempts = seeds.len().div_ceil(2);
    for (place, &seed) in context.experiment.seeds.iter().enumerate().filter(|(_, seed)| seeds.contains(seed)) {
        let mut waiting = Vec::from_iter(runs.iter_mut().map(Some));
        let ordered = round::order(devices.len(), place).into_iter().filter_map(|at| waiting[at].take());
        let due = Vec::from_iter(ordered.filter(|run| !done.contains(&(run.device.name.clone(), seed))));
        if due.is_empty() {
            continue;
        }
        let round = round::run(context, job, due, seed, &mut spare_attempts);
        let mut trials = Vec::new();
        for Finished { trial, weights, outputs, evidence } in round.kept {
            if let Some(weights) = weights {
                folder.attach(Attachment::Weights, &trial, &weights)?;
            }
            if let Some(outputs) = outputs {
                folder.attach(Attachment::Outputs, &trial, &outputs)?;
            }
            if let Some(evidence) = evidence.filter(|_| place == 0) {
                folder.attach(Attachment::Evidence, &trial, evidence.to_string().as_bytes())?;
            }
            if trial.is_wrong() {
                context.questions.record(folder.run_mut(), &case.name, &trial.device);
            }
            trials.push(trial);
        }
        context.progress.inc(trials.len() as u64);
        folder.add(trials, round.superseded)?;
    }
    drop(runs);

    let mut figures = job.figures(&evidence(context.experiment, case, folder));
    if context.experiment.cases.len() > 1 {
        figures.iter_mut().for_each(|figure| figure.title = format!("{} ({})", figure.title, case.name));
    }
    folder.set_figures(&case.name, figures)
}

/// Sets aside the stored trials of each seed whose devices would not all be of one sitting.
/// A device that cannot run here is no reason to time the others again.
fn retire_unpaired(
    context: &Context,
    case: &Case,
    runs: &mut [DeviceRun],
    seeds: &[u64],
    folder: &mut Folder,
) -> Result<()> {
    let names: HashSet<&String> = runs.iter().map(|run| &run.device.name).collect();
    let is_ours = |trial: &Trial| trial.case == case.name && names.contains(&trial.device);
    let mut by_seed: HashMap<u64, Vec<&Trial>> = HashMap::new();
    for trial in folder.trials().iter().filter(|trial| is_ours(trial)) {
        by_seed.entry(trial.seed).or_default().push(trial);
    }
    let (mut unpaired, mut count) = (HashSet::new(), 0);
    for (seed, stored) in seeds.iter().filter_map(|seed| Some((*seed, by_seed.get(seed)?))) {
        let timed = Vec::from_iter(stored.iter().filter(|trial| trial.status == Status::Ok));
        let Some(first) = timed.first() else { continue };
        let mut missing = runs.iter_mut().filter(|run| stored.iter().all(|trial| trial.device != run.device.name));
        if timed.iter().any(|trial| trial.sitting != first.sitting) || missing.any(|run| run.can_run(seed)) {
            unpaired.insert(seed);
            count += timed.len() as u64;
        }
    }
    if count > 0 {
        let aside =
            folder.retire(|trial| is_ours(trial) && trial.status == Status::Ok && unpaired.contains(&trial.seed))?;
        context.progress.inc_length(count);
        if !context.has_retired.replace(true) {
            let why =
                "Only trials that took turns in one run are paired, so stored ones are timed again beside the new";
            context.progress.suspend(|| (context.tell)(&format!("{why}. They are set aside in {}.", aside.display())));
        }
    }
    Ok(())
}

/// What each device left from the case's first seed, in this run or an earlier one.
fn evidence<'a>(experiment: &'a Experiment, case: &Case, folder: &Folder) -> Vec<Evidence<'a>> {
    let seed = experiment.seeds[0];
    let of_device = |device: &'a Device| {
        let is_wanted = |trial: &&Trial| trial.case == case.name && trial.device == device.name && trial.seed == seed;
        let trial = folder.trials().iter().find(is_wanted).filter(|trial| trial.status == Status::Ok)?;
        let content = serde_json::from_slice(&folder.attachment(Attachment::Evidence, trial)?).ok()?;
        Some(Evidence { device, seed, content })
    };
    experiment.devices.iter().filter_map(of_device).collect()
}
