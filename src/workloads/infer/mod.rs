//! The `infer` workload: the test images pass through a trained network, a batch to a step.

mod session;
mod trained;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::json;

use self::session::InferSession;
use self::trained::TrainedOnce;
use super::neural::{Architecture, DataSettings, DatasetCache, Model, Recipe, engines, figures, score_column};
use super::{Columns, Description, Evidence, Job, Placement, Probe, Session, Workload};
use crate::data::Split;
use crate::error::Result;
use crate::hash;
use crate::nn::Inference;
use crate::nn::check::InferenceCheck;
use crate::settings::Node;
use crate::store::{Device, Figure};

#[derive(Default)]
pub struct Infer {
    datasets: DatasetCache,
    /// By their keys, so that cases which differ only in their batch share one training.
    trainings: HashMap<String, Rc<TrainedOnce>>,
}

struct InferJob {
    data: DataSettings,
    data_hash: String,
    model: Model,
    weights: Weights,
    inference: Inference,
    check: OnceCell<Result<InferenceCheck>>,
}

enum Weights {
    Given(Vec<f32>),
    Trained(Rc<TrainedOnce>),
}

impl Workload for Infer {
    fn tables(&self) -> &'static [&'static str] {
        &["data", "network", "training", "inference"]
    }

    fn step_name(&self) -> Option<&'static str> {
        Some("A batch")
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        let data = DataSettings::read(settings.require("data")?)?;
        let network = settings.require("network")?;
        let has_weights = Architecture::read(network)?.weights.is_some();
        let is_recipe = |training: &&Node| !has_weights || training.table(&["batch"]).is_err();
        let recipe = settings.get("training").filter(is_recipe).map(Recipe::read).transpose()?;
        if !has_weights && recipe.is_none() {
            return Err(network.error("the network has no `weights`; name a file, or add [training] to train it once"));
        }
        batch(settings)?;
        Ok(Columns { scores: vec![score_column(&data)], measures: session::measure_columns() })
    }

    fn prepare(&mut self, settings: &Node, _: &[Device]) -> Result<Box<dyn Job>> {
        let (data, network) = (DataSettings::read(settings.require("data")?)?, settings.require("network")?);
        let (mut data, splits): (_, &[Split]) = match network.get("weights") {
            Some(_) => (data.only_tested(), &[Split::Test]),
            None => (data, &[Split::Train, Split::Test]),
        };
        let model = Model::build(network, &mut data, splits, &mut self.datasets)?;
        let test = self.datasets.load(&data, Split::Test)?;
        let (weights, data_hash) = match &model.given {
            Some(given) => (Weights::Given(given.clone()), test.hash.clone()),
            None => {
                let train = self.datasets.load(&data, Split::Train)?;
                let training = TrainedOnce::new(&model, Recipe::read(settings.require("training")?)?, &train);
                let shared = self.trainings.entry(training.key.clone()).or_insert(Rc::new(training));
                (Weights::Trained(shared.clone()), hash::digest([&train.hash, &test.hash]))
            }
        };
        let batch = batch(settings)?.unwrap_or(usize::MAX).min(test.images.count());
        let inference = Inference { network: model.network.clone(), images: test.images.clone(), batch };
        Ok(Box::new(InferJob { data, data_hash, model, weights, inference, check: OnceCell::new() }))
    }

    fn probes(&self, steps: Option<usize>) -> Vec<Probe> {
        engines::inference_probes(steps)
    }
}

/// With given weights nothing is trained, so `training.batch` can only mean the batch of the inference.
fn batch(settings: &Node) -> Result<Option<usize>> {
    let own = settings.get("inference").map(|inference| inference.table(&["batch"])).transpose()?;
    let has_weights = settings.require("network")?.get("weights").is_some();
    let borrowed = settings.get("training").filter(|_| has_weights).and_then(|training| training.get("batch"));
    own.and_then(|own| own.get("batch")).or(borrowed).map(Node::count).transpose()
}

impl InferJob {
    fn parameters(&self) -> Result<&[f32]> {
        match &self.weights {
            Weights::Given(parameters) => Ok(parameters),
            Weights::Trained(training) => training.parameters(),
        }
    }
}

impl Job for InferJob {
    fn describe(&self) -> Description {
        let Inference { network, images, batch } = &self.inference;
        let (count, pixels) = (images.count(), images.bytes().len() as f64);
        let mut settings =
            json!({ "data": self.data, "network": self.model.to_json(), "inference": { "batch": batch } });
        let mut details = self.model.details();
        details.push(format!("{count} test {}, {} steps a trial", self.model.samples(), count.div_ceil(*batch)));
        if let Weights::Trained(training) = &self.weights {
            settings["training"] = json!(training.recipe);
            details.push("the weights are trained once, on the CPU, and kept in the cache".into());
        }
        let (parameters, outputs) = (network.parameter_count() as f64, (count * network.outputs()) as f64);
        Description {
            summary: format!("{}, {count} {} in batches of {batch}", self.model.outline(), self.model.samples()),
            settings,
            data_hash: self.data_hash.clone(),
            operations: Some(network.forward_operations() * count as f64),
            bytes: Some(pixels + 4.0 * (parameters + outputs)),
            details,
            memory_bytes: Some(pixels + 4.0 * (18.0 * parameters + outputs + 2.0 * self.model.activations(*batch))),
            has_weights: true,
            has_outputs: false,
            uses_float64: false,
            notes: self.model.remarks.notes.clone(),
            warnings: self.model.remarks.warnings.clone(),
        }
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        let predictor = engines::predictor(placement, &self.model, &self.inference)?;
        Ok(Box::new(InferSession::new(self, predictor, placement)))
    }

    fn figures(&self, evidence: &[Evidence]) -> Vec<Figure> {
        figures::draw(None, &self.inference.images, &self.model.schema.targets, evidence)
    }
}
