//! Stored results: the only thing that analysis and report read.

mod claim;
mod figure;
mod files;
mod folder;
mod load;
mod merge;
mod ownership;
mod read;
mod records;
mod resume;
mod setup;
mod shard;
#[cfg(test)]
mod tests;
mod trial;
pub mod usage;
mod write;

pub use claim::*;
pub use figure::*;
pub use files::{Attachment, Lock, RESERVED_NAME};
pub use folder::Folder;
pub use load::{experiment_folders, is_experiment, load};
pub use merge::merge;
pub use ownership::{check_records, check_writable, is_signed};
pub use records::*;
pub use resume::Keep;
pub use setup::Setup;
pub use shard::{Shard, Sharding};
pub use trial::*;
pub use write::{SUMMARY_COLUMNS, is_taken_column};

/// Changes when an older program could no longer read the files.
pub const FORMAT_VERSION: u32 = 2;
