//! A published claim, validated and in the form that `run.json` keeps.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub source: String,
    /// `speedup`, `accuracy_delta`, or the name of a score or measure. With a baseline, a name
    /// ending in `_delta` is a paired difference and one ending in `_ratio` a paired ratio.
    pub metric: String,
    /// Absent only when `not_run` is given.
    pub device: Option<String>,
    /// Absent when the claim is on a score itself.
    pub baseline: Option<String>,
    /// The claimed range; `None` leaves that end open.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub over: Over,
    /// The resolved names of the cases that the claim covers.
    pub cases: Vec<String>,
    pub timing: Timing,
    pub not_run: Option<String>,
    pub quote: Option<String>,
    pub hardware: Option<String>,
    pub assumptions: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Over {
    #[default]
    Each,
    /// For "up to": only the best case is judged.
    Best,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// With transfers.
    #[default]
    Total,
    Compute,
}
