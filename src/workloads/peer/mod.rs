//! The means of talking to a peer, whatever its workload: lines of JSON, and files for arrays.

mod channel;
mod files;

pub use channel::{Channel, duration};
pub use files::Files;
