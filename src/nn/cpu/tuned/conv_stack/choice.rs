//! Joins stages into steps, and chooses each convolution's method.

use super::argmax::ArgmaxBackward;
use super::layout::{Layout, POINT};
use super::nested::Nested;
use super::pool::Pool;
use super::pooled::Pooled;
use super::stages::{are_smooth, window_read_by};
use super::{ConvStack, GROUPS, Operation, Segment, Step};
use crate::cpu::Level;
use crate::nn::{Activation, Op, Pooling, Stage};

/// What the convolutions' methods are chosen for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Inference,
    Training,
    /// All that can go back through the argmax of their max pools alone.
    #[cfg(test)]
    ByArgmax,
    /// All that can use nested filtering.
    #[cfg(test)]
    Nested,
}

#[derive(Clone, Copy)]
struct Setup {
    level: Level,
    group: usize,
    takes_planes: bool,
}

impl ConvStack {
    /// The conv stack for each size of group, or none if there are no stages. They must be [arranged](super::arranged).
    pub fn choices(level: Level, stages: &[Stage], aim: Aim) -> Vec<Self> {
        let conv_stack = |&group| Self::new(Setup { level, group, takes_planes: false }, stages, &[], aim);
        GROUPS.iter().filter(|_| !stages.is_empty()).map(conv_stack).collect()
    }

    pub fn slice(level: Level, segment: &Segment, filters: usize, group: usize, aim: Aim) -> Self {
        let setup = Setup { level, group, takes_planes: segment.follows_another };
        Self::new(setup, &segment.narrowed(filters), segment.later, aim)
    }

    fn new(setup: Setup, stages: &[Stage], later: &[Stage], aim: Aim) -> Self {
        // A convolution is judged alone, with the pool or the copy after it.
        let is_cheaper_nested = |at: usize| {
            let (own, after) = stages[at..].split_at((stages.len() - at).min(2));
            let takes_planes = setup.takes_planes || stages[..at].iter().any(Stage::has_parameters);
            let cycles = |nests| {
                let alone = Self::of(Setup { takes_planes, ..setup }, own, &[after, later].concat(), &[nests, false]);
                alone.with_backward(own, aim).cycles(aim != Aim::Inference)
            };
            cycles(true) < cycles(false)
        };
        let nests = |at: usize| match aim {
            _ if Nested::takes(&stages[at..]) == 0 => false,
            Aim::Inference | Aim::Training => is_cheaper_nested(at),
            #[cfg(test)]
            Aim::ByArgmax | Aim::Nested => aim == Aim::Nested,
        };
        Self::of(setup, stages, later, &(0..stages.len()).map(nests).collect::<Vec<_>>()).with_backward(stages, aim)
    }

    /// `nests` says of each stage whether it uses nested filtering.
    fn of(Setup { level, group, takes_planes }: Setup, stages: &[Stage], later: &[Stage], nests: &[bool]) -> Self {
        let next = later.first();
        let output_of =
            |at: usize| Layout::padded(stages[at].output, window_read_by(stages.get(at + 1).or(next)), group);
        let mut layouts = vec![Layout::padded(stages[0].input, window_read_by(stages.first()), group)];
        let (mut steps, mut at) = (Vec::new(), 0);
        while let Some(stage) = stages.get(at) {
            // Nested filtering reads any layout.
            if (stage.op, stage.activation) == (Op::Copy, Activation::Identity) && nests.get(at + 1) == Some(&true) {
                at += 1;
                continue;
            }
            let input = &layouts[steps.len()];
            let pooled = || {
                let (pool, output) =
                    stages.get(at + 1).filter(|_| group == level.lanes()).map(|pool| (pool, output_of(at + 1)))?;
                let is_smooth = are_smooth(&stages[at..]) && are_smooth(later);
                Some((Operation::Pooled(Pooled::new(level, (stage, input), (pool, &output), is_smooth)?), output, 2))
            };
            let pool = |pooling, window| {
                let output = output_of(at);
                (Operation::Pool(Pool::new(pooling, window, (stage.input, input), (stage.output, &output))), output, 1)
            };
            let (operation, output, taken) = match stage.op {
                Op::Conv(_) if nests[at] => {
                    let taken = Nested::takes(&stages[at..]);
                    let output = output_of(at + taken - 1);
                    let nested = Nested::new(level, group, &stages[at..at + taken], input, &output);
                    (Operation::Nested(Box::new(nested)), output, taken)
                }
                Op::Conv(window) => pooled().unwrap_or_else(|| {
                    let (correlation, output) = input.convolved(level, stage, window, group);
                    let (weights, biases) = (stage.weights.clone(), stage.biases.clone());
                    (Operation::Conv { correlation, weights, biases }, output, 1)
                }),
                Op::Pool(pooling, window) => pool(pooling, window),
                Op::Copy | Op::Pointwise(_) | Op::Dense => pool(Pooling::Average, POINT),
            };
            let (pointwise, activation) =
                (stage.pointwise().map(|op| (op, stage.number)), stages[at + taken - 1].activation);
            steps.push(Step { stage: at, operation, pointwise, activation, argmax: None });
            layouts.push(output);
            at += taken;
        }
        let last = &layouts[steps.len()];
        let channel = |channel| last.cells.iter().map(move |cell| channel * last.plane + cell * group);
        let features = (0..last.channels).flat_map(channel).collect();
        let parameters = stages.iter().map(|stage| stage.biases.end).max().unwrap_or(0);
        Self { level, group, steps, layouts, features, parameters, takes_planes, gives_planes: next.is_some() }
    }

    fn with_backward(mut self, stages: &[Stage], aim: Aim) -> Self {
        for index in (0..self.steps.len()).filter(|_| aim != Aim::Inference) {
            let output = match self.steps[index].operation {
                Operation::Conv { .. } => self.layouts.get(index + 2),
                Operation::Pooled(_) => self.layouts.get(index + 1),
                Operation::Pool(_) | Operation::Nested(_) => None,
            };
            if let ([conv, pool, ..], Some(output)) = (&stages[self.steps[index].stage..], output) {
                let cycles = self.cycles(true);
                self.steps[index].argmax =
                    ArgmaxBackward::new(self.level, self.group, (conv, &self.layouts[index]), (pool, output));
                if aim == Aim::Training && self.cycles(true) >= cycles {
                    self.steps[index].argmax = None;
                }
            }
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
}
