//! The conv stack's stages, arranged to suit the layouts, and cut into pieces.

use std::ops::Range;

use super::layout::{POINT, padded_cells};
use crate::data::Shape;
use crate::error::{Error, Result};
use crate::nn::{Activation, Op, Pooling, Stage, Window};

/// The most floats that one sample's padded image may take.
const MAX_PADDED: usize = 1 << 30;

/// The window whose padding the stage needs in its input.
pub fn window_read_by(stage: Option<&Stage>) -> Window {
    match stage {
        Some(&Stage { op: Op::Conv(window), .. }) => window,
        _ => POINT,
    }
}

/// Whether no gradient jumps at the exact zeros and ties that blank patches give.
pub fn are_smooth(stages: &[Stage]) -> bool {
    !stages.iter().any(Stage::has_kink)
}

/// The same function, in stages that suit the layouts.
pub fn arranged(stages: &[Stage]) -> Result<Vec<Stage>> {
    let mut arranged: Vec<Stage> = Vec::new();
    for mut stage in stages.iter().cloned() {
        if padded_cells(stage.input, window_read_by(Some(&stage))).saturating_mul(stage.input.channels) > MAX_PADDED {
            return Err(Error::Unavailable(format!(
                "layer {} pads its input to more than {MAX_PADDED} values, which the tuned CPU engine cannot hold; \
                 use less padding, or the textbook engine",
                stage.layer
            )));
        }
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
    Ok(arranged)
}

/// A convolution and the stages up to the next, within which no channel needs another.
/// The first segment also has the stages before it.
pub struct Segment<'a> {
    stages: &'a [Stage],
    pub conv: &'a Stage,
    pub follows_another: bool,
    pub later: &'a [Stage],
}

pub fn segments(stages: &[Stage]) -> Vec<Segment<'_>> {
    let convs: Vec<usize> = (0..stages.len()).filter(|&at| stages[at].has_parameters()).collect();
    let segment = |(index, &at): (usize, &usize)| {
        let (start, end) = (if index == 0 { 0 } else { at }, convs.get(index + 1).copied().unwrap_or(stages.len()));
        Segment { stages: &stages[start..end], conv: &stages[at], follows_another: index > 0, later: &stages[end..] }
    };
    convs.iter().enumerate().map(segment).collect()
}

impl Segment<'_> {
    /// The stages with only so many filters, whose parameters start at zero.
    pub fn narrowed(&self, filters: usize) -> Vec<Stage> {
        let mut stages = self.stages.to_vec();
        for stage in stages.iter_mut().skip_while(|stage| !stage.has_parameters()) {
            let weights = filters * stage.fan_in();
            if stage.has_parameters() {
                (stage.weights, stage.biases) = (0..weights, weights..weights + filters);
            } else {
                (stage.input.channels, stage.weights, stage.biases) = (filters, 0..0, 0..0);
            }
            stage.output = Shape { channels: filters, ..stage.output };
        }
        stages
    }

    /// Where some filters' weights, and their biases, lie among the network's parameters.
    pub fn parameters(&self, filters: &Range<usize>) -> Vec<usize> {
        let part = |first: usize, each: usize| first + filters.start * each..first + filters.end * each;
        part(self.conv.weights.start, self.conv.fan_in()).chain(part(self.conv.biases.start, 1)).collect()
    }
}
