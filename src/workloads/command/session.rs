//! One device's program, run under the clock and held to the first device's output.

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::output::{Agreement, Output};
use super::{CommandJob, template};
use crate::error::{Error, Result};
use crate::process::Launch;
use crate::store::{Device, Sample};
use crate::text::quoted;
use crate::workloads::{Outcome, Placement, Session};

const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// How often the size of a running program's output is looked at. Its exit is seen at once.
const WATCH_PERIOD: Duration = Duration::from_millis(200);

pub struct CommandSession<'a> {
    job: &'a CommandJob,
    placement: Placement<'a>,
    latest: Rc<Output>,
}

/// What each device printed for the seed at hand.
#[derive(Default)]
pub struct Outputs {
    seed: u64,
    by_device: HashMap<String, Option<Rc<Output>>>,
}

impl Outputs {
    fn for_seed(&mut self, seed: u64) -> &mut HashMap<String, Option<Rc<Output>>> {
        if self.seed != seed {
            *self = Self { seed, ..Self::default() };
        }
        &mut self.by_device
    }
}

impl<'a> CommandSession<'a> {
    pub fn new(job: &'a CommandJob, placement: Placement<'a>) -> Self {
        Self { job, placement, latest: Rc::default() }
    }

    /// The output of the first of `devices` that runs. If that is not at hand, it is run for it, untimed.
    fn expected(&self, devices: impl Iterator<Item = &'a Device>, seed: u64) -> Option<(&'a Device, Rc<Output>)> {
        let mut outputs = self.job.outputs.borrow_mut();
        devices.filter(|_| !matches!(self.job.settings.agreement, Agreement::None)).find_map(|device| {
            let run = || execute(self.job, device, self.placement.folder, seed).ok().map(|(output, _)| output);
            Some((device, outputs.for_seed(seed).entry(device.name.clone()).or_insert_with(run).clone()?))
        })
    }

    fn verify(&self, output: &Output, seed: u64) -> Result<()> {
        let Some((device, expected)) = self.expected(self.job.devices.iter(), seed) else { return Ok(()) };
        let is_own = device.name == self.placement.device.name;
        let whose = if is_own { "its own earlier one".into() } else { format!("that of {}", device.name) };
        let compared = self.job.settings.agreement.compare(&output.answer, &expected.answer);
        compared.map_err(|difference| Error::Failed(format!("its output differs from {whose}: {difference}")))
    }

    fn figure(&self, name: &str) -> Result<f64> {
        let figure = self.latest.figures.get(name).copied().filter(|figure| figure.is_finite());
        figure.ok_or_else(|| {
            Error::Failed(format!("it reported no finite `{name}`; have it print a line `repro: {name}=NUMBER`"))
        })
    }
}

impl Session for CommandSession<'_> {
    fn path(&self) -> String {
        quoted(&self.placement.device.command)
    }

    /// Every timed run is compared too, so without a warm-up there is nothing to do here.
    fn check(&mut self, seed: u64) -> Result<()> {
        if self.job.settings.warm_up { self.time(seed).map(drop) } else { Ok(()) }
    }

    fn turn_to(&mut self, seed: u64) -> Result<()> {
        self.expected(self.job.devices.iter().take_while(|device| device.name != self.placement.device.name), seed);
        Ok(())
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        let Placement { device, folder, .. } = self.placement;
        let executed = execute(self.job, device, folder, seed);
        let output = executed.as_ref().ok().map(|(output, _)| output.clone());
        self.job.outputs.borrow_mut().for_seed(seed).entry(device.name.clone()).or_insert(output);
        let wall;
        (self.latest, wall) = executed?;
        self.verify(&self.latest, seed)?;
        if !self.job.settings.reported_times {
            return Ok(Sample { seconds: wall, compute_seconds: wall });
        }
        let seconds = self.figure("seconds")?;
        let compute_seconds =
            if self.latest.figures.contains_key("compute_seconds") { self.figure("compute_seconds")? } else { seconds };
        if compute_seconds <= 0.0 || compute_seconds > seconds {
            return Err(Error::Failed(format!(
                "it reported seconds={seconds} and compute_seconds={compute_seconds}; both must be above 0, and the first no smaller"
            )));
        }
        Ok(Sample { seconds, compute_seconds })
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let scores =
            self.job.settings.scores.iter().map(|score| Ok((score.column.clone(), self.figure(&score.column)?)));
        Ok(Outcome { steps: 1, work_fraction: 1.0, scores: scores.collect::<Result<_>>()?, ..Outcome::default() })
    }
}

/// Returns what the program printed, and the seconds from its start to its exit.
fn execute(job: &CommandJob, device: &Device, folder: &Path, seed: u64) -> Result<(Rc<Output>, f64)> {
    let values = job.settings.values(seed);
    let words: Vec<String> = device
        .command
        .iter()
        .map(|word| template::fill(word, &values))
        .collect::<Result<_, _>>()
        .map_err(Error::Failed)?;
    let no_room = |error| {
        Error::Failed(format!("cannot keep the program's output ({error}); point TMPDIR at a folder with room"))
    };
    // A file, unlike a pipe, never makes the program wait for us.
    let mut file = tempfile::tempfile().map_err(no_room)?;
    let launch = Launch::new(&words, folder, Stdio::null(), file.try_clone().map_err(no_room)?.into())?;

    let clock = Instant::now();
    let mut process = launch.start()?;
    let seconds = loop {
        let status = process.wait(device.patience().saturating_sub(clock.elapsed()).min(WATCH_PERIOD))?;
        let elapsed = clock.elapsed();
        if file.metadata().map_err(no_room)?.len() > MAX_OUTPUT_BYTES {
            let fault = format!("printed more than {} MiB; have it print a checksum", MAX_OUTPUT_BYTES >> 20);
            return Err(process.failure(&fault));
        }
        match status {
            Some(status) if status.success() => break elapsed.as_secs_f64(),
            Some(status) => return Err(process.failure(&format!("failed ({status})"))),
            None if elapsed >= device.patience() => return Err(process.too_slow(device.patience())),
            None => {}
        }
    };

    let mut printed = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut printed)).map_err(no_room)?;
    Ok((Rc::new(Output::parse(&printed).map_err(|fault| process.failure(&fault))?), seconds))
}
