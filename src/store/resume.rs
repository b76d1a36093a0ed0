//! Opening a folder for a run: which of its trials still count, and which are set aside.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use indexmap::IndexSet;

use super::files::{KEPT, RUN};
use super::load::Stored;
use super::{Attachment, Case, Device, Folder, Run, Status, Trial};
use crate::error::Result;

/// What a run wants of the trials that it finds.
pub struct Keep<'a> {
    /// Keep none.
    pub fresh: bool,
    /// Keep those of devices that run a command, too.
    pub commands: bool,
    /// Whether the run covers a trial. It tries a skipped or failed one of those again.
    pub is_chosen: &'a dyn Fn(&Trial) -> bool,
    /// The weights or outputs that a finished trial must have left.
    pub needs: &'a dyn Fn(&Trial) -> Option<Attachment>,
    /// Today's hash of what a wrong answer in this case and on this device would depend on.
    pub answer_hash: &'a dyn Fn(&str, &str) -> Option<String>,
}

impl Folder {
    /// Opens the folder for `run`, which names one machine. Also returns a note if anything was set aside.
    pub fn resume(path: &Path, run: Run, keep: &Keep) -> Result<(Self, Option<String>)> {
        let mut folder = Self::lock(path, Stored { run, ..Stored::default() })?;
        let note = match path.join(RUN).exists() || path.join(KEPT.trials).exists() {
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
        let mut wrong_answers = old.run.wrong_answers.clone();
        wrong_answers.retain(|case, devices| {
            devices.retain(|device, hash| !keep.fresh && (keep.answer_hash)(case, device).as_ref() == Some(hash));
            !devices.is_empty()
        });
        let (before, now) = (Index::new(&old.run), Index::new(&self.stored.run));
        let (mut kept, mut leaving, mut reasons) = (Vec::new(), Vec::new(), IndexSet::new());
        for trial in old.trials {
            let stands = wrong_answers.get(&trial.case).is_some_and(|devices| devices.contains_key(&trial.device));
            let reason = match trial.is_wrong() {
                true if stands => None,
                _ if keep.fresh => Some("--fresh was given"),
                true => change(&trial, &before, &now).or(Some(PROGRAM)),
                false => change(&trial, &before, &now).or_else(|| self.need_to_repeat(&trial, &now, keep)),
            };
            match reason {
                // A skipped trial holds nothing worth keeping.
                Some(_) if trial.status == Status::Skipped => {}
                Some(reason) => {
                    reasons.insert(reason);
                    leaving.push(trial);
                }
                None => kept.push(trial),
            }
        }

        let Stored { run, trials, superseded, figures, .. } = &mut self.stored;
        if kept.iter().any(|trial| trial.status == Status::Ok) {
            let warnings: IndexSet<String> = old.run.warnings.into_iter().chain(run.warnings.drain(..)).collect();
            run.warnings = warnings.into_iter().collect();
            *figures = old.figures;
            let changed: HashSet<&String> = leaving.iter().map(|trial| &trial.case).collect();
            figures.retain(|case, _| !changed.contains(case));
        }
        for mut machine in old.run.machines {
            if machine.id == run.machines[0].id {
                machine.ceilings.retain(|device, _| kept.iter().any(|trial| trial.device == *device));
                run.machines[0].ceilings = machine.ceilings;
            } else if kept.iter().any(|trial| trial.machine == machine.id) {
                run.machines.push(machine);
            }
        }
        (run.wrong_answers, *trials, *superseded) = (wrong_answers, kept, old.superseded);
        self.stored.drop_stray_attempts();
        if leaving.is_empty() && !old.has_cut_row {
            return Ok(None);
        }
        let (aside, reasons) = (self.set_aside(&leaving)?, Vec::from_iter(reasons).join(", and "));
        Ok(Some(match leaving.len() {
            0 => format!("The last row of {} is cut off; it is set aside in {}.", KEPT.trials, aside.display()),
            count => format!("{count} earlier trials are set aside in {}, because {reasons}.", aside.display()),
        }))
    }

    /// Why a trial of an unchanged experiment must be run again, if it must.
    fn need_to_repeat(&self, trial: &Trial, now: &Index, keep: &Keep) -> Option<&'static str> {
        if !(keep.is_chosen)(trial) {
            None
        } else if trial.status != Status::Ok {
            Some("they failed, and are tried again")
        } else if !keep.commands && now.device(trial).is_some_and(|device| !device.command.is_empty()) {
            Some("a program or its input may have changed (--resume keeps such trials)")
        } else {
            (keep.needs)(trial).filter(|kind| !kind.path(&self.path, trial).exists()).map(|kind| match kind {
                Attachment::Outputs => "their outputs were not saved",
                _ => "their weights were not saved",
            })
        }
    }
}

const PROGRAM: &str = "a device or its program changed";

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
        device.runs(&trial.case).then_some(Device {
            cases: Vec::new(),
            threads: device.threads_in(self.cases.get(trial.case.as_str())?),
            prefix_items: device.prefix_in(&trial.case),
            finish_cases: Vec::new(),
            smt: false,
            ..device.clone()
        })
    }
}

/// Why a trial of the run `before` is not a trial of the run `now`, if it is not.
fn change(trial: &Trial, before: &Index, now: &Index) -> Option<&'static str> {
    const EXPERIMENT: Option<&str> = Some("the experiment changed");
    let case = trial.case.as_str();
    let (Some(was), Some(is)) = (before.cases.get(case), now.cases.get(case)) else { return EXPERIMENT };
    let here = &now.run.machines[0];
    let had_other_cores =
        before.run.machines.iter().any(|machine| machine.id == here.id && machine.cores != here.cores);
    if before.run.code_hash != now.run.code_hash {
        Some("another build of repro ran them")
    } else if trial.machine != here.id || had_other_cores {
        Some("they ran on another machine, or with other cores or drivers")
    } else if was.data_hash != is.data_hash {
        Some("the data changed")
    } else if before.device(trial) != now.device(trial) {
        Some(PROGRAM)
    } else if was.settings != is.settings
        || before.run.experiment.workload != now.run.experiment.workload
        || !now.run.experiment.seeds.contains(&trial.seed)
    {
        EXPERIMENT
    } else {
        None
    }
}
