//! The kinds of work that can be timed. Each is a folder here and a line in [`ALL`].

mod absent;
pub mod bfgs;
mod command;
pub mod humming;
mod infer;
mod interface;
mod neural;
mod peer;
mod probe;
mod train;

pub use absent::Absent;
pub use interface::{Columns, Description, Evidence, Job, Outcome, Placement, Question, Session, Unsettled, Workload};
pub use probe::Probe;

type Create = fn() -> Box<dyn Workload>;

/// Each workload, under the name that an experiment's `workload` key gives it.
pub const ALL: &[(&str, Create)] = &[
    ("train", || Box::<train::Train>::default()),
    ("infer", || Box::<infer::Infer>::default()),
    ("humming", || Box::<humming::Humming>::default()),
    ("bfgs", || Box::<bfgs::Bfgs>::default()),
    ("command", || Box::new(command::Command)),
];
