//! What a user may say about how their files are to be read.

use std::path::PathBuf;

use super::Shape;

const DEFAULT_TEST_FRACTION: f64 = 0.2;

/// How the files are to be read, where they do not say so themselves.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    pub shape: Option<Shape>,
    /// The classes' names, in the order of the network's outputs.
    pub classes: Option<Vec<String>>,
    pub transpose: Option<bool>,
    pub values: Option<Values>,
    pub test_fraction: Option<f64>,
    pub label: Option<LabelColumn>,
    pub inputs: Option<Vec<String>>,
    pub test_path: Option<PathBuf>,
    /// Nothing is trained, so a set that has no splits is all for testing.
    pub only_tested: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LabelColumn {
    Named(String),
    /// From 1.
    Numbered(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Values {
    /// Whole numbers from 0 to 255, which a network divides by 255.
    Pixels,
    /// Any numbers, provided that bytes can hold them exactly.
    Exact,
    /// Any numbers, rounded to 256 levels.
    Rounded,
}

impl Options {
    /// The share of a set with no splits that is kept for testing.
    pub(super) fn held_out(&self) -> f64 {
        self.test_fraction.unwrap_or(if self.only_tested { 1.0 } else { DEFAULT_TEST_FRACTION })
    }
}
