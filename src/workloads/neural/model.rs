//! An architecture fitted to its data: every shape known, and any given weights loaded.

use serde_json::json;

use super::{Architecture, DataSettings, DatasetCache, normalise, read_weights};
use crate::data::{Images, Levels, Split};
use crate::error::{Error, Result};
use crate::hash;
use crate::nn::{Network, Normalisation, Op, random, weights};
use crate::settings::Node;

#[derive(Debug, Clone)]
pub struct Model {
    pub architecture: Architecture,
    pub network: Network,
    pub given: Option<Vec<f32>>,
    /// What the user may not expect of the data.
    pub warnings: Vec<String>,
}

impl Model {
    /// `splits` are those that the network will see.
    pub fn build(node: &Node, data: &DataSettings, splits: &[Split], datasets: &mut DatasetCache) -> Result<Self> {
        let architecture = Architecture::read(node)?;
        let set = datasets.load(data, splits[0])?;
        let input = set.images.shape();
        let warnings = set.source.iter().flat_map(|source| source.warnings()).collect();
        let layers = node.require("layers")?;
        let items = layers.list()?;
        let mut network = architecture.network(input, layers)?;
        for &split in splits {
            let last = &items[network.stages()[network.stages().len() - 1].layer];
            check_fit(&network, &datasets.load(data, split)?.images).map_err(|fault| last.error(fault))?;
        }
        let (own_levels, pixels) =
            (set.source.as_ref().and_then(|source| source.levels()), vec![Levels::PIXELS; input.channels]);
        let levels = own_levels.unwrap_or(&pixels);
        network = network.normalised(match &data.normalise {
            Some(normalise) => normalise.resolve(data.node.require("normalise")?, levels, || {
                Ok(datasets.load(data, Split::Train)?.images.clone())
            })?,
            None => normalise::unchanged(levels),
        });
        let Some(path) = &architecture.weights else {
            return Ok(Self { architecture, network, given: None, warnings });
        };

        let key = node.require("weights")?;
        if let Some(found) =
            set.source.as_ref().and_then(|source| source.classes_found()).filter(|&found| found < network.outputs())
        {
            return Err(data.node.error(format!(
                "the data has {found} classes and the given weights have {} outputs, so which is which is unknown; list them in `classes`",
                network.outputs()
            )));
        }
        let content = read_weights(key, path, &network)?;
        let file = weights::decode(&content, &network).map_err(|fault| Error::in_file(path, fault))?;
        match (file.normalisation, &data.normalise) {
            // The saved scaling is of bytes, whose meaning depends on the table that they were made from.
            (Some(saved), _) if own_levels.is_some() && !nearly_equal(&saved, network.normalisation()) => {
                return Err(key.error(format!(
                    "{} was trained on inputs that were scaled otherwise; use the same tables, `normalise` and `test_fraction` as then",
                    path.display()
                )));
            }
            (Some(saved), None) => network = network.normalised(saved),
            (Some(saved), Some(_)) if !nearly_equal(&saved, network.normalisation()) => {
                return Err(data.node.require("normalise")?.error(format!(
                    "{} was trained with mean {:?} and deviation {:?}; remove `normalise` to use those",
                    path.display(),
                    saved.mean,
                    saved.deviation
                )));
            }
            _ => {}
        }
        Ok(Self { architecture, network, given: Some(file.parameters), warnings })
    }

    pub fn start_parameters(&self, seed: u64) -> Vec<f32> {
        let drawn = || random::start_parameters(&self.network, seed, |stage| self.architecture.inits[stage.layer]);
        self.given.clone().unwrap_or_else(drawn)
    }

    pub fn to_json(&self) -> serde_json::Value {
        let Normalisation { mean, deviation } = self.network.normalisation();
        let mut settings = self.architecture.to_json();
        settings["normalise"] = json!({ "mean": mean, "deviation": deviation });
        settings["weights_hash"] =
            json!(self.given.as_ref().map(|given| hash::digest([bytemuck::cast_slice::<_, u8>(given)])));
        settings
    }

    /// Such as `784-300-10`, or `1×28×28-6c5-p2-10` with convolutions and pools.
    pub fn outline(&self) -> String {
        let stages = self.network.stages();
        let input = self.network.input();
        let first = if stages[0].op == Op::Dense { input.size().to_string() } else { input.to_string() };
        let rest = stages.iter().filter_map(|stage| match stage.op {
            Op::Dense => Some(stage.output.channels.to_string()),
            Op::Conv(window) => Some(format!("{}c{}", stage.output.channels, window.kernel)),
            Op::Pool(_, window) => Some(format!("p{}", window.kernel)),
            Op::Copy => None,
        });
        std::iter::once(first).chain(rest).collect::<Vec<_>>().join("-")
    }

    /// A line for each operation, with its shapes and parameters.
    pub fn details(&self) -> Vec<String> {
        let stages = self.network.stages().iter().map(|stage| {
            let layer = self.architecture.layers[stage.layer].to_string();
            let shapes = format!("{} → {}", stage.input, stage.output);
            let parameters = stage.weights.len() + stage.biases.len();
            format!("layer {:<2} {layer:<8} {shapes:<22} {parameters:>9} parameters", stage.layer)
        });
        stages.chain([format!("{} parameters in all", self.network.parameter_count())]).collect()
    }

    /// The values that a batch passes through, from its input to its output.
    pub fn activations(&self, batch: usize) -> f64 {
        let outputs: usize = self.network.stages().iter().map(|stage| stage.output.size()).sum();
        (self.network.input().size() + outputs) as f64 * batch as f64
    }
}

fn check_fit(network: &Network, images: &Images) -> Result<(), String> {
    if images.shape() != network.input() {
        return Err(format!(
            "the training images are {}, but the test images are {}; use the files of one set",
            network.input(),
            images.shape()
        ));
    }
    match images.labels().iter().max() {
        Some(&label) if label as usize >= network.outputs() => {
            let name = Some(images.class_name(label)).filter(|name| *name != label.to_string());
            Err(format!(
                "the data has the label {label}{}, but the network has only {} outputs, numbered from 0; give it {} or more",
                name.map_or(String::new(), |name| format!(" ({name})")),
                network.outputs(),
                u64::from(label) + 1
            ))
        }
        _ => Ok(()),
    }
}

/// Figures typed by hand, such as 0.1307, count as the measured ones that they round.
fn nearly_equal(a: &Normalisation, b: &Normalisation) -> bool {
    let mut pairs = a.mean.iter().zip(&b.mean).chain(a.deviation.iter().zip(&b.deviation));
    pairs.all(|(a, b)| (a - b).abs() <= 1e-3 * a.abs().max(b.abs()))
}
