//! The program as its users meet it.

#[path = "../support/mod.rs"]
mod support;

mod bfgs;
mod commands;
#[cfg(target_os = "linux")]
mod containers;
#[cfg(target_os = "linux")]
mod cuda_setups;
mod data;
mod files;
mod humming;
#[cfg(target_os = "linux")]
mod limits;
mod networks;
#[cfg(unix)]
mod own_code;
#[cfg(unix)]
mod programs;
mod shards;
mod simple;
mod tables;
mod user_files;
#[cfg(unix)]
mod verdicts;

use std::fs;

use support::{Row, Scratch};

/// A network that trains in a few milliseconds, with no device yet.
const TINY: &str = r#"
workload = "train"
seeds = [1, 2]
repeat_seconds = 0
data = { name = "mnist", train_limit = 200, test_limit = 50 }
network.layers = [{ type = "dense", units = 8 }, { type = "tanh" }, { type = "dense", units = 10 }]
training = { epochs = 2, batch = 16, learning_rate = 0.2 }
"#;
const CPU: &str = "[[device]]\nname = 'cpu'\nkind = 'cpu'\nthreads = 1\n";

/// A scratch folder that holds `test.toml`.
fn experiment(parts: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    fs::write(scratch.path("test.toml"), parts.concat()).unwrap();
    scratch
}

fn column<'a>(rows: &'a [Row], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
