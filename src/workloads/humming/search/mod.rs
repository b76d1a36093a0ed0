//! Query by humming: from recordings and MIDI files to contours of pitch, and the engines that match them.

pub mod alignment;
pub mod check;
mod contours;
mod cpu;
mod cuda;
mod engine;
pub mod files;
pub mod formats;
mod framing;
mod matching;
pub mod pitch;
pub mod probes;
mod spread;
pub mod synthetic;
#[cfg(test)]
mod tests;

pub use contours::Contours;
pub use engine::{Found, Hit, Matcher, Ranking, Search, Wanted, matcher};
pub use framing::Query;
pub use matching::{Anchor, Matching, Method, Steps};
