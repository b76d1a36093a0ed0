//! The file formats of melodies and queries.

pub mod midi;
pub mod pv;
