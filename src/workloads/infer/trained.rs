//! Weights for recognition when none are given: trained once on the tuned CPU engine, then cached.

use std::cell::OnceCell;

use serde_json::json;

use crate::error::{Error, Result};
use crate::nn::check::TrainingCheck;
use crate::nn::{self, Training};
use crate::target::{Engine, Precision, Target, usable_threads};
use crate::workloads::neural::{DataSet, Model, Recipe};
use crate::{cache, cpu, hash};

/// Every trial gets the same weights, whatever its own seed.
const SEED: u64 = 1;

pub struct TrainedOnce {
    /// A hash of all that the weights depend on.
    pub key: String,
    pub recipe: Recipe,
    model: Model,
    training: Training,
    parameters: OnceCell<Result<Vec<f32>>>,
}

impl TrainedOnce {
    pub fn new(model: &Model, recipe: Recipe, set: &DataSet) -> Self {
        let recipe = recipe.fitted(set.images.count());
        let inputs = json!([hash::BUILD, cpu::simd_level(), usable_threads(), set.hash, model.to_json(), recipe]);
        let sgd = recipe.sgd(model.architecture.loss);
        let training = Training { network: model.network.clone(), images: set.images.clone(), sgd };
        Self {
            key: hash::digest([inputs.to_string()]),
            recipe,
            model: model.clone(),
            training,
            parameters: OnceCell::new(),
        }
    }

    pub fn parameters(&self) -> Result<&[f32]> {
        let fetch = || {
            let make = || Ok(bytemuck::cast_slice(&self.train()?).to_vec());
            let bytes = cache::get_or_make(cache::folder("weights").as_deref(), [self.key.as_str()].into_iter(), make)?;
            Ok(bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect())
        };
        let parameters = self.parameters.get_or_init(fetch).as_deref();
        parameters.map_err(|error| Error::Failed(format!("the weights could not be trained: {error}")))
    }

    fn train(&self) -> Result<Vec<f32>> {
        let mut trainer =
            nn::trainer(Target::Cpu { engine: Engine::Tuned, threads: usable_threads() }, &self.training)?;
        let (samples, start) = (self.training.images.count(), self.model.start_parameters(SEED));
        let first = self.recipe.lesson(samples, SEED, 0);
        TrainingCheck::new(&self.training, &start, &first.order, first.rates[0])
            .run(trainer.as_mut(), Precision::Fp32)?;
        trainer.start(&start)?;
        for epoch in 0..self.recipe.epochs {
            if !trainer.train(self.recipe.lesson(samples, SEED, epoch).first(samples))?.loss.is_finite() {
                return Err(Error::Failed("the loss became NaN or infinite; lower the learning rate".into()));
            }
        }
        trainer.parameters()
    }
}
