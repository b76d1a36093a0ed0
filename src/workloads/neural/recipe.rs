//! The `[training]` table, and the order and learning rates that follow from it.

use serde::{Deserialize, Serialize};

use super::architecture::below_one;
use crate::error::Result;
use crate::nn::{Adam, Loss, Sgd, Steps, random};
use crate::settings::{Node, Tagged, expected, field};

const MAX_EPOCHS: usize = 1_000_000;

// PyTorch's defaults.
const ADAM_RATE: f64 = 1e-3;
const ADAMW_DECAY: f64 = 0.01;

/// Its optional keys are filled in as it is read, where the optimiser has them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    #[serde(deserialize_with = "field::whole::<1, MAX_EPOCHS, _, _>")]
    pub epochs: usize,
    #[serde(deserialize_with = "field::count")]
    pub batch: usize,
    #[serde(default, deserialize_with = "field::not_negative")]
    learning_rate: Option<f64>,
    #[serde(default, deserialize_with = "field::up_to::<1, _, _>")]
    momentum: f64,
    #[serde(default, deserialize_with = "field::not_negative")]
    weight_decay: Option<f64>,
    #[serde(default, skip_serializing_if = "Optimiser::is_sgd")]
    optimiser: Optimiser,
    #[serde(default, deserialize_with = "betas", skip_serializing_if = "Option::is_none")]
    betas: Option<[f64; 2]>,
    #[serde(default, deserialize_with = "field::positive", skip_serializing_if = "Option::is_none")]
    epsilon: Option<f64>,
    #[serde(default = "default_shuffle")]
    shuffle: bool,
    #[serde(default)]
    schedule: Tagged<Schedule>,
    /// Test accuracies, in percent, whose times are recorded.
    #[serde(default = "default_goals", deserialize_with = "percentages")]
    pub goals: Vec<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Optimiser {
    #[default]
    Sgd,
    Adam,
    Adamw,
}

impl Optimiser {
    fn is_sgd(&self) -> bool {
        *self == Self::Sgd
    }
}

fn betas<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<[f64; 2]>, D::Error> {
    #[derive(Deserialize)]
    struct Beta(#[serde(deserialize_with = "below_one")] f64);
    match Vec::deserialize(from)?[..] {
        [Beta(first), Beta(second)] => Ok(Some([first, second])),
        _ => Err(expected("two numbers, such as [0.9, 0.999]")),
    }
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
    /// Half a cosine, from the rate at the start down to zero at the end.
    Cosine {
        #[serde(default)]
        per: Period,
    },
}

/// How often a rate changes.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    #[default]
    Step,
    Epoch,
}

/// One epoch's samples and rates.
pub struct Epoch {
    pub order: Vec<u32>,
    pub rates: Vec<f32>,
    mask_seed: u32,
    batch: usize,
}

impl Recipe {
    pub fn read(node: &Node) -> Result<Self> {
        let mut recipe: Self = node.read()?;
        if let Schedule::Step { every_steps, every_epochs, .. } = recipe.schedule.0
            && every_steps.is_some() == every_epochs.is_some()
        {
            let fault = "a step schedule needs `every_steps` or `every_epochs`; give one of them";
            return Err(node.require("schedule")?.error(fault));
        }
        if recipe.optimiser.is_sgd() {
            node.require("learning_rate")?;
            if let Some(key) = node.get("betas").or(node.get("epsilon")) {
                return Err(key.key_place.error("this key is Adam's; add optimiser = \"adam\", or remove it"));
            }
        } else if recipe.momentum != 0.0 {
            let fault = "Adam has no `momentum`; set it to 0 or remove it, and use the first of `betas`";
            return Err(node.require("momentum")?.key_place.error(fault));
        } else {
            recipe.learning_rate.get_or_insert(ADAM_RATE);
            recipe.betas.get_or_insert(Adam::DEFAULT.betas);
            recipe.epsilon.get_or_insert(Adam::DEFAULT.epsilon);
        }
        recipe.weight_decay.get_or_insert(if recipe.optimiser == Optimiser::Adamw { ADAMW_DECAY } else { 0.0 });
        Ok(recipe)
    }

    /// The recipe for a set of `samples`, which a batch cannot exceed.
    pub fn fitted(self, samples: usize) -> Self {
        Self { batch: self.batch.min(samples), ..self }
    }

    pub fn sgd(&self, loss: Loss) -> Sgd {
        let decouples_decay = self.optimiser == Optimiser::Adamw;
        let adam = self.betas.zip(self.epsilon).map(|(betas, epsilon)| Adam { betas, epsilon, decouples_decay });
        let weight_decay = self.weight_decay.unwrap_or_default() as f32;
        Sgd { loss, batch: self.batch, momentum: self.momentum as f32, weight_decay, adam }
    }

    /// `epoch` is numbered from 0.
    pub fn lesson(&self, samples: usize, seed: u64, epoch: usize) -> Epoch {
        let order =
            if self.shuffle { random::shuffled(samples, seed, epoch as u64) } else { (0..samples as u32).collect() };
        let steps = samples.div_ceil(self.batch);
        let factor = |step| self.schedule.0.factor(epoch * steps + step, steps, self.epochs);
        let rates = (0..steps).map(|step| (self.learning_rate.unwrap_or_default() * factor(step)) as f32).collect();
        Epoch { order, rates, mask_seed: random::mask_seed(seed, epoch as u64), batch: self.batch }
    }
}

impl Epoch {
    /// The steps over the first `samples`.
    pub fn first(&self, samples: usize) -> Steps<'_> {
        Steps {
            order: &self.order[..samples],
            rates: &self.rates[..samples.div_ceil(self.batch)],
            mask_seed: self.mask_seed,
        }
    }
}

impl Schedule {
    fn factor(self, step: usize, steps_an_epoch: usize, epochs: usize) -> f64 {
        let epoch = step / steps_an_epoch;
        let cosine = |done: usize, all: usize| 0.5 + 0.5 * (std::f64::consts::PI * done as f64 / all as f64).cos();
        match self {
            Self::Constant => 1.0,
            Self::Step { every_steps: Some(steps), factor, .. } => factor.powf((step / steps) as f64),
            Self::Step { every_epochs, factor, .. } => factor.powf((epoch / every_epochs.unwrap_or(1)) as f64),
            Self::Inverse { gamma, power } => (1.0 + gamma * step as f64).powf(-power),
            Self::Cosine { per: Period::Step } => cosine(step, steps_an_epoch * epochs),
            Self::Cosine { per: Period::Epoch } => cosine(epoch, epochs),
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
        assert_eq!(rates(r#"{ type = "cosine" }"#), [0.5, 0.25, 0.066_987_3]);
        assert_eq!(rates(r#"{ type = "cosine", per = "epoch" }"#), [0.5; 3]);
    }

    fn read(keys: &str) -> Result<Recipe> {
        Recipe::read(&Node::parse_file(Path::new("t"), &format!("epochs = 2\nbatch = 4\n{keys}")).unwrap())
    }

    #[test]
    fn adam_and_adamw_have_pytorchs_defaults() {
        let [adam, adamw] = ["optimiser = 'adam'", "optimiser = 'adamw'"].map(|keys| read(keys).unwrap());
        assert_eq!(adam.lesson(4, 1, 0).rates, [1e-3]);
        let [adam, adamw] = [adam, adamw].map(|recipe| recipe.sgd(Loss::Mse));
        assert_eq!(adam.adam, Some(Adam { betas: [0.9, 0.999], epsilon: 1e-8, decouples_decay: false }));
        assert_eq!((adam.decays(), adamw.decays()), ([0.0; 2], [0.0, 0.01]));
    }

    #[test]
    fn a_key_of_the_other_optimiser_is_refused() {
        for (keys, remedy) in [
            ("learning_rate = 1\nbetas = [0.9, 0.99]", "add optimiser"),
            ("learning_rate = 1\nepsilon = 1e-6", "add optimiser"),
            ("optimiser = 'adam'\nmomentum = 0.9", "first of `betas`"),
            ("optimiser = 'adam'\nbetas = [0.9]", "two numbers"),
            ("optimiser = 'adam'\nbetas = [0.9, 1]", "below 1"),
            ("optimiser = 'sgd'", "learning_rate"),
        ] {
            assert!(read(keys).unwrap_err().to_string().contains(remedy), "{keys}");
        }
    }

    #[test]
    fn masks_change_with_the_seed_and_the_epoch() {
        let recipe = read("learning_rate = 1\nshuffle = false").unwrap();
        let [own, again, later, other] =
            [(1, 0), (1, 0), (1, 1), (2, 0)].map(|(seed, epoch)| recipe.lesson(4, seed, epoch).mask_seed);
        assert!(own == again && own != later && own != other);
    }
}
