//! An architecture fitted to its data: every shape known, and any given weights loaded.

use serde_json::json;

use super::saved_scaling::{self, nearly_equal};
use super::{Architecture, DataSettings, DatasetCache, normalise, read_weights};
use crate::data::source::Source;
use crate::data::table::Remarks;
use crate::data::{Images, Schema, Split};
use crate::error::{Error, Result};
use crate::hash;
use crate::nn::weights::{self, PIXEL_DIVISOR, Scaling};
use crate::nn::{Layer, Loss, Network, Normalisation, Op, random};
use crate::settings::Node;

#[derive(Debug, Clone)]
pub struct Model {
    pub architecture: Architecture,
    pub network: Network,
    pub given: Option<Vec<f32>>,
    pub schema: Schema,
    has_floats: bool,
    pub remarks: Remarks,
}

impl Model {
    /// `splits` are those that the network will see. `data` is changed to suit the network and its weights.
    pub fn build(node: &Node, data: &mut DataSettings, splits: &[Split], datasets: &mut DatasetCache) -> Result<Self> {
        let mut architecture = Architecture::read(node)?;
        if data.has_targets() {
            if let Some(loss) = node.get("loss").filter(|_| architecture.loss != Loss::Mse) {
                return Err(loss.error("`targets` are fitted by squared error; use \"mse\", or remove `loss`"));
            }
            architecture.loss = Loss::Mse;
        }
        // No convolution or pool follows a dense layer.
        let units = |layer: &Layer| if let Layer::Dense { units } = *layer { Some(units) } else { None };
        let saved = architecture.weights.as_deref().and_then(Scaling::in_file);
        data.suit(architecture.layers.iter().rev().find_map(units), architecture.weights.is_some(), saved);

        let set = datasets.load(data, splits[0])?;
        let (source, layers) = (set.source.as_deref(), node.require("layers")?);
        let network = architecture.network(set.images.shape(), layers)?;
        let schema = source.and_then(Source::schema).cloned().unwrap_or_default();
        for &split in splits {
            let last = &layers.list()?[network.stages()[network.stages().len() - 1].layer];
            check_fit(&network, &datasets.load(data, split)?.images, &schema).map_err(|fault| last.error(fault))?;
        }
        let (has_floats, remarks) = (set.images.floats().is_some(), source.map(Source::remarks).unwrap_or_default());
        let mut model = Self { architecture, network, given: None, schema, has_floats, remarks };
        let saved = model.load_weights(node, data, source)?;
        let normalisation = model.normalisation(node, data, saved, source, datasets)?;
        Ok(Self { network: model.network.normalised(normalisation), ..model })
    }

    /// Returns their scaling, if they have one.
    fn load_weights(&mut self, node: &Node, data: &DataSettings, source: Option<&Source>) -> Result<Option<Scaling>> {
        let (Some(path), outputs) = (&self.architecture.weights, self.network.outputs()) else { return Ok(None) };
        if let Some(found) = source.and_then(Source::classes_found).filter(|&found| found < outputs) {
            return Err(data.node.error(format!(
                "the data has {found} classes and the given weights have {outputs} outputs, so which is which is unknown; list them in `classes`"
            )));
        }
        let content = read_weights(node.require("weights")?, path, &self.network)?;
        let file = weights::decode(&content, &self.network).map_err(|fault| {
            let notes = self.remarks.notes.iter().map(|note| format!("\n  {note}"));
            Error::in_file(path, fault + &String::from_iter(notes))
        })?;
        let trained = file.scaling.iter().flat_map(|scaling| &scaling.schema.classes);
        let place = |name: &String| self.schema.classes.iter().position(|own| own == name);
        if let Some((at, name)) = trained.enumerate().find(|&(at, name)| place(name).is_some_and(|own| own != at)) {
            return Err(data.node.error(format!("the given weights have `{name}` as output {at}; remove `classes`")));
        }
        self.given = Some(file.parameters);
        Ok(file.scaling)
    }

    fn normalisation(
        &self,
        node: &Node,
        data: &DataSettings,
        saved: Option<Scaling>,
        source: Option<&Source>,
        datasets: &mut DatasetCache,
    ) -> Result<Normalisation> {
        let channels = self.network.input().channels;
        // Another table's rows have other figures, which mean nothing to the weights.
        let of_table = saved.as_ref().filter(|saved| saved.schema.table.is_some() && self.schema.table.is_some());
        let own = data.normalise.as_ref().map(|wanted| {
            wanted.resolve(data.node.require("normalise")?, channels, || match of_table {
                Some(saved) => Ok(saved.normalisation()),
                None => Ok(normalise::measure(&datasets.load(data, Split::Train)?.images)),
            })
        });
        let (own, none) = (own.transpose()?, || Normalisation::none(channels));
        let Some(saved) = saved else { return Ok(own.unwrap_or_else(none)) };
        if saved.divisor != self.divisor() {
            let extents = source.and_then(Source::extents);
            let own = own.unwrap_or_else(none);
            let fault = "these weights were trained on inputs that were scaled otherwise; use the same data, `normalise` and `test_fraction` as then";
            let converted =
                extents.and_then(|extents| saved_scaling::of_format_1(&saved.normalisation(), &own, &extents));
            return converted.ok_or(node.require("weights")?.error(fault));
        }
        match own {
            None => Ok(saved.normalisation()),
            Some(own) if nearly_equal(&own, &saved.normalisation()) => Ok(own),
            Some(_) => Err(data.node.require("normalise")?.error(format!(
                "the given weights were trained with mean {:?} and deviation {:?}; remove `normalise` to use those",
                saved.mean, saved.deviation
            ))),
        }
    }

    fn divisor(&self) -> f64 {
        if self.has_floats { 1.0 } else { PIXEL_DIVISOR }
    }

    /// The content of a safetensors file, with all that is needed to use the weights on other data.
    pub fn encode(&self, parameters: &[f32]) -> Result<Vec<u8>> {
        let Normalisation { mean, deviation } = self.network.normalisation().clone();
        let scaling = Scaling { divisor: self.divisor(), mean, deviation, schema: self.schema.clone() };
        weights::encode(&self.network, parameters, &scaling)
    }

    /// What its samples are called.
    pub fn samples(&self) -> &'static str {
        if self.has_floats && self.network.input().plane() == 1 { "rows" } else { "images" }
    }

    pub fn start_parameters(&self, seed: u64) -> Vec<f32> {
        let drawn = || random::start_parameters(&self.network, seed, |stage| self.architecture.inits[stage.layer]);
        self.given.clone().unwrap_or_else(drawn)
    }

    pub fn to_json(&self) -> serde_json::Value {
        let Normalisation { mean, deviation } = self.network.normalisation();
        let mut settings = self.architecture.to_json();
        settings["normalise"] = json!({ "mean": mean, "deviation": deviation });
        if !self.schema.targets.is_empty() {
            settings["normalise"]["targets"] = json!(self.schema.targets);
        }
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
            Op::Pointwise(_) | Op::Copy => None,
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

fn check_fit(network: &Network, images: &Images, schema: &Schema) -> Result<(), String> {
    if images.shape() != network.input() {
        return Err(format!(
            "the training images are {}, but the test images are {}; use the files of one set",
            network.input(),
            images.shape()
        ));
    }
    let (targets, outputs) = (schema.targets.len(), network.outputs());
    if ![0, outputs].contains(&targets) {
        return Err(format!(
            "the network has {outputs} outputs, but there are {targets} targets; set `units = {targets}`"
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
