//! The `[training]` table, and the order and learning rates that follow from it.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::nn::{Loss, Sgd, Steps, random};
use crate::settings::{Node, Tagged, field};

const MAX_EPOCHS: usize = 1_000_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    #[serde(deserialize_with = "field::whole::<1, MAX_EPOCHS, _, _>")]
    pub epochs: usize,
    #[serde(deserialize_with = "field::count")]
    pub batch: usize,
    #[serde(deserialize_with = "field::not_negative")]
    learning_rate: f64,
    #[serde(default, deserialize_with = "field::up_to::<1, _, _>")]
    momentum: f64,
    #[serde(default, deserialize_with = "field::not_negative")]
    weight_decay: f64,
    #[serde(default = "default_shuffle")]
    shuffle: bool,
    #[serde(default)]
    schedule: Tagged<Schedule>,
    /// Test accuracies, in percent, whose times are recorded.
    #[serde(default = "default_goals", deserialize_with = "percentages")]
    pub goals: Vec<f64>,
}

fn default_shuffle() -> bool {
    true
}

fn default_goals() -> Vec<f64> {
    vec![97.0, 98.5]
}

fn percentages<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<f64>, D::Error> {
    #[derive(Deserialize)]
    struct Percent(#[serde(deserialize_with = "field::up_to::<100, _, _>")] f64);
    Ok(Vec::deserialize(from)?.into_iter().map(|Percent(percent)| percent).collect())
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Schedule {
    #[default]
    Constant,
    /// It has just one of the two periods.
    Step {
        #[serde(default, deserialize_with = "field::count", skip_serializing_if = "Option::is_none")]
        every_steps: Option<usize>,
        #[serde(default, deserialize_with = "field::count", skip_serializing_if = "Option::is_none")]
        every_epochs: Option<usize>,
        #[serde(deserialize_with = "field::positive")]
        factor: f64,
    },
    /// Caffe's `inv`: the rate times `(1 + gamma × step) ^ -power`.
    Inverse {
        #[serde(deserialize_with = "field::not_negative")]
        gamma: f64,
        #[serde(deserialize_with = "field::not_negative")]
        power: f64,
    },
}

/// One epoch's samples and rates.
pub struct Epoch {
    pub order: Vec<u32>,
    pub rates: Vec<f32>,
    batch: usize,
}

impl Recipe {
    pub fn read(node: &Node) -> Result<Self> {
        let recipe: Self = node.read()?;
        if let Schedule::Step { every_steps, every_epochs, .. } = recipe.schedule.0
            && every_steps.is_some() == every_epochs.is_some()
        {
            let fault = "a step schedule needs `every_steps` or `every_epochs`; give one of them";
            return Err(node.require("schedule")?.error(fault));
        }
        Ok(recipe)
    }

    /// The recipe for a set of `samples`, which a batch cannot exceed.
    pub fn fitted(self, samples: usize) -> Self {
        Self { batch: self.batch.min(samples), ..self }
    }

    pub fn sgd(&self, loss: Loss) -> Sgd {
        Sgd { loss, batch: self.batch, momentum: self.momentum as f32, weight_decay: self.weight_decay as f32 }
    }

    /// `epoch` is numbered from 0.
    pub fn lesson(&self, samples: usize, seed: u64, epoch: usize) -> Epoch {
        let order =
            if self.shuffle { random::shuffled(samples, seed, epoch as u64) } else { (0..samples as u32).collect() };
        let steps = samples.div_ceil(self.batch);
        let rate = |step| (self.learning_rate * self.schedule.0.factor(epoch * steps + step, epoch)) as f32;
        Epoch { order, rates: (0..steps).map(rate).collect(), batch: self.batch }
    }
}

impl Epoch {
    /// The steps over the first `samples`.
    pub fn first(&self, samples: usize) -> Steps<'_> {
        Steps { order: &self.order[..samples], rates: &self.rates[..samples.div_ceil(self.batch)] }
    }
}

impl Schedule {
    fn factor(self, step: usize, epoch: usize) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Step { every_steps: Some(steps), factor, .. } => factor.powf((step / steps) as f64),
            Self::Step { every_epochs, factor, .. } => factor.powf((epoch / every_epochs.unwrap_or(1)) as f64),
            Self::Inverse { gamma, power } => (1.0 + gamma * step as f64).powf(-power),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// The rates of the second epoch of 10 samples in batches of 4.
    fn rates(schedule: &str) -> Vec<f32> {
        let text = format!("epochs = 2\nbatch = 4\nlearning_rate = 1\nschedule = {schedule}");
        Recipe::read(&Node::parse_file(Path::new("t"), &text).unwrap()).unwrap().lesson(10, 1, 1).rates
    }

    #[test]
    fn schedules_count_steps_across_epochs() {
        assert_eq!(rates(r#"{ type = "constant" }"#), [1.0; 3]);
        assert_eq!(rates(r#"{ type = "step", every_steps = 2, factor = 0.5 }"#), [0.5, 0.25, 0.25]);
        assert_eq!(rates(r#"{ type = "step", every_epochs = 1, factor = 0.5 }"#), [0.5; 3]);
        assert_eq!(rates(r#"{ type = "inverse", gamma = 1, power = 1 }"#), [0.25, 0.2, 1.0 / 6.0]);
    }
}
