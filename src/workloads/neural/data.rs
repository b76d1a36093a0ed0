//! The `[data]` table, and the images that it names.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;

use crate::data::{Images, Shape, Split, idx_folder, mnist, synthetic};
use crate::error::Result;
use crate::hash;
use crate::nn::Normalisation;
use crate::settings::{Node, Value};

/// A synthetic set is made in memory, so a slip in its size must not fill that.
const MOST_SYNTHETIC_BYTES: usize = 1 << 32;

#[derive(Debug, Clone, Serialize)]
pub struct DataSettings {
    /// The built-in set's name, or the folder as it was written.
    source: String,
    #[serde(skip)]
    origin: Origin,
    train_limit: Option<usize>,
    test_limit: Option<usize>,
    /// The model records the figures that this comes to.
    #[serde(skip)]
    pub(super) normalise: Option<Normalise>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Origin {
    Mnist,
    Synthetic(Shape),
    Folder(PathBuf),
}

/// What is not given is measured on the training images.
#[derive(Debug, Clone)]
pub(super) struct Normalise {
    pub node: Node,
    mean: Option<Vec<f64>>,
    deviation: Option<Vec<f64>>,
}

pub struct DataSet {
    pub images: Arc<Images>,
    pub hash: String,
}

/// The sets loaded so far, which the cases of an experiment share.
#[derive(Default)]
pub struct Shelf(HashMap<(Origin, Split, Option<usize>), Rc<DataSet>>);

impl DataSettings {
    pub fn read(node: &Node) -> Result<Self> {
        let table = node.table(&["name", "path", "shape", "train_limit", "test_limit", "normalise"])?;
        let (train_limit, test_limit) =
            (table.optional("train_limit", Node::count)?, table.optional("test_limit", Node::count)?);
        let (source, origin) = match (table.get("path"), table.get("name")) {
            (Some(path), _) => (path.label()?, Origin::Folder(path.path()?)),
            (None, Some(name)) if name.choice(&[("mnist", true), ("synthetic", false)])? => {
                if let Some(shape) = table.get("shape") {
                    return Err(shape.error("MNIST has its own shape; remove `shape`, or use `name = \"synthetic\"`"));
                }
                (name.text()?, Origin::Mnist)
            }
            (None, Some(name)) => {
                let most = synthetic::count(Split::Train, train_limit).max(synthetic::count(Split::Test, test_limit));
                (name.text()?, Origin::Synthetic(synthetic_shape(table.require("shape")?, most)?))
            }
            (None, None) => return Err(node.error("`data` needs `name = \"mnist\"` or a `path`; add one")),
        };
        Ok(Self {
            source,
            origin,
            train_limit,
            test_limit,
            normalise: table.optional("normalise", Normalise::read)?.flatten(),
        })
    }
}

fn synthetic_shape(node: &Node, images: usize) -> Result<Shape> {
    let sides = node.list()?.iter().map(Node::count).collect::<Result<Vec<_>>>()?;
    let &[channels, height, width] = &sides[..] else {
        return Err(node.expected("three numbers: channels, height and width"));
    };
    if sides.iter().fold(images, |bytes, &side| bytes.saturating_mul(side)) > MOST_SYNTHETIC_BYTES {
        return Err(
            node.error(format!("{images} images of this shape take over 4 GiB; lower `train_limit` and `test_limit`"))
        );
    }
    Ok(Shape::new(channels, height, width))
}

impl Shelf {
    pub fn load(&mut self, data: &DataSettings, split: Split) -> Result<Rc<DataSet>> {
        let limit = if split == Split::Train { data.train_limit } else { data.test_limit };
        let key = (data.origin.clone(), split, limit);
        if let Some(set) = self.0.get(&key) {
            return Ok(set.clone());
        }
        let images = match &data.origin {
            Origin::Mnist => mnist::load(split, limit)?,
            Origin::Synthetic(shape) => synthetic::images(*shape, split, limit),
            Origin::Folder(folder) => idx_folder::load(folder, split, limit)?,
        };
        let shape = images.shape().to_string();
        let hash = hash::digest([shape.as_bytes(), images.pixels(), bytemuck::cast_slice(images.labels())]);
        Ok(self.0.entry(key).or_insert(Rc::new(DataSet { images: Arc::new(images), hash })).clone())
    }
}

impl Normalise {
    fn read(node: &Node) -> Result<Option<Self>> {
        let measured = Self { node: node.clone(), mean: None, deviation: None };
        match node.value {
            Value::Flag(wanted) => Ok(wanted.then_some(measured)),
            Value::Table(_) => {
                let table = node.table(&["mean", "deviation"])?;
                let figures = |node: &Node, read: fn(&Node) -> Result<f64>| match node.value {
                    Value::List(_) => node.filled_list()?.iter().map(read).collect(),
                    _ => Ok(vec![read(node)?]),
                };
                let mean = table.optional("mean", |node| figures(node, Node::number))?;
                let deviation = table.optional("deviation", |node| figures(node, Node::positive))?;
                Ok(Some(Self { mean, deviation, ..measured }))
            }
            _ => Err(node.expected("true, false, or a table of `mean` and `deviation`")),
        }
    }

    pub fn resolve(&self, channels: usize, training: impl FnOnce() -> Result<Rc<DataSet>>) -> Result<Normalisation> {
        let complete = self.mean.is_some() && self.deviation.is_some();
        let measured = if complete { Normalisation::none(channels) } else { measure(&training()?.images) };
        let for_each_channel = |given: &Option<Vec<f64>>, measured: Vec<f64>| match given.as_deref() {
            None => Ok(measured),
            Some(&[all]) => Ok(vec![all; channels]),
            Some(each) if each.len() == channels => Ok(each.to_vec()),
            Some(each) => Err(self.node.error(format!(
                "`normalise` gives {} figures for images of {channels} channels; give one, or one a channel",
                each.len()
            ))),
        };
        Ok(Normalisation {
            mean: for_each_channel(&self.mean, measured.mean)?,
            deviation: for_each_channel(&self.deviation, measured.deviation)?,
        })
    }
}

/// Each channel's mean and standard deviation, after division by 255.
fn measure(images: &Images) -> Normalisation {
    let shape = images.shape();
    let mut sums = vec![(0u64, 0u64); shape.channels];
    for (index, plane) in images.pixels().chunks(shape.plane()).enumerate() {
        let (sum, squares) = &mut sums[index % shape.channels];
        *sum += plane.iter().map(|&pixel| u64::from(pixel)).sum::<u64>();
        *squares += plane.iter().map(|&pixel| u64::from(pixel).pow(2)).sum::<u64>();
    }
    let count = (images.count() * shape.plane()) as f64;
    let moments = sums.into_iter().map(|(sum, squares)| {
        let mean = sum as f64 / count;
        let variance = squares as f64 / count - mean * mean;
        // A constant channel has nothing to scale.
        (mean / 255.0, if variance > 0.0 { variance.sqrt() / 255.0 } else { 1.0 })
    });
    let (mean, deviation) = moments.unzip();
    Normalisation { mean, deviation }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_channel_is_measured_apart() {
        let images = Images::new(Shape::new(2, 1, 2), vec![0, 255, 51, 51, 255, 0, 51, 51], vec![0, 0]);
        assert_eq!(measure(&images), Normalisation { mean: vec![0.5, 0.2], deviation: vec![0.5, 1.0] });
    }
}
