//! Another program as an engine, through the protocol of `docs/peers.md`.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Model;
use crate::data::Images;
use crate::error::{Error, Result};
use crate::nn::{Feature, Inference, Layer, Needs, Normalisation, Predictor, Steps, Trained, Trainer, Training};
use crate::workloads::Placement;
use crate::workloads::peer::{Channel, Files, duration};

const FILES: [&str; 7] = ["images", "labels", "targets", "parameters", "order", "rates", "outputs"];

pub struct Peer {
    channel: Channel,
    files: Files,
    path: String,
    parameter_count: usize,
    overhead: Duration,
}

#[derive(Deserialize)]
struct Answer {
    seconds: f64,
    compute_seconds: Option<f64>,
    loss: Option<f64>,
}

impl Peer {
    pub fn trainer(placement: Placement, model: &Model, training: &Training) -> Result<Self> {
        training.validate()?;
        let sgd = training.sgd;
        let mut request = json!({
            "workload": "train", "batch": sgd.batch, "loss": sgd.loss, "momentum": sgd.momentum, "weight_decay": sgd.weight_decay,
            "optimiser": "sgd", "regression": training.images.targets().is_some(),
        });
        if let Some(adam) = sgd.adam {
            request["optimiser"] = if adam.decouples_decay { "adamw" } else { "adam" }.into();
            (request["betas"], request["epsilon"]) = (adam.betas.into(), adam.epsilon.into());
        }
        Self::set_up(placement, model, &training.images, training.needs(), request)
    }

    pub fn predictor(placement: Placement, model: &Model, inference: &Inference) -> Result<Self> {
        let request = json!({ "workload": "infer", "batch": inference.batch });
        Self::set_up(placement, model, &inference.images, inference.needs(), request)
    }

    fn set_up(
        placement: Placement,
        model: &Model,
        images: &Arc<Images>,
        Needs(mut needs): Needs,
        mut request: Value,
    ) -> Result<Self> {
        let (files, network, shape) = (Files::new()?, &model.network, images.shape());
        let (input_type, Normalisation { mean, deviation }) = write_inputs(&files, images, network.normalisation())?;
        files.write("labels", images.labels())?;
        files.write("targets", images.targets().unwrap_or_default())?;
        needs.retain(|&feature| feature != Feature::FloatInputs || input_type != "uint8");

        let tensors = network.tensors().into_iter();
        let tensors = tensors
            .map(|tensor| json!({ "name": tensor.name, "shape": tensor.dimensions, "offset": tensor.range.start }));
        for (key, value) in [
            ("protocol", json!(if needs.is_empty() { 1 } else { 2 })),
            ("input_type", json!(input_type)),
            ("input", json!([shape.channels, shape.height, shape.width])),
            ("samples", json!(images.count())),
            ("outputs", json!(network.outputs())),
            ("layers", sequential_layers(model)),
            ("tensors", tensors.collect()),
            ("normalise", json!({ "mean": mean, "deviation": deviation })),
            ("precision", json!(placement.device.precision)),
            ("files", files.paths(&FILES)),
        ] {
            request[key] = value;
        }
        let (channel, path) = Channel::set_up(placement, request).map_err(|error| with_needs(error, &needs))?;
        Ok(Self { channel, files, path, parameter_count: network.parameter_count(), overhead: Duration::ZERO })
    }

    /// Makes a request. Of the time since `begun`, all that the peer does not own to is overhead.
    fn timed(&mut self, begun: Instant, request: &Value, then: impl FnOnce(&Files) -> Result<()>) -> Result<Answer> {
        let answer: Answer = self.channel.ask(request)?;
        then(&self.files)?;
        self.overhead += begun.elapsed().saturating_sub(duration("seconds", Some(answer.seconds))?);
        Ok(answer)
    }
}

impl Trainer for Peer {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn start(&mut self, parameters: &[f32]) -> Result<()> {
        let begun = Instant::now();
        self.files.write("parameters", parameters)?;
        self.timed(begun, &json!({ "op": "start" }), |_| Ok(())).map(drop)
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        let begun = Instant::now();
        self.files.write("order", steps.order)?;
        self.files.write("rates", steps.rates)?;
        let request = json!({ "op": "train", "samples": steps.order.len(), "steps": steps.rates.len(), "mask_seed": steps.mask_seed });
        let answer = self.timed(begun, &request, |_| Ok(()))?;
        Ok(Trained {
            loss: answer.loss.unwrap_or(f64::NAN),
            compute: duration("compute_seconds", answer.compute_seconds)?,
        })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let (begun, mut parameters) = (Instant::now(), vec![0.0; self.parameter_count]);
        self.files.write::<u8>("parameters", &[])?;
        self.timed(begun, &json!({ "op": "parameters" }), |files| files.take("parameters", &mut parameters))?;
        Ok(parameters)
    }

    fn overhead(&self) -> Duration {
        self.overhead
    }
}

impl Predictor for Peer {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn load(&mut self, parameters: &[f32]) -> Result<()> {
        self.files.write("parameters", parameters)?;
        self.channel.ask::<IgnoredAny>(&json!({ "op": "load" })).map(drop)
    }

    fn predict(&mut self, images: Range<usize>, outputs: &mut [f32]) -> Result<Duration> {
        let begun = Instant::now();
        let request = json!({ "op": "predict", "first": images.start, "count": images.len() });
        duration(
            "compute_seconds",
            self.timed(begun, &request, |files| files.take("outputs", outputs))?.compute_seconds,
        )
    }

    fn overhead(&self) -> Duration {
        self.overhead
    }
}

/// Returns the type of the `images` file, and the normalisation that is left to the peer. Floats that are all whole
/// numbers up to 255 lose nothing as bytes, which every peer takes.
fn write_inputs(
    files: &Files,
    images: &Arc<Images>,
    normalisation: &Normalisation,
) -> Result<(&'static str, Normalisation)> {
    let Some(values) = images.floats() else {
        return files.write_bytes("images", images.pixels()).map(|()| ("uint8", normalisation.clone()));
    };
    let bytes = Vec::from_iter(values.iter().map(|&value| value as u8));
    if bytes.iter().zip(values).all(|(&byte, &value)| f32::from(byte) == value) {
        let of_bytes = |figures: &[f64]| figures.iter().map(|figure| figure / 255.0).collect();
        let left = Normalisation { mean: of_bytes(&normalisation.mean), deviation: of_bytes(&normalisation.deviation) };
        return files.write_bytes("images", &bytes).map(|()| ("uint8", left));
    }
    files.write("images", normalisation.prepared(images).floats().unwrap_or_default())?;
    Ok(("float32", Normalisation::none(images.shape().channels)))
}

/// A peer of protocol 1 may refuse such a job in any way, or stumble over it.
fn with_needs(error: Error, needs: &[Feature]) -> Error {
    let names = Vec::from_iter(needs.iter().map(Feature::to_string)).join(", ");
    let noted = |fault: String| format!("{fault}; this case needs protocol 2 of docs/peers.md, for {names}");
    match error {
        Error::Unavailable(fault) if !needs.is_empty() && fault.contains("protocol") => {
            Error::Unavailable(noted(fault))
        }
        Error::Failed(fault) if !needs.is_empty() => Error::Failed(noted(fault)),
        other => other,
    }
}

/// The layers as an `nn.Sequential` has them, with an implied flatten written out.
fn sequential_layers(model: &Model) -> Value {
    let mut layers = model.architecture.to_json()["layers"].take();
    let first_flat = model
        .architecture
        .layers
        .iter()
        .enumerate()
        .find(|(_, layer)| matches!(layer, Layer::Dense { .. } | Layer::Flatten));
    if let (Some((index, Layer::Dense { .. })), Some(layers)) = (first_flat, layers.as_array_mut()) {
        layers.insert(index, json!({ "type": "flatten" }));
    }
    layers
}
