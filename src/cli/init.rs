//! `repro init`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use super::show;
use crate::error::{Error, Result};

macro_rules! bundle {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $path)))),*]
    };
}

/// Each file's path and content.
const BUNDLED: &[(&str, &str)] = bundle![
    "experiments/bfgs.toml",
    "experiments/bp.toml",
    "experiments/humming.toml",
    "experiments/lenet.toml",
    "experiments/multi-gpu.toml",
    "experiments/multi-gpu-humming.toml",
    "experiments/recognition.toml",
    "experiments/streams.toml",
    "experiments/speed.toml",
    "experiments/speed-infer.toml",
    "scripts/download_data.py",
    "scripts/shards.sbatch",
    "experiments/speed-random.toml",
    "experiments/speed-heavy.toml",
    "experiments/speed-fashion.toml",
    "experiments/transistor.toml",
    "scripts/peer_protocol.py",
    "scripts/scipy_peer.py",
    "scripts/torch_peer.py",
    "scripts/jax_peer.py"
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that are already there are left as they are
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    for (name, content) in BUNDLED {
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
