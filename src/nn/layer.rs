//! The layers and losses that a network is written in. Their arithmetic is PyTorch's.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Layer {
    Dense { units: usize },
    Conv { filters: usize, kernel: usize, stride: usize, padding: usize },
    Pool { pooling: Pooling, kernel: usize, stride: usize, ceil: bool },
    Activation(Activation),
    Pointwise(Pointwise),
    Flatten,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    Identity,
    Sigmoid,
    Tanh,
    Relu,
}

/// Unlike an activation's, its derivative does not follow from its output. So it is a stage of its own, whose forward
/// pass keeps the derivative for the backward pass.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pointwise {
    /// The rate is below 1.
    Dropout {
        rate: f64,
    },
    LeakyRelu {
        slope: f64,
    },
    /// The exact one: `x Φ(x)`.
    Gelu,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pooling {
    /// Among equal values, the first in row order takes the gradient.
    Max,
    /// A window that overhangs the edge averages only the values inside.
    Average,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// Softmax on the last layer's output, then the negative log of the label's share.
    #[default]
    CrossEntropy,
    /// Half the squared error against the targets or the one-hot label, summed over outputs.
    Mse,
    /// How far the highest output, the first among equals, stands above the label's. Its gradient is the
    /// perceptron's rule: after a wrong answer, add the input to the label's weights and take it from the answer's.
    Perceptron,
}

/// A square window that slides over each channel. Pools have no padding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
}

impl Window {
    /// How many places the window takes along a side, or `None` if it takes none.
    pub(super) fn places(self, side: usize, ceil: bool) -> Option<usize> {
        let padded = self.padding.checked_mul(2)?.checked_add(side)?;
        let overhang = if ceil { self.stride - 1 } else { 0 };
        let last = padded.checked_add(overhang)?.checked_sub(self.kernel)? / self.stride;
        // Rounding up must not add a window that starts beyond the input.
        Some(if last * self.stride < padded { last + 1 } else { last })
    }
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dense { .. } => "dense",
            Self::Conv { .. } => "conv",
            Self::Pool { pooling: Pooling::Max, .. } => "max_pool",
            Self::Pool { pooling: Pooling::Average, .. } => "avg_pool",
            Self::Activation(Activation::Identity) => "identity",
            Self::Activation(Activation::Sigmoid) => "sigmoid",
            Self::Activation(Activation::Tanh) => "tanh",
            Self::Activation(Activation::Relu) => "relu",
            Self::Pointwise(Pointwise::Dropout { .. }) => "dropout",
            Self::Pointwise(Pointwise::LeakyRelu { .. }) => "leaky_relu",
            Self::Pointwise(Pointwise::Gelu) => "gelu",
            Self::Flatten => "flatten",
        })
    }
}
