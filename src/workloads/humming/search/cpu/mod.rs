//! The CPU engines. Both hand out a query and a group of melodies at a time to a team of threads.

mod blocks;
mod dtw;
mod scaling;
pub mod textbook;
mod tuned;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::Instant;

use super::{Found, Matcher, Query, Ranking, Search, Wanted};
use crate::cpu::{Level, Team};
use crate::error::Result;
use crate::target::Engine;

/// The queries whose distances are held at once.
const BATCH: usize = 32;

trait Scorer: Sync {
    fn path(&self) -> String;

    fn groups(&self) -> usize;

    /// Calls `found` with each melody of the group and its distance. `scratch` is the thread's own.
    fn score(&self, group: usize, query: &Query, scratch: &mut Vec<f32>, found: &dyn Fn(usize, f32));
}

struct CpuMatcher<S> {
    scorer: S,
    melodies: usize,
    team: Team,
    scratch: Vec<Vec<f32>>,
    /// The bits of a batch's distances, query by query.
    distances: Vec<AtomicU32>,
}

pub fn matcher(engine: Engine, threads: usize, search: &Search) -> Result<Box<dyn Matcher>> {
    match engine {
        Engine::Textbook => threaded(textbook::Textbook(search.clone()), threads, search),
        Engine::Tuned => tuned_at(Level::chosen()?, threads, search),
    }
}

pub fn tuned_at(level: Level, threads: usize, search: &Search) -> Result<Box<dyn Matcher>> {
    threaded(tuned::Tuned::new(level, search), threads, search)
}

fn threaded(scorer: impl Scorer + 'static, threads: usize, search: &Search) -> Result<Box<dyn Matcher>> {
    let (melodies, team) = (search.melodies.count(), Team::new(threads)?);
    Ok(Box::new(CpuMatcher { scorer, melodies, team, scratch: vec![Vec::new(); threads], distances: Vec::new() }))
}

impl<S: Scorer> Matcher for CpuMatcher<S> {
    fn path(&self) -> String {
        self.scorer.path()
    }

    fn prepare(&mut self, queries: &[Query], _: Wanted) -> Result<()> {
        let needed = queries.len().min(BATCH) * self.melodies;
        self.distances.resize_with(needed.max(self.distances.len()), || f32::NAN.to_bits().into());
        Ok(())
    }

    fn search(&mut self, queries: &[Query], wanted: Wanted) -> Result<Found> {
        self.prepare(queries, wanted)?;
        let (clock, mut rankings) = (Instant::now(), Vec::new());
        let Self { scorer, melodies, team, scratch, distances } = self;
        for batch in queries.chunks(BATCH) {
            let rows: Vec<&[AtomicU32]> = distances.chunks(*melodies).take(batch.len()).collect();
            let (next, tasks) = (AtomicUsize::new(0), scorer.groups() * batch.len());
            // Several tasks a turn spare the counter, while enough turns remain to even out the threads.
            let turn = (tasks / (64 * scratch.len())).clamp(1, batch.len());
            team.run(scratch, |_, scratch| {
                while let first = next.fetch_add(turn, Relaxed)
                    && first < tasks
                {
                    for task in first..tasks.min(first + turn) {
                        let (group, asked) = (task / batch.len(), task % batch.len());
                        let found =
                            |melody: usize, distance: f32| rows[asked][melody].store(distance.to_bits(), Relaxed);
                        scorer.score(group, &batch[asked], scratch, &found);
                    }
                }
            });
            rankings.extend(rows.iter().map(|row| rank(row, wanted)));
        }
        Ok(Found { rankings, compute: clock.elapsed() })
    }
}

fn rank(row: &[AtomicU32], wanted: Wanted) -> Ranking {
    let distances = || row.iter().map(|bits| f32::from_bits(bits.load(Relaxed)));
    let mut ranking = Ranking::default();
    ranking.merge_distances(0, distances(), wanted.hits);
    if wanted.distances {
        ranking.distances.extend(distances());
    }
    ranking
}
