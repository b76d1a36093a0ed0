//! What an engine is given when it makes its own transfers.

use std::time::Duration;

use crate::cuda::{Gpu, Pinned, Stopwatch};
use crate::error::Result;

pub type Linked = dyn FnMut(&mut Link) -> Result<Outputs>;

/// The host's side of the arrays.
pub struct Link<'a> {
    pub inputs: &'a [Pinned<u8>],
    pub outputs: &'a mut [Pinned<u8>],
    pub spans: &'a mut Spans,
    /// For [`super::Benchmark::note_columns`].
    pub notes: &'a mut Vec<f64>,
}

/// Where a run leaves its outputs. Those on the card are then downloaded, on the clock.
#[derive(PartialEq)]
pub enum Outputs {
    OnCard,
    OnHost,
}

/// The times of a run's kernels. Their sum is its time without transfers; a run that marks none has only one time.
#[derive(Default)]
pub struct Spans {
    stopwatches: Vec<Stopwatch>,
    used: usize,
}

impl Spans {
    pub fn around(&mut self, stream: &Gpu, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.used == self.stopwatches.len() {
            self.stopwatches.push(Stopwatch::new(stream)?);
        }
        self.used += 1;
        self.stopwatches[self.used - 1].around_on(stream, enqueue)
    }

    pub(super) fn clear(&mut self) {
        self.used = 0;
    }

    pub(super) fn total(&self) -> Result<Option<Duration>> {
        (self.used > 0).then(|| self.stopwatches[..self.used].iter().map(Stopwatch::elapsed).sum()).transpose()
    }
}
