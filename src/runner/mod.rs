//! Runs a plan's trials and stores each as it ends. It knows workloads only through their interface.

mod cards;
mod ceilings;
mod repeats;
mod seat;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use indexmap::IndexSet;
use indicatif::{ProgressBar, ProgressStyle};

use self::seat::{Finished, Seat};
pub use self::selection::Selection;
use crate::error::Result;
use crate::experiment::Plan;
use crate::store::{
    Attachment, Case, Device, Experiment, FORMAT_VERSION, Folder, Keep, Machine, Results, Run, Status, Trial,
};
use crate::workloads::{Evidence, Job};
use crate::{cuda, hash, machine};

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub selection: Selection,
    pub save_weights: bool,
    pub fresh: bool,
    pub allow_commands: bool,
    /// The arguments that repeat the run.
    pub command: Vec<String>,
}

pub struct Summary {
    pub results: Results,
    /// Among the chosen trials.
    pub failed: usize,
    pub skipped: usize,
}

/// What stays the same for all of an experiment's trials.
struct Context<'a> {
    experiment: &'a Experiment,
    folder: &'a Path,
    repeat_seconds: f64,
    machine: &'a Machine,
    options: &'a Options,
}

/// `tell` receives what the user should know at once, such as that the run is being resumed.
pub fn run(plan: Plan, out: &Path, machine: &Machine, options: &Options, tell: &dyn Fn(&str)) -> Result<Summary> {
    let data_hash = plan.data_hash();
    let Plan { name, folder: home, experiment, repeat_seconds, jobs, .. } = plan;
    let selection = &options.selection;
    let devices = selection.devices(&experiment);
    let mut cases: Vec<_> = experiment.cases.iter().zip(jobs).zip(selection.seeds(&experiment)).collect();
    cases.retain(|(_, seeds)| !seeds.is_empty());
    let chosen_seeds: HashMap<&String, HashSet<u64>> =
        cases.iter().map(|((case, _), seeds)| (&case.name, seeds.iter().copied().collect())).collect();
    let with_weights: HashSet<&String> = cases
        .iter()
        .filter(|((_, job), _)| options.save_weights && job.describe().has_weights)
        .map(|((case, _), _)| &case.name)
        .collect();
    let is_chosen = |trial: &Trial| {
        chosen_seeds.get(&trial.case).is_some_and(|seeds| seeds.contains(&trial.seed))
            && devices.iter().any(|device| device.name == trial.device)
    };
    let needs_weights =
        |trial: &Trial| is_chosen(trial) && with_weights.contains(&trial.case) && !trial.scores.is_empty();

    let warnings: IndexSet<String> = cases.iter().flat_map(|((_, job), _)| job.describe().warnings).collect();
    warnings.iter().for_each(|warning| tell(&format!("Warning: {warning}.")));
    let run = Run {
        format_version: FORMAT_VERSION,
        build: hash::BUILD.into(),
        command: options.command.clone(),
        experiment: experiment.clone(),
        data_hash,
        machines: vec![machine.clone()],
        warnings: warnings.into_iter().collect(),
        shardings: selection.sharding(&experiment).into_iter().collect(),
    };
    let keep = Keep { fresh: options.fresh, is_chosen: &is_chosen, needs_weights: &needs_weights };
    let (mut folder, note) = Folder::resume(&out.join(&name), run, &keep)?;
    note.iter().for_each(|note| tell(note));
    let (total, done) =
        (selection.count_trials(&experiment), folder.trials().iter().filter(|trial| is_chosen(trial)).count());
    if total == 0 {
        tell(&format!("This shard has no trial of {name}, which has fewer cases and seeds than shards."));
    } else if done > 0 {
        tell(&format!("Resuming {name}: {done} of {total} trials are already stored; --fresh runs them again."));
    }
    let placed = Vec::from_iter(devices.iter().map(|device| cards::placed(device, machine)));
    if done < total {
        note_busy_hardware(&mut folder, &placed, tell);
    }

    let context = Context { experiment: &experiment, folder: &home, repeat_seconds, machine, options };
    let progress = progress_bar(&name, total, done);
    // Each job is dropped after its case, and with it that case's buffers and threads.
    for ((case, job), seeds) in cases {
        run_case(&context, case, job.as_ref(), &placed, &seeds, &mut folder, &progress)?;
    }
    progress.set_message("measuring the machine's ceilings");
    ceilings::measure(&mut folder, &placed);
    progress.finish_and_clear();
    folder.save()?;

    let count = |status| folder.trials().iter().filter(|trial| is_chosen(trial) && trial.status == status).count();
    let (failed, skipped) = (count(Status::Failed), count(Status::Skipped));
    Ok(Summary { results: folder.into_results(), failed, skipped })
}

fn run_case(
    context: &Context,
    case: &Case,
    job: &dyn Job,
    devices: &[Device],
    seeds: &[u64],
    folder: &mut Folder,
    progress: &ProgressBar,
) -> Result<()> {
    let of_case = folder.trials().iter().filter(|trial| trial.case == case.name);
    let done: HashSet<(String, u64)> = of_case.map(|trial| (trial.device.clone(), trial.seed)).collect();
    let mut seats: Vec<Seat> = devices.iter().map(|device| Seat::new(context, case, job, device)).collect();
    for &seed in seeds {
        // Devices take turns, so that drift falls on all alike.
        for seat in &mut seats {
            if done.contains(&(seat.device.name.clone(), seed)) {
                continue;
            }
            progress.set_message(format!("{} on {}, seed {seed}", case.name, seat.device.name));
            let Finished { trial, weights, evidence } = seat.run(seed);
            if let Some(weights) = weights.filter(|_| context.options.save_weights) {
                folder.attach(Attachment::Weights, &trial, &weights)?;
            }
            if let Some(evidence) = evidence.filter(|_| seed == context.experiment.seeds[0]) {
                folder.attach(Attachment::Evidence, &trial, evidence.to_string().as_bytes())?;
            }
            folder.add(trial)?;
            progress.inc(1);
        }
    }
    drop(seats);

    let mut figures = job.figures(&evidence(context.experiment, case, folder));
    if context.experiment.cases.len() > 1 {
        figures.iter_mut().for_each(|figure| figure.title = format!("{} ({})", figure.title, case.name));
    }
    folder.set_figures(&case.name, figures)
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

fn note_busy_hardware(folder: &mut Folder, devices: &[Device], tell: &dyn Fn(&str)) {
    let gpus: IndexSet<usize> = devices.iter().flat_map(Device::cards).collect();
    // The CPU goes first, which gives a GPU time to show as idle after this process's previous experiment.
    for warning in machine::busy_warning().into_iter().chain(gpus.into_iter().filter_map(cuda::monitor::busy_warning)) {
        tell(&format!("Warning: {warning}."));
        folder.warn_of_next_times(warning);
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar(name: &str, total: usize, done: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {elapsed} {wide_msg}").expect("a valid template");
    ProgressBar::new(total as u64).with_style(style).with_prefix(name.to_owned()).with_position(done as u64)
}
