//! Data sets and their file formats.

mod cifar;
pub mod classes;
#[cfg(test)]
mod fixtures;
mod idx;
mod idx_folder;
mod images;
pub mod limits;
pub mod listing;
pub mod mnist;
mod options;
pub mod photos;
mod picture;
mod picture_folder;
mod sample_table;
mod search;
mod signature;
pub mod source;
mod split_names;
pub mod synthetic;
pub mod table;
#[cfg(test)]
mod tests;
pub mod text_file;

pub use images::{Images, Shape, Split};
pub use options::{LabelColumn, Options, Values};
pub use picture::Picture;
pub use sample_table::Levels;
