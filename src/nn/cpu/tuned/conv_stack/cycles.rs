//! What a group's way through the conv stack costs.

use super::super::cost;
use super::layout::Layout;
use super::{ConvStack, Operation};
use crate::cpu::{Correlation, LINE};

impl ConvStack {
    /// The cost of one group's forward pass, with or without its backward pass.
    pub fn cycles(&self, training: bool) -> f64 {
        let (lanes, passes) = (self.level.lanes(), if training { 2 } else { 1 });
        let by_argmax = |index: usize| self.steps[index].argmax.as_ref().filter(|_| training);
        let mut floats = passes * self.layouts.iter().map(Layout::floats).sum::<usize>();
        let mut kept = passes * self.parameters;
        for (index, step) in self.steps.iter().enumerate().filter(|_| training) {
            match (&step.operation, &step.argmax) {
                (Operation::Conv { .. }, Some(_)) => floats -= self.layouts[index + 1].floats(),
                (Operation::Pooled(pooled), None) => kept += pooled.scratch(),
                _ => {}
            }
            kept += step.argmax.as_ref().map_or(0, |argmax| argmax.floats());
        }
        for step in &self.steps {
            if let Operation::Nested(nested) = &step.operation {
                kept += nested.floats(training);
            }
        }
        let line = cost::line(floats + kept);
        let mut cycles = (3 * floats / LINE) as f64 * line;
        for (index, (step, output)) in self.steps.iter().zip(&self.layouts[1..]).enumerate() {
            let goes_back = self.takes_planes || index > self.first_trained();
            let convolution = |correlation: &Correlation| {
                let backward = by_argmax(index)
                    .map_or_else(|| backward(correlation, goes_back), |argmax| argmax.cycles(goes_back));
                product(correlation) + if training { backward } else { 0.0 }
            };
            let passes = |conv: Option<usize>| if conv.and_then(by_argmax).is_some() { 1 } else { passes };
            cycles += match &step.operation {
                Operation::Conv { correlation, .. } => convolution(correlation),
                Operation::Pooled(pooled) => {
                    let convolution = match pooled.winograd.as_ref().map(|winograd| winograd.cycles(goes_back)) {
                        Some((forward, backward)) => forward + if training { backward } else { 0.0 },
                        None => convolution(&pooled.correlation),
                    };
                    convolution + pooled.pool_cycles(passes(Some(index)), line)
                }
                Operation::Nested(nested) => {
                    let (forward, backward) = nested.cycles(goes_back, line);
                    forward + if training { backward } else { 0.0 }
                }
                Operation::Pool(pool) => {
                    (passes(self.conv_before(index)) * pool.taps() * self.group.div_ceil(lanes)) as f64 * 1.5
                }
            };
            let pointwise = step.pointwise.map_or(0.0, |(op, _)| cost::pointwise(op));
            cycles += (output.floats() / lanes) as f64 * (cost::activation(step.activation) + pointwise);
        }
        let pixels = if self.takes_planes { 0 } else { self.layouts[0].channels * self.layouts[0].cells.len() };
        let features = if self.gives_planes { 0 } else { passes * self.features() };
        cycles + (self.group * (pixels + features)) as f64
    }
}

/// Each load of an unaligned input serves all filters.
pub fn product(correlation: &Correlation) -> f64 {
    correlation.multiply_adds() as f64 * cost::MULTIPLY_ADD.max(1.5 / correlation.filters() as f64)
}

/// The gradient of the weights and, if the pass `goes_back`, that at the inputs.
pub fn backward(correlation: &Correlation, goes_back: bool) -> f64 {
    // Each addition to an input's gradient serves all filters.
    let scatter = correlation.multiply_adds() as f64 * (cost::MULTIPLY_ADD + 3.0 / correlation.filters() as f64);
    // Each weight's gradient ends with a sum across lanes.
    let totals = (3 * correlation.filters() * correlation.taps()) as f64;
    product(correlation) + totals + if goes_back { scatter } else { 0.0 }
}
