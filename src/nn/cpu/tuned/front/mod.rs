//! The stages before the first dense one. A thread takes a group of samples through all of them.

mod layout;
mod passes;
mod pool;

use std::ops::Range;

use super::cost;
use crate::cpu::{Correlation, LINE, Level};
use crate::error::{Error, Result};
use crate::nn::{Activation, Op, Pooling, Stage, Window};
use layout::{Layout, POINT, padded_cells};
pub use passes::Planes;
use pool::Pool;

/// The samples that a group may hold.
const GROUPS: [usize; 5] = [1, 2, 4, 8, 16];

/// The most floats that one sample's padded image may take.
const MAX_PADDED: usize = 1 << 30;

pub struct Front {
    level: Level,
    group: usize,
    steps: Vec<Step>,
    /// Of the images, then of each step's outputs.
    layouts: Vec<Layout>,
    /// Where each value that the tail takes lies in the last step's outputs.
    features: Vec<usize>,
    parameters: usize,
}

struct Step {
    operation: Operation,
    activation: Activation,
}

enum Operation {
    Conv { correlation: Correlation, weights: Range<usize>, biases: Range<usize> },
    Pool(Pool),
}

impl Front {
    /// The front for each size of group, or none if there are no stages.
    pub fn choices(level: Level, stages: &[Stage]) -> Result<Vec<Self>> {
        let too_padded = |stage: &&Stage| {
            matches!(stage.op, Op::Conv(window)
                if padded_cells(stage.input, window).saturating_mul(stage.input.channels) > MAX_PADDED)
        };
        if let Some(stage) = stages.iter().find(too_padded) {
            return Err(Error::Unavailable(format!(
                "layer {} pads its input to more than {MAX_PADDED} values, which the tuned CPU engine cannot hold; \
                 use less padding, or the textbook engine",
                stage.layer
            )));
        }
        let stages = rearranged(stages);
        Ok(GROUPS.iter().filter(|_| !stages.is_empty()).map(|&group| Self::new(level, &stages, group)).collect())
    }

    fn new(level: Level, stages: &[Stage], group: usize) -> Self {
        let mut layouts = vec![Layout::padded(stages[0].input, window_read_by(stages.first()), group)];
        let mut steps = Vec::new();
        for (index, stage) in stages.iter().enumerate() {
            let pool = |pooling, window| {
                let output = Layout::padded(stage.output, window_read_by(stages.get(index + 1)), group);
                let pool = Pool::new(pooling, window, (stage.input, &layouts[index]), (stage.output, &output));
                (Operation::Pool(pool), output)
            };
            let (operation, output) = match stage.op {
                Op::Conv(window) => {
                    let (correlation, output) = layouts[index].convolved(level, stage, window, group);
                    let (weights, biases) = (stage.weights.clone(), stage.biases.clone());
                    (Operation::Conv { correlation, weights, biases }, output)
                }
                Op::Pool(pooling, window) => pool(pooling, window),
                Op::Copy | Op::Dense => pool(Pooling::Average, POINT),
            };
            steps.push(Step { operation, activation: stage.activation });
            layouts.push(output);
        }
        let last = &layouts[steps.len()];
        let channel = |channel| last.cells.iter().map(move |cell| channel * last.plane + cell * group);
        let features = (0..last.channels).flat_map(channel).collect();
        let parameters = stages.iter().map(|stage| stage.biases.end).max().unwrap_or(0);
        Self { level, group, steps, layouts, features, parameters }
    }

    pub fn group(&self) -> usize {
        self.group
    }

    pub fn features(&self) -> usize {
        self.features.len()
    }

    /// They come first in the network's parameters, and keep their order.
    pub fn parameters(&self) -> usize {
        self.parameters
    }

    pub fn describe(&self) -> String {
        format!("direct convolutions in groups of {}", self.group)
    }

    /// The first step with parameters, or the number of steps.
    fn first_trained(&self) -> usize {
        let trained = |step: &Step| matches!(step.operation, Operation::Conv { .. });
        self.steps.iter().position(trained).unwrap_or(self.steps.len())
    }

    /// The cost of one group's forward pass, with or without its backward pass.
    pub fn cycles(&self, training: bool) -> f64 {
        let (lanes, passes) = (self.level.lanes(), if training { 2 } else { 1 });
        let floats = passes * self.layouts.iter().map(Layout::floats).sum::<usize>();
        let mut cycles = (3 * floats / LINE) as f64 * cost::line(floats + passes * self.parameters);
        for (index, (step, output)) in self.steps.iter().zip(&self.layouts[1..]).enumerate() {
            cycles += match &step.operation {
                Operation::Conv { correlation, weights, .. } => {
                    let products = passes + usize::from(training && index > self.first_trained());
                    // Each weight's gradient ends with a sum across lanes.
                    let totals = if training { 3 * weights.len() } else { 0 };
                    (products * correlation.multiply_adds()) as f64 * cost::MULTIPLY_ADD + totals as f64
                }
                Operation::Pool(pool) => (passes * pool.taps() * self.group.div_ceil(lanes)) as f64 * 1.5,
            };
            if matches!(step.activation, Activation::Sigmoid | Activation::Tanh) {
                cycles += (output.floats() / lanes) as f64 * cost::ACTIVATION;
            }
        }
        let images = &self.layouts[0];
        cycles + (self.group * (images.channels * images.cells.len() + passes * self.features())) as f64
    }
}

/// The window whose padding the stage needs in its input.
fn window_read_by(stage: Option<&Stage>) -> Window {
    match stage {
        Some(&Stage { op: Op::Conv(window), .. }) => window,
        _ => POINT,
    }
}

/// The same function, in stages that suit the layouts.
fn rearranged(stages: &[Stage]) -> Vec<Stage> {
    let mut arranged: Vec<Stage> = Vec::new();
    for mut stage in stages.iter().cloned() {
        match (arranged.last_mut(), stage.op) {
            // Every activation rises, so it may as well follow a max pool, where there are fewer values.
            (Some(last), Op::Pool(Pooling::Max, _)) if stage.activation == Activation::Identity => {
                std::mem::swap(&mut last.activation, &mut stage.activation);
            }
            // A convolution cannot write padded rows, and a sigmoid would turn their zeros into halves.
            (Some(last), Op::Conv(window))
                if last.has_parameters() || (window.padding > 0 && last.activation == Activation::Sigmoid) =>
            {
                let (op, activation) = (Op::Copy, Activation::Identity);
                arranged.push(Stage { op, activation, output: stage.input, weights: 0..0, biases: 0..0, ..stage });
            }
            _ => {}
        }
        arranged.push(stage);
    }
    arranged
}
