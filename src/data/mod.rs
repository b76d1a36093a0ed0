//! Data sets and their file formats.

pub mod array;
mod array_set;
pub mod audio;
mod cifar;
pub mod classes;
#[cfg(test)]
mod fixtures;
mod idx;
mod idx_folder;
mod images;
mod labels;
pub mod limits;
pub mod listing;
pub mod mnist;
mod options;
pub mod outliers;
pub mod photos;
mod picture;
mod picture_folder;
pub mod sample_table;
mod samples;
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
pub use options::{Options, Values};
pub use picture::Picture;
pub use picture_folder::PictureFolder;
pub use samples::{Schema, Target};
