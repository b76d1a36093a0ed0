//! The file formats of melodies and queries.

pub mod audio;
pub mod midi;
pub mod pv;
