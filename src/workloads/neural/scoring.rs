//! Test accuracy, or the error of a regression. One predictor scores every engine's weights, so that only training can differ.

use std::sync::Arc;

use super::DataSettings;
use crate::data::{Images, Target as Predicted};
use crate::error::{Error, Result};
use crate::nn::check::InferenceCheck;
use crate::nn::{self, Inference, Network, Predictor};
use crate::store::Quantity;
use crate::target::{Engine, Precision, Target, usable_threads};

const BATCH: usize = 256;
const ACCURACY: &str = "test_accuracy";
const ERROR: &str = "test_error";
/// Of a regression's outputs.
const MOST_SHOWN: usize = 500;

pub struct Scorer {
    inference: Inference,
    predictor: Box<dyn Predictor>,
}

impl Scorer {
    /// The predictor is checked against float64 on `parameters`.
    pub fn new(network: &Network, images: &Arc<Images>, parameters: &[f32]) -> Result<Self> {
        let inference =
            Inference { network: network.clone(), images: images.clone(), batch: BATCH.min(images.count()) };
        let mut predictor =
            nn::predictor(Target::Cpu { engine: Engine::Tuned, threads: usable_threads() }, &inference)?;
        InferenceCheck::new(&inference, parameters)?
            .run(predictor.as_mut(), Precision::Fp32)
            .map_err(|error| Error::Failed(format!("the CPU engine that scores the weights {error}")))?;
        Ok(Self { inference, predictor })
    }

    pub fn score(&mut self, parameters: &[f32], targets: &[Predicted]) -> Result<Scored> {
        let Inference { network, images, batch } = &self.inference;
        let width = network.outputs();
        let mut outputs = vec![0.0; images.count() * width];
        self.predictor.load(parameters)?;
        for (first, outputs) in (0..).step_by(*batch).zip(outputs.chunks_mut(batch * width)) {
            self.predictor.predict(first..first + outputs.len() / width, outputs)?;
        }
        Scored::new(&outputs, width, images, targets)
    }
}

/// What a network made of the test samples.
pub struct Scored {
    /// Its column, and its value in percent. `None` if the samples have no labels or targets.
    pub score: Option<(String, f64)>,
    /// The one chosen for each sample.
    pub classes: Vec<u32>,
    /// A regression's outputs for the samples that are [`shown`].
    pub outputs: Vec<f32>,
}

impl Scored {
    /// `outputs` has `width` of them for each of the first samples.
    pub fn new(outputs: &[f32], width: usize, images: &Images, targets: &[Predicted]) -> Result<Self> {
        if outputs.iter().any(|output| !output.is_finite()) {
            return Err(Error::Wrong("the network's outputs hold NaN or infinity; lower the learning rate".into()));
        }
        if targets.is_empty() {
            // The first among equals, as in PyTorch.
            let best =
                |row: &[f32]| (1..width).fold(0, |best, class| if row[class] > row[best] { class } else { best });
            let classes = Vec::from_iter(outputs.chunks(width).map(|row| best(row) as u32));
            let right = classes.iter().zip(images.labels()).filter(|(chosen, label)| chosen == label).count();
            let score = images.is_labelled().then(|| (ACCURACY.into(), 100.0 * right as f64 / classes.len() as f64));
            return Ok(Self { score, classes, outputs: Vec::new() });
        }
        let share = |((&output, &wanted), target): ((&f32, &f32), &Predicted)| {
            (f64::from(output) - f64::from(wanted)).abs() * target.deviation / target.range
        };
        let sum = images
            .targets()
            .map(|wanted| outputs.iter().zip(wanted).zip(targets.iter().cycle()).map(share).sum::<f64>());
        let score = sum.map(|sum| (ERROR.into(), 100.0 * sum / outputs.len() as f64));
        Ok(Self { score, classes: Vec::new(), outputs: shown(outputs, width).flatten().copied().collect() })
    }

    pub fn accuracy(&self) -> Option<f64> {
        self.score.as_ref().filter(|(column, _)| column == ACCURACY).map(|&(_, accuracy)| accuracy)
    }
}

/// The rows that a figure shows, evenly spaced.
pub fn shown(values: &[f32], width: usize) -> impl Iterator<Item = &[f32]> {
    values.chunks(width).step_by(values.len().div_ceil(MOST_SHOWN).max(1))
}

pub fn score_column(data: &DataSettings) -> Quantity {
    match data.has_targets() {
        true => Quantity::lower(ERROR, "Test error (%)"),
        false => Quantity::higher(ACCURACY, "Test accuracy (%)"),
    }
}
