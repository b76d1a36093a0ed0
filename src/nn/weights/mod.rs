//! Parameters as safetensors, named and shaped as PyTorch's `nn.Sequential` has them.

mod names;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use half::{bf16, f16};
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};

use super::{Network, Normalisation, Tensor};
use crate::data::Schema;
use crate::error::{Error, Result};

/// The only key of the metadata: several would be written in a random order, and files would not repeat.
const SCALING_KEY: &str = "input_scaling";
/// What pixels are divided by. Real numbers have a divisor of 1.
pub const PIXEL_DIVISOR: f64 = 255.0;
/// The most that safetensors allows.
const MOST_HEADER_BYTES: u64 = 100_000_000;

/// An input is `(value / divisor - mean) / deviation`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub divisor: f64,
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
    #[serde(flatten)]
    pub schema: Schema,
}

#[derive(Debug, PartialEq)]
pub struct Weights {
    pub parameters: Vec<f32>,
    /// Absent when the file does not say, as one saved by PyTorch would not.
    pub scaling: Option<Scaling>,
}

impl Scaling {
    pub fn normalisation(&self) -> Normalisation {
        Normalisation { mean: self.mean.clone(), deviation: self.deviation.clone() }
    }

    pub fn in_file(path: &Path) -> Option<Self> {
        Self::parse(&metadata(path, SCALING_KEY)?)
    }

    fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|Self { divisor, mean, deviation, schema }| {
            let mut scales =
                deviation.iter().chain(schema.targets.iter().flat_map(|target| [&target.deviation, &target.range]));
            let has_inputs = schema.table.as_ref().is_none_or(|inputs| !inputs.columns.is_empty());
            [1.0, PIXEL_DIVISOR].contains(divisor)
                && mean.len() == deviation.len()
                && has_inputs
                && scales.all(|&scale| scale > 0.0)
        })
    }
}

/// From the header alone, since it says how to read the data. A faulty file is refused later, when it is decoded.
pub fn metadata(path: &Path, key: &str) -> Option<String> {
    let (mut file, mut length) = (BufReader::new(File::open(path.is_file().then_some(path)?).ok()?), [0; 8]);
    file.read_exact(&mut length).ok()?;
    let header: Metadata =
        serde_json::from_reader(file.take(u64::from_le_bytes(length).min(MOST_HEADER_BYTES))).ok()?;
    header.metadata().as_ref()?.get(key).cloned()
}

pub fn encode(network: &Network, parameters: &[f32], scaling: &Scaling) -> Result<Vec<u8>> {
    let failed = |error: SafeTensorError| Error::Failed(format!("cannot encode the weights: {error}"));
    let bytes: Vec<u8> = parameters.iter().flat_map(|value| value.to_le_bytes()).collect();
    let views = network.tensors().into_iter().map(|tensor| {
        let content = &bytes[4 * tensor.range.start..4 * tensor.range.end];
        Ok((tensor.name, TensorView::new(Dtype::F32, tensor.dimensions, content).map_err(failed)?))
    });
    let metadata = HashMap::from([(SCALING_KEY.to_owned(), serde_json::json!(scaling).to_string())]);
    safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata)).map_err(failed)
}

/// The error is the fault and its remedy, to follow the file's name.
pub fn decode(file: &[u8], network: &Network) -> Result<Weights, String> {
    let parameters = Vec::from_iter(parameters(file, &network.tensors())?.into_iter().map(|value| value as f32));
    if parameters.iter().any(|value| value.is_infinite()) {
        return Err("holds numbers too large for float32; use weights from a run that did not diverge".into());
    }
    let ((_, header), channels) = (SafeTensors::read_metadata(file).map_err(unreadable)?, network.input().channels);
    let scaling = header.metadata().as_ref().and_then(|metadata| metadata.get(SCALING_KEY)).map(|text| {
        Scaling::parse(text).filter(|scaling| scaling.mean.len() == channels).ok_or_else(|| {
            format!(
                "has metadata whose {SCALING_KEY} does not fit; it should give a divisor of {PIXEL_DIVISOR} or 1, \
                 and a mean and a deviation for each of {channels} channels"
            )
        })
    });
    Ok(Weights { parameters, scaling: scaling.transpose()? })
}

/// The values of the `expected` tensors, which are each layer's weights and then its biases.
pub fn parameters(file: &[u8], expected: &[Tensor]) -> Result<Vec<f64>, String> {
    let found = SafeTensors::deserialize(file).map_err(unreadable)?;
    let held = found.iter().map(|(name, view)| (name, view.shape().to_vec())).collect();
    let mut parameters = Vec::new();
    for name in names::matched(expected, &held)? {
        let view = found.tensor(name).map_err(unreadable)?;
        let start = parameters.len();
        match (view.dtype(), view.data()) {
            (Dtype::F64, bytes) => parameters.extend(widened(bytes, f64::from_le_bytes)),
            (Dtype::F32, bytes) => parameters.extend(widened(bytes, f32::from_le_bytes)),
            (Dtype::F16, bytes) => parameters.extend(widened(bytes, f16::from_le_bytes)),
            (Dtype::BF16, bytes) => parameters.extend(widened(bytes, bf16::from_le_bytes)),
            (other, _) => return Err(format!("`{name}` is {other:?}; save the weights as F32, F16, BF16 or F64")),
        }
        if parameters[start..].iter().any(|value| !value.is_finite()) {
            return Err(format!("`{name}` holds NaN or infinity; use weights from a run that did not diverge"));
        }
    }
    Ok(parameters)
}

fn widened<T: Into<f64>, const N: usize>(bytes: &[u8], read: fn([u8; N]) -> T) -> impl Iterator<Item = f64> {
    bytes.as_chunks().0.iter().map(move |&value| read(value).into())
}

fn unreadable(error: SafeTensorError) -> String {
    format!("is not a whole safetensors file ({error}); save it with safetensors' save_file")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::data::Shape;
    use crate::nn::Layer;
    use crate::nn::random::{Init, start_parameters};
    use crate::testing::seeded;

    fn network(units: &[usize]) -> Network {
        let layers: Vec<Layer> = units.iter().map(|&units| Layer::Dense { units }).collect();
        Network::new(Shape::new(1, 2, 2), &layers).unwrap()
    }

    fn scaling() -> Scaling {
        let schema = Schema { classes: vec!["ash".into(), "elm".into()], ..Schema::default() };
        Scaling { divisor: 1.0, mean: vec![0.13], deviation: vec![0.31], schema }
    }

    fn file(network: &Network) -> Vec<u8> {
        encode(network, &start_parameters(network, 1, |_| Init::Uniform), &scaling()).unwrap()
    }

    #[test]
    fn weights_and_their_scaling_read_back() {
        let network = network(&[3, 2]);
        let parameters = start_parameters(&network, 1, |_| Init::Uniform);
        assert_eq!(decode(&file(&network), &network), Ok(Weights { parameters, scaling: Some(scaling()) }));
    }

    #[test]
    fn a_misfit_shows_what_was_expected() {
        let fault = |saved: &[usize], wanted: &[usize]| decode(&file(&network(saved)), &network(wanted)).unwrap_err();
        assert!(fault(&[3], &[5]).contains("`1.weight` is [3, 4], and should be [5, 4]"));
        assert!(fault(&[3], &[3, 2]).contains("expects: 1.weight [3, 4], 1.bias [3], 2.weight [2, 3], 2.bias [2]"));
        assert!(fault(&[3, 2], &[3]).contains("no place for"));
        let diverged = encode(&network(&[1]), &[f32::NAN; 5], &scaling()).unwrap();
        assert!(decode(&diverged, &network(&[1])).unwrap_err().contains("NaN"));
    }

    #[test]
    fn every_float_type_is_read() {
        let values = [0.5, -1.25, 3.0, 0.0, 96.0];
        for (dtype, bytes) in [
            (Dtype::F64, values.map(f64::to_le_bytes).concat()),
            (Dtype::F16, values.map(|value| f16::from_f64(value).to_le_bytes()).concat()),
            (Dtype::BF16, values.map(|value| bf16::from_f64(value).to_le_bytes()).concat()),
        ] {
            let (weight, bias) = bytes.split_at(bytes.len() / 5 * 4);
            let views = [("fc.weight", vec![1, 4], weight), ("fc.bias", vec![1], bias)]
                .map(|(name, shape, bytes)| (name, TensorView::new(dtype, shape, bytes).unwrap()));
            let file = safetensors::serialize(views, None).unwrap();
            assert_eq!(decode(&file, &network(&[1])).unwrap().parameters, values.map(|value| value as f32));
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_damaged_file_is_refused_or_has_the_right_size(at in 0.0..1.0, byte: u8) {
            let network = network(&[3, 2]);
            let mut file = file(&network);
            let at = (file.len() as f64 * at) as usize;
            prop_assert!(decode(&file[..at], &network).is_err());
            file[at] = byte;
            if let Ok(weights) = decode(&file, &network) {
                prop_assert_eq!(weights.parameters.len(), network.parameter_count());
            }
        }
    }
}
