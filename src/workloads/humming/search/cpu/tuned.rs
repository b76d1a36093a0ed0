//! The tuned CPU engine: a melody to a lane.

use super::blocks::{Block, interleave};
use super::{Scorer, dtw, scaling};
use crate::cpu::{LINE, Level, Simd, with_simd};
use crate::workloads::humming::search::{Matching, Method, Query, Search, Steps};

pub struct Tuned {
    level: Level,
    matching: Matching,
    blocks: Vec<Block>,
}

impl Tuned {
    pub fn new(level: Level, search: &Search) -> Self {
        Self { level, matching: search.matching, blocks: interleave(&search.melodies, level.lanes()) }
    }
}

impl Scorer for Tuned {
    fn path(&self) -> String {
        format!("a melody to a lane, {}", self.level.name())
    }

    fn groups(&self) -> usize {
        self.blocks.len()
    }

    fn score(&self, group: usize, query: &Query, scratch: &mut Vec<f32>, found: &dyn Fn(usize, f32)) {
        let (matching, block, sung) = (&self.matching, &self.blocks[group], &query.versions()[0]);
        let mut distances = [f32::NAN; LINE];
        // Each variant gets a function of its own, and with it all the registers.
        macro_rules! run {
            (|$simd:ident| $kernel:expr) => {
                with_simd!(self.level, |$simd| $simd.store(&mut distances, $kernel))
            };
        }
        match (matching.method, matching.steps, matching.cap.is_some()) {
            (Method::Dtw, Steps::Sloped, _) => {
                run!(|s| dtw::distances::<_, true, true>(s, matching, sung, block, scratch))
            }
            (Method::Dtw, _, true) => run!(|s| dtw::distances::<_, false, true>(s, matching, sung, block, scratch)),
            (Method::Dtw, _, false) => run!(|s| dtw::distances::<_, false, false>(s, matching, sung, block, scratch)),
            (Method::LinearScaling, ..) => run!(|s| scaling::distances(s, matching, query, block)),
        }
        block.melodies.iter().zip(distances).for_each(|(&melody, distance)| found(melody, distance));
    }
}
