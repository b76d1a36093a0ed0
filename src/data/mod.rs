//! Data sets and their file formats.

pub mod idx;
pub mod idx_folder;
mod images;
pub mod midi;
pub mod mnist;
pub mod pv;
pub mod synthetic;
pub mod wav;

pub use images::{Images, Shape, Split};
