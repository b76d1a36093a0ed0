//! All that the runner knows of a workload: it makes a job of each case, and a job opens a session on each device.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::Probe;
use crate::error::Result;
use crate::settings::Node;
use crate::store::{Answer, Device, Epoch, Figure, Quantity, Sample};
use crate::target::Engine;

/// One value serves all the cases of an experiment, so it may keep the data that they share.
pub trait Workload {
    /// The top-level tables that hold its settings.
    fn tables(&self) -> &'static [&'static str];

    /// Whether every device is a command line, whatever its kind.
    fn runs_commands(&self) -> bool {
        false
    }

    /// Which of `streams`, `gpus` and `spread` its CUDA devices may have.
    fn splitting_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// What a CUDA device of each engine may have as its `variant`.
    fn variants(&self) -> &'static [(Engine, &'static str)] {
        &[]
    }

    /// What a trial's `steps` count, as in "A batch", where the time of one means something.
    fn step_name(&self) -> Option<&'static str> {
        None
    }

    /// Checks a case's settings without opening any file.
    fn validate(&self, settings: &Node) -> Result<Columns>;

    /// Checks that a `[[device]]` table suits a case's settings.
    fn validate_device(&self, _device: &Node, _settings: &Node) -> Result<()> {
        Ok(())
    }

    /// Loads a case's files and checks the settings against them. Anything slow waits for [`Job::open`].
    /// `Error::Unavailable` skips the case, as for optional data that is absent.
    fn prepare(&mut self, settings: &Node, devices: &[Device]) -> Result<Box<dyn Job>>;

    /// What `repro verify` runs on each engine. With `steps`, those that have many launches are cut short.
    fn probes(&self, _steps: Option<usize>) -> Vec<Probe> {
        Vec::new()
    }
}

#[derive(Debug, Default)]
pub struct Columns {
    pub scores: Vec<Quantity>,
    pub measures: Vec<Quantity>,
}

/// One case, ready to run.
pub trait Job {
    fn describe(&self) -> Description;

    /// What a device's answers depend on, if that is less than all its settings and data.
    fn question(&self, _device: &Device) -> Option<Question> {
        None
    }

    /// By device, the threads that it has in this case in place of its own.
    fn threads(&self) -> IndexMap<String, usize> {
        IndexMap::new()
    }

    /// Builds the programs that these devices need. One that could not be built says so in [`Job::open`].
    fn build(&self, _devices: &[&Device], _tell: &dyn Fn(&str)) {}

    /// Sets up a device. The time that this first takes is the trials' `setup_seconds`.
    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>>;

    /// Amends the outcomes of one seed in the light of each other, once every device has had its turn.
    fn settle(&self, _seed: u64, _turns: &mut [Unsettled]) {}

    /// What to show for the case, given what each device left from the first seed.
    fn figures(&self, _evidence: &[Evidence]) -> Vec<Figure> {
        Vec::new()
    }
}

#[derive(Debug, Default)]
pub struct Description {
    pub summary: String,
    /// With the defaults filled in. Stored trials stay valid while this and `data_hash` are unchanged.
    pub settings: serde_json::Value,
    pub data_hash: String,
    pub operations: Option<f64>,
    pub bytes: Option<f64>,
    /// The lines that `repro check` prints.
    pub details: Vec<String>,
    /// How the data was read, such as which columns are inputs. `repro check` and the report show them.
    pub notes: Vec<String>,
    /// What is amiss in the data without stopping the run, such as a file that is left out.
    pub warnings: Vec<String>,
    /// An estimate of the host memory that one device and its check need.
    pub memory_bytes: Option<f64>,
    /// Whether a finished trial has weights to save.
    pub has_weights: bool,
    /// Whether most of its arithmetic is in float64, at which many cards are slow.
    pub uses_float64: bool,
    /// Whether it has [`Session::outputs`] to save.
    pub has_outputs: bool,
}

pub struct Question {
    pub hash: String,
    /// The device whose program gives the expected answer.
    pub reference: Option<String>,
    /// Inputs that the devices alone do not name. Some may not exist.
    pub files: Vec<PathBuf>,
}

pub struct Unsettled<'a> {
    pub placement: Placement<'a>,
    pub outcome: Result<Outcome>,
}

#[derive(Debug, Clone, Copy)]
pub struct Placement<'a> {
    pub device: &'a Device,
    /// Time only this many of the trial's items, if it has more.
    pub prefix_items: Option<usize>,
    /// Where the device's command runs, if it has one.
    pub folder: &'a Path,
}

/// A case on a device: for one seed if that is an engine of ours, and for all if it is another program.
/// After an error it is dropped.
pub trait Session {
    /// Which kernels run, for the record.
    fn path(&self) -> String;

    /// Compares the engine with the reference and warms it up, before any timing. A mismatch is `Error::Wrong`.
    fn check(&mut self, seed: u64) -> Result<()>;

    /// Takes the place of `check` once an earlier session of the device has passed it.
    fn warm_up(&mut self, seed: u64) -> Result<()> {
        self.check(seed)
    }

    /// Gets ready for a seed's trial, before its time and energy are counted.
    fn prepare_seed(&mut self, _seed: u64) -> Result<()> {
        Ok(())
    }

    /// Does the seed's work once. A short trial calls this several times.
    fn time(&mut self, seed: u64) -> Result<Sample>;

    /// Ends the trial that was just timed, and scores it.
    fn conclude(&mut self) -> Result<Outcome>;

    /// The arrays that the concluded trial made, as a safetensors file. They may be large, so it is asked for apart.
    fn outputs(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub steps: u64,
    /// Below 1 for a prefix, which has no scores.
    pub work_fraction: f64,
    /// The share of the whole trial's transfers that a prefix made, if they grow with the work.
    pub transfer_fraction: Option<f64>,
    pub answer: Answer,
    /// What the answer was compared with, and to what tolerance.
    pub checked: String,
    /// Why the work ended, where it can end in several ways.
    pub reason: String,
    pub scores: IndexMap<String, f64>,
    pub measures: IndexMap<String, f64>,
    pub epochs: Vec<Epoch>,
    /// What [`Job::figures`] needs. It is stored, so that figures outlast an interruption.
    pub evidence: Option<serde_json::Value>,
    /// The content of a safetensors file.
    pub weights: Option<Vec<u8>>,
    /// The runner fills it from [`Session::outputs`].
    pub outputs: Option<Vec<u8>>,
}

#[derive(Debug)]
pub struct Evidence<'a> {
    pub device: &'a Device,
    pub seed: u64,
    pub content: serde_json::Value,
}
