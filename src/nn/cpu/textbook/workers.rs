//! A loop over rows, run serially or shared among threads as `omp parallel for` would.

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// A task smaller than this many multiply-adds costs more to hand over than to do.
const LEAST_TASK: usize = 8192;

pub struct Workers(Option<ThreadPool>);

impl Workers {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        pool.map(Self).map_err(|error| Error::no_threads(threads, error))
    }

    /// Runs `job` inside the pool, so that its loops do not each pay for entering.
    pub fn enter<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(job),
            None => job(),
        }
    }

    /// Calls `body` with the number and content of each row; `cost` is a row's multiply-adds.
    pub fn for_rows<T: Send>(
        &self,
        values: &mut [T],
        width: usize,
        cost: usize,
        body: impl Fn(usize, &mut [T]) + Sync,
    ) {
        if self.0.is_some() {
            let rows = values.par_chunks_mut(width).enumerate().with_min_len(LEAST_TASK.div_ceil(cost.max(1)));
            rows.for_each(|(index, row)| body(index, row));
        } else {
            values.chunks_mut(width).enumerate().for_each(|(index, row)| body(index, row));
        }
    }
}
