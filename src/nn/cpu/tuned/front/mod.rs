//! The stages before the first dense one. A thread takes a group of samples through all of them.

mod layout;
mod passes;
mod pool;
mod pooled;
mod stages;

use std::ops::Range;

use super::cost;
use crate::cpu::{Correlation, LINE, Level};
use crate::nn::{Activation, Op, Pooling, Stage};
use layout::{Layout, POINT};
pub use passes::{Planes, Source};
use pool::Pool;
use pooled::Pooled;
use stages::window_read_by;
pub use stages::{Segment, arranged, segments};

/// The samples that a group may hold.
pub const GROUPS: [usize; 5] = [1, 2, 4, 8, 16];

/// The whole front, or a slice of one of its segments.
pub struct Front {
    level: Level,
    group: usize,
    steps: Vec<Step>,
    /// Of the images, then of each step's outputs.
    layouts: Vec<Layout>,
    /// Where each value that the tail takes lies in the last step's outputs.
    features: Vec<usize>,
    parameters: usize,
    /// Whether it takes another segment's planes and not images, and whether it gives planes and not features.
    takes_planes: bool,
    gives_planes: bool,
}

struct Step {
    operation: Operation,
    activation: Activation,
}

enum Operation {
    Conv { correlation: Correlation, weights: Range<usize>, biases: Range<usize> },
    Pool(Pool),
    Pooled(Pooled),
}

impl Front {
    /// The front for each size of group, or none if there are no stages. They must be [`arranged`].
    pub fn choices(level: Level, stages: &[Stage]) -> Vec<Self> {
        GROUPS.iter().filter(|_| !stages.is_empty()).map(|&group| Self::new(level, stages, None, group)).collect()
    }

    pub fn slice(level: Level, segment: &Segment, filters: usize, group: usize) -> Self {
        let slice = Self::new(level, &segment.narrowed(filters), segment.next, group);
        Self { takes_planes: segment.follows_another, ..slice }
    }

    fn new(level: Level, stages: &[Stage], next: Option<&Stage>, group: usize) -> Self {
        let mut layouts = vec![Layout::padded(stages[0].input, window_read_by(stages.first()), group)];
        let mut steps = Vec::new();
        let mut rest = stages;
        while let Some(stage) = rest.split_off_first() {
            let input = &layouts[steps.len()];
            let padded = |stage: &Stage, rest: &[Stage]| {
                Layout::padded(stage.output, window_read_by(rest.first().or(next)), group)
            };
            if let Some((pool, after)) = rest.split_first().filter(|_| group == level.lanes()) {
                let output = padded(pool, after);
                if let Some(pooled) = Pooled::new(level, (stage, input), (pool, &output)) {
                    steps.push(Step { operation: Operation::Pooled(pooled), activation: pool.activation });
                    layouts.push(output);
                    rest = after;
                    continue;
                }
            }
            let pool = |pooling, window| {
                let output = padded(stage, rest);
                (Operation::Pool(Pool::new(pooling, window, (stage.input, input), (stage.output, &output))), output)
            };
            let (operation, output) = match stage.op {
                Op::Conv(window) => {
                    let (correlation, output) = input.convolved(level, stage, window, group);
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
        Self { level, group, steps, layouts, features, parameters, takes_planes: false, gives_planes: next.is_some() }
    }

    pub fn group(&self) -> usize {
        self.group
    }

    pub fn features(&self) -> usize {
        self.features.len()
    }

    pub fn input_floats(&self) -> usize {
        self.layouts[0].floats()
    }

    /// The floats of one channel of the outputs.
    pub fn output_plane(&self) -> usize {
        self.layouts[self.steps.len()].plane
    }

    pub fn parameters(&self) -> usize {
        self.parameters
    }

    pub fn describe(&self) -> String {
        format!("direct convolutions in groups of {}", self.group)
    }

    /// The first step with parameters, or the number of steps.
    fn first_trained(&self) -> usize {
        let trained = |step: &Step| !matches!(step.operation, Operation::Pool(_));
        self.steps.iter().position(trained).unwrap_or(self.steps.len())
    }

    /// The cost of one group's forward pass, with or without its backward pass.
    pub fn cycles(&self, training: bool) -> f64 {
        let (lanes, passes) = (self.level.lanes(), if training { 2 } else { 1 });
        let floats = passes * self.layouts.iter().map(Layout::floats).sum::<usize>();
        let kept = self.steps.iter().filter(|_| training).map(|step| match &step.operation {
            Operation::Pooled(pooled) => pooled.room(),
            _ => 0,
        });
        let line = cost::line(floats + kept.sum::<usize>() + passes * self.parameters);
        let mut cycles = (3 * floats / LINE) as f64 * line;
        for (index, (step, output)) in self.steps.iter().zip(&self.layouts[1..]).enumerate() {
            let convolution = |correlation: &Correlation, weights: &Range<usize>, biases: &Range<usize>| {
                let (multiply_adds, filters) = (correlation.multiply_adds() as f64, biases.len() as f64);
                // Each load of an unaligned input, and each addition to its gradient, serves all filters.
                let product = multiply_adds * cost::MULTIPLY_ADD.max(1.5 / filters);
                let scatter = multiply_adds * (cost::MULTIPLY_ADD + 3.0 / filters);
                let goes_back = training && (self.takes_planes || index > self.first_trained());
                // Each weight's gradient ends with a sum across lanes.
                let totals = if training { 3 * weights.len() } else { 0 };
                passes as f64 * product + totals as f64 + if goes_back { scatter } else { 0.0 }
            };
            cycles += match &step.operation {
                Operation::Conv { correlation, weights, biases } => convolution(correlation, weights, biases),
                Operation::Pooled(pooled) => {
                    convolution(&pooled.correlation, &pooled.weights, &pooled.biases) + pooled.pool_cycles(passes, line)
                }
                Operation::Pool(pool) => (passes * pool.taps() * self.group.div_ceil(lanes)) as f64 * 1.5,
            };
            cycles += (output.floats() / lanes) as f64 * cost::activation(step.activation);
        }
        let pixels = if self.takes_planes { 0 } else { self.layouts[0].channels * self.layouts[0].cells.len() };
        let features = if self.gives_planes { 0 } else { passes * self.features() };
        cycles + (self.group * (pixels + features)) as f64
    }
}
