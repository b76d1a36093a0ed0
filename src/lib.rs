//! Reruns published GPU speed-up claims and says whether they hold, against which baseline, and why.

mod analysis;
#[doc(hidden)]
pub mod bench;
mod bundled;
mod cache;
mod cli;
mod cpu;
mod cuda;
mod data;
mod error;
mod experiment;
mod gf256;
mod hash;
mod interrupt;
mod machine;
mod nn;
mod process;
mod random;
mod report;
mod runner;
mod scratch;
mod settings;
mod sort;
mod ssb;
mod store;
mod target;
mod text;
mod workloads;

#[cfg(test)]
mod testing;

pub use cli::main;
