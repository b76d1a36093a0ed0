//! Data sets and their file formats.

pub mod idx;
mod images;
pub mod mnist;

pub use images::{Images, Shape, Split};
