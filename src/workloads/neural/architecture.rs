//! The `[network]` table.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::data::Shape;
use crate::error::{Error, Result};
use crate::nn::random::Init;
use crate::nn::{Activation, Layer, Loss, Network, Pooling};
use crate::settings::{Node, Table, Value};

const LOSSES: [(&str, Loss); 3] =
    [("cross_entropy", Loss::CrossEntropy), ("mse", Loss::Mse), ("perceptron", Loss::Perceptron)];
const INITS: [(&str, Init); 3] = [("uniform", Init::Uniform), ("xavier", Init::Xavier), ("he", Init::He)];
const MAX_LAYERS: usize = 1000;

/// Beyond a network's own weights as float64. A somewhat wrong file is still read, to say which tensor does not fit.
const SPARE_WEIGHT_BYTES: u64 = 256 << 20;

type ReadLayer = fn(Table) -> Result<Layer>;

/// Each type of layer, with its keys and its reader.
const LAYERS: [(&str, (&[&str], ReadLayer)); 8] = [
    ("dense", (&["type", "units", "init"], |table| Ok(Layer::Dense { units: table.require("units")?.count()? }))),
    ("conv", (&["type", "filters", "kernel", "stride", "padding", "init"], conv)),
    ("max_pool", (&["type", "kernel", "stride", "ceil"], |table| pool(table, Pooling::Max))),
    ("avg_pool", (&["type", "kernel", "stride", "ceil"], |table| pool(table, Pooling::Average))),
    ("sigmoid", (&["type"], |_| Ok(Layer::Activation(Activation::Sigmoid)))),
    ("tanh", (&["type"], |_| Ok(Layer::Activation(Activation::Tanh)))),
    ("relu", (&["type"], |_| Ok(Layer::Activation(Activation::Relu)))),
    ("flatten", (&["type"], |_| Ok(Layer::Flatten))),
];

#[derive(Debug, Clone)]
pub struct Architecture {
    pub loss: Loss,
    pub layers: Vec<Layer>,
    /// One for each layer.
    pub inits: Vec<Init>,
    pub weights: Option<PathBuf>,
}

/// The content of the file that `key` names.
pub fn read_weights(key: &Node, path: &Path, network: &Network) -> Result<Vec<u8>> {
    let (size, weights) = (fs::metadata(path).map_or(0, |metadata| metadata.len()), network.parameter_count());
    if size > 8 * weights as u64 + SPARE_WEIGHT_BYTES {
        let fault = format!("has {size} bytes, far more than this network's {weights} weights take");
        return Err(Error::in_file(path, fault + "; name the file that was saved from it"));
    }
    fs::read(path).map_err(|error| key.error(format!("{} cannot be read ({error})", path.display())))
}

impl Architecture {
    pub fn read(node: &Node) -> Result<Self> {
        let table = node.table(&["loss", "weights", "init", "layers"])?;
        let usual_init = table.optional("init", init)?.unwrap_or_default();
        let (mut layers, mut inits) = (Vec::new(), Vec::new());
        for layer in table.require("layers")?.filled_list()? {
            if layers.len() == MAX_LAYERS {
                return Err(layer.error(format!("the network passes the limit of {MAX_LAYERS} layers; use fewer")));
            }
            if layer.get("type").is_none() {
                // A mistyped key is a more useful finding than the missing one.
                layer.table(&LAYERS.map(|(_, (keys, _))| keys).concat())?;
            }
            let (keys, read) = layer.require("type")?.choice(&LAYERS)?;
            let table = layer.table(keys)?;
            layers.push(read(table)?);
            inits.push(table.optional("init", init)?.unwrap_or(usual_init));
        }
        Ok(Self {
            loss: table.optional("loss", |node| node.choice(&LOSSES))?.unwrap_or(Loss::CrossEntropy),
            layers,
            inits,
            weights: table.optional("weights", Node::path)?,
        })
    }

    /// A layer that does not fit is blamed at its place in `layers`.
    pub fn network(&self, input: Shape, layers: &Node) -> Result<Network> {
        let items = layers.list()?;
        Network::new(input, &self.layers)
            .map_err(|error| error.layer.map_or(layers, |index| &items[index]).error(&error))
    }

    /// The loss and layers in the experiment file's own terms, with every default filled in.
    pub fn to_json(&self) -> serde_json::Value {
        let layers = self.layers.iter().zip(&self.inits).map(|(layer, &init)| {
            let kind = layer.to_string();
            let init = match init {
                Init::Normal(deviation) => json!({ "normal": deviation }),
                named => json!(name_of(&INITS, named)),
            };
            match *layer {
                Layer::Dense { units } => json!({ "type": kind, "units": units, "init": init }),
                Layer::Conv { filters, kernel, stride, padding } => json!({
                    "type": kind, "filters": filters, "kernel": kernel, "stride": stride, "padding": padding, "init": init,
                }),
                Layer::Pool { kernel, stride, ceil, .. } => {
                    json!({ "type": kind, "kernel": kernel, "stride": stride, "ceil": ceil })
                }
                Layer::Activation(_) | Layer::Flatten => json!({ "type": kind }),
            }
        });
        json!({ "loss": name_of(&LOSSES, self.loss), "layers": layers.collect::<Vec<_>>() })
    }
}

fn conv(table: Table) -> Result<Layer> {
    Ok(Layer::Conv {
        filters: table.require("filters")?.count()?,
        kernel: table.require("kernel")?.count()?,
        stride: table.optional("stride", Node::count)?.unwrap_or(1),
        padding: table.optional("padding", |node| node.integer(0..=usize::MAX))?.unwrap_or(0),
    })
}

fn pool(table: Table, pooling: Pooling) -> Result<Layer> {
    let kernel = table.require("kernel")?.count()?;
    let stride = table.optional("stride", Node::count)?.unwrap_or(kernel);
    Ok(Layer::Pool { pooling, kernel, stride, ceil: table.optional("ceil", Node::flag)?.unwrap_or(false) })
}

fn init(node: &Node) -> Result<Init> {
    match &node.value {
        Value::Table(_) => Ok(Init::Normal(node.table(&["normal"])?.require("normal")?.positive()?)),
        Value::Text(name) if name == "normal" => Err(node.error("give its deviation too: init = { normal = 0.01 }")),
        _ => node.choice(&INITS),
    }
}

fn name_of<T: PartialEq>(choices: &[(&'static str, T)], chosen: T) -> Option<&'static str> {
    choices.iter().find(|(_, choice)| *choice == chosen).map(|&(name, _)| name)
}
