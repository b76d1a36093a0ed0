//! What a user may say about how their files are to be read.

use std::path::PathBuf;

use super::table::{Column, Inputs, Missing, TextEncoding};
use super::{Schema, Shape};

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
    pub label: Option<Column>,
    pub targets: Option<Vec<Column>>,
    pub inputs: Option<Vec<Column>>,
    pub missing: Option<Missing>,
    pub encoding: Option<TextEncoding>,
    pub test_path: Option<PathBuf>,
    /// Nothing is trained, so a set that has no splits is all for testing.
    pub only_tested: bool,
    /// The network's, if they are known before its input is. Labels that do not fit them are renumbered.
    pub outputs: Option<usize>,
    /// To mean 0 and deviation 1.
    pub scales_targets: bool,
    /// The inputs' deviations will be measured, so outliers must not swamp them.
    pub clips_outliers: bool,
    /// What the given weights say of their data.
    pub trained: Option<Schema>,
    /// Whether they were trained on pixels, if they say that too.
    pub takes_pixels: Option<bool>,
    /// The given weights are of format 1, and took a column that counts the rows like any other.
    pub keeps_counters: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Values {
    /// Whole numbers from 0 to 255, which a network divides by 255.
    Pixels,
    /// Any numbers, as float32.
    Exact,
    /// The same for tables and arrays. Pictures of 16 bits are rounded to 8.
    Rounded,
}

impl Options {
    /// Whether the cells of tables and arrays are pixels, unless they are to show that themselves.
    pub(super) fn are_pixels(&self) -> Option<bool> {
        self.takes_pixels.or(self.values.map(|values| values == Values::Pixels))
    }

    pub(super) fn trained_inputs(&self) -> Option<&Inputs> {
        self.trained.as_ref()?.table.as_ref()
    }

    /// The share of a set with no splits that is kept for testing.
    pub(super) fn held_out(&self) -> f64 {
        self.test_fraction.unwrap_or(if self.only_tested { 1.0 } else { DEFAULT_TEST_FRACTION })
    }
}
