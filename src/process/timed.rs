//! A program run to its end, under the clock.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::{Launch, WATCH_PERIOD, groups, procfs, with_last_words};
use crate::error::{Error, Result};
use crate::machine::Confined;

const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// The looks at a program come twice as far apart each time, up to [`WATCH_PERIOD`].
const FIRST_LOOK: Duration = Duration::from_millis(2);
/// Linux counts resident pages loosely.
const RESIDENT_SLACK: u64 = 2 << 20;
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Watch {
    pub limit: Duration,
    /// The hardware threads that it may use, or none for all.
    pub threads: Vec<usize>,
    /// This holds the program up, so it is for untimed runs.
    pub looks_for_cuda: bool,
    /// A command line to run if the program is cut short, for what killing it does not end.
    pub clean_up: Vec<String>,
}

pub struct Finished {
    name: String,
    pub status: ExitStatus,
    pub usage: Usage,
    pub used_cuda: bool,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

/// With the children that the program waited for.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub wall: Duration,
    pub user: Duration,
    pub system: Duration,
    /// The resident memory of its largest process. Unknown for one that is both very short and small.
    pub peak_bytes: Option<u64>,
}

impl Launch {
    pub fn run(self, watch: &Watch) -> Result<Finished> {
        if watch.clean_up.is_empty() {
            return self.run_watched(watch);
        }
        groups::set_clean_up(&watch.clean_up);
        let finished = self.run_watched(watch);
        if !finished.as_ref().is_ok_and(|finished| finished.status.success()) {
            let briefly = Watch { limit: CLEAN_UP_LIMIT, ..Watch::default() };
            Self::new(&watch.clean_up, Path::new("")).and_then(|launch| launch.run(&briefly)).ok();
        }
        groups::set_clean_up(&[]);
        finished
    }

    fn run_watched(mut self, watch: &Watch) -> Result<Finished> {
        // A file, unlike a pipe, never makes the program wait for us.
        let mut output = tempfile::tempfile().map_err(no_room)?;
        self.command.stdout(output.try_clone().map_err(no_room)?);
        procfs::reset_own_peak();

        let confined = (!watch.threads.is_empty()).then(|| Confined::to(&watch.threads));
        let clock = Instant::now();
        let mut process = self.start()?;
        drop(confined);
        let (mut pause, mut seen_peak, mut used_cuda) = (FIRST_LOOK, None, false);
        let wall = loop {
            let exit = process.group.wait(watch.limit.saturating_sub(clock.elapsed()).min(pause));
            process.check_error_size()?;
            if output.metadata().map_err(no_room)?.len() > MAX_OUTPUT_BYTES {
                let fault = format!("printed more than {} MiB; have it print a checksum", MAX_OUTPUT_BYTES >> 20);
                return Err(process.failure(&fault));
            }
            match exit {
                Some(exit) => break exit - clock,
                None if clock.elapsed() >= watch.limit => return Err(process.too_slow(watch.limit)),
                None => pause = (2 * pause).min(WATCH_PERIOD),
            }
            for id in procfs::tree(process.child().id()) {
                seen_peak = seen_peak.max(procfs::peak_resident_bytes(id));
                used_cuda = used_cuda || watch.looks_for_cuda && procfs::has_cuda_context(id);
            }
        };

        // This also ends any child that could still be writing.
        let ending = process.end().ok_or_else(|| process.failure("was lost"))?;
        // Linux starts a child's peak at its parent's, so a smaller one is known only from looking at it.
        let inherited = procfs::peak_resident_bytes(std::process::id()).map_or(0, |own| own + RESIDENT_SLACK);
        let peak_bytes = Some(ending.rusage.maxrss).filter(|&peak| peak > inherited).or(seen_peak);
        Ok(Finished {
            name: process.name.clone(),
            status: ending.status,
            usage: Usage { wall, user: ending.rusage.utime, system: ending.rusage.stime, peak_bytes },
            used_cuda,
            output: read_all(&mut output)?,
            errors: read_all(&mut process.errors)?,
        })
    }
}

impl Finished {
    /// `fault` follows the program's name. Many programs print their complaints on standard output.
    pub fn blame(&self, fault: &str) -> String {
        with_last_words(
            &self.name,
            fault,
            if self.errors.trim_ascii().is_empty() { &self.output } else { &self.errors },
        )
    }
}

fn read_all(file: &mut File) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut content)).map_err(no_room)?;
    Ok(content)
}

fn no_room(error: io::Error) -> Error {
    Error::Failed(format!("cannot keep the program's output ({error}); point TMPDIR at a folder with room"))
}
