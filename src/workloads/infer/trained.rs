//! Weights for recognition when none are given: trained once on the tuned CPU engine, then cached.

use std::cell::OnceCell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::error::{Error, Result};
use crate::nn::check::TrainingCheck;
use crate::nn::{self, Training, weights};
use crate::target::{Engine, Precision, Target, usable_cores};
use crate::workloads::neural::{DataSet, Model, Recipe};
use crate::{cpu, hash};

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
        let inputs = json!([hash::BUILD, cpu::simd_level(), usable_cores(), set.hash, model.to_json(), recipe]);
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
            let network = &self.model.network;
            let path = cache_folder().map(|folder| folder.join(format!("{}.safetensors", self.key)));
            if let Some(cached) = path.as_ref().and_then(|path| weights::decode(&fs::read(path).ok()?, network).ok()) {
                return Ok(cached.parameters);
            }
            let parameters = self.train()?;
            let file = weights::encode(network, &parameters)?;
            // A cache that cannot be written only costs time.
            path.and_then(|path| write_whole(&path, &file).ok());
            Ok(parameters)
        };
        let parameters = self.parameters.get_or_init(fetch).as_deref();
        parameters.map_err(|error| Error::Failed(format!("the weights could not be trained: {error}")))
    }

    fn train(&self) -> Result<Vec<f32>> {
        let mut trainer = nn::trainer(Target::Cpu { engine: Engine::Tuned, threads: usable_cores() }, &self.training)?;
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

fn cache_folder() -> Option<PathBuf> {
    let root = env::var_os("REPRO_CACHE").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("repro")))?;
    Some(root.join("weights"))
}

fn write_whole(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    Ok(file.persist(path).map(drop)?)
}
