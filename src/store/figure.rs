//! What a workload wants shown, in kinds general enough that the report knows no workload.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub title: String,
    pub caption: String,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    Series { x: Axis, y: Axis, lines: Vec<Line> },
    Matrix { rows: Categories, columns: Categories, values: Vec<Vec<f64>> },
    ImageGrid { images: Vec<Picture> },
    Timeline { lanes: Vec<Lane> },
}

impl Content {
    /// One line, with these labels on x and y.
    pub fn line(labels: [&str; 2], name: &str, points: Vec<(f64, f64)>) -> Self {
        let [x, y] = labels.map(|label| Axis { label: label.into(), logarithmic: false });
        Self::Series { x, y, lines: vec![Line { name: name.into(), points, scattered: false }] }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub label: String,
    pub logarithmic: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    /// A line named after a device takes that device's colour, and lines of one name share theirs.
    pub name: String,
    pub points: Vec<(f64, f64)>,
    /// Whether the points stand alone, with no line through them.
    #[serde(default)]
    pub scattered: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Categories {
    pub label: String,
    pub names: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub caption: String,
    pub width: usize,
    pub height: usize,
    /// One plane of grey, or three of red, green and blue.
    pub pixels: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub name: String,
    pub spans: Vec<Span>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// Spans of one name share a colour.
    pub name: String,
    /// In seconds, from 0.
    pub start: f64,
    pub end: f64,
    pub pale: bool,
}
