//! The `[network]` table fitted to the data, and the file that a trained model is saved in.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde_json::json;

use super::scaling::{Scale, Scaling};
use super::source::DataSet;
use crate::data::Shape;
use crate::data::table::Inputs;
use crate::error::{Error, Result};
use crate::hash;
use crate::nn::{Layer, Loss, Network, Op, Tensor, random, weights};
use crate::settings::Node;
use crate::workloads::neural::{Architecture, read_weights};

const SCALING_KEY: &str = "scaling";

pub struct Model {
    architecture: Architecture,
    pub network: Network,
    /// A saved model to go on from. Its weights mean nothing under another scaling, so it keeps its own.
    given: Option<(Vec<f64>, Option<Scaling>)>,
}

pub fn architecture(node: &Node) -> Result<Architecture> {
    let mut architecture = Architecture::read(node)?;
    if let Some(loss) = node.get("loss").filter(|_| architecture.loss != Loss::Mse) {
        return Err(loss.error("`bfgs` fits by squared error; use \"mse\", or remove `loss`"));
    }
    architecture.loss = Loss::Mse;
    match architecture
        .layers
        .iter()
        .position(|layer| matches!(layer, Layer::Conv { .. } | Layer::Pool { .. } | Layer::Pointwise(_)))
    {
        Some(at) => Err(node.require("layers")?.list()?[at]
            .error("`bfgs` takes only dense layers, `sigmoid`, `tanh` and `relu`; remove this one")),
        None => Ok(architecture),
    }
}

/// The columns that the given weights were trained on, if they say.
pub fn trained_inputs(node: &Node) -> Result<Option<Inputs>> {
    let saved = architecture(node)?.weights.and_then(|path| weights::metadata(&path, SCALING_KEY));
    let inputs = saved.and_then(|text| serde_json::from_str::<Scaling>(&text).ok()?.table);
    Ok(inputs.filter(|inputs| !inputs.columns.is_empty()))
}

impl Model {
    pub fn build(node: &Node, data: &DataSet) -> Result<Self> {
        let (architecture, layers) = (architecture(node)?, node.require("layers")?);
        let items = layers.list()?;
        let network = architecture.network(Shape::flat(data.inputs.names.len()), layers)?;
        let (outputs, targets) = (network.outputs(), data.targets.names.len());
        if let Some(last) = network.stages().iter().rfind(|stage| stage.op == Op::Dense).filter(|_| outputs != targets)
        {
            let fault = format!(
                "the network has {outputs} outputs, but there are {targets} targets; set `units = {targets}` here"
            );
            return Err(items[last.layer].error(fault));
        }
        let mut model = Self { architecture, network, given: None };
        if let Some(path) = &model.architecture.weights {
            let file = read_weights(node.require("weights")?, path, &model.network)?;
            model.given = Some(model.decode(&file, data).map_err(|fault| Error::in_file(path, fault))?);
        }
        Ok(model)
    }

    pub fn start(&self, seed: u64) -> Vec<f64> {
        let drawn = || random::start_parameters(&self.network, seed, |stage| self.architecture.inits[stage.layer]);
        self.given.as_ref().map_or_else(|| drawn().into_iter().map(f64::from).collect(), |(given, _)| given.clone())
    }

    pub fn scaling(&self, data: &DataSet, training_rows: &[usize]) -> Scaling {
        let (saved, stages) = (self.given.as_ref().and_then(|(_, scaling)| scaling.clone()), self.network.stages());
        saved.unwrap_or_else(|| Scaling::new(data, training_rows, stages[stages.len() - 1].activation))
    }

    pub fn to_json(&self) -> serde_json::Value {
        let mut settings = self.architecture.to_json();
        settings["weights_hash"] = json!(self.given.as_ref().map(|given| hash::digest([json!(given).to_string()])));
        settings
    }

    /// Such as `3-20-20-8`.
    pub fn outline(&self) -> String {
        let dense = self.network.stages().iter().filter(|stage| stage.op == Op::Dense);
        dense.fold(self.network.input().size().to_string(), |outline, stage| {
            format!("{outline}-{}", stage.output.size())
        })
    }

    /// Rows of a table need no flattening, so `layers[2]` has `2.weight`.
    fn tensors(&self) -> impl Iterator<Item = Tensor> {
        self.network.stages().iter().filter(|stage| stage.op == Op::Dense).flat_map(|stage| {
            let (layer, units) = (stage.layer, stage.output.size());
            let tensor = |part, dimensions, range| Tensor { name: format!("{layer}.{part}"), dimensions, range };
            [
                tensor("weight", vec![units, stage.input.size()], stage.weights.clone()),
                tensor("bias", vec![units], stage.biases.clone()),
            ]
        })
    }

    pub fn encode(&self, parameters: &[f64], scaling: &Scaling) -> Result<Vec<u8>> {
        let bytes: Vec<[u8; 8]> = parameters.iter().map(|value| value.to_le_bytes()).collect();
        let views = self.tensors().map(|Tensor { name, dimensions, range }| {
            Ok((name, TensorView::new(Dtype::F64, dimensions, bytes[range].as_flattened())?))
        });
        let metadata = HashMap::from([(SCALING_KEY.to_owned(), json!(scaling).to_string())]);
        let file = views
            .collect::<Result<Vec<_>, SafeTensorError>>()
            .and_then(|views| safetensors::serialize(views, Some(metadata)));
        file.map_err(|error| Error::Failed(format!("cannot encode the model: {error}")))
    }

    /// The error is the fault and its remedy, to follow the file's name.
    fn decode(&self, file: &[u8], data: &DataSet) -> Result<(Vec<f64>, Option<Scaling>), String> {
        let parameters = weights::parameters(file, &Vec::from_iter(self.tensors()))?;
        let (_, header) = SafeTensors::read_metadata(file).map_err(|error| error.to_string())?;
        let Some(text) = header.metadata().as_ref().and_then(|metadata| metadata.get(SCALING_KEY)) else {
            return Ok((parameters, None));
        };
        let suit = |scales: &[Scale], names: &[String]| {
            scales.iter().map(|scale| &scale.name).eq(names) && scales.iter().all(|scale| scale.scale > 0.0)
        };
        match serde_json::from_str::<Scaling>(text) {
            Ok(saved)
                if suit(&saved.inputs, &data.inputs.names)
                    && suit(&saved.targets, &data.targets.names)
                    && saved.target_span > 0.0 =>
            {
                Ok((parameters, Some(saved)))
            }
            _ => Err(
                "has no scaling for these inputs and targets; name the columns that it was trained on, in their order"
                    .into(),
            ),
        }
    }
}
