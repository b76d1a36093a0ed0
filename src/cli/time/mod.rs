//! `repro time`: the `command` workload with no file.

mod experiment;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use super::{DEFAULT_OUT, run, tell};
use crate::error::{Error, Result};
use crate::experiment::{Override, Overrides, Plan, written_out};
use crate::runner::Options;
use crate::text::{file_name, quoted};

#[derive(clap::Args)]
pub struct Arguments {
    /// Command lines, each in quotes. The first is the baseline. No shell runs them
    #[arg(required = true, value_name = "COMMAND")]
    commands: Vec<String>,
    /// The claimed speed-up: 6..8, or 6.. for at least 6, or 7 for 7 ± 10%
    #[arg(long, value_name = "RANGE")]
    claim: Option<String>,
    /// A claim of "up to" this speed-up, in the sweep's best case
    #[arg(long, value_name = "FIGURE", conflicts_with = "claim")]
    up_to: Option<f64>,
    /// Run with each value in place of {NAME}; `threads` also limits the threads. May be repeated
    #[arg(long, value_name = "NAME=A,B,...")]
    sweep: Vec<String>,
    /// Limit every command to this many threads and cores
    #[arg(long, value_name = "N")]
    threads: Option<u32>,
    /// Run this command line once before timing; may be repeated
    #[arg(long, value_name = "COMMAND")]
    build: Vec<String>,
    /// The file that every command reads as standard input
    #[arg(long, value_name = "FILE")]
    stdin: Option<String>,
    /// The number of seeds, each of which gives one pair [default: 6]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    seeds: Option<u16>,
    /// Set any key of the experiment, as in device.gpu.kind=cuda; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// Write the experiment to NAME.toml, or to NAME-2.toml and so on if that holds something else
    #[arg(long, value_name = "NAME", default_value = "time")]
    name: String,
    /// The folder for results
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    /// Set the stored trials aside, wrong answers too
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    timing: experiment::Timing,
    #[command(flatten)]
    output: experiment::Output,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let name = file_name(arguments.name.strip_suffix(".toml").unwrap_or(&arguments.name));
    let numbered =
        |number: u64| PathBuf::from(if number == 1 { format!("{name}.toml") } else { format!("{name}-{number}.toml") });
    let sets: Vec<Override> = arguments.sets.iter().map(|argument| Override::parse(argument)).collect::<Result<_>>()?;
    let text = written_out(&numbered(1), &experiment::text(arguments)?, &sets)?;

    let is_free = |path: &PathBuf| path.symlink_metadata().is_err();
    let holds_it = |path: &PathBuf| path.is_file() && fs::read(path).is_ok_and(|present| present == text.as_bytes());
    let path = (1..).map(numbered).find(|path| is_free(path) || holds_it(path)).expect("the numbers do not end");
    let plans = vec![Plan::parse(&path, &text, &Overrides::default())?];
    let options = Options { fresh: arguments.fresh, allow_commands: true, command: run::typed(), ..Options::default() };
    run::check_places(&plans, &arguments.out, &options)?;
    if is_free(&path) {
        let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written
            .map_err(|error| Error::in_file(&path, format!("cannot be written ({error}); work in another folder")))?;
    }
    let again = ["repro".into(), "run".into(), path.display().to_string(), "--allow-commands".into()];
    tell(format!("The experiment is in {}. After changing it: {}", path.display(), quoted(&again)));
    run::run_plans(plans, &arguments.out, &options, false)
}
