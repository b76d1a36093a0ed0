//! The tuned CPU engine: a melody to a lane.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Instant;

use super::blocks::{Block, interleave};
use super::{BATCH, dtw, rank, scaling};
use crate::cpu::{LINE, Level, Simd, SpinPool, with_simd};
use crate::error::Result;
use crate::workloads::humming::search::{Found, Matcher, Matching, Method, Query, Search, Steps, Wanted};

pub struct Tuned {
    scorer: Scorer,
    melodies: usize,
    pool: SpinPool,
    scratch: Vec<Vec<f32>>,
    /// The bits of a batch's distances, query by query.
    distances: Vec<AtomicU32>,
}

struct Scorer {
    level: Level,
    matching: Matching,
    blocks: Vec<Block>,
}

impl Tuned {
    pub fn new(level: Level, threads: usize, search: &Search) -> Result<Self> {
        let scorer = Scorer { level, matching: search.matching, blocks: interleave(&search.melodies, level.lanes()) };
        let (melodies, pool) = (search.melodies.count(), SpinPool::new(threads)?);
        Ok(Self { scorer, melodies, pool, scratch: vec![Vec::new(); threads], distances: Vec::new() })
    }
}

impl Matcher for Tuned {
    fn path(&self) -> String {
        format!("a melody to a lane, {}", self.scorer.level.name())
    }

    fn prepare(&mut self, queries: &[Query], _: Wanted) -> Result<()> {
        let needed = queries.len().min(BATCH) * self.melodies;
        self.distances.resize_with(needed.max(self.distances.len()), || f32::NAN.to_bits().into());
        Ok(())
    }

    fn search(&mut self, queries: &[Query], wanted: Wanted) -> Result<Found> {
        self.prepare(queries, wanted)?;
        let (clock, mut rankings) = (Instant::now(), Vec::new());
        let Self { scorer, melodies, pool, scratch, distances } = self;
        for batch in queries.chunks(BATCH) {
            let rows: Vec<&[AtomicU32]> = distances.chunks(*melodies).take(batch.len()).collect();
            let (next, tasks) = (AtomicUsize::new(0), scorer.blocks.len() * batch.len());
            // Chunks keep the counter uncontended, and are small enough to balance the threads.
            let chunk = (tasks / (64 * scratch.len())).clamp(1, batch.len());
            pool.broadcast(scratch, |_, scratch| {
                while let first = next.fetch_add(chunk, Relaxed)
                    && first < tasks
                {
                    for task in first..tasks.min(first + chunk) {
                        let (block, query) = (task / batch.len(), task % batch.len());
                        let found =
                            |melody: usize, distance: f32| rows[query][melody].store(distance.to_bits(), Relaxed);
                        scorer.score(block, &batch[query], scratch, &found);
                    }
                }
            });
            rankings
                .extend(rows.iter().map(|row| rank(row.iter().map(|bits| f32::from_bits(bits.load(Relaxed))), wanted)));
        }
        Ok(Found { rankings, compute: clock.elapsed() })
    }
}

impl Scorer {
    /// Calls `found` with each melody of the block and its distance. `scratch` is the thread's own.
    fn score(&self, block: usize, query: &Query, scratch: &mut Vec<f32>, found: &dyn Fn(usize, f32)) {
        let (matching, block, sung) = (&self.matching, &self.blocks[block], &query.versions()[0]);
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
