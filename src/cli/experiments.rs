//! The arguments that `run` and `check` share: which experiments, changed how, and which part of them.

use std::path::PathBuf;

use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::experiment::{Override, Overrides, Plan};
use crate::runner::Selection;
use crate::store::Shard;
use crate::text::suggest;

#[derive(clap::Args)]
#[group(id = "experiments")]
pub struct Arguments {
    /// Experiment files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Use this data in place of the file's
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
    /// Only this device; may be repeated
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// Only this case, or all that were swept from it; may be repeated
    #[arg(long = "case", value_name = "NAME")]
    cases: Vec<String>,
    /// Override any key, as in training.epochs=2; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// Lay the file's [full] table over it, for a larger run
    #[arg(long)]
    full: bool,
    /// Only the share I of N, from 0; `repro report` merges the shares
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

impl Arguments {
    pub fn selection(&self) -> Selection {
        Selection { cases: self.cases.clone(), devices: self.devices.clone(), shard: self.shard }
    }

    /// The plans that have something to run. Every file is validated before this returns.
    pub fn plans(&self) -> Result<Vec<Plan>> {
        let sets = self.sets.iter().map(|argument| Override::parse(argument));
        let values = sets.chain(self.data.as_deref().map(Override::data).map(Ok)).collect::<Result<_>>()?;
        let overrides = Overrides { full: self.full, values };
        let mut plans: Vec<Plan> = Vec::new();
        for file in &self.files {
            let plan = Plan::load(file, &overrides)?;
            if plans.iter().any(|other| other.name == plan.name) {
                let fault = format!("would share the folder `{}` with an earlier file; rename one", plan.name);
                return Err(Error::in_file(file, fault));
            }
            if self.full && !plan.has_full_table {
                super::tell(format!("Warning: {} has no [full] table, so --full makes it no larger.", file.display()));
            }
            plans.push(plan);
        }

        let experiments = || plans.iter().map(|plan| &plan.experiment);
        let cases = experiments().flat_map(|experiment| &experiment.cases);
        let families = cases.clone().map(|case| &case.family);
        check_names("case", &self.cases, families.chain(cases.map(|case| &case.name)).collect())?;
        let devices = experiments().flat_map(|experiment| &experiment.devices);
        check_names("device", &self.devices, devices.map(|device| &device.name).collect())?;

        // A shard with nothing to do still leaves its folder, so that a script can merge them all.
        let unsharded = Selection { shard: None, ..self.selection() };
        plans.retain(|plan| {
            let has_trials = unsharded.count_trials(&plan.experiment) > 0;
            if !has_trials {
                super::tell(format!("{} is left out: it has no trial of the chosen cases and devices.", plan.name));
            }
            has_trials
        });
        if plans.is_empty() {
            return Err(Error::Input("no file has both a chosen --case and a chosen --device".into()));
        }
        Ok(plans)
    }
}

fn check_names(option: &str, asked: &[String], known: IndexSet<&String>) -> Result<()> {
    let Some(name) = asked.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    let remedy = suggest(name, &Vec::from_iter(known));
    Err(Error::Input(format!("--{option} {name}: there is no such {option}; {remedy}")))
}
