//! A TOML tree in which every value remembers where it was written, through any number of overlays,
//! so that a mistake is shown at its line or argument.

#[cfg_attr(not(test), allow(dead_code))]
mod de;
#[cfg_attr(not(test), allow(dead_code))]
pub mod field;
mod node;
mod overlay;
mod place;
mod read;

pub use node::{Node, Value, check_key};
pub use place::Place;
pub use read::Table;
