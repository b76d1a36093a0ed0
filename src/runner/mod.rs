//! Runs a plan's trials and stores each seed's as they end. It knows workloads only through their interface.

mod answers;
mod cards;
mod case_run;
mod ceilings;
mod device_run;
mod repeats;
mod round;
mod selection;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use indexmap::IndexSet;
use indicatif::{ProgressBar, ProgressStyle};

use self::answers::Questions;
pub use self::selection::Selection;
use crate::error::Result;
use crate::experiment::Plan;
use crate::store::{
    self, Attachment, Device, Experiment, FORMAT_VERSION, Folder, Keep, Machine, Results, Run, Status, Trial,
};
use crate::workloads::{self, Description};
use crate::{cuda, hash, machine};

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub selection: Selection,
    pub save_weights: bool,
    pub save_outputs: bool,
    pub fresh: bool,
    /// Keep the stored trials of devices that run a command.
    pub resume: bool,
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

/// Where a run takes place.
pub struct Host<'a> {
    pub machine: &'a Machine,
    /// The seconds that the CPU takes just now over a fixed piece of work.
    pub probe: &'a dyn Fn() -> f64,
    /// Receives what the user should know at once, such as that the run is being resumed.
    pub tell: &'a dyn Fn(&str),
}

/// What stays the same for all of an experiment's trials.
struct Context<'a> {
    experiment: &'a Experiment,
    folder: &'a Path,
    repeat_seconds: f64,
    reruns: usize,
    machine: &'a Machine,
    options: &'a Options,
    sitting: String,
    questions: &'a Questions<'a>,
    probe: &'a dyn Fn() -> f64,
    tell: &'a dyn Fn(&str),
    progress: &'a ProgressBar,
    /// Whether the user has been told that stored trials are timed again.
    has_retired: Cell<bool>,
    long_reruns: round::Allowance,
}

/// Refuses a plan whose trials would be stored over a user's files.
pub fn check_folder(plan: &Plan, out: &Path, options: &Options) -> Result<()> {
    let (folder, experiment) = (out.join(&plan.name), &plan.experiment);
    store::check_records(&folder)?;
    for (case, seeds) in experiment.cases.iter().zip(options.selection.seeds(experiment)) {
        for (device, &seed) in experiment.devices.iter().flat_map(|device| seeds.iter().map(move |seed| (device, seed)))
        {
            let due = [
                (Attachment::Weights, options.save_weights),
                (Attachment::Outputs, options.save_outputs),
                (Attachment::Evidence, seed == experiment.seeds[0]),
            ];
            for (kind, _) in due.into_iter().filter(|&(_, is_due)| is_due) {
                let trial = Trial { case: case.name.clone(), device: device.name.clone(), seed, ..Trial::default() };
                kind.check_writable(&folder, &trial)?;
            }
        }
    }
    Ok(())
}

pub fn run(mut plan: Plan, out: &Path, options: &Options, &Host { machine, probe, tell }: &Host) -> Result<Summary> {
    if options.allow_commands {
        plan.build(&options.selection.devices, tell);
    }
    let data_hash = plan.data_hash();
    let Plan { name, folder: home, experiment, repeat_seconds, reruns, jobs, .. } = plan;
    let code_hash = code_hash(&experiment.workload);
    let uses_float64 = jobs.iter().any(|job| job.describe().uses_float64);
    let questions = Questions::new(&experiment, &jobs, &home, &code_hash);
    let selection = &options.selection;
    let devices = selection.devices(&experiment);
    let mut cases: Vec<_> = experiment.cases.iter().zip(jobs).zip(selection.seeds(&experiment)).collect();
    cases.retain(|(_, seeds)| !seeds.is_empty());
    let chosen_seeds: HashMap<&String, HashSet<u64>> =
        cases.iter().map(|((case, _), seeds)| (&case.name, seeds.iter().copied().collect())).collect();
    let saved: HashMap<&String, Attachment> = cases
        .iter()
        .filter_map(|((case, job), _)| match job.describe() {
            Description { has_weights: true, .. } if options.save_weights => Some((&case.name, Attachment::Weights)),
            Description { has_outputs: true, .. } if options.save_outputs => Some((&case.name, Attachment::Outputs)),
            _ => None,
        })
        .collect();
    let is_chosen = |trial: &Trial| {
        chosen_seeds.get(&trial.case).is_some_and(|seeds| seeds.contains(&trial.seed))
            && devices.iter().any(|device| device.name == trial.device)
    };
    let is_whole = |trial: &Trial| trial.timed.as_ref().is_some_and(|timed| timed.work_fraction == 1.0);
    let needs = |trial: &Trial| saved.get(&trial.case).copied().filter(|_| is_chosen(trial) && is_whole(trial));

    let warnings: IndexSet<String> = cases.iter().flat_map(|((_, job), _)| job.describe().warnings).collect();
    warnings.iter().for_each(|warning| tell(&format!("Warning: {warning}.")));
    let run = Run {
        format_version: FORMAT_VERSION,
        build: hash::BUILD.into(),
        code_hash: code_hash.clone(),
        command: options.command.clone(),
        experiment: experiment.clone(),
        data_hash,
        machines: vec![machine.clone()],
        warnings: warnings.into_iter().collect(),
        shardings: selection.sharding(&experiment).into_iter().collect(),
        wrong_answers: Default::default(),
    };
    let keep = Keep {
        fresh: options.fresh,
        commands: options.resume,
        is_chosen: &is_chosen,
        needs: &needs,
        answer_hash: &|case, device| questions.hash(case, device),
    };
    let (mut folder, note) = Folder::resume(&out.join(&name), run, &keep)?;
    note.iter().for_each(|note| tell(note));
    let (total, done) =
        (selection.count_trials(&experiment), folder.trials().iter().filter(|trial| is_chosen(trial)).count());
    if total == 0 {
        tell(&format!("This shard has no trial of {name}, which has fewer cases and seeds than shards."));
    } else if done > 0 {
        tell(&format!("Resuming {name}: {done} of {total} trials are already stored; --fresh runs them again."));
    }
    if let count @ 1.. = folder.trials().iter().filter(|trial| trial.is_wrong()).count() {
        tell(&format!(
            "{count} wrong answers stay on the record until repro or the program changes, or --fresh is given."
        ));
    }
    let placed = Vec::from_iter(devices.iter().map(|device| cards::placed(device, machine)));
    if done < total {
        note_busy_hardware(&mut folder, &placed, tell);
    }

    let progress = progress_bar(&name, total, done);
    let context = Context {
        experiment: &experiment,
        folder: &home,
        repeat_seconds,
        reruns,
        long_reruns: round::Allowance::default(),
        machine,
        options,
        sitting: store::new_sitting(),
        questions: &questions,
        probe,
        tell,
        progress: &progress,
        has_retired: Cell::new(false),
    };
    // Each job is dropped after its case, and with it that case's buffers and threads.
    for ((case, job), seeds) in cases {
        let in_case = |device: &Device| Device { threads: device.threads_in(case), ..device.clone() };
        let devices = Vec::from_iter(placed.iter().filter(|device| device.runs(&case.name)).map(in_case));
        case_run::run(&context, case, job.as_ref(), &devices, &seeds, &mut folder)?;
    }
    questions.refresh(folder.run_mut());
    progress.set_message("measuring the machine's ceilings");
    ceilings::measure(&mut folder, &placed, uses_float64);
    progress.finish_and_clear();
    folder.save()?;

    // A wrong answer counts even if its seed is no longer listed.
    let counts = |trial: &&Trial| is_chosen(trial) || (trial.is_wrong() && !experiment.seeds.contains(&trial.seed));
    let count = |status| folder.trials().iter().filter(counts).filter(|trial| trial.status == status).count();
    let (failed, skipped) = (count(Status::Failed), count(Status::Skipped));
    Ok(Summary { results: folder.into_results(), failed, skipped })
}

/// Of the workload's own code and the shared code, so that adding or changing another workload keeps its trials valid.
fn code_hash(workload: &str) -> String {
    let others = workloads::ALL.iter().map(|&(name, _)| name).filter(|&name| name != workload);
    hash::of_code_without(&Vec::from_iter(others))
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
