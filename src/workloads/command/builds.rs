//! Building the programs: once for an experiment, before anything is timed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;

use super::output::lines;
use super::program::Program;
use super::{run, template};
use crate::error::{Error, Result};
use crate::hash;
use crate::process::{self, Launch, Watch};
use crate::text::{printable, quoted};

const TIME_LIMIT: Duration = Duration::from_secs(3600);
const LAST_LINES: usize = 12;
const LINE_BYTES: usize = 200;

/// By device. Empty until they have run.
#[derive(Default)]
pub struct Builds(HashMap<String, Result<()>>);

/// Devices with the same recipe share one build.
#[derive(PartialEq)]
struct Recipe<'a> {
    folder: PathBuf,
    steps: &'a [Vec<String>],
    variables: IndexMap<String, String>,
}

impl Builds {
    pub fn run(&mut self, programs: &[&Program], tell: &dyn Fn(&str)) {
        if !self.0.is_empty() {
            return;
        }
        let (mut done, mut products) = (Vec::<(Recipe, Result<()>)>::new(), Vec::new());
        for &program in programs.iter().filter(|program| !program.device.setup.build.is_empty()) {
            let recipe = Recipe::of(program);
            let known = done.iter().find(|(other, _)| *other == recipe).map(|(_, outcome)| outcome.clone());
            let outcome = known.unwrap_or_else(|| {
                let outcome = run::check_folder(program).and_then(|()| recipe.follow(program, tell));
                done.push((recipe, outcome.clone()));
                outcome
            });
            if outcome.is_ok() {
                products.extend(product(program).map(|product| (program, product)));
            }
            self.0.insert(program.device.name.clone(), outcome.map_err(|error| run::excuse(program, error)));
        }
        // With `make` and `make OMP=1` in one folder, both devices would otherwise time the second program.
        for (program, _) in products.into_iter().filter(|(program, built)| product(program).as_ref() != Some(built)) {
            let fault = format!(
                "a later device's build changed or removed `{}`; give each build its own `folder`, or all the same `build`",
                program.device.command[0]
            );
            self.0.insert(program.device.name.clone(), Err(Error::Failed(fault)));
        }
    }

    pub fn outcome(&self, program: &Program) -> Result<()> {
        let unbuilt = || match program.device.setup.build.is_empty() {
            true => Ok(()),
            false => Err(Error::Unavailable("it was not built".into())),
        };
        self.0.get(&program.device.name).cloned().unwrap_or_else(unbuilt)
    }
}

/// A hash of the program, if it is there.
fn product(program: &Program) -> Option<String> {
    process::locate(&program.device.command[0], &program.folder).ok().map(|file| hash::of_files(&[file]))
}

impl<'a> Recipe<'a> {
    fn of(program: &'a Program) -> Self {
        // A variable with a placeholder belongs to a case, and a build to none.
        let fixed =
            |(name, value): (&String, &String)| Some((name.clone(), template::fill(value, &IndexMap::new()).ok()?));
        let variables = program.env.iter().filter_map(fixed).collect();
        Self { folder: program.folder.clone(), steps: &program.device.setup.build, variables }
    }

    fn follow(&self, program: &Program, tell: &dyn Fn(&str)) -> Result<()> {
        let _lock = process::lock_folder(&self.folder);
        for step in self.steps {
            let line = quoted(step);
            tell(&format!("Building {}: {line}", program.device.name));
            let launch = Launch::new(step, &self.folder)?.with_variables(&self.variables);
            let finished =
                launch.run(&Watch { limit: TIME_LIMIT, ..Watch::default() }).map_err(|error| match error {
                    Error::Unavailable(_) => Error::Unavailable(format!(
                        "`{}` was not found; install it, or mend the device's `build`",
                        step[0]
                    )),
                    other => other,
                })?;
            if !finished.status.success() {
                let said = last_lines(if finished.errors.trim_ascii().is_empty() {
                    &finished.output
                } else {
                    &finished.errors
                });
                said.iter().for_each(|line| tell(&format!("  {line}")));
                let status = finished.status;
                return Err(Error::Failed(format!(
                    "its build, {line}, failed ({status}); its last lines were: {}",
                    said.join(" ")
                )));
            }
        }
        Ok(())
    }
}

fn last_lines(printed: &[u8]) -> Vec<String> {
    let all = Vec::from_iter(lines(printed).map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()));
    let text =
        |line: &&[u8]| printable(&String::from_utf8_lossy(&line[..line.len().min(LINE_BYTES)]).replace('\t', " "));
    all[all.len().saturating_sub(LAST_LINES)..].iter().map(text).collect()
}
