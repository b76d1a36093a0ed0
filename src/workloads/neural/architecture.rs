//! The `[network]` table.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::{Error as _, IgnoredAny, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use crate::data::Shape;
use crate::error::{Error, Result};
use crate::nn::random::Init;
use crate::nn::{Activation, Layer, Loss, Network, Pointwise, Pooling};
use crate::settings::{Form, Node, NonEmpty, Tagged, expected, field};
use crate::text::suggest;

const MAX_LAYERS: usize = 1000;

/// Beyond a network's own weights as float64. A somewhat wrong file is still read, to say which tensor does not fit.
const SPARE_WEIGHT_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct NetworkTable {
    #[serde(default)]
    loss: Loss,
    #[serde(default, deserialize_with = "field::path")]
    weights: Option<PathBuf>,
    /// For the layers that name none of their own.
    #[serde(default, deserialize_with = "init")]
    init: Option<Init>,
    layers: NonEmpty<LayerTable>,
}

const LAYER_TYPES: [&str; 11] =
    ["dense", "conv", "max_pool", "avg_pool", "sigmoid", "tanh", "relu", "leaky_relu", "gelu", "dropout", "flatten"];

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LayerTable {
    Dense {
        #[serde(deserialize_with = "field::count")]
        units: usize,
        #[serde(default, deserialize_with = "init")]
        init: Option<Init>,
    },
    Conv {
        #[serde(deserialize_with = "field::count")]
        filters: usize,
        #[serde(deserialize_with = "field::count")]
        kernel: usize,
        #[serde(default, deserialize_with = "field::count")]
        stride: Option<usize>,
        #[serde(default)]
        padding: usize,
        #[serde(default, deserialize_with = "init")]
        init: Option<Init>,
    },
    MaxPool(PoolTable),
    AvgPool(PoolTable),
    Sigmoid,
    Tanh,
    Relu,
    LeakyRelu {
        #[serde(default = "default_slope", deserialize_with = "slope")]
        slope: f64,
    },
    Gelu,
    Dropout {
        #[serde(deserialize_with = "below_one")]
        rate: f64,
    },
    Flatten,
}

fn default_slope() -> f64 {
    0.01
}

fn slope<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::between(from, -1000.0, 1000.0)
}

pub(super) fn below_one<'de, D: Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    field::number_that(from, "a number of 0 or more, and below 1", |number| (0.0..1.0).contains(&number))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct PoolTable {
    #[serde(deserialize_with = "field::count")]
    kernel: usize,
    #[serde(default, deserialize_with = "field::count")]
    stride: Option<usize>,
    #[serde(default)]
    ceil: bool,
}

#[derive(Debug, Clone)]
pub struct Architecture {
    pub loss: Loss,
    pub layers: Vec<Layer>,
    /// One for each layer.
    pub inits: Vec<Init>,
    pub weights: Option<PathBuf>,
    tables: Vec<Tagged<LayerTable>>,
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
        node.get("layers").and_then(|layers| layers.list().ok()).into_iter().flatten().try_for_each(check_type)?;
        let NetworkTable { loss, weights, init, layers: NonEmpty(mut tables) } = node.read()?;
        if let Some(layer) = node.require("layers")?.list()?.get(MAX_LAYERS) {
            return Err(layer.error(format!("the network passes the limit of {MAX_LAYERS} layers; use fewer")));
        }
        let (layers, inits) = tables.iter_mut().map(|table| table.resolve(init.unwrap_or_default())).unzip();
        Ok(Self { loss, layers, inits, weights, tables: tables.into_iter().map(Tagged).collect() })
    }

    /// A layer that does not fit is blamed at its place in `layers`.
    pub fn network(&self, input: Shape, layers: &Node) -> Result<Network> {
        let items = layers.list()?;
        Network::new(input, &self.layers)
            .map_err(|error| error.layer.map_or(layers, |index| &items[index]).error(&error))
    }

    /// The loss and layers in the experiment file's own terms, with every default filled in.
    pub fn to_json(&self) -> serde_json::Value {
        json!({ "loss": self.loss, "layers": self.tables })
    }
}

/// Refuses a layer that we lack, and says what to do instead.
fn check_type(layer: &Node) -> Result<()> {
    let name = layer.get("type").unwrap_or(layer);
    match name.text() {
        Ok(text) if !LAYER_TYPES.contains(&text.as_str()) => Err(name.error(format!(
            "unknown type `{text}`; {}\nTo time a network with other layers, run your own PyTorch model on each device \
             with the helper of docs/pytorch.md",
            suggest(&text, &LAYER_TYPES)
        ))),
        _ => Ok(()),
    }
}

impl LayerTable {
    /// Fills in the keys that were left out.
    fn resolve(&mut self, default_init: Init) -> (Layer, Init) {
        let pool = |pooling, PoolTable { kernel, stride, ceil }: &mut PoolTable| Layer::Pool {
            pooling,
            kernel: *kernel,
            stride: *stride.get_or_insert(*kernel),
            ceil: *ceil,
        };
        let layer = match *self {
            Self::Dense { units, .. } => Layer::Dense { units },
            Self::Conv { filters, kernel, ref mut stride, padding, .. } => {
                Layer::Conv { filters, kernel, stride: *stride.get_or_insert(1), padding }
            }
            Self::MaxPool(ref mut table) => pool(Pooling::Max, table),
            Self::AvgPool(ref mut table) => pool(Pooling::Average, table),
            Self::Sigmoid => Layer::Activation(Activation::Sigmoid),
            Self::Tanh => Layer::Activation(Activation::Tanh),
            Self::Relu => Layer::Activation(Activation::Relu),
            Self::LeakyRelu { slope } => Layer::Pointwise(Pointwise::LeakyRelu { slope }),
            Self::Gelu => Layer::Pointwise(Pointwise::Gelu),
            Self::Dropout { rate } => Layer::Pointwise(Pointwise::Dropout { rate }),
            Self::Flatten => Layer::Flatten,
        };
        match self {
            Self::Dense { init, .. } | Self::Conv { init, .. } => (layer, *init.get_or_insert(default_init)),
            _ => (layer, default_init),
        }
    }
}

fn init<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Init>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Normal {
        #[serde(deserialize_with = "field::positive")]
        normal: f64,
    }
    match Form::<IgnoredAny, Normal>::deserialize(from)? {
        Form::Table(Normal { normal }) => Ok(Some(Init::Normal(normal))),
        Form::Text(name) if name == "normal" => {
            Err(D::Error::custom("give its deviation too: init = { normal = 0.01 }"))
        }
        Form::Text(name) => Init::deserialize(name.into_deserializer()).map(Some),
        _ => Err(expected("a name in quotes, or { normal = DEVIATION }")),
    }
}
