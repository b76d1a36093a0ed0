//! The stages before the first dense one. A thread takes a group of samples through all of them.

mod argmax;
mod channels_last;
mod choice;
mod cycles;
mod layout;
mod maximum;
mod nested;
mod passes;
mod pool;
mod pooled;
mod stages;
mod toom_cook;
mod winograd;

use std::ops::Range;

use super::skipping_zeros;
use crate::cpu::{Correlation, Level};
use crate::nn::{Activation, Pointwise};
use argmax::ArgmaxBackward;
pub use choice::Aim;
use layout::Layout;
use nested::Nested;
pub use passes::{Planes, Source};
use pool::Pool;
use pooled::Pooled;
pub use stages::{Segment, arranged, segments};

/// The samples that a group may hold.
pub const GROUPS: [usize; 5] = [1, 2, 4, 8, 16];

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
    /// The first of the stages that it does.
    stage: usize,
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
    Nested(Box<Nested>),
}

/// The name of the conv stacks' kernels, with how they are shared.
pub fn describe(conv_stacks: &[ConvStack], sharing: &str) -> String {
    let any = |test: fn(&Step) -> bool| conv_stacks.iter().flat_map(|conv_stack| &conv_stack.steps).any(test);
    let by_winograd = any(|step| {
        matches!(step.operation, Operation::Nested(_) | Operation::Pooled(Pooled { winograd: Some(_), .. }))
    });
    let method = if by_winograd { "Winograd" } else { "direct" };
    format!("{method} convolutions{sharing}{}", skipping_zeros(any(|step| step.argmax.is_some())))
}

impl ConvStack {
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
        for step in &self.steps {
            if let Operation::Nested(nested) = &step.operation {
                nested.order_weights(&mut places);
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
