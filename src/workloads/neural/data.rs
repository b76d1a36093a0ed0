//! The `[data]` table.

use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::normalise::Normalise;
use crate::data::table::{Column, Missing, TextEncoding};
use crate::data::{Options, Schema, Shape, Split, Values, limits, synthetic};
use crate::error::Result;
use crate::nn::weights::{PIXEL_DIVISOR, Scaling};
use crate::settings::{Form, Node, NonEmpty, expected, field};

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
    label: Option<Column>,
    targets: Option<NonEmpty<Column>>,
    inputs: Option<NonEmpty<Column>>,
    missing: Option<Missing>,
    encoding: Option<TextEncoding>,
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
    Files(PathBuf, Box<Options>),
}

impl DataSettings {
    pub fn read(node: &Node) -> Result<Self> {
        let mut table: DataTable = node.read()?;
        let (train_limit, test_limit, normalise) = (table.train_limit, table.test_limit, table.normalise.take());
        let (source, origin) = match (table.path.take(), table.name.take()) {
            (Some(path), _) => (node.require("path")?.label()?, Origin::Files(path, table.options(node)?.into())),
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

    pub fn has_targets(&self) -> bool {
        matches!(&self.origin, Origin::Files(_, options) if options.targets.is_some())
    }

    /// Has the files read to suit a network with so many outputs, and the weights that it is given, if any.
    pub(super) fn suit(&mut self, outputs: Option<usize>, has_weights: bool, saved: Option<Scaling>) {
        let Origin::Files(_, options) = &mut self.origin else { return };
        options.outputs = outputs;
        options.scales_targets = self.normalise.is_some();
        options.clips_outliers = !has_weights && self.normalise.as_ref().is_some_and(Normalise::measures_deviation);
        match saved {
            Some(Scaling { divisor, schema, .. }) if divisor != PIXEL_DIVISOR || schema != Schema::default() => {
                options.takes_pixels = Some(divisor == PIXEL_DIVISOR);
                options.trained = Some(schema);
            }
            saved => options.keeps_counters = saved.is_some(),
        }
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
        for (one, other, what) in [
            ("test_fraction", "test_path", "give the test rows"),
            ("targets", "label", "say what is predicted"),
            ("targets", "classes", "say what is predicted"),
        ] {
            if let (Some(key), Some(_)) = (node.get(one), node.get(other)) {
                return Err(key.key_place.error(format!("`{one}` and `{other}` both {what}; keep one")));
            }
        }
        let Self { shape, classes, transpose, values, test_fraction, label, missing, encoding, test_path, .. } = self;
        let [inputs, targets] = [self.inputs, self.targets].map(|list| list.map(|NonEmpty(columns)| columns));
        Ok(Options {
            shape,
            classes,
            transpose,
            values,
            test_fraction,
            label,
            targets,
            inputs,
            missing,
            encoding,
            test_path,
            ..Options::default()
        })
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
