//! What a job may need beyond images, labels and SGD. Each fast path lists those that it supports, and takes no job
//! that needs another.

use std::fmt;

use super::{Inference, Training};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    FloatInputs,
    Targets,
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FloatInputs => "real-valued inputs",
            Self::Targets => "regression targets",
        })
    }
}

impl Training {
    pub fn needs(&self) -> Vec<Feature> {
        let needs =
            [self.images.floats().map(|_| Feature::FloatInputs), self.images.targets().map(|_| Feature::Targets)];
        needs.into_iter().flatten().collect()
    }
}

impl Inference {
    pub fn needs(&self) -> Vec<Feature> {
        Vec::from_iter(self.images.floats().map(|_| Feature::FloatInputs))
    }
}
