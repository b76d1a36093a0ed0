//! The CPU engines.

mod blocks;
mod dtw;
mod scaling;
pub mod textbook;
mod tuned;

use super::{Matcher, Ranking, Search, Wanted};
use crate::cpu::Level;
use crate::error::Result;
use crate::target::Engine;

/// The queries whose distances are held at once.
const BATCH: usize = 32;

pub fn matcher(engine: Engine, threads: usize, search: &Search) -> Result<Box<dyn Matcher>> {
    match engine {
        Engine::Textbook => Ok(Box::new(textbook::Textbook::new(threads, search)?)),
        Engine::Tuned => tuned_at(Level::chosen()?, threads, search),
    }
}

pub fn tuned_at(level: Level, threads: usize, search: &Search) -> Result<Box<dyn Matcher>> {
    Ok(Box::new(tuned::Tuned::new(level, threads, search)?))
}

fn rank(distances: impl Iterator<Item = f32> + Clone, wanted: Wanted) -> Ranking {
    let mut ranking = Ranking::default();
    ranking.merge_distances(0, distances.clone(), wanted.hits);
    if wanted.distances {
        ranking.distances.extend(distances);
    }
    ranking
}
