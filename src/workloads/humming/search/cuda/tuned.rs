//! The tuned CUDA engine: many queries a launch, all sums in registers, and the ranking on the card.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::memory::GrowableBuffer;
use super::{Batch, Scorer, program};
use crate::cuda::{Gpu, Kernel, Module, Program};
use crate::error::Result;
use crate::workloads::humming::search::{Anchor, Hit, Matching, Method, Query, Ranking, Steps, Wanted};

pub const NEAREST: &str = "humming/nearest.cu";
const NEAREST_THREADS: usize = 1024;
const THREADS: usize = 128;
/// More rows to a lane spread its shuffle and load over more cells, until the registers run short.
const MOST_ROWS: usize = 32;
/// More bands follow the cells that a sloped path reaches more closely, but each costs a shuffle and a load.
const BANDS: usize = 2;
/// The lanes that share a pair in linear scaling.
const SCALING_LANES: usize = 8;

/// How DTW spreads a query over the lanes of a warp.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaneLayout {
    pub lanes: usize,
    pub strips: Strips,
}

/// What a lane holds, which a kernel is compiled for: a strip of so many rows from each band.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Strips {
    pub bands: usize,
    pub rows: usize,
}

pub struct Tuned {
    gpu: Gpu,
    matching: Matching,
    fill_infinity: Kernel,
    nearest: Kernel,
    /// Linear scaling has one for all queries, under `None`.
    kernels: HashMap<Option<Strips>, Kernel>,
    hits: GrowableBuffer<u64>,
}

impl LaneLayout {
    pub fn of(frames: usize, matching: &Matching) -> Self {
        let lanes = frames.div_ceil(MOST_ROWS).next_power_of_two();
        let has_bands = matching.steps == Steps::Sloped && matching.anchor == Anchor::Start && frames > MOST_ROWS / 2;
        let bands = if has_bands { BANDS } else { 1 };
        Self { lanes, strips: Strips { bands, rows: frames.div_ceil(lanes * bands) } }
    }
}

pub fn dtw_program(matching: &Matching, Strips { bands, rows }: Strips) -> Program {
    program("humming/dtw.cu", matching).int("THREADS", THREADS).int("BANDS", bands).int("ROWS", rows)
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
        let (fill_infinity, nearest) = (module.kernel("fill_infinity")?, module.kernel("nearest")?);
        Ok(Self {
            gpu: gpu.clone(),
            matching,
            fill_infinity,
            nearest,
            kernels: HashMap::new(),
            hits: GrowableBuffer::new(gpu)?,
        })
    }

    fn enqueue_dtw(&self, batch: &Batch) -> Result<()> {
        let (count, mut first) = (batch.piece.len(), 0);
        let layout = |query: &Query| LaneLayout::of(query.frames(), &self.matching);
        for alike in batch.queries.chunk_by(|a, b| layout(a) == layout(b)) {
            let LaneLayout { lanes, strips } = layout(alike[0]);
            let blocks = (count * self.matching.shifts * lanes).div_ceil(THREADS);
            let launch = self.kernels[&Some(strips)].grid(blocks * alike.len(), THREADS).arg(batch.melodies).int(count);
            let launch = launch.arg(&batch.versions).int(first).int(blocks).int(lanes.ilog2() as usize);
            launch.arg(batch.distances).enqueue()?;
            first += alike.len();
        }
        Ok(())
    }

    fn enqueue_scaling(&self, batch: &Batch) -> Result<()> {
        let count = batch.piece.len();
        let blocks = (count * starts(&self.matching) * SCALING_LANES).div_ceil(THREADS);
        let launch = self.kernels[&None].grid(blocks * batch.queries.len(), THREADS).arg(batch.melodies).int(count);
        launch.arg(&batch.versions).int(blocks).arg(batch.distances).enqueue()
    }
}

impl Scorer for Tuned {
    const BATCH: usize = 32;

    fn path(&self) -> &'static str {
        if self.matching.method == Method::Dtw { "rows in registers" } else { "shifts in registers" }
    }

    fn fill_infinity(&self) -> &Kernel {
        &self.fill_infinity
    }

    fn prepare(&mut self, queries: &[Query], wanted: Wanted) -> Result<()> {
        for query in queries {
            let strips =
                (self.matching.method == Method::Dtw).then(|| LaneLayout::of(query.frames(), &self.matching).strips);
            if let Entry::Vacant(place) = self.kernels.entry(strips) {
                place.insert(match strips {
                    None => Module::load(&self.gpu, &scaling_program(&self.matching))?.kernel("scale")?,
                    Some(strips) => Module::load(&self.gpu, &dtw_program(&self.matching, strips))?.kernel("dtw")?,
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

    fn collect(&self, batch: &Batch, _: &GrowableBuffer<f32>, wanted: Wanted) -> Result<Vec<Ranking>> {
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
