//! Data sets and their file formats.

pub mod idx;
pub mod idx_folder;
mod images;
pub mod mnist;
pub mod synthetic;

pub use images::{Images, Shape, Split};
