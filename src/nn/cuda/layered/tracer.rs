//! Follows a few steps on the card's clock, and keeps a typical one.

use std::ops::Range;

use crate::cuda::{Gpu, Trace};
use crate::error::Result;
use crate::nn::{Phase, Span};
use crate::sort;

/// Odd, so that one of them is the median.
pub const TRACED_STEPS: usize = 9;

/// A lane, what it does, and which way.
pub type Label = (String, String, Phase);

/// Steps are queued through one of these, which for timed steps does nothing.
pub struct Tracer(Option<Trace<Label>>);

impl Tracer {
    pub const OFF: Self = Self(None);

    pub fn new(gpu: &Gpu, spans_a_step: usize) -> Result<Self> {
        Trace::new(gpu, TRACED_STEPS * spans_a_step).map(Some).map(Self)
    }

    pub fn around(
        &self,
        stream: &Gpu,
        label: impl FnOnce() -> Label,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match &self.0 {
            Some(trace) => trace.around(stream, label(), enqueue),
            None => enqueue(),
        }
    }

    /// The spans of each step.
    pub fn finish(self) -> Result<Vec<Vec<Span>>> {
        let spans = self.0.map_or(Ok(Vec::new()), Trace::finish)?;
        Ok(spans.chunks((spans.len() / TRACED_STEPS).max(1)).map(from_its_start).collect())
    }
}

fn from_its_start(step: &[(Label, Range<u64>)]) -> Vec<Span> {
    let first = step.iter().map(|(_, clock)| clock.start).min().unwrap_or(0);
    let seconds = |nanoseconds: u64| nanoseconds.saturating_sub(first) as f64 / 1e9;
    let span = |((lane, work, phase), clock): (Label, Range<u64>)| Span {
        lane,
        work,
        phase,
        seconds: seconds(clock.start)..seconds(clock.end),
    };
    step.iter().cloned().map(span).collect()
}

/// The step of median length.
pub fn typical(mut steps: Vec<Vec<Span>>) -> Vec<Span> {
    let length = |step: &Vec<Span>| step.iter().map(|span| span.seconds.end).fold(0.0, f64::max);
    sort::by(&mut steps, |a, b| length(a).total_cmp(&length(b)));
    steps.into_iter().nth(TRACED_STEPS / 2).unwrap_or_default()
}
