//! Data sets and their file formats.

mod cifar;
pub mod classes;
#[cfg(test)]
mod fixtures;
mod idx;
mod idx_folder;
mod images;
pub mod limits;
mod listing;
pub mod midi;
pub mod mnist;
mod picture;
mod picture_folder;
pub mod pv;
pub mod source;
pub mod synthetic;
#[cfg(test)]
mod tests;
pub mod wav;

pub use images::{Images, Shape, Split};
