//! Recognition on one device, under the clock. The weights are on the device before the clock starts.

use std::time::{Duration, Instant};

use super::InferJob;
use crate::error::Result;
use crate::nn::Predictor;
use crate::nn::check::InferenceCheck;
use crate::store::{Quantity, Sample, median};
use crate::target::Precision;
use crate::workloads::neural::figures::Seen;
use crate::workloads::neural::{Scored, whole_batches};
use crate::workloads::{Outcome, Placement, Session};

/// The prefix of a measure's column and the suffix of its label, with transfers and without.
const CLOCKS: [(&str, &str); 2] = [("", ""), ("compute_", ", without transfers")];

pub struct InferSession<'a> {
    job: &'a InferJob,
    predictor: Box<dyn Predictor>,
    precision: Precision,
    /// The images to time.
    items: usize,
    outputs: Vec<f32>,
    /// The trial's times so far, on each of [`CLOCKS`].
    times: [Times; 2],
}

#[derive(Default)]
struct Times {
    passes: Vec<f64>,
    /// Of whole batches only.
    latencies: Vec<f64>,
}

/// In the order of [`Times::measures`], for each of [`CLOCKS`].
pub fn measure_columns() -> Vec<Quantity> {
    let columns = CLOCKS.map(|(prefix, suffix)| {
        [
            Quantity::higher(&format!("{prefix}images_per_second"), &format!("Images a second{suffix}")),
            Quantity::higher(&format!("{prefix}gflops"), &format!("GFLOP/s{suffix}")),
            Quantity::lower(&format!("{prefix}latency_median_us"), &format!("Median latency{suffix} (µs)")),
            Quantity::lower(&format!("{prefix}latency_p99_us"), &format!("99th-percentile latency{suffix} (µs)")),
        ]
    });
    columns.concat()
}

impl Times {
    fn measures(mut self, images: usize, operations_each: f64) -> [f64; 4] {
        let rate = images as f64 / median(&self.passes);
        self.latencies.sort_by(f64::total_cmp);
        let p99 = self.latencies[(99 * self.latencies.len()).div_ceil(100) - 1];
        [rate, rate * operations_each / 1e9, 1e6 * median(&self.latencies), 1e6 * p99]
    }
}

impl<'a> InferSession<'a> {
    pub fn new(job: &'a InferJob, predictor: Box<dyn Predictor>, placement: Placement) -> Self {
        let count = job.inference.images.count();
        let items = whole_batches(placement.prefix_items.unwrap_or(count), job.inference.batch, count);
        // Not zero, so that the pages are touched before the clock starts.
        let outputs = vec![f32::NAN; items * job.inference.network.outputs()];
        Self { job, predictor, precision: placement.device.precision, items, outputs, times: Default::default() }
    }
}

impl Session for InferSession<'_> {
    fn path(&self) -> String {
        self.predictor.path()
    }

    /// The check leaves the weights loaded, and has run the shapes of batch that will be timed.
    fn check(&mut self, _: u64) -> Result<()> {
        let check = self.job.check.get_or_init(|| InferenceCheck::new(&self.job.inference, self.job.parameters()?));
        check.as_ref().map_err(Clone::clone)?.run(self.predictor.as_mut(), self.precision).map(drop)
    }

    fn time(&mut self, _: u64) -> Result<Sample> {
        let (batch, classes) = (self.job.inference.batch, self.job.inference.network.outputs());
        let mut pass = [Duration::ZERO; 2];
        for (first, outputs) in (0..).step_by(batch).zip(self.outputs.chunks_mut(batch * classes)) {
            let images = first..first + outputs.len() / classes;
            let (overhead, begun) = (self.predictor.overhead(), Instant::now());
            let compute = self.predictor.predict(images.clone(), outputs)?;
            let total = begun.elapsed().saturating_sub(self.predictor.overhead() - overhead);
            for (clock, latency) in [total, compute.min(total)].into_iter().enumerate() {
                pass[clock] += latency;
                if images.len() == batch {
                    self.times[clock].latencies.push(latency.as_secs_f64());
                }
            }
        }
        let [seconds, compute_seconds] = pass.map(|time| time.as_secs_f64());
        self.times[0].passes.push(seconds);
        self.times[1].passes.push(compute_seconds);
        Ok(Sample { seconds, compute_seconds })
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let (network, images) = (&self.job.inference.network, &self.job.inference.images);
        let values =
            std::mem::take(&mut self.times).map(|times| times.measures(self.items, network.forward_operations()));
        let work_fraction = self.items as f64 / images.count() as f64;
        let mut outcome = Outcome {
            steps: self.items.div_ceil(self.job.inference.batch) as u64,
            work_fraction,
            transfer_fraction: Some(work_fraction),
            checked: InferenceCheck::describe(self.precision),
            measures: measure_columns().into_iter().map(|quantity| quantity.column).zip(values.concat()).collect(),
            ..Outcome::default()
        };
        let Scored { score, classes, outputs } =
            Scored::new(&self.outputs, network.outputs(), images, &self.job.model.schema.targets)?;
        if self.items == images.count() {
            outcome.scores.extend(score);
            outcome.evidence = Seen { classes, outputs, ..Seen::default() }.stored();
            outcome.weights = Some(self.job.model.encode(self.job.parameters()?)?);
        }
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_come_from_the_median_pass_and_from_every_batch() {
        let times = Times { passes: vec![4.0, 100.0, 1.0], latencies: (1..=200).rev().map(f64::from).collect() };
        assert_eq!(times.measures(1000, 2e7), [250.0, 5.0, 100.5e6, 198e6]);
    }
}
