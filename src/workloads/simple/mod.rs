//! The adapter for workloads that turn named arrays into named arrays.
//!
//! Such a workload implements [`Benchmark`] and [`Problem`]. This module gives it sessions, clocks, transfers, cold
//! caches, the check of every timed run, probes, benchmarks and peers. Only [`Adapter::of`] is generic.

mod adapter;
mod array;
pub mod bytes;
mod check;
mod cpu;
mod cuda;
mod instance;
mod job;
mod link;
mod peer;
pub mod picture;
mod session;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::adapter::Adapter;
pub use self::array::{Array, Layout};
pub use self::check::{Checked, within};
pub use self::cpu::{CpuEngine, Laps};
pub use self::cuda::{CudaEngine, DeviceArrays, Kernels};
pub use self::link::{Link, Outputs};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::store::{Figure, Quantity};
use crate::target::Engine;

/// How a case's settings become a [`Problem`]. Together they decide whether stored trials still apply.
pub trait Benchmark: Problem + Sized + 'static {
    /// The `[data]` table.
    type Data: DeserializeOwned + Serialize + 'static;
    /// The `[parameters]` table.
    type Parameters: DeserializeOwned + Serialize + 'static;

    /// The awkward cases of `repro verify`: a name, and the two tables in TOML.
    const PROBES: &[(&str, &str)];
    /// The cases of `cargo bench`, in the same form.
    const BENCHES: &[(&str, &str)];

    /// The parts of the work that each engine times apart, in order. Each becomes a measure, such as `gram_seconds`.
    /// An engine may go through them several times.
    const MODULES: &[&str] = &[];
    /// Other ways to arrange a CUDA engine's work, for a claim about that. See [`DeviceArrays::variant`].
    const VARIANTS: &[(Engine, &str)] = &[];
    /// Whether the tuned CUDA engine can be split over [`DeviceArrays::cards`].
    const SPLITS: bool = false;

    /// The columns for the figures that each engine notes in a run.
    fn note_columns() -> Vec<Quantity> {
        Vec::new()
    }

    /// The columns for [`Problem::scores`].
    fn score_columns() -> Vec<Quantity> {
        Vec::new()
    }

    /// Checks what no single key can, without opening a file. The error is the key to blame, and why.
    fn validate(_parameters: &Self::Parameters) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// Reads the case's files. All cases are made before any runs, so large arrays wait for [`Problem::generate`].
    fn new(data: &Self::Data, parameters: &Self::Parameters) -> Result<Self>;
}

#[derive(Serialize, Deserialize)]
pub struct NoParameters {}

/// One case: its arrays, its reference and its engines. Arrays always come in the order of the outline.
pub trait Problem {
    fn outline(&self) -> Outline;

    /// Fills the inputs, and the outputs that the reference expects. Both start as zeros.
    fn generate(&self, seed: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()>;

    /// A mismatch is `Error::Wrong`. By default, every byte must be as expected.
    fn check(&self, _inputs: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        check::exactly(expected, outputs)
    }

    /// Where another program's answer may rightly differ more than our engines' do.
    fn check_peer(&self, inputs: &[Array], expected: &[Array], outputs: &[Array]) -> Result<Checked> {
        self.check(inputs, expected, outputs)
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_>;

    /// What the engine needs compiled.
    fn kernels(&self, engine: Engine, card: Card) -> Kernels;

    /// `modules` are the programs of [`Self::kernels`], loaded.
    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine>;

    fn scores(&self, _outputs: &[Array]) -> Vec<f64> {
        Vec::new()
    }

    fn figure(&self, _outputs: &[Array]) -> Option<Figure> {
        None
    }

    /// The same problem on about so many of its first items, for a device with `prefix_items`. There is none
    /// unless the work grows in proportion to them.
    fn prefix(&self, _items: usize) -> Option<Box<dyn Problem>> {
        None
    }
}

#[derive(Default)]
pub struct Outline {
    pub summary: String,
    pub data_hash: String,
    /// Such as files that were not read.
    pub warnings: Vec<String>,
    pub inputs: Vec<Layout>,
    pub outputs: Vec<Layout>,
    /// The most memory that an engine needs beside those.
    pub working_bytes: f64,
    /// Pixels, bytes or the like.
    pub items: usize,
    /// Floating-point operations, for the roofline.
    pub operations: Option<f64>,
    /// Whether the seed changes the input. If not, seeds only repeat the timing.
    pub is_seeded: bool,
    /// Whether most of its arithmetic is in float64.
    pub uses_float64: bool,
}
