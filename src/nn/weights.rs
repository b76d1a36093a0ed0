//! Parameters as safetensors, named and shaped as PyTorch's `nn.Sequential` has them.

use std::collections::HashMap;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::{Deserialize, Serialize};

use super::{Network, Normalisation};
use crate::error::{Error, Result};

/// The only key of the metadata: several would be written in a random order, and files would not repeat.
const SCALING_KEY: &str = "input_scaling";
const DIVISOR: f64 = 255.0;

/// An input is `(pixel / divisor - mean) / deviation`.
#[derive(Serialize, Deserialize)]
struct Scaling {
    divisor: f64,
    mean: Vec<f64>,
    deviation: Vec<f64>,
}

#[derive(Debug, PartialEq)]
pub struct Weights {
    pub parameters: Vec<f32>,
    /// Absent when the file does not say, as one saved by PyTorch would not.
    pub normalisation: Option<Normalisation>,
}

pub fn encode(network: &Network, parameters: &[f32]) -> Result<Vec<u8>> {
    let failed = |error: SafeTensorError| Error::Failed(format!("cannot encode the weights: {error}"));
    let bytes: Vec<u8> = parameters.iter().flat_map(|value| value.to_le_bytes()).collect();
    let views = network.tensors().into_iter().map(|tensor| {
        let content = &bytes[4 * tensor.range.start..4 * tensor.range.end];
        Ok((tensor.name, TensorView::new(Dtype::F32, tensor.dimensions, content).map_err(failed)?))
    });
    let Normalisation { mean, deviation } = network.normalisation().clone();
    let scaling = serde_json::json!(Scaling { divisor: DIVISOR, mean, deviation });
    let metadata = HashMap::from([(SCALING_KEY.to_owned(), scaling.to_string())]);
    safetensors::serialize(views.collect::<Result<Vec<_>>>()?, Some(metadata)).map_err(failed)
}

/// The error is the fault and its remedy, to follow the file's name.
pub fn decode(file: &[u8], network: &Network) -> Result<Weights, String> {
    let unreadable = |error| format!("is not a whole safetensors file ({error}); save it with safetensors' save_file");
    let found = SafeTensors::deserialize(file).map_err(unreadable)?;
    let expected = network.tensors();
    let misfit = |fault: String| {
        let wanted: Vec<String> =
            expected.iter().map(|tensor| format!("{} {:?}", tensor.name, tensor.dimensions)).collect();
        let mut held: Vec<String> = found.iter().map(|(name, view)| format!("{name} {:?}", view.shape())).collect();
        held.sort();
        format!("{fault}\n  the network expects: {}\n  the file holds:      {}", wanted.join(", "), held.join(", "))
    };

    let mut parameters = Vec::with_capacity(network.parameter_count());
    for tensor in &expected {
        let name = &tensor.name;
        let view = found.tensor(name).map_err(|_| misfit(format!("has no tensor `{name}`")))?;
        if view.shape() != tensor.dimensions {
            return Err(misfit(format!("`{name}` is {:?}, and should be {:?}", view.shape(), tensor.dimensions)));
        }
        if view.dtype() != Dtype::F32 {
            return Err(format!("`{name}` is {:?}; save the weights as float32", view.dtype()));
        }
        parameters.extend(view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        if parameters[tensor.range.clone()].iter().any(|value| !value.is_finite()) {
            return Err(format!("`{name}` holds NaN or infinity; use weights from a run that did not diverge"));
        }
    }
    if found.len() > expected.len() {
        return Err(misfit("holds tensors that the network has no place for".into()));
    }

    let (_, header) = SafeTensors::read_metadata(file).map_err(unreadable)?;
    let scaling = header.metadata().as_ref().and_then(|metadata| metadata.get(SCALING_KEY));
    let normalisation = scaling.map(|text| normalisation(text, network.input().channels)).transpose()?;
    Ok(Weights { parameters, normalisation })
}

fn normalisation(text: &str, channels: usize) -> Result<Normalisation, String> {
    match serde_json::from_str(text) {
        Ok(Scaling { divisor: DIVISOR, mean, deviation })
            if mean.len() == channels && deviation.len() == channels && deviation.iter().all(|&d| d > 0.0) =>
        {
            Ok(Normalisation { mean, deviation })
        }
        _ => Err(format!(
            "has the metadata {SCALING_KEY} = {text}; it should give a divisor of {DIVISOR}, \
             and a mean and a deviation for each of {channels} channels"
        )),
    }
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

    fn file(network: &Network) -> Vec<u8> {
        encode(network, &start_parameters(network, 1, |_| Init::Uniform)).unwrap()
    }

    #[test]
    fn weights_and_their_scaling_read_back() {
        let scaling = Normalisation { mean: vec![0.13], deviation: vec![0.31] };
        let network = network(&[3, 2]).normalised(scaling.clone());
        let parameters = start_parameters(&network, 1, |_| Init::Uniform);
        assert_eq!(decode(&file(&network), &network), Ok(Weights { parameters, normalisation: Some(scaling) }));
    }

    #[test]
    fn a_misfit_shows_what_was_expected() {
        let fault = |saved: &[usize], wanted: &[usize]| decode(&file(&network(saved)), &network(wanted)).unwrap_err();
        assert!(fault(&[3], &[5]).contains("`1.weight` is [3, 4], and should be [5, 4]"));
        assert!(fault(&[3], &[3, 2]).contains("expects: 1.weight [3, 4], 1.bias [3], 2.weight [2, 3], 2.bias [2]"));
        assert!(fault(&[3, 2], &[3]).contains("no place for"));
        let diverged = encode(&network(&[1]), &[f32::NAN; 5]).unwrap();
        assert!(decode(&diverged, &network(&[1])).unwrap_err().contains("NaN"));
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
