//! What `train` and `infer` share: their data, networks, training recipes, engines and scoring.

mod architecture;
mod cache;
mod data;
pub mod engines;
pub mod figures;
mod model;
mod normalise;
mod peer;
mod recipe;
mod saved_scaling;
mod scoring;

pub use architecture::{Architecture, read_weights};
pub use cache::{DataSet, DatasetCache};
pub use data::DataSettings;
pub use model::Model;
pub use recipe::Recipe;
pub use scoring::{Scored, Scorer, score_column};

/// The items in a prefix: `wanted` rounded up to whole batches, and at most `total`.
pub fn whole_batches(wanted: usize, batch: usize, total: usize) -> usize {
    wanted.min(total).next_multiple_of(batch).min(total)
}
