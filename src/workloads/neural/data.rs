//! The `[data]` table.

use std::path::PathBuf;

use indexmap::IndexSet;
use serde::Serialize;

use super::normalise::Normalise;
use crate::data::source::{LabelColumn, Options, Values};
use crate::data::{Shape, Split, limits, synthetic};
use crate::error::Result;
use crate::settings::{Node, Table};

const KEYS: [&str; 7] = ["name", "path", "if_absent", "shape", "train_limit", "test_limit", "normalise"];
const KEYS_FOR_FILES: [&str; 7] = ["classes", "transpose", "values", "test_fraction", "label", "inputs", "test_path"];
const VALUES: [(&str, Values); 3] =
    [("pixels", Values::Pixels), ("exact", Values::Exact), ("rounded", Values::Rounded)];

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
        let table = node.table(&[&KEYS[..], &KEYS_FOR_FILES].concat())?;
        table.optional("if_absent", Node::text)?;
        let (train_limit, test_limit) =
            (table.optional("train_limit", Node::count)?, table.optional("test_limit", Node::count)?);
        let (source, origin) = match (table.get("path"), table.get("name")) {
            (Some(path), _) => (path.label()?, Origin::Files(path.path()?, options(table)?)),
            (None, Some(name)) => {
                let most = synthetic::count(Split::Train, train_limit).max(synthetic::count(Split::Test, test_limit));
                (name.text()?, built_in(name, table, most)?)
            }
            (None, None) => return Err(node.error("`data` needs `name = \"mnist\"` or a `path`; add one")),
        };
        let normalise = table.optional("normalise", Normalise::read)?.flatten();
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

fn built_in(name: &Node, table: Table, most_images: usize) -> Result<Origin> {
    if let Some(key) = KEYS_FOR_FILES.iter().find_map(|key| table.get(key)) {
        return Err(key.key_place.error(format!("`{}` is for data from a `path`; remove it", key.name)));
    }
    if name.choice(&[("mnist", true), ("synthetic", false)])? {
        return match table.get("shape") {
            Some(shape) => Err(shape.error("MNIST has its own shape; remove `shape`, or use `name = \"synthetic\"`")),
            None => Ok(Origin::Mnist),
        };
    }
    shape(table.require("shape")?, most_images).map(Origin::Synthetic)
}

fn options(table: Table) -> Result<Options> {
    if let Some((fraction, _)) = table.get("test_fraction").zip(table.get("test_path")) {
        return Err(fraction.key_place.error("`test_fraction` and `test_path` both give the test rows; keep one"));
    }
    Ok(Options {
        shape: table.optional("shape", |node| shape(node, 1))?,
        classes: table.optional("classes", names)?,
        transpose: table.optional("transpose", Node::flag)?,
        values: table.optional("values", |node| node.choice(&VALUES))?,
        test_fraction: table.optional("test_fraction", |node| node.between(0.0, 1.0))?,
        label: table.optional("label", label)?,
        inputs: table.optional("inputs", names)?,
        test_path: table.optional("test_path", Node::path)?,
        only_tested: false,
    })
}

fn label(node: &Node) -> Result<LabelColumn> {
    let column = node.label().map(LabelColumn::Named).or_else(|_| node.count().map(LabelColumn::Numbered));
    column.map_err(|_| node.expected("a column's name, or its number from 1"))
}

fn shape(node: &Node, images: usize) -> Result<Shape> {
    let sides = node.list()?.iter().map(Node::count).collect::<Result<Vec<_>>>()?;
    let &[channels, height, width] = &sides[..] else {
        return Err(node.expected("three numbers: channels, height and width"));
    };
    limits::check(images, &sides)
        .map_err(|fault| node.error(format!("{fault}; make them smaller, or lower `train_limit` and `test_limit`")))?;
    Ok(Shape::new(channels, height, width))
}

fn names(list: &Node) -> Result<Vec<String>> {
    let mut names = IndexSet::new();
    for item in list.filled_list()? {
        if !names.insert(item.to_plain_text().ok_or_else(|| item.expected("a list of names"))?) {
            return Err(item.error(format!("`{}` has this name twice; remove one", list.name)));
        }
    }
    Ok(names.into_iter().collect())
}
