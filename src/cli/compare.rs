//! `repro compare`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::report::experiments_in;
use super::{show, status};
use crate::error::Result;
use crate::report;
use crate::store::{self, Results};

#[derive(clap::Args)]
pub struct Arguments {
    /// The earlier results: an --out folder, or one experiment's folder in it
    old: PathBuf,
    /// The later results
    new: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (mut old, new) = (load(&arguments.old)?, load(&arguments.new)?);
    // Two experiments that were named one by one are meant to be compared, whatever their folders are called.
    if store::is_experiment(&arguments.old) && store::is_experiment(&arguments.new) {
        old[0].name.clone_from(&new[0].name);
    }
    let comparison = report::comparison(&old, &new)?;
    show(comparison.text.trim_end());
    Ok(status(!comparison.any_worse))
}

fn load(folder: &Path) -> Result<Vec<Results>> {
    experiments_in(folder)?.iter().map(|experiment| store::load(experiment)).collect()
}
