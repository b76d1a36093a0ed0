//! Running the built program in a scratch folder.
//!
//! `REPRO_BIN` and `REPRO_TESTS` name the program and this `tests` folder on a machine that the
//! test binaries were copied to.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

pub type Row = HashMap<String, String>;

pub struct Scratch(TempDir);

fn located(variable: &str, built_in: &str) -> PathBuf {
    path::absolute(env::var_os(variable).unwrap_or(built_in.into())).unwrap()
}

/// The path of a file under `tests`.
pub fn fixture(name: &str) -> String {
    located("REPRO_TESTS", concat!(env!("CARGO_MANIFEST_DIR"), "/tests")).join(name).to_str().unwrap().into()
}

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(located("REPRO_BIN", env!("CARGO_BIN_EXE_repro")));
        command.args(arguments).current_dir(self.0.path()).env("REPRO_CACHE", self.path("cache"));
        command
    }

    /// Asserts the exit status, and returns standard output followed by standard error.
    #[track_caller]
    pub fn repro(&self, arguments: &[&str], status: i32) -> String {
        let output = self.command(arguments).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "repro {arguments:?}:\n{printed}");
        printed
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn rows(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_reader(&self.read(name)[..]).deserialize().map(Result::unwrap).collect()
    }
}
