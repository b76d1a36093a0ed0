//! What `benches/` measures. It is no part of the library's interface, and panics on any fault.

pub mod kernels;
pub mod networks;

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::target::Target;
pub use crate::workloads::bfgs::bench as bfgs;
pub use crate::workloads::humming::bench as humming;

pub struct Case {
    pub name: String,
    /// In one iteration: samples for a step, operations for a product, and values for all else.
    pub elements: u64,
    /// Runs so many iterations, and returns their time.
    pub run: Box<dyn FnMut(u64) -> Duration>,
}

/// The groups of every workload on the simple seam, by name.
pub fn simple_workloads() -> impl Iterator<Item = (String, Vec<Case>)> {
    crate::workloads::SIMPLE.iter().flat_map(|adapter| adapter.bench_groups())
}

impl Case {
    fn clocked(name: impl Into<String>, elements: usize, mut iteration: impl FnMut() + 'static) -> Self {
        let run = move |iterations| {
            let clock = Instant::now();
            (0..iterations).for_each(|_| black_box(&mut iteration)());
            clock.elapsed()
        };
        Self { name: name.into(), elements: elements as u64, run: Box::new(run) }
    }
}

/// A case on each engine that this machine can run. The others are named on standard error.
pub(crate) fn on_each_engine(group: &str, case: impl Fn(&str, Target) -> Result<Case>) -> impl Iterator<Item = Case> {
    Target::plain(0).into_iter().filter_map(move |(name, target)| match case(name, target) {
        Ok(case) => Some(case),
        Err(Error::Unavailable(reason)) => {
            eprintln!("{group}/{name} is left out: {reason}");
            None
        }
        Err(error) => panic!("{group}/{name}: {error}"),
    })
}
