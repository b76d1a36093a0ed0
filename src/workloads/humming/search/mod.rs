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
pub use engine::{Found, Hit, Matcher, Ranking, Search, Wanted};
pub use framing::Query;
pub use matching::{Anchor, Matching, Method, Steps};

use self::spread::Spreader;
use crate::error::Result;
use crate::target::Target;

pub fn matcher(target: Target, search: &Search) -> Result<Box<dyn Matcher>> {
    match target {
        Target::Cpu { engine, threads } => cpu::matcher(engine, threads, search),
        Target::Cuda { engine, gpu, .. } => cuda::matcher(engine, gpu, search),
        Target::Cards { cards, spread, .. } => {
            let indices = cards.to_vec();
            let open = |rank: usize, part: Search| cuda::sharing(indices[rank], cards.replicas_on(indices[rank]), part);
            Ok(Box::new(Spreader::new(search, spread, indices.len(), &cards.to_string(), open)?))
        }
        Target::Streams { .. } => Err(target.refusal("humming")),
    }
}
