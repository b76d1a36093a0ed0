//! One device's program, run under the clock.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::output::Output;
use super::{CommandJob, template};
use crate::error::{Error, Result};
use crate::process::{Launch, WATCH_PERIOD, check_reported_time};
use crate::store::{Device, Sample};
use crate::text::quoted;
use crate::workloads::{Outcome, Placement, Session};

const MAX_OUTPUT_BYTES: u64 = 256 << 20;

pub struct CommandSession<'a> {
    job: &'a CommandJob,
    placement: Placement<'a>,
    /// The command line and the figures of the latest run.
    words: Vec<String>,
    figures: IndexMap<String, f64>,
}

impl<'a> CommandSession<'a> {
    pub fn new(job: &'a CommandJob, placement: Placement<'a>) -> Self {
        Self { job, placement, words: Vec::new(), figures: IndexMap::new() }
    }

    fn figure(&self, name: &str) -> Result<f64> {
        let missing = || Error::Failed(format!("it reported no `{name}`; have it print a line `repro: {name}=NUMBER`"));
        self.figures.get(name).copied().ok_or_else(missing)
    }
}

impl Session for CommandSession<'_> {
    fn path(&self) -> String {
        quoted(&self.placement.device.command)
    }

    /// Every run's answer is compared, so there is only the warm-up to do here.
    fn check(&mut self, seed: u64) -> Result<()> {
        self.prepare_seed(seed)
    }

    /// New arguments may name a new input, and whichever program came first would pay for loading it.
    fn prepare_seed(&mut self, seed: u64) -> Result<()> {
        if self.job.settings.warm_up && self.words != command_line(self.job, self.placement.device, seed)? {
            self.time(seed)?;
        }
        Ok(())
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        let Placement { device, folder, .. } = self.placement;
        let (Output { answer, figures }, wall) = execute(self.job, device, folder, seed)?;
        (self.words, self.figures) = (command_line(self.job, device, seed)?, figures);
        self.job.answers.borrow_mut().add(self.job, seed, device, answer);
        let mut scores = self.job.settings.scores.iter().filter_map(|score| self.figures.get_key_value(&score.column));
        if let Some((name, value)) = scores.find(|(_, value)| !value.is_finite()) {
            return Err(Error::Wrong(format!("its `{name}` is {value}")));
        }
        if !self.job.settings.reported_times {
            return Ok(Sample { seconds: wall.as_secs_f64(), compute_seconds: wall.as_secs_f64() });
        }
        let seconds = self.figure("seconds")?;
        let compute_seconds = self.figure("compute_seconds").unwrap_or(seconds);
        if !(compute_seconds > 0.0 && compute_seconds <= seconds) {
            return Err(Error::Failed(format!(
                "it reported seconds={seconds} and compute_seconds={compute_seconds}; both must be above 0, and the first no smaller"
            )));
        }
        check_reported_time(seconds, wall)?;
        Ok(Sample { seconds, compute_seconds })
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let scores =
            self.job.settings.scores.iter().map(|score| Ok((score.column.clone(), self.figure(&score.column)?)));
        Ok(Outcome { steps: 1, work_fraction: 1.0, scores: scores.collect::<Result<_>>()?, ..Outcome::default() })
    }
}

fn command_line(job: &CommandJob, device: &Device, seed: u64) -> Result<Vec<String>> {
    let values = job.settings.values(seed);
    device.command.iter().map(|word| template::fill(word, &values).map_err(Error::Failed)).collect()
}

/// Returns what the program printed, and the time from its start to its exit.
pub fn execute(job: &CommandJob, device: &Device, folder: &Path, seed: u64) -> Result<(Output, Duration)> {
    let words = command_line(job, device, seed)?;
    let no_room = |error| {
        Error::Failed(format!("cannot keep the program's output ({error}); point TMPDIR at a folder with room"))
    };
    // A file, unlike a pipe, never makes the program wait for us.
    let mut file = tempfile::tempfile().map_err(no_room)?;
    let launch = Launch::new(&words, folder, Stdio::null(), file.try_clone().map_err(no_room)?.into())?;

    let clock = Instant::now();
    let mut process = launch.start()?;
    let wall = loop {
        let status = process.wait(device.patience().saturating_sub(clock.elapsed()).min(WATCH_PERIOD))?;
        let elapsed = clock.elapsed();
        process.check_error_size()?;
        if file.metadata().map_err(no_room)?.len() > MAX_OUTPUT_BYTES {
            let fault = format!("printed more than {} MiB; have it print a checksum", MAX_OUTPUT_BYTES >> 20);
            return Err(process.failure(&fault));
        }
        match status {
            Some(status) if status.success() => break elapsed,
            Some(status) => return Err(process.failure(&format!("failed ({status})"))),
            None if elapsed >= device.patience() => return Err(process.too_slow(device.patience())),
            None => {}
        }
    };

    // A child that it left behind could still be writing.
    process.end();
    let mut printed = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut printed)).map_err(no_room)?;
    Ok((Output::parse(&printed).map_err(|fault| process.failure(&fault))?, wall))
}
