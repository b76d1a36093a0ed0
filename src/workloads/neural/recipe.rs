//! The `[training]` table, and the order and learning rates that follow from it.

use serde::Serialize;

use crate::error::Result;
use crate::nn::{Loss, Sgd, Steps, random};
use crate::settings::{Node, Table};

const KEYS: [&str; 8] =
    ["epochs", "batch", "learning_rate", "momentum", "weight_decay", "shuffle", "schedule", "goals"];
const DEFAULT_GOALS: [f64; 2] = [97.0, 98.5];
const MAX_EPOCHS: usize = 1_000_000;

#[derive(Debug, Clone, Serialize)]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    learning_rate: f64,
    momentum: f64,
    weight_decay: f64,
    shuffle: bool,
    schedule: Schedule,
    /// Test accuracies, in percent, whose times are recorded.
    pub goals: Vec<f64>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Schedule {
    Constant,
    Step {
        #[serde(flatten)]
        period: Period,
        factor: f64,
    },
    /// Caffe's `inv`: the rate times `(1 + gamma × step) ^ -power`.
    Inverse {
        gamma: f64,
        power: f64,
    },
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Period {
    EverySteps(usize),
    EveryEpochs(usize),
}

/// One epoch's samples and rates.
pub struct Lesson {
    pub order: Vec<u32>,
    pub rates: Vec<f32>,
    batch: usize,
}

impl Recipe {
    pub fn read(node: &Node) -> Result<Self> {
        let table = node.table(&KEYS)?;
        let goals = |list: &Node| list.list()?.iter().map(|goal| goal.between(0.0, 100.0)).collect();
        Ok(Self {
            epochs: table.require("epochs")?.integer(1..=MAX_EPOCHS)?,
            batch: table.require("batch")?.count()?,
            learning_rate: table.require("learning_rate")?.not_negative()?,
            momentum: table.optional("momentum", |node| node.between(0.0, 1.0))?.unwrap_or(0.0),
            weight_decay: table.optional("weight_decay", Node::not_negative)?.unwrap_or(0.0),
            shuffle: table.optional("shuffle", Node::flag)?.unwrap_or(true),
            schedule: table.optional("schedule", Schedule::read)?.unwrap_or(Schedule::Constant),
            goals: table.optional("goals", goals)?.unwrap_or(DEFAULT_GOALS.into()),
        })
    }

    /// The recipe for a set of `samples`, which a batch cannot exceed.
    pub fn fitted(self, samples: usize) -> Self {
        Self { batch: self.batch.min(samples), ..self }
    }

    pub fn sgd(&self, loss: Loss) -> Sgd {
        Sgd { loss, batch: self.batch, momentum: self.momentum as f32, weight_decay: self.weight_decay as f32 }
    }

    /// `epoch` is numbered from 0.
    pub fn lesson(&self, samples: usize, seed: u64, epoch: usize) -> Lesson {
        let order =
            if self.shuffle { random::shuffled(samples, seed, epoch as u64) } else { (0..samples as u32).collect() };
        let steps = samples.div_ceil(self.batch);
        let rate = |step| (self.learning_rate * self.schedule.factor(epoch * steps + step, epoch)) as f32;
        Lesson { order, rates: (0..steps).map(rate).collect(), batch: self.batch }
    }
}

impl Lesson {
    /// The steps over the first `samples`.
    pub fn first(&self, samples: usize) -> Steps<'_> {
        Steps { order: &self.order[..samples], rates: &self.rates[..samples.div_ceil(self.batch)] }
    }
}

impl Schedule {
    fn read(node: &Node) -> Result<Self> {
        type Read = fn(&Node) -> Result<Schedule>;
        let constant: Read = |node| node.table(&["type"]).map(|_| Self::Constant);
        let step: Read = |node| {
            let table = node.table(&["type", "every_steps", "every_epochs", "factor"])?;
            Ok(Self::Step { period: Period::read(node, table)?, factor: table.require("factor")?.positive()? })
        };
        let inverse: Read = |node| {
            let table = node.table(&["type", "gamma", "power"])?;
            let (gamma, power) = (table.require("gamma")?.not_negative()?, table.require("power")?.not_negative()?);
            Ok(Self::Inverse { gamma, power })
        };
        node.require("type")?.choice(&[("constant", constant), ("step", step), ("inverse", inverse)])?(node)
    }

    fn factor(self, step: usize, epoch: usize) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Step { period: Period::EverySteps(steps), factor } => factor.powf((step / steps) as f64),
            Self::Step { period: Period::EveryEpochs(epochs), factor } => factor.powf((epoch / epochs) as f64),
            Self::Inverse { gamma, power } => (1.0 + gamma * step as f64).powf(-power),
        }
    }
}

impl Period {
    fn read(node: &Node, table: Table) -> Result<Self> {
        match (table.optional("every_steps", Node::count)?, table.optional("every_epochs", Node::count)?) {
            (Some(steps), None) => Ok(Self::EverySteps(steps)),
            (None, Some(epochs)) => Ok(Self::EveryEpochs(epochs)),
            _ => Err(node.error("a step schedule needs `every_steps` or `every_epochs`; give one of them")),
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
