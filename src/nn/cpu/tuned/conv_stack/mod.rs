//! The stages before the first dense one. A thread takes a group of samples through all of them.

mod argmax;
mod channels_last;
mod cycles;
mod layout;
mod passes;
mod pool;
mod pooled;
mod stages;
mod winograd;

use std::ops::Range;

use super::skipping_zeros;
use crate::cpu::{Correlation, Level};
use crate::nn::{Activation, Op, Pointwise, Pooling, Stage};
use argmax::ArgmaxBackward;
use layout::{Layout, POINT};
pub use passes::{Planes, Source};
use pool::Pool;
use pooled::Pooled;
pub use stages::{Segment, arranged, segments};
use stages::{are_smooth, window_read_by};

/// The samples that a group may hold.
pub const GROUPS: [usize; 5] = [1, 2, 4, 8, 16];

/// Which convolutions go back through the argmax of their max pools alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ByArgmax {
    None,
    WhereCheaper,
    #[cfg(test)]
    All,
}

/// The whole conv stack, or a slice of one of its segments.
pub struct ConvStack {
    level: Level,
    group: usize,
    steps: Vec<Step>,
    /// Of the images, then of each step's outputs.
    layouts: Vec<Layout>,
    /// Where each value that the dense head takes lies in the last step's outputs.
    features: Vec<usize>,
    parameters: usize,
    /// Whether it takes another segment's planes and not images, and whether it gives planes and not features.
    takes_planes: bool,
    gives_planes: bool,
}

struct Step {
    operation: Operation,
    /// With its layer's number. It follows an operation that only copies.
    pointwise: Option<(Pointwise, usize)>,
    activation: Activation,
    /// For a convolution, a backward pass that takes the place of its own and of its pool's.
    argmax: Option<ArgmaxBackward>,
}

enum Operation {
    Conv { correlation: Correlation, weights: Range<usize>, biases: Range<usize> },
    Pool(Pool),
    Pooled(Pooled),
}

/// The name of the conv stacks' kernels, with how they are shared.
pub fn describe(conv_stacks: &[ConvStack], sharing: &str) -> String {
    let any = |test: fn(&Step) -> bool| conv_stacks.iter().flat_map(|conv_stack| &conv_stack.steps).any(test);
    let by_winograd = any(|step| matches!(step.operation, Operation::Pooled(Pooled { winograd: Some(_), .. })));
    let method = if by_winograd { "Winograd" } else { "direct" };
    format!("{method} convolutions{sharing}{}", skipping_zeros(any(|step| step.argmax.is_some())))
}

impl ConvStack {
    /// The conv stack for each size of group, or none if there are no stages. They must be [`arranged`].
    pub fn choices(level: Level, stages: &[Stage], by_argmax: ByArgmax) -> Vec<Self> {
        let conv_stack = |&group| Self::new(level, stages, &[], group).with_backward(stages, by_argmax);
        GROUPS.iter().filter(|_| !stages.is_empty()).map(conv_stack).collect()
    }

    pub fn slice(level: Level, segment: &Segment, filters: usize, group: usize, by_argmax: ByArgmax) -> Self {
        let stages = segment.narrowed(filters);
        let slice = Self::new(level, &stages, segment.later, group);
        Self { takes_planes: segment.follows_another, ..slice }.with_backward(&stages, by_argmax)
    }

    fn new(level: Level, stages: &[Stage], later: &[Stage], group: usize) -> Self {
        let next = later.first();
        let mut layouts = vec![Layout::padded(stages[0].input, window_read_by(stages.first()), group)];
        let mut steps = Vec::new();
        let mut rest = stages;
        while let (is_smooth, Some(stage)) = (are_smooth(rest) && are_smooth(later), rest.split_off_first()) {
            let input = &layouts[steps.len()];
            let padded = |stage: &Stage, rest: &[Stage]| {
                Layout::padded(stage.output, window_read_by(rest.first().or(next)), group)
            };
            if let Some((pool, after)) = rest.split_first().filter(|_| group == level.lanes()) {
                let output = padded(pool, after);
                if let Some(pooled) = Pooled::new(level, (stage, input), (pool, &output), is_smooth) {
                    steps.push(Step {
                        operation: Operation::Pooled(pooled),
                        pointwise: None,
                        activation: pool.activation,
                        argmax: None,
                    });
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
                Op::Copy | Op::Pointwise(_) | Op::Dense => pool(Pooling::Average, POINT),
            };
            let pointwise = stage.pointwise().map(|op| (op, stage.number));
            steps.push(Step { operation, pointwise, activation: stage.activation, argmax: None });
            layouts.push(output);
        }
        let last = &layouts[steps.len()];
        let channel = |channel| last.cells.iter().map(move |cell| channel * last.plane + cell * group);
        let features = (0..last.channels).flat_map(channel).collect();
        let parameters = stages.iter().map(|stage| stage.biases.end).max().unwrap_or(0);
        Self { level, group, steps, layouts, features, parameters, takes_planes: false, gives_planes: next.is_some() }
    }

    fn with_backward(mut self, mut stages: &[Stage], by_argmax: ByArgmax) -> Self {
        for index in (0..self.steps.len()).filter(|_| by_argmax != ByArgmax::None) {
            let is_joined = matches!(self.steps[index].operation, Operation::Pooled(_));
            if let [conv, pool, ..] = stages {
                let (cycles, output) = (self.cycles(true), &self.layouts[index + 2 - usize::from(is_joined)]);
                self.steps[index].argmax =
                    ArgmaxBackward::new(self.level, self.group, (conv, &self.layouts[index]), (pool, output));
                if by_argmax == ByArgmax::WhereCheaper && self.cycles(true) >= cycles {
                    self.steps[index].argmax = None;
                }
            }
            stages = &stages[1 + usize::from(is_joined)..];
            if let Step {
                operation: Operation::Conv { correlation, .. } | Operation::Pooled(Pooled { correlation, .. }),
                argmax: Some(argmax),
                ..
            } = &mut self.steps[index]
            {
                correlation.reorder_taps(&argmax.tap_order());
            }
        }
        self
    }

    /// For each of its parameters as the passes take them, its place in the network's order.
    pub fn parameter_order(&self) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.parameters).collect();
        for argmax in self.steps.iter().filter_map(|step| step.argmax.as_ref()) {
            let order = argmax.tap_order();
            for filter in places[argmax.weights.clone()].chunks_exact_mut(order.len()) {
                let first = filter[0];
                filter.iter_mut().zip(&order).for_each(|(place, tap)| *place = first + tap);
            }
        }
        places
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
        describe(std::slice::from_ref(self), &format!(" in groups of {}", self.group))
    }

    /// The first step with parameters, or the number of steps.
    fn first_trained(&self) -> usize {
        let trained = |step: &Step| !matches!(step.operation, Operation::Pool(_));
        self.steps.iter().position(trained).unwrap_or(self.steps.len())
    }

    /// The step before this one, if it is a convolution that is not joined with a pool.
    fn conv_before(&self, index: usize) -> Option<usize> {
        index.checked_sub(1).filter(|&before| matches!(self.steps[before].operation, Operation::Conv { .. }))
    }
}
