//! Stored results: the only thing that analysis and report read.

mod claim;
mod figure;
mod records;

pub use claim::*;
pub use figure::*;
pub use records::*;
