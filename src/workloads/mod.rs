//! The kinds of work that can be timed. Each is a folder here, and one on the simple seam needs only its `mod` line.

mod absent;
mod amt;
mod ant_colony;
pub mod bfgs;
pub mod command;
mod correlation;
mod deblock;
mod erasure_coding;
mod faces;
mod fem;
mod geocode;
mod graph_cut;
mod greyscale;
pub mod humming;
mod infer;
mod interface;
mod jpeg;
mod laplace;
mod motion;
mod network_coding;
mod neural;
mod olap;
mod partition;
mod peer;
mod probe;
mod roberts;
mod sar_imaging;
mod sift;
mod simple;
mod stream;
mod string_match;
mod train;
mod wavelet;

pub use absent::Absent;
pub use interface::{Columns, Description, Evidence, Job, Outcome, Placement, Question, Session, Unsettled, Workload};
pub use probe::Probe;
use simple::Adapter;

type Create = fn() -> Box<dyn Workload>;

macro_rules! register {
    ($($name:ident::$benchmark:ident),*) => {
        /// The workloads that implement [`simple::Benchmark`].
        pub const SIMPLE: &[Adapter] = &[$(Adapter::of::<$name::$benchmark>(stringify!($name))),*];

        /// Each workload, under the name that an experiment's `workload` key gives it.
        pub const ALL: &[(&str, Create)] = &[
            ("train", || Box::<train::Train>::default()),
            ("infer", || Box::<infer::Infer>::default()),
            ("humming", || Box::<humming::Humming>::default()),
            ("bfgs", || Box::<bfgs::Bfgs>::default()),
            ("command", || Box::<command::Command>::default()),
            $((stringify!($name), || Adapter::of::<$name::$benchmark>(stringify!($name)).workload())),*
        ];
    };
}

// `build.rs` calls the macro with each module above that implements `Benchmark`.
include!(concat!(env!("OUT_DIR"), "/workloads.rs"));
