//! Opening a folder for a run: which of its trials still count, and which are set aside.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexSet;

use super::files::{RUN, TRIALS};
use super::load::Stored;
use super::{Attachment, Case, Device, Folder, Run, Status, Trial};
use crate::error::Result;

/// What a run wants of the trials that it finds.
pub struct Keep<'a> {
    /// Keep none.
    pub fresh: bool,
    /// Whether the run covers a trial. It tries a skipped or failed one of those again.
    pub is_chosen: &'a dyn Fn(&Trial) -> bool,
    /// Whether a finished trial must have left its weights.
    pub needs_weights: &'a dyn Fn(&Trial) -> bool,
}

impl Folder {
    /// Opens the folder for `run`, which names one machine. Also returns a note if anything was set aside.
    pub fn resume(path: &Path, run: Run, keep: &Keep) -> Result<(Self, Option<String>)> {
        let mut folder = Self::lock(path, Stored { run, ..Stored::default() })?;
        let note = match path.join(RUN).exists() || path.join(TRIALS).exists() {
            false => None,
            true => match Stored::read(path) {
                Ok(old) => folder.inherit(old, keep)?,
                Err(fault) => {
                    Some(format!("{fault}\nThe old results are set aside in {}.", folder.set_aside_all()?.display()))
                }
            },
        };
        folder.save()?;
        Ok((folder, note))
    }

    fn inherit(&mut self, old: Stored, keep: &Keep) -> Result<Option<String>> {
        let (before, now) = (Index::new(&old.run), Index::new(&self.stored.run));
        let (mut kept, mut leaving, mut reasons) = (Vec::new(), Vec::new(), IndexSet::new());
        for trial in old.trials {
            let lacks_weights = (keep.needs_weights)(&trial) && !Attachment::Weights.path(&self.path, &trial).exists();
            let reason = keep.fresh.then_some("--fresh was given").or(change(&trial, &before, &now));
            match reason.or(lacks_weights.then_some("their weights were not saved")) {
                // A skipped trial holds nothing worth keeping.
                Some(_) if trial.status == Status::Skipped => {}
                Some(reason) => {
                    reasons.insert(reason);
                    leaving.push(trial);
                }
                None if trial.status != Status::Ok && (keep.is_chosen)(&trial) => {}
                None => kept.push(trial),
            }
        }

        let Stored { run, trials, figures } = &mut self.stored;
        if !kept.is_empty() {
            let warnings: IndexSet<String> = old.run.warnings.into_iter().chain(run.warnings.drain(..)).collect();
            run.warnings = warnings.into_iter().collect();
            if let Some(machine) = old.run.machines.into_iter().find(|machine| machine.id == run.machines[0].id) {
                run.machines[0].ceilings = machine.ceilings;
                run.machines[0].ceilings.retain(|device, _| kept.iter().any(|trial| trial.device == *device));
            }
            *figures = old.figures;
            figures.retain(|case, _| leaving.iter().all(|trial| trial.case != *case));
        }
        *trials = kept;
        if leaving.is_empty() {
            return Ok(None);
        }
        let (aside, reasons) = (self.set_aside(&leaving)?, Vec::from_iter(reasons).join(", and "));
        Ok(Some(format!("{} earlier trials are set aside in {}, because {reasons}.", leaving.len(), aside.display())))
    }
}

struct Index<'a> {
    run: &'a Run,
    cases: HashMap<&'a str, &'a Case>,
}

impl<'a> Index<'a> {
    fn new(run: &'a Run) -> Self {
        Self { run, cases: run.experiment.cases.iter().map(|case| (case.name.as_str(), case)).collect() }
    }

    /// The trial's device, with only those of its settings that bear on the trial's case.
    fn device(&self, trial: &Trial) -> Option<Device> {
        let device = self.run.experiment.devices.iter().find(|device| device.name == trial.device)?;
        Some(Device { prefix_items: device.prefix_in(&trial.case), finish_cases: Vec::new(), ..device.clone() })
    }
}

/// Why a trial of the run `before` is not a trial of the run `now`, if it is not.
fn change(trial: &Trial, before: &Index, now: &Index) -> Option<&'static str> {
    const EXPERIMENT: Option<&str> = Some("the experiment changed");
    let case = trial.case.as_str();
    let (Some(was), Some(is)) = (before.cases.get(case), now.cases.get(case)) else { return EXPERIMENT };
    if before.run.build != now.run.build {
        Some("another build of repro ran them")
    } else if trial.machine != now.run.machines[0].id {
        Some("they ran on another machine, or with other cores or drivers")
    } else if was.data_hash != is.data_hash {
        Some("the data changed")
    } else if before.device(trial) != now.device(trial) {
        Some("a device or its program changed")
    } else if was.settings != is.settings
        || before.run.experiment.workload != now.run.experiment.workload
        || !now.run.experiment.seeds.contains(&trial.seed)
    {
        EXPERIMENT
    } else {
        None
    }
}
