//! What a job may need beyond images, labels, the classic layers and SGD. Each fast path lists the features that it
//! supports, and takes no job that needs another.

use std::fmt;

use super::{Inference, Network, Pointwise, Stage, Training};
use crate::data::Images;
use crate::sort;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    FloatInputs,
    Targets,
    Adam,
    Dropout,
    LeakyRelu,
    Gelu,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FloatInputs => "real-valued inputs",
            Self::Targets => "regression targets",
            Self::Adam => "Adam",
            Self::Dropout => "dropout",
            Self::LeakyRelu => "leaky ReLU",
            Self::Gelu => "GELU",
        })
    }
}

/// The features that a job needs, each once.
#[derive(Debug)]
pub struct Needs(pub Vec<Feature>);

impl Needs {
    fn of(network: &Network, images: &Images, more: [Option<Feature>; 2]) -> Self {
        let layers = network.stages().iter().filter_map(Stage::pointwise).map(|pointwise| match pointwise {
            Pointwise::Dropout { .. } => Feature::Dropout,
            Pointwise::LeakyRelu { .. } => Feature::LeakyRelu,
            Pointwise::Gelu => Feature::Gelu,
        });
        let floats = images.floats().map(|_| Feature::FloatInputs);
        let mut features = Vec::from_iter(layers.chain(floats).chain(more.into_iter().flatten()));
        sort::ascending(&mut features);
        features.dedup();
        Self(features)
    }

    pub fn are_among(&self, supported: &[Feature]) -> bool {
        self.0.iter().all(|feature| supported.contains(feature))
    }
}

impl Training {
    pub fn needs(&self) -> Needs {
        let more = [self.images.targets().map(|_| Feature::Targets), self.sgd.adam.map(|_| Feature::Adam)];
        Needs::of(&self.network, &self.images, more)
    }
}

impl Inference {
    pub fn needs(&self) -> Needs {
        Needs::of(&self.network, &self.images, [None; 2])
    }
}
