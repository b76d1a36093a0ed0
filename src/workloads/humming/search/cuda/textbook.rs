//! The simple version: a query at a time, DTW's matrices in global memory, and the ranking on the host.

use super::memory::{GrowableBuffer, too_little};
use super::{Batch, Scorer, program};
use crate::cuda::{Gpu, Kernel, Module};
use crate::error::Result;
use crate::workloads::humming::search::{Matching, Method, Query, Ranking, Search, Wanted};

pub const FILE: &str = "humming/textbook.cu";

pub struct Textbook {
    matching: Matching,
    melodies: usize,
    longest: usize,
    fill_infinity: Kernel,
    kernel: Kernel,
    matrices: GrowableBuffer<f32>,
    most_bytes: usize,
}

impl Textbook {
    pub fn new(gpu: &Gpu, search: &Search, most_bytes: usize) -> Result<Self> {
        let module = Module::load(gpu, &program(FILE, &search.matching))?;
        Ok(Self {
            matching: search.matching,
            melodies: search.melodies.count(),
            longest: search.melodies.longest(),
            fill_infinity: module.kernel("fill_infinity")?,
            kernel: module.kernel(if search.matching.method == Method::Dtw { "dtw" } else { "scale" })?,
            matrices: GrowableBuffer::new(gpu)?,
            most_bytes,
        })
    }

    /// The values in one melody's matrices, and the melodies whose matrices fit at once.
    fn matrices(&self, query: &Query) -> (usize, usize) {
        let each = self.matching.shifts * query.frames() * self.matching.reach(self.longest, query.frames());
        (each, self.melodies.min(self.most_bytes / size_of::<f32>() / each))
    }
}

impl Scorer for Textbook {
    const BATCH: usize = 1;

    fn path(&self) -> &'static str {
        "textbook"
    }

    fn fill_infinity(&self) -> &Kernel {
        &self.fill_infinity
    }

    fn prepare(&mut self, queries: &[Query], _: Wanted) -> Result<()> {
        let mut most = 0;
        for query in queries.iter().filter(|_| self.matching.method == Method::Dtw) {
            match self.matrices(query) {
                (_, 0) => return Err(too_little("one melody's DTW", self.most_bytes)),
                (each, melodies) => most = most.max(each * melodies),
            }
        }
        self.matrices.reserve(most)
    }

    fn enqueue(&self, batch: &Batch, _: Wanted) -> Result<()> {
        let over = |melodies: usize| {
            self.kernel.over(melodies * self.matching.shifts).arg(batch.melodies).arg(&batch.versions)
        };
        if self.matching.method == Method::LinearScaling {
            return over(batch.piece.len()).arg(batch.distances).enqueue();
        }
        let (_, at_once) = self.matrices(batch.queries[0]);
        (0..batch.piece.len()).step_by(at_once).try_for_each(|first| {
            let launch = over(at_once.min(batch.piece.len() - first));
            launch.int(first).arg(self.matrices.address()).arg(batch.distances).enqueue()
        })
    }

    fn collect(&self, batch: &Batch, distances: &GrowableBuffer<f32>, wanted: Wanted) -> Result<Vec<Ranking>> {
        let mut ranking = Ranking::default();
        ranking.merge_distances(batch.piece.start, distances.read(batch.piece.len())?, wanted.hits);
        Ok(vec![ranking])
    }

    fn bytes(&self) -> usize {
        self.matrices.bytes()
    }
}
