//! `repro init`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use super::show;
use crate::bundled;
use crate::error::{Error, Result};

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that are already there are left as they are
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    for (name, content) in bundled::FILES {
        let path = arguments.folder.join(name);
        if path.symlink_metadata().is_ok() {
            let same = fs::read(&path).is_ok_and(|present| present == content.as_bytes());
            show(format!("Kept {}{}", path.display(), if same { "" } else { ", which differs from the bundled one" }));
            continue;
        }
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, content))
            .map_err(|error| Error::in_file(&path, format!("cannot be written ({error}); choose another folder")))?;
        show(format!("Wrote {}", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
