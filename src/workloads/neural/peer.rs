//! Another program as an engine, through the protocol of `docs/peers.md`.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Model;
use crate::data::Images;
use crate::error::Result;
use crate::nn::{Inference, Layer, Predictor, Steps, Trained, Trainer, Training};
use crate::workloads::Placement;
use crate::workloads::peer::{Channel, Files, duration};

const FILES: [&str; 6] = ["images", "labels", "parameters", "order", "rates", "outputs"];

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
        let (sgd, loss) = (training.sgd, model.architecture.to_json()["loss"].take());
        let particulars = json!({
            "workload": "train", "batch": sgd.batch, "loss": loss, "momentum": sgd.momentum, "weight_decay": sgd.weight_decay,
        });
        Self::set_up(placement, model, &training.images, particulars)
    }

    pub fn predictor(placement: Placement, model: &Model, inference: &Inference) -> Result<Self> {
        Self::set_up(placement, model, &inference.images, json!({ "workload": "infer", "batch": inference.batch }))
    }

    fn set_up(placement: Placement, model: &Model, images: &Images, mut request: Value) -> Result<Self> {
        let files = Files::new()?;
        files.write("images", images.pixels())?;
        files.write("labels", images.labels())?;

        let (network, shape) = (&model.network, images.shape());
        let tensors = network.tensors().into_iter();
        let tensors = tensors
            .map(|tensor| json!({ "name": tensor.name, "shape": tensor.dimensions, "offset": tensor.range.start }));
        for (key, value) in [
            ("input", json!([shape.channels, shape.height, shape.width])),
            ("samples", json!(images.count())),
            ("outputs", json!(network.outputs())),
            ("layers", sequential_layers(model)),
            ("tensors", tensors.collect()),
            ("normalise", model.to_json()["normalise"].take()),
            ("precision", json!(placement.device.precision)),
            ("files", files.paths(&FILES)),
        ] {
            request[key] = value;
        }
        let (channel, path) = Channel::set_up(placement, request)?;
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
        let request = json!({ "op": "train", "samples": steps.order.len(), "steps": steps.rates.len() });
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
