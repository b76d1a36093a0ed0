//! Data sets and their file formats.

mod cifar;
pub mod classes;
pub mod filter;
#[cfg(test)]
mod fixtures;
mod frame;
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
mod sample_table;
mod search;
mod signature;
pub mod source;
pub mod synthetic;
pub mod table;
#[cfg(test)]
mod tests;
mod text_file;
mod text_size;
pub mod touchstone;
pub mod wav;

pub use frame::Frame;
pub use images::{Images, Shape, Split};
pub use sample_table::Levels;
