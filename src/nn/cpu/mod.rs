//! The CPU engines.

pub mod textbook;
pub use textbook as tuned;
