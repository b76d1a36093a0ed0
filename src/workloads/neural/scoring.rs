//! Test accuracy. One predictor scores every engine's weights, so that only training can differ.

use std::sync::Arc;

use crate::data::Images;
use crate::error::{Error, Result};
use crate::nn::check::InferenceCheck;
use crate::nn::{self, Inference, Network, Predictor};
use crate::store::Quantity;
use crate::target::{Engine, Precision, Target, usable_threads};

const BATCH: usize = 256;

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

    /// The class chosen for each image.
    pub fn classify(&mut self, parameters: &[f32]) -> Result<Vec<u32>> {
        let Inference { network, images, batch } = &self.inference;
        let classes = network.outputs();
        let mut outputs = vec![0.0; batch * classes];
        let mut chosen = Vec::with_capacity(images.count());
        self.predictor.load(parameters)?;
        for first in (0..images.count()).step_by(*batch) {
            let range = first..images.count().min(first + batch);
            let outputs = &mut outputs[..range.len() * classes];
            self.predictor.predict(range, outputs)?;
            chosen.extend(best_classes(outputs, classes)?);
        }
        Ok(chosen)
    }
}

/// The largest output of each row; the first among equals, as in PyTorch.
pub fn best_classes(outputs: &[f32], classes: usize) -> Result<Vec<u32>> {
    if outputs.iter().any(|output| !output.is_finite()) {
        return Err(Error::Wrong("the network's outputs hold NaN or infinity; lower the learning rate".into()));
    }
    let best = |row: &[f32]| (1..classes).fold(0, |best, class| if row[class] > row[best] { class } else { best });
    Ok(outputs.chunks(classes).map(|row| best(row) as u32).collect())
}

/// In percent. `None` if the images have no labels.
pub fn accuracy(chosen: &[u32], images: &Images) -> Option<f64> {
    let right = chosen.iter().zip(images.labels()).filter(|(chosen, label)| chosen == label).count();
    images.is_labelled().then(|| 100.0 * right as f64 / images.count() as f64)
}

pub fn accuracy_column() -> Quantity {
    Quantity::higher("test_accuracy", "Test accuracy (%)")
}
