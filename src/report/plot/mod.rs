//! SVG plots. Most are narrow, so that two stand side by side on a laptop and one is legible on a phone.

mod canvas;
mod lines;
mod matrix;
mod ratios;
mod rows;
mod scale;
mod symbols;
mod timeline;

pub use lines::{Lines, Point, Series, Stroke};
pub use matrix::matrix;
pub use ratios::{RatioChart, RatioKey, RatioMark, RatioRow};
pub use rows::{Mark, Row, Rows};
pub use scale::{Axis, Unit};
pub use timeline::timeline;

pub struct Plot {
    /// Unique within an experiment; it names the file.
    pub name: String,
    pub title: String,
    pub svg: String,
    /// For a plot as wide as the page: the same, laid out for a phone.
    pub narrow_svg: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Heading {
    pub name: String,
    pub title: String,
    pub subtitle: String,
}

impl Heading {
    pub fn new(name: impl Into<String>, title: impl Into<String>, subtitle: impl Into<String>) -> Self {
        Self { name: name.into(), title: title.into(), subtitle: subtitle.into() }
    }
}

/// What is drawn behind the data, along the axis of values.
#[derive(Debug, Clone, Default)]
pub struct Guides {
    /// A line, such as at "no effect".
    pub reference: Option<f64>,
    pub band: Option<Band>,
}

/// A shaded range. An open end runs to the plot's edge.
#[derive(Debug, Clone)]
pub struct Band {
    pub label: String,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Guides {
    /// The values that the axis must reach.
    fn values(&self) -> impl Iterator<Item = f64> {
        self.band.iter().flat_map(|band| [band.low, band.high]).chain([self.reference]).flatten()
    }
}
