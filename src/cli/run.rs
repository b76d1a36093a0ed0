//! `repro run`.

use std::cell::RefCell;
use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{DEFAULT_OUT, experiments, show, status, tell};
use crate::error::Result;
use crate::experiment::Plan;
use crate::machine::{self, CpuProbe};
use crate::runner::{self, Host, Options};
use crate::{interrupt, process, report};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    experiments: experiments::Arguments,
    /// The folder for results
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    /// Save each finished trial's weights as safetensors
    #[arg(long)]
    save_weights: bool,
    /// Save each finished trial's output arrays as safetensors
    #[arg(long)]
    save_outputs: bool,
    /// Set the stored trials aside, and run all again
    #[arg(long)]
    fresh: bool,
    /// Keep the stored trials of devices that run a command, which are otherwise measured again
    #[arg(long, overrides_with = "resume")]
    resume: bool,
    /// Exit with status 1 if a device is skipped
    #[arg(long)]
    strict: bool,
    /// Let devices run the programs that the file names; `repro check` lists them
    #[arg(long)]
    allow_commands: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let plans = arguments.experiments.plans()?;
    let options = Options {
        selection: arguments.experiments.selection(),
        save_weights: arguments.save_weights,
        save_outputs: arguments.save_outputs,
        fresh: arguments.fresh,
        resume: arguments.resume,
        allow_commands: arguments.allow_commands,
        command: typed(),
    };
    check_places(&plans, &arguments.out, &options)?;
    run_plans(plans, &arguments.out, &options, arguments.strict)
}

/// The arguments that repeat this call.
pub fn typed() -> Vec<String> {
    let arguments = env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    std::iter::once("repro".into()).chain(arguments).collect()
}

/// Refuses plans whose results would overwrite a user's files.
pub fn check_places(plans: &[Plan], out: &Path, options: &Options) -> Result<()> {
    super::report::check_out(out)?;
    plans.iter().try_for_each(|plan| runner::check_folder(plan, out, options))?;
    super::report::check_files(out, plans.iter().map(|plan| (plan.name.as_str(), &plan.experiment)))
}

pub fn run_plans(plans: Vec<Plan>, out: &Path, options: &Options, is_strict: bool) -> Result<ExitCode> {
    process::supervise();
    interrupt::clean_up_on_signals();

    let (machine, probe) = (machine::describe(), RefCell::new(CpuProbe::default()));
    let host = Host { machine: &machine, probe: &|| probe.borrow_mut().seconds(), tell: &|note| tell(note) };
    let (mut failed, mut skipped) = (0, 0);
    let (names, mut findings) = (Vec::from_iter(plans.iter().map(|plan| plan.name.clone())), Vec::new());
    for plan in plans {
        let summary = runner::run(plan, out, options, &host)?;
        show(report::closing_table(&summary.results));
        failed += summary.failed;
        skipped += summary.skipped;
        findings = super::report::rebuild(out, Some(summary.results))?;
    }
    super::report::announce(out, &findings, &names);

    if failed > 0 {
        tell(format!("error: {failed} of the trials failed; trials.csv gives each one's reason"));
    }
    let missed = is_strict && skipped > 0;
    if missed {
        tell(format!("error: {skipped} of the trials were skipped, and --strict was given"));
    }
    Ok(status(failed == 0 && !missed))
}
