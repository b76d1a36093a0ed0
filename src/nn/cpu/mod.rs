//! The CPU engines.

pub mod textbook;
pub mod tuned;
