//! An engine's outputs, against the reference's.

use super::{distance, norm, output_bound, share};
use crate::error::{Error, Result};
use crate::nn::cpu::textbook::Model;
use crate::nn::{Inference, Predictor};
use crate::target::Precision;

/// A batch of outputs with over twice this many rows is compared on about so many, spread over all of it.
const COMPARED_ROWS: usize = 512;

/// The float64 outputs for rows of a job's first batch and of its last, which may be short.
pub struct InferenceCheck {
    parameters: Vec<f32>,
    classes: usize,
    batches: Vec<ExpectedBatch>,
}

struct ExpectedBatch {
    images: std::ops::Range<usize>,
    rows: Vec<(usize, Vec<f64>)>,
}

impl InferenceCheck {
    pub fn new(inference: &Inference, parameters: &[f32]) -> Result<Self> {
        let Inference { network, images, batch } = inference;
        let mut model = Model::<f64>::new(network, images, 1, 1)?;
        model.start(parameters);
        let starts: Vec<usize> = (0..images.count()).step_by(*batch).collect();
        let leading = 32usize.div_ceil(*batch).min(starts.len() - 1);
        let batches = starts[..leading].iter().chain(starts.last()).map(|&first| {
            let images = first..images.count().min(first + batch);
            // An odd stride reaches every lane of a vector and every slot of a block.
            let stride = (images.len() / COMPARED_ROWS) | 1;
            let rows = (0..images.len() - 1).step_by(stride).chain([images.len() - 1]).map(|row| {
                let mut outputs = vec![0.0; network.outputs()];
                model.infer(first + row..first + row + 1, &mut outputs);
                (row, outputs)
            });
            ExpectedBatch { rows: rows.collect(), images }
        });
        Ok(Self { parameters: parameters.to_vec(), classes: network.outputs(), batches: batches.collect() })
    }

    pub fn describe(precision: Precision) -> String {
        format!(
            "outputs of the first and last batches against float64, within {:e} of the largest",
            output_bound(precision)
        )
    }

    pub fn of_last_batch(mut self) -> Self {
        self.batches.drain(..self.batches.len() - 1);
        self
    }

    /// Returns the worst error as a share of what is allowed, which is at most 1.
    pub fn run(&self, predictor: &mut dyn Predictor, precision: Precision) -> Result<f64> {
        predictor.load(&self.parameters)?;
        // One image's outputs may all cancel to near zero, so errors are set against the largest.
        let scale = self.batches.iter().flat_map(|batch| &batch.rows).map(|(_, row)| norm(row)).fold(0.0, f64::max);
        let bound = output_bound(precision);
        let mut worst: f64 = 0.0;
        for batch in &self.batches {
            let mut outputs = vec![f32::NAN; batch.images.len() * self.classes];
            predictor.predict(batch.images.clone(), &mut outputs)?;
            let failed = |row: usize, fault: String| {
                Error::Wrong(format!(
                    "failed the float64 check: the outputs for image {} {fault}",
                    batch.images.start + row
                ))
            };
            if let Some(at) = outputs.iter().position(|value| !value.is_finite()) {
                return Err(failed(at / self.classes, "hold NaN or infinity".into()));
            }
            for (row, expected) in &batch.rows {
                let error = distance(&outputs[row * self.classes..][..self.classes], expected);
                worst = worst.max(share(error, bound * scale).ok_or_else(|| {
                    failed(*row, format!("are off by {:.1e}, and the bound is {bound:.0e}", error / scale))
                })?);
            }
        }
        Ok(worst)
    }
}
