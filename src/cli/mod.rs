//! The command line: a file to a command.

mod check;
mod compare;
mod completions;
mod devices;
mod examples;
mod experiments;
mod hum;
mod init;
mod report;
mod run;
mod time;
mod verify;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Error;
use crate::hash::BUILD;

const DEFAULT_OUT: &str = "results";

/// Reruns published GPU speed-up claims and says whether they hold, against which baseline, and why.
#[derive(Parser)]
#[command(name = "repro", version = BUILD, after_help = examples::OVERALL)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run experiments, or go on with them, and write the report
    #[command(after_help = examples::RUN)]
    Run(run::Arguments),
    /// Time command lines against each other, check their answers, and judge a claim
    #[command(after_help = examples::TIME)]
    Time(Box<time::Arguments>),
    /// Rebuild summaries, plots and report.html from stored trials; merge folders
    #[command(after_help = examples::REPORT)]
    Report(report::Arguments),
    /// Validate experiments, and print their plans
    #[command(after_help = examples::CHECK)]
    Check(experiments::Arguments),
    /// Check every engine that this machine can run against float64
    #[command(after_help = examples::VERIFY)]
    Verify(verify::Arguments),
    /// Show the CPU and GPUs found, and why CUDA is unusable if it is
    Devices,
    /// Say for each case and device whether NEW is faster than OLD, slower or unclear
    #[command(after_help = examples::COMPARE)]
    Compare(compare::Arguments),
    /// Write the bundled experiments to DIR/experiments, with DIR/scripts and DIR/examples
    Init(init::Arguments),
    /// Print the songs that best match a hummed tune
    Hum(hum::Arguments),
    /// Print the script that lets a shell complete commands and options
    #[command(after_help = examples::COMPLETIONS)]
    Completions(completions::Arguments),
}

/// Runs the program on this process's arguments.
pub fn main() -> ExitCode {
    #[cfg(unix)]
    crate::process::serve_if_asked();
    crate::workloads::command::context::serve_if_asked();
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Time(arguments) => time::run(&arguments),
        Command::Report(arguments) => report::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Verify(arguments) => verify::run(&arguments),
        Command::Devices => Ok(devices::run()),
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Init(arguments) => init::run(&arguments),
        Command::Hum(arguments) => hum::run(&arguments),
        Command::Completions(arguments) => Ok(completions::run(&arguments, Arguments::command())),
    };
    outcome.unwrap_or_else(|error| {
        tell(format!("error: {error}"));
        if matches!(error, Error::Input(_)) { ExitCode::from(2) } else { ExitCode::FAILURE }
    })
}

fn status(all_is_well: bool) -> ExitCode {
    if all_is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Writes a line of results. Unlike `println!`, it does not panic when the reader has left, as `head` does.
fn show(text: impl Display) {
    writeln!(io::stdout(), "{text}").ok();
}

/// Writes a line that is no part of the results.
fn tell(text: impl Display) {
    writeln!(io::stderr(), "{text}").ok();
}
