//! One run of a device's program: its times, its scores and its answer.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use indexmap::IndexMap;

use super::figures::{self, Reading};
use super::output::Part;
use super::program::{Invocation, Program};
use crate::error::{Error, Result};
use crate::process::{self, Finished, Launch, OutputFile, Usage, Watch, check_reported_time};
use crate::sort;
use crate::store::{Kind, Sample};
use crate::{cuda, machine};

/// As for the tests of Automake and Meson.
const SKIP_STATUS: i32 = 77;
const MOST_LISTED_FILES: usize = 10_000;

pub struct Run {
    pub answer: Vec<Part>,
    pub usage: Usage,
    /// Only an untimed run is looked at for these.
    pub used_cuda: bool,
    pub written: Vec<String>,
    /// A wrong answer counts even if the figures beside it cannot be read.
    pub figures: Result<Figures>,
}

pub struct Figures {
    pub sample: Sample,
    pub reported_seconds: Option<f64>,
    pub scores: IndexMap<String, f64>,
}

pub fn check_folder(program: &Program) -> Result<()> {
    match &program.device.setup.folder {
        Some(name) if !program.folder.is_dir() => Err(Error::Unavailable(format!(
            "the folder `{name}` was not found; fetch it, or mend the device's `folder`"
        ))),
        _ => Ok(()),
    }
}

/// Skips a program that is absent, or whose container does not start. Starting an empty one is its set-up time.
pub fn check_ready(program: &Program) -> Result<()> {
    check_folder(program)?;
    let Some((runtime, client)) = program.container.runtime() else {
        let (name, has_own_path) = (&program.device.command[0], program.env.contains_key("PATH"));
        return if has_own_path { Ok(()) } else { process::locate(name, &program.folder).map(drop) };
    };
    process::locate(client, &program.folder).map_err(|_| {
        Error::Unavailable(format!("{runtime} is not installed; install it, or name another `container.runtime`"))
    })?;
    let nothing = Invocation { words: vec!["true".into()], stdin: None, ..program.invocation(0)? };
    match launch(program, &nothing, false) {
        Ok(finished) if finished.status.success() => Ok(()),
        Ok(finished) => {
            Err(Error::Unavailable(finished.blame(&format!("refused to start a container ({})", finished.status))))
        }
        Err(error) => Err(Error::Unavailable(error.to_string())),
    }
}

/// Where there is no GPU, a CUDA program that fails is skipped.
pub fn excuse(program: &Program, error: Error) -> Error {
    match (&error, (program.device.kind == Kind::Cuda).then(cuda::absence).flatten()) {
        (Error::Failed(fault), Some(absence)) => Error::Unavailable(format!("{absence}. Here, {fault}")),
        _ => error,
    }
}

pub fn execute(program: &Program, invocation: &Invocation, is_timed: bool) -> Result<Run> {
    let _lock = (!invocation.files.is_empty()).then(|| process::lock_folder(&program.folder));
    let expect = |name: &String| OutputFile::expect(&program.folder, name);
    let files: Vec<OutputFile> = invocation.files.iter().map(expect).collect::<Result<_>>()?;
    let before = (!is_timed && files.is_empty()).then(|| listing(&program.folder));
    let finished = launch(program, invocation, !is_timed)?;
    match finished.status.code() {
        Some(0) => {}
        Some(SKIP_STATUS) => return Err(Error::Unavailable(finished.blame("cannot run here"))),
        _ => return Err(excuse(program, Error::Failed(finished.blame(&format!("failed ({})", finished.status))))),
    }
    let mut written = Vec::new();
    if let Some(before) = before {
        written
            .extend(listing(&program.folder).into_iter().filter(|file| !before.contains(file)).map(|(name, _)| name));
        sort::ascending(&mut written);
    }

    let figures = read_figures(program, &finished);
    let part = |name: &str, content| {
        program
            .output
            .part(content, &program.timing.patterns())
            .map_err(|fault| Error::Failed(format!("{name} {fault}")))
    };
    let of_file = |(file, name): (&OutputFile, &String)| part(&format!("`{name}`"), file.read()?);
    let answer = match files.is_empty() {
        true => vec![part("its standard output", finished.output)?],
        false => files.iter().zip(&invocation.files).map(of_file).collect::<Result<_>>()?,
    };
    Ok(Run { answer, usage: finished.usage, used_cuda: finished.used_cuda, written, figures })
}

fn launch(program: &Program, invocation: &Invocation, looks_for_cuda: bool) -> Result<Finished> {
    let threads = program.threads.map(machine::choose_threads).unwrap_or_default();
    let wrapped = program.container.wrap(&invocation.words, &program.folder, &invocation.variables, &threads)?;
    let mut launch = Launch::new(&wrapped.words, &program.folder)?.with_variables(&invocation.variables);
    if let Some(name) = &invocation.stdin {
        let unreadable = |error| {
            Error::Failed(format!("cannot read `{name}` ({error}); `stdin` names a file in the device's `folder`"))
        };
        launch = launch.reading(File::open(program.folder.join(name)).map_err(unreadable)?);
    }
    launch.run(&Watch { limit: program.device.patience(), threads, looks_for_cuda, clean_up: wrapped.clean_up })
}

/// The files directly in a folder, and when each was written.
fn listing(folder: &Path) -> HashSet<(String, SystemTime)> {
    let entries = fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten().take(MOST_LISTED_FILES);
    let file = |entry: fs::DirEntry| {
        let written = entry.metadata().ok().filter(fs::Metadata::is_file)?.modified().ok()?;
        Some((entry.file_name().into_string().ok()?, written))
    };
    entries.filter_map(file).collect()
}

fn read_figures(program: &Program, finished: &Finished) -> Result<Figures> {
    let marked = figures::marked(&finished.output).map_err(Error::Failed)?;
    let figure = |name: &str, key: &str, reading: Option<&Reading>| match reading {
        Some(reading) => reading.find(key, [&finished.output, &finished.errors]).map(Some).map_err(Error::Failed),
        None => Ok(marked.get(name).copied()),
    };
    let missing = |name: &str, key: &str| {
        Error::Failed(format!("it reported no `{name}`; give `{key}`, or have it print a line `repro: {name}=NUMBER`"))
    };

    let mut scores = IndexMap::new();
    for score in &program.output.scores {
        let name = &score.quantity.column;
        let key = format!("output.scores.{name}.pattern");
        let value = figure(name, &key, score.reading.as_ref())?.ok_or_else(|| missing(name, &key))?;
        if !value.is_finite() {
            return Err(Error::Wrong(format!("its `{name}` is {value}")));
        }
        scores.insert(name.clone(), value);
    }

    let (timing, wall) = (&program.timing, finished.usage.wall);
    let mut reported_seconds = figure("seconds", "timing.pattern", timing.total.as_ref())?;
    let mut compute = figure("compute_seconds", "timing.compute_pattern", timing.compute.as_ref())?;
    let seconds = match timing.is_reported {
        true => reported_seconds.ok_or_else(|| missing("seconds", "timing.pattern"))?,
        false => {
            // Under the wall clock, only what a pattern asks for counts.
            reported_seconds.take_if(|_| timing.total.is_none());
            compute.take_if(|_| timing.compute.is_none());
            wall.as_secs_f64()
        }
    };
    let compute_seconds = compute.unwrap_or(seconds);
    reported_seconds.into_iter().chain(compute).try_for_each(|seconds| check_reported_time(seconds, wall))?;
    if !(compute_seconds > 0.0 && compute_seconds <= seconds) {
        return Err(Error::Failed(format!(
            "it reported seconds={seconds} and compute_seconds={compute_seconds}; both must be above 0, and the first no smaller"
        )));
    }
    Ok(Figures { sample: Sample { seconds, compute_seconds }, reported_seconds, scores })
}
