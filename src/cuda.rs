//! A build with no CUDA. `src/cuda/mod.rs` replaces this file: delete it when that arrives.

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::store::Gpu;
use crate::target::Precision;

pub struct Inventory {
    pub gpus: Vec<Gpu>,
    pub versions: IndexMap<String, String>,
}

pub fn inventory() -> Result<Inventory> {
    Err(Error::Unavailable("this build has no CUDA engine".into()))
}

pub fn ceiling(_: usize, _: Precision) -> Result<(f64, f64)> {
    Err(Error::Unavailable("this build has no CUDA engine".into()))
}

pub mod monitor {
    pub enum Monitor {}

    impl Monitor {
        pub fn start(_: usize) -> Option<Self> {
            None
        }

        pub fn finish(self) -> indexmap::IndexMap<String, f64> {
            match self {}
        }
    }

    pub fn busy_warning(_: usize) -> Option<String> {
        None
    }
}
