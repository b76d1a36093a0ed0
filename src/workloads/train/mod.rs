//! The `train` workload: a network trained by SGD, and scored on the test images after each epoch.

mod session;
#[cfg(test)]
mod tests;
mod timeline;

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use serde_json::json;

use self::session::TrainSession;
use super::neural::{Architecture, DataSettings, DatasetCache, Model, Recipe, Scorer, engines, figures, score_column};
use super::{Columns, Description, Evidence, Job, Placement, Probe, Session, Workload};
use crate::data::{Images, Split};
use crate::error::Result;
use crate::hash;
use crate::nn::Training;
use crate::nn::check::TrainingCheck;
use crate::settings::Node;
use crate::store::{Device, Figure, Quantity};

const LOSS_COLUMN: &str = "train_loss";

#[derive(Default)]
pub struct Train {
    datasets: DatasetCache,
}

struct TrainJob {
    data: DataSettings,
    data_hash: String,
    model: Model,
    recipe: Recipe,
    training: Training,
    test: Arc<Images>,
    /// Made when first needed, and shared by the case's devices.
    check: OnceCell<TrainingCheck>,
    scorer: RefCell<Option<Scorer>>,
}

impl Workload for Train {
    fn tables(&self) -> &'static [&'static str] {
        &["data", "network", "training"]
    }

    fn splitting_keys(&self) -> &'static [&'static str] {
        &["streams", "gpus"]
    }

    fn step_name(&self) -> Option<&'static str> {
        Some("A batch")
    }

    fn validate(&self, settings: &Node) -> Result<Columns> {
        let data = DataSettings::read(settings.require("data")?)?;
        Architecture::read(settings.require("network")?)?;
        let recipe = Recipe::read(settings.require("training")?)?;
        if let Some(goals) = settings.require("training")?.get("goals").filter(|_| data.has_targets()) {
            return Err(goals.error("`goals` are accuracies, which `targets` do not have; remove them"));
        }
        Ok(Columns {
            scores: vec![score_column(&data), Quantity::lower(LOSS_COLUMN, "Training loss")],
            measures: recipe.goals.into_iter().map(goal_column).collect(),
        })
    }

    fn prepare(&mut self, settings: &Node, _: &[Device]) -> Result<Box<dyn Job>> {
        Ok(Box::new(TrainJob::new(settings, &mut self.datasets)?))
    }

    fn probes(&self, steps: Option<usize>) -> Vec<Probe> {
        engines::training_probes(steps)
    }
}

fn goal_column(goal: f64) -> Quantity {
    Quantity::lower(&format!("seconds_to_{goal}_percent"), &format!("Time to {goal}% (s)"))
}

impl TrainJob {
    fn new(settings: &Node, datasets: &mut DatasetCache) -> Result<Self> {
        let mut data = DataSettings::read(settings.require("data")?)?;
        let model = Model::build(settings.require("network")?, &mut data, &[Split::Train, Split::Test], datasets)?;
        let (train, test) = (datasets.load(&data, Split::Train)?, datasets.load(&data, Split::Test)?);
        let recipe = Recipe::read(settings.require("training")?)?.fitted(train.images.count());
        let sgd = recipe.sgd(model.architecture.loss);
        Ok(Self {
            data,
            data_hash: hash::digest([&train.hash, &test.hash]),
            training: Training { network: model.network.clone(), images: train.images.clone(), sgd },
            model,
            recipe,
            test: test.images.clone(),
            check: OnceCell::new(),
            scorer: RefCell::new(None),
        })
    }

    /// The samples in an epoch.
    fn samples(&self) -> usize {
        self.training.images.count()
    }
}

impl Job for TrainJob {
    fn describe(&self) -> Description {
        let Self { model, recipe, .. } = self;
        let (epochs, batch, samples) = (recipe.epochs, recipe.batch, self.samples());
        let steps = epochs * samples.div_ceil(batch);
        let (pixels, parameters) = (self.training.images.bytes().len() as f64, model.network.parameter_count() as f64);
        let mut details = model.details();
        details.push(format!(
            "{samples} training and {} test {}, {steps} steps a trial",
            self.test.count(),
            model.samples()
        ));
        // Weights, gradients and velocities, then values and deltas; in float32, and in float64 for the check.
        // As much again goes to the check's results, the scorer and the weights that are read back.
        let snapshots = (4.0 * parameters * epochs as f64).min(session::SNAPSHOT_BYTES as f64);
        let working = 12.0 * (6.0 * parameters + 2.0 * model.activations(batch)) + snapshots;
        Description {
            summary: format!(
                "{}, batch {batch}, {epochs} epoch{}",
                model.outline(),
                if epochs == 1 { "" } else { "s" }
            ),
            settings: json!({ "data": self.data, "network": model.to_json(), "training": recipe }),
            data_hash: self.data_hash.clone(),
            operations: Some(model.network.training_operations() * (epochs * samples) as f64),
            bytes: Some(epochs as f64 * pixels + 8.0 * parameters),
            details,
            memory_bytes: Some(pixels + self.test.bytes().len() as f64 + working),
            has_weights: true,
            has_outputs: false,
            uses_float64: false,
            notes: self.model.remarks.notes.clone(),
            warnings: self.model.remarks.warnings.clone(),
        }
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        let trainer = engines::trainer(placement, &self.model, &self.training)?;
        Ok(Box::new(TrainSession::new(self, trainer, placement)))
    }

    fn figures(&self, evidence: &[Evidence]) -> Vec<Figure> {
        let timelines = evidence.iter().filter_map(timeline::figure);
        timelines
            .chain(figures::draw(Some(&self.training.images), &self.test, &self.model.schema.targets, evidence))
            .collect()
    }
}
