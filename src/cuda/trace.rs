//! When work ran, by the card's own clock. It works in graphs and across streams, which events' times do not.

use std::cell::RefCell;
use std::ops::Range;

use super::{Buffer, Gpu, Kernel, Module, Program};
use crate::error::Result;

pub const STAMP: &str = "common/stamp.cu";

/// Each stamp is a kernel of its own, of about a microsecond, so traced work is not what is timed.
pub struct Trace<L> {
    kernel: Kernel,
    stamps: Buffer<u64>,
    labels: RefCell<Vec<L>>,
}

impl<L> Trace<L> {
    pub fn new(gpu: &Gpu, most_spans: usize) -> Result<Self> {
        let kernel = Module::load(gpu, &Program::new(STAMP))?.kernel("stamp")?;
        Ok(Self { kernel, stamps: Buffer::zeroed(gpu, 2 * most_spans)?, labels: RefCell::default() })
    }

    /// Stamps the stream before and after what `enqueue` puts on it.
    pub fn around(&self, stream: &Gpu, label: L, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        let span = self.labels.borrow().len();
        let (start, end) = (self.stamps.at(2 * span), self.stamps.at(2 * span + 1));
        self.labels.borrow_mut().push(label);
        self.kernel.grid(1, 1).arg(start).enqueue_on(stream)?;
        enqueue()?;
        self.kernel.grid(1, 1).arg(end).enqueue_on(stream)
    }

    /// Each label with its start and end in nanoseconds, once the work has ended.
    pub fn finish(self) -> Result<Vec<(L, Range<u64>)>> {
        let stamps = self.stamps.to_vec()?;
        let spans = stamps.chunks(2).map(|span| span[0]..span[1]);
        Ok(self.labels.into_inner().into_iter().zip(spans).collect())
    }
}
