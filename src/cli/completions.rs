//! `repro completions`.

use std::process::ExitCode;

use clap_complete::Shell;

use super::show;

#[derive(clap::Args)]
pub struct Arguments {
    shell: Shell,
}

pub fn run(arguments: &Arguments, mut program: clap::Command) -> ExitCode {
    // The generator would panic on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut program, "repro", &mut script);
    show(String::from_utf8_lossy(&script).trim_end());
    ExitCode::SUCCESS
}
