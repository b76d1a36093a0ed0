//! A TOML tree in which every value remembers where it was written, through any number of overlays,
//! so that a mistake is shown at its line or argument.

mod de;
pub mod field;
mod form;
mod node;
mod overlay;
mod place;
mod read;
mod types;

pub use form::{Form, expected};
pub use node::{Node, Value, check_key};
pub use place::Place;
pub use read::Table;
pub use types::{Label, NonEmpty, Tagged};
