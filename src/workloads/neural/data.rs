//! The `[data]` table.

use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::normalise::Normalise;
use crate::data::{LabelColumn, Options, Shape, Split, Values, limits, synthetic};
use crate::error::Result;
use crate::settings::{Form, Label, Node, NonEmpty, expected, field};

/// The others say how files are read.
const BUILT_IN_KEYS: [&str; 6] = ["name", "if_absent", "shape", "train_limit", "test_limit", "normalise"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct DataTable {
    /// A `path` overrides it.
    name: Option<String>,
    #[serde(deserialize_with = "field::path")]
    path: Option<PathBuf>,
    #[serde(rename = "if_absent")]
    _if_absent: Option<String>,
    #[serde(deserialize_with = "shape")]
    shape: Option<Shape>,
    #[serde(deserialize_with = "field::count")]
    train_limit: Option<usize>,
    #[serde(deserialize_with = "field::count")]
    test_limit: Option<usize>,
    #[serde(deserialize_with = "Normalise::if_wanted")]
    normalise: Option<Normalise>,
    #[serde(deserialize_with = "distinct_names")]
    classes: Option<Vec<String>>,
    transpose: Option<bool>,
    values: Option<Values>,
    #[serde(deserialize_with = "field::up_to::<1, _, _>")]
    test_fraction: Option<f64>,
    #[serde(deserialize_with = "label_column")]
    label: Option<LabelColumn>,
    #[serde(deserialize_with = "distinct_names")]
    inputs: Option<Vec<String>>,
    #[serde(deserialize_with = "field::path")]
    test_path: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum BuiltIn {
    Mnist,
    Synthetic,
}

/// The keys that say how files are read are not stored, since the data's hash shows what came of them.
#[derive(Debug, Clone, Serialize)]
pub struct DataSettings {
    /// The built-in set's name, or the path as it was written.
    source: String,
    #[serde(skip)]
    pub(super) origin: Origin,
    train_limit: Option<usize>,
    test_limit: Option<usize>,
    /// The model records the figures that this comes to.
    #[serde(skip)]
    pub(super) normalise: Option<Normalise>,
    #[serde(skip)]
    pub(super) node: Node,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Origin {
    Mnist,
    Synthetic(Shape),
    Files(PathBuf, Options),
}

impl DataSettings {
    pub fn read(node: &Node) -> Result<Self> {
        let mut table: DataTable = node.read()?;
        let (train_limit, test_limit, normalise) = (table.train_limit, table.test_limit, table.normalise.take());
        let (source, origin) = match (table.path.take(), table.name.take()) {
            (Some(path), _) => (node.require("path")?.label()?, Origin::Files(path, table.options(node)?)),
            (None, Some(name)) => (name, table.built_in(node)?),
            (None, None) => return Err(node.error("`data` needs `name = \"mnist\"` or a `path`; add one")),
        };
        Ok(Self { source, origin, train_limit, test_limit, normalise, node: node.clone() })
    }

    /// With nothing to train, a set that has no splits of its own is tested whole.
    pub fn only_tested(mut self) -> Self {
        if let Origin::Files(_, options) = &mut self.origin {
            options.only_tested = true;
        }
        self
    }

    pub(super) fn limit(&self, split: Split) -> Option<usize> {
        if split == Split::Train { self.train_limit } else { self.test_limit }
    }
}

impl DataTable {
    fn built_in(self, node: &Node) -> Result<Origin> {
        if let Some((key, value)) = node.entries()?.iter().find(|(key, _)| !BUILT_IN_KEYS.contains(&key.as_str())) {
            return Err(value.key_place.error(format!("`{key}` is for data from a `path`; remove it")));
        }
        let most_images =
            synthetic::count(Split::Train, self.train_limit).max(synthetic::count(Split::Test, self.test_limit));
        let at_shape = |fault: &str| node.require("shape").map_or_else(|missing| missing, |shape| shape.error(fault));
        match (node.require("name")?.read()?, self.shape) {
            (BuiltIn::Mnist, None) => Ok(Origin::Mnist),
            (BuiltIn::Mnist, Some(_)) => {
                Err(at_shape("MNIST has its own shape; remove `shape`, or use `name = \"synthetic\"`"))
            }
            (BuiltIn::Synthetic, None) => Err(node.error("`data` lacks the key `shape`; add it")),
            (BuiltIn::Synthetic, Some(shape)) => {
                check_size(most_images, shape).map(Origin::Synthetic).map_err(|fault| at_shape(&fault))
            }
        }
    }

    fn options(self, node: &Node) -> Result<Options> {
        let Self { shape, classes, transpose, values, test_fraction, label, inputs, test_path, .. } = self;
        if test_fraction.is_some() && test_path.is_some() {
            let fault = "`test_fraction` and `test_path` both give the test rows; keep one";
            return Err(node.require("test_fraction")?.key_place.error(fault));
        }
        Ok(Options { shape, classes, transpose, values, test_fraction, label, inputs, test_path, only_tested: false })
    }
}

fn check_size(images: usize, shape: Shape) -> Result<Shape, String> {
    limits::check(images, &[shape.channels, shape.height, shape.width])
        .map(|_| shape)
        .map_err(|fault| format!("{fault}; make them smaller, or lower `train_limit` and `test_limit`"))
}

fn shape<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Shape>, D::Error> {
    #[derive(Deserialize)]
    struct Side(#[serde(deserialize_with = "field::count")] usize);
    let [Side(channels), Side(height), Side(width)] = Vec::deserialize(from)?[..] else {
        return Err(expected("three numbers: channels, height and width"));
    };
    check_size(1, Shape::new(channels, height, width)).map(Some).map_err(D::Error::custom)
}

fn label_column<'de, D: Deserializer<'de>>(from: D) -> Result<Option<LabelColumn>, D::Error> {
    Ok(Some(match <Form>::deserialize(from)? {
        Form::Text(name) => LabelColumn::Named(Label::new(name)?.0),
        Form::Integer(number @ 1..) => LabelColumn::Numbered(number as usize),
        _ => return Err(expected("a column's name, or its number from 1")),
    }))
}

/// Classes are often numbers, so any single value stands for its text.
fn distinct_names<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    let mut names = indexmap::IndexSet::new();
    for item in NonEmpty::<Form>::deserialize(from)?.0 {
        let name = match item {
            Form::Text(name) => name,
            Form::Flag(flag) => flag.to_string(),
            Form::Integer(integer) => integer.to_string(),
            Form::Float(float) => float.to_string(),
            Form::List(_) | Form::Table(_) => return Err(D::Error::custom("each item must be a name or a number")),
        };
        if let Some(name) = names.replace(name) {
            return Err(D::Error::custom(format!("the list has `{name}` twice; remove one")));
        }
    }
    Ok(Some(names.into_iter().collect()))
}
