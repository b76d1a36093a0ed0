//! The tuned CUDA engine: many queries a launch, all sums in registers, and the ranking on the card.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::memory::Room;
use super::{Batch, Scorer, program};
use crate::cuda::{Gpu, Kernel, Module, Program};
use crate::error::Result;
use crate::humming::{Anchor, Hit, Matching, Method, Query, Ranking, Wanted};

pub const NEAREST: &str = "humming/nearest.cu";
const NEAREST_THREADS: usize = 1024;
const THREADS: usize = 128;
/// More rows to a lane spread its shuffle and load over more cells, until the registers run short.
const MOST_ROWS: usize = 32;
/// The lanes that share a pair in linear scaling.
const SCALING_LANES: usize = 8;

/// How DTW spreads a query over the lanes of a warp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spread {
    pub lanes: usize,
    pub rows: usize,
}

pub struct Tuned {
    gpu: Gpu,
    matching: Matching,
    forget: Kernel,
    nearest: Kernel,
    /// By the rows of a lane. Linear scaling has one for all queries, under 0.
    kernels: HashMap<usize, Kernel>,
    hits: Room<u64>,
}

impl Spread {
    pub fn of(frames: usize) -> Self {
        let lanes = frames.div_ceil(MOST_ROWS).next_power_of_two();
        Self { lanes, rows: frames.div_ceil(lanes) }
    }
}

pub fn dtw_program(matching: &Matching, rows: usize) -> Program {
    program("humming/dtw.cu", matching).int("THREADS", THREADS).int("ROWS", rows)
}

pub fn scaling_program(matching: &Matching) -> Program {
    let program = program("humming/scale.cu", matching).int("THREADS", THREADS);
    program.int("LANES", SCALING_LANES).int("STARTS", starts(matching))
}

/// The starting frames that linear scaling tries side by side.
fn starts(matching: &Matching) -> usize {
    if matching.anchor == Anchor::Start { 1 } else { THREADS / SCALING_LANES }
}

impl Tuned {
    pub fn new(gpu: &Gpu, matching: Matching) -> Result<Self> {
        let module = Module::load(gpu, &program(NEAREST, &matching))?;
        let (forget, nearest) = (module.kernel("forget")?, module.kernel("nearest")?);
        Ok(Self { gpu: gpu.clone(), matching, forget, nearest, kernels: HashMap::new(), hits: Room::new(gpu)? })
    }

    fn enqueue_dtw(&self, batch: &Batch) -> Result<()> {
        let (count, mut first) = (batch.piece.len(), 0);
        for alike in batch.queries.chunk_by(|a, b| Spread::of(a.frames()) == Spread::of(b.frames())) {
            let Spread { lanes, rows } = Spread::of(alike[0].frames());
            let blocks = (count * self.matching.shifts * lanes).div_ceil(THREADS);
            let launch = self.kernels[&rows].grid(blocks * alike.len(), THREADS).arg(batch.melodies).int(count);
            let launch = launch.arg(batch.versions).int(first).int(blocks).int(lanes.ilog2() as usize);
            launch.arg(batch.distances).enqueue()?;
            first += alike.len();
        }
        Ok(())
    }

    fn enqueue_scaling(&self, batch: &Batch) -> Result<()> {
        let count = batch.piece.len();
        let blocks = (count * starts(&self.matching) * SCALING_LANES).div_ceil(THREADS);
        let launch = self.kernels[&0].grid(blocks * batch.queries.len(), THREADS).arg(batch.melodies).int(count);
        launch.arg(batch.versions).int(blocks).arg(batch.distances).enqueue()
    }
}

impl Scorer for Tuned {
    const BATCH: usize = 32;

    fn path(&self) -> &'static str {
        if self.matching.method == Method::Dtw { "rows in registers" } else { "shifts in registers" }
    }

    fn forget(&self) -> &Kernel {
        &self.forget
    }

    fn prepare(&mut self, queries: &[Query], wanted: Wanted) -> Result<()> {
        for query in queries {
            let rows = if self.matching.method == Method::Dtw { Spread::of(query.frames()).rows } else { 0 };
            if let Entry::Vacant(place) = self.kernels.entry(rows) {
                place.insert(match rows {
                    0 => Module::load(&self.gpu, &scaling_program(&self.matching))?.kernel("scale")?,
                    _ => Module::load(&self.gpu, &dtw_program(&self.matching, rows))?.kernel("dtw")?,
                });
            }
        }
        self.hits.reserve(queries.len().min(Self::BATCH) * wanted.hits)
    }

    fn enqueue(&self, batch: &Batch, wanted: Wanted) -> Result<()> {
        match self.matching.method {
            Method::Dtw => self.enqueue_dtw(batch)?,
            Method::LinearScaling => self.enqueue_scaling(batch)?,
        }
        let launch = self.nearest.grid(batch.queries.len(), NEAREST_THREADS).arg(batch.distances);
        launch.int(batch.piece.len()).int(wanted.hits.min(batch.piece.len())).arg(self.hits.address()).enqueue()
    }

    fn collect(&self, batch: &Batch, _: &Room<f32>, wanted: Wanted) -> Result<Vec<Ranking>> {
        let each = wanted.hits.min(batch.piece.len());
        let hit = |&key: &u64| Hit {
            melody: batch.piece.start + key as u32 as usize,
            distance: f32::from_bits((key >> 32) as u32),
        };
        let keys = self.hits.read(batch.queries.len() * each)?;
        Ok(keys
            .chunks(each)
            .map(|keys| Ranking { hits: keys.iter().map(hit).collect(), ..Ranking::default() })
            .collect())
    }

    fn bytes(&self) -> usize {
        self.hits.bytes()
    }
}
