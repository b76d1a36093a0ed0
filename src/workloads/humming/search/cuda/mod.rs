//! The CUDA engines. Both take the database a piece at a time, and leave it on the card if it is one piece.

mod memory;
#[cfg(test)]
mod tests;
mod textbook;
mod tuned;

use std::ops::Range;
use std::time::Duration;

use self::memory::{DeviceContours, GrowableBuffer, Pieces};
use super::{Anchor, Contours, Found, Matcher, Matching, Query, Ranking, Search, Steps, Wanted};
use crate::cuda::{Address, Gpu, Kernel, Program, Stopwatch, Struct};
use crate::error::Result;
use crate::target::Engine;

/// Some queries and a piece of the database, on the card.
struct Batch<'a> {
    queries: &'a [&'a Query],
    /// The queries' versions, one query after another.
    versions: Struct,
    piece: Range<usize>,
    melodies: &'a Struct,
    /// For each query, a distance to each melody of the piece. All start as infinity.
    distances: Address<'a>,
}

trait Scorer {
    /// The queries that it takes at once.
    const BATCH: usize;

    fn path(&self) -> &'static str;

    /// The kernel that sets distances to infinity.
    fn fill_infinity(&self) -> &Kernel;

    fn prepare(&mut self, queries: &[Query], wanted: Wanted) -> Result<()>;

    /// Puts the batch's kernels on the stream.
    fn enqueue(&self, batch: &Batch, wanted: Wanted) -> Result<()>;

    /// Fetches the batch's nearest melodies, numbered within the whole database.
    fn collect(&self, batch: &Batch, distances: &GrowableBuffer<f32>, wanted: Wanted) -> Result<Vec<Ranking>>;

    fn bytes(&self) -> usize;
}

struct CudaMatcher<S> {
    scorer: S,
    pieces: Pieces,
    versions: DeviceContours,
    distances: GrowableBuffer<f32>,
    stopwatch: Stopwatch,
}

pub fn matcher(engine: Engine, index: usize, search: &Search) -> Result<Box<dyn Matcher>> {
    let gpu = Gpu::open(index)?;
    let bytes = memory_budget(&gpu, search)?;
    match engine {
        Engine::Textbook => open(&gpu, textbook::Textbook::new(&gpu, search, bytes / 2)?, search, bytes / 2),
        Engine::Tuned => open(&gpu, tuned::Tuned::new(&gpu, search.matching)?, search, bytes),
    }
}

/// The tuned engine, as one of `replicas` that divide the card's memory.
pub fn sharing(index: usize, replicas: usize, search: Search) -> Result<Box<dyn Matcher>> {
    let gpu_bytes = Some(memory_budget(&Gpu::open(index)?, &search)? / replicas);
    matcher(Engine::Tuned, index, &Search { gpu_bytes, ..search })
}

fn memory_budget(gpu: &Gpu, search: &Search) -> Result<usize> {
    search.gpu_bytes.map_or_else(|| gpu.free_bytes().map(|free| free / 2), Ok)
}

fn open<S: Scorer + 'static>(gpu: &Gpu, scorer: S, search: &Search, bytes: usize) -> Result<Box<dyn Matcher>> {
    Ok(Box::new(CudaMatcher {
        scorer,
        pieces: Pieces::new(gpu, search, S::BATCH, bytes)?,
        versions: DeviceContours::new(gpu)?,
        distances: GrowableBuffer::new(gpu)?,
        stopwatch: Stopwatch::new(gpu)?,
    }))
}

/// A kernel file with the constants that `search.cuh` reads.
fn program(file: &'static str, matching: &Matching) -> Program {
    Program::new(file)
        .flag("ANYWHERE", matching.anchor == Anchor::Anywhere)
        .flag("CAPPED", matching.cap.is_some())
        .flag("SLOPED", matching.steps == Steps::Sloped)
        .int("SHIFTS", matching.shifts)
        .int("VERSIONS", matching.versions())
        .floats("SHIFT", matching.each_shift())
        .floats("COSTS", [matching.cap.unwrap_or(0.0), matching.hold_penalty, matching.skip_penalty])
}

/// The queries' indices in batches of like length, which can share a launch.
fn batches(queries: &[Query], size: usize) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..queries.len()).collect();
    order.sort_by_key(|&index| queries[index].frames());
    order.chunks(size).map(<[usize]>::to_vec).collect()
}

impl<S: Scorer> Matcher for CudaMatcher<S> {
    fn path(&self) -> String {
        match self.pieces.ranges().len() {
            1 => self.scorer.path().into(),
            pieces => format!("{}, in {pieces} pieces", self.scorer.path()),
        }
    }

    fn prepare(&mut self, queries: &[Query], wanted: Wanted) -> Result<()> {
        let batch = queries.len().min(S::BATCH);
        let most = |size: fn(&Contours) -> usize| queries.iter().map(|query| size(query.versions())).max().unwrap_or(0);
        self.versions.reserve(batch * most(Contours::count), batch * most(|versions| versions.frames().len()))?;
        self.distances.reserve(batch * self.pieces.most_melodies())?;
        self.scorer.prepare(queries, wanted)
    }

    fn search(&mut self, queries: &[Query], wanted: Wanted) -> Result<Found> {
        self.prepare(queries, wanted)?;
        let mut found = Found { rankings: vec![Ranking::default(); queries.len()], compute: Duration::ZERO };
        let batches = batches(queries, S::BATCH);
        for piece in self.pieces.ranges().to_vec() {
            let melodies = self.pieces.upload(&piece)?;
            for indices in &batches {
                let asked: Vec<&Query> = indices.iter().map(|&index| &queries[index]).collect();
                let versions: Contours = asked.iter().flat_map(|query| query.versions().iter()).collect();
                let versions = self.versions.upload(&versions, 0..versions.count(), versions.frames())?;
                let distances = self.distances.address();
                let batch = Batch { queries: &asked, versions, piece: piece.clone(), melodies: &melodies, distances };
                self.stopwatch.around(|| {
                    self.scorer.fill_infinity().over(asked.len() * piece.len()).arg(distances).enqueue()?;
                    self.scorer.enqueue(&batch, wanted)
                })?;
                let parts = self.scorer.collect(&batch, &self.distances, wanted)?;
                found.compute += self.stopwatch.elapsed()?;
                let all = self.distances.read(if wanted.distances { asked.len() * piece.len() } else { 0 })?;
                let mut rows = all.chunks(piece.len());
                for (&index, part) in indices.iter().zip(parts) {
                    found.rankings[index].merge(part.hits, wanted.hits);
                    found.rankings[index].distances.extend(rows.next().unwrap_or_default());
                }
            }
        }
        Ok(found)
    }

    fn gpu_bytes(&self) -> Option<usize> {
        Some(self.scorer.bytes() + self.pieces.bytes() + self.versions.bytes() + self.distances.bytes())
    }
}
