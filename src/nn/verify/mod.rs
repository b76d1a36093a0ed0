//! Awkward networks on which `repro verify` and the tests compare every engine with float64.

mod cpu_limits;
pub mod cuda_limits;
pub mod features;
pub mod probes;

use std::cell::OnceCell;
use std::sync::Arc;

use super::check::{InferenceCheck, TrainingCheck};
use super::random::{Init, shuffled, start_parameters};
use super::{Adam, Inference, Layer, Loss, Network, Normalisation, Predictor, Sgd, Trainer, Training};
use crate::data::{Images, Shape};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::target::Precision;

const RATE: f32 = 0.02;

/// A network and its settings, to be run on synthetic images.
#[derive(Debug, Clone)]
pub struct Probe {
    pub name: String,
    /// Whether its batch is also cut up among streams and replicas.
    pub is_split: bool,
    /// Whether it has so many ReLUs and maxima that TF32 cannot be checked on it.
    pub needs_fp32: bool,
    input: Shape,
    layers: Vec<Layer>,
    sgd: Sgd,
    normalised: bool,
    has_floats: bool,
    has_targets: bool,
    /// The percentage of pixels that are not zero.
    density: usize,
    init: Init,
}

/// A probe with its images drawn. Its float64 results are made when first needed.
pub struct Prepared {
    pub training: Training,
    pub inference: Inference,
    start: Vec<f32>,
    /// Shortens the checks, for tools that are slow at each launch: this many steps, once, and one batch inferred.
    only_steps: Option<usize>,
    training_check: OnceCell<TrainingCheck>,
    inference_check: OnceCell<Result<InferenceCheck>>,
}

impl Probe {
    /// Plain SGD on cross-entropy, with images about as sparse as handwriting.
    pub fn new(name: impl Into<String>, input: Shape, layers: &[Layer], batch: usize) -> Self {
        let sgd = Sgd::plain(Loss::CrossEntropy, batch);
        let (name, layers) = (name.into(), layers.to_vec());
        let [is_split, needs_fp32, normalised, has_floats, has_targets] = [false; 5];
        Self {
            name,
            is_split,
            needs_fp32,
            input,
            layers,
            sgd,
            normalised,
            has_floats,
            has_targets,
            density: 20,
            init: Init::Uniform,
        }
    }

    pub fn mse(self) -> Self {
        Self { sgd: Sgd { loss: Loss::Mse, ..self.sgd }, ..self }
    }

    pub fn floats(self) -> Self {
        Self { has_floats: true, ..self }
    }

    pub fn targets(self) -> Self {
        Self { has_targets: true, ..self.mse() }
    }

    pub fn perceptron(self) -> Self {
        Self { sgd: Sgd { loss: Loss::Perceptron, ..self.sgd }, ..self }
    }

    pub fn split(self) -> Self {
        Self { is_split: true, ..self }
    }

    pub fn fp32(self) -> Self {
        Self { needs_fp32: true, ..self }
    }

    pub fn momentum(self) -> Self {
        Self { sgd: Sgd { momentum: 0.9, ..self.sgd }, ..self }
    }

    pub fn adam(self) -> Self {
        Self { sgd: Sgd { momentum: 0.0, adam: Some(Adam::DEFAULT), ..self.sgd }, ..self }
    }

    /// With settings so far from the defaults that each shows within a few steps.
    pub fn adamw(self) -> Self {
        let adam = Some(Adam { betas: [0.7, 0.8], epsilon: 1e-4, decouples_decay: true });
        Self { sgd: Sgd { momentum: 0.0, weight_decay: 0.5, adam, ..self.sgd }, ..self }
    }

    pub fn decay(self) -> Self {
        Self { sgd: Sgd { weight_decay: 0.01, ..self.sgd }, ..self }
    }

    pub fn normalised(self) -> Self {
        Self { normalised: true, ..self }
    }

    pub fn density(self, percent: usize) -> Self {
        Self { density: percent, ..self }
    }

    pub fn zero_biases(self) -> Self {
        Self { init: Init::He, ..self }
    }

    pub fn training(&self) -> Result<Training> {
        let mut network =
            Network::new(self.input, &self.layers).map_err(|error| Error::Failed(format!("{}: {error}", self.name)))?;
        if self.normalised {
            let by_channel = |first: f64| (0..self.input.channels).map(|c| first + 0.05 * c as f64).collect();
            network = network.normalised(Normalisation { mean: by_channel(0.1), deviation: by_channel(0.6) });
        }
        let count = (3 * self.sgd.batch + self.sgd.batch / 2).max(301);
        let mut stream = Stream::new(1, 0);
        let pixels = (0..count * self.input.size())
            .map(|_| if stream.below(100) < self.density { stream.below(256) as u8 } else { 0 })
            .collect();
        let labels = (0..count).map(|_| stream.below(network.outputs()) as u32).collect();
        let mut images = Images::new(self.input, pixels, labels);
        let mut normal = |each: usize| (0..count * each).map(|_| stream.normal(1.0) as f32).collect();
        if self.has_floats {
            images = images.with_floats(normal(self.input.size()));
        }
        if self.has_targets {
            images = images.with_targets(normal(network.outputs()));
        }
        Ok(Training { network, images: Arc::new(images), sgd: self.sgd })
    }

    pub fn prepare(&self, only_steps: Option<usize>) -> Result<Prepared> {
        let training = self.training()?;
        let Training { network, images, sgd } = training.clone();
        let start = start_parameters(&network, 2, |_| self.init);
        let inference = Inference { network, images, batch: sgd.batch };
        let (training_check, inference_check) = Default::default();
        Ok(Prepared { training, inference, start, only_steps, training_check, inference_check })
    }
}

impl Prepared {
    /// Checks the trainer twice, since a run must also repeat bit for bit.
    /// Returns the worst error as a share of what is allowed.
    pub fn check_trainer(&self, trainer: &mut dyn Trainer, precision: Precision) -> Result<f64> {
        let order = shuffled(self.training.images.count(), 3, 0);
        let check = self.training_check.get_or_init(|| match self.only_steps {
            Some(steps) => TrainingCheck::of_steps(steps, &self.training, &self.start, &order, RATE),
            None => TrainingCheck::new(&self.training, &self.start, &order, RATE),
        });
        let share = check.run(trainer, precision)?;
        if self.only_steps.is_some() {
            return Ok(share);
        }
        let first = trainer.parameters()?;
        check.run(trainer, precision)?;
        if first != trainer.parameters()? {
            return Err(Error::Failed("two runs from the same start ended at different weights".into()));
        }
        Ok(share)
    }

    pub fn check_predictor(&self, predictor: &mut dyn Predictor, precision: Precision) -> Result<f64> {
        let check = self.inference_check.get_or_init(|| {
            let check = InferenceCheck::new(&self.inference, &self.start)?;
            Ok(if self.only_steps.is_some() { check.of_last_batch() } else { check })
        });
        check.as_ref().map_err(Error::clone)?.run(predictor, precision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn;
    use crate::target::{Engine, Target};

    fn passes_every_probe(target: Target) {
        for probe in probes::probes() {
            let prepared = probe.prepare(None).unwrap();
            let mut trainer = nn::trainer(target, &prepared.training).unwrap();
            let trained = prepared.check_trainer(trainer.as_mut(), target.precision());
            assert!(trained.is_ok(), "{}: {trained:?}", probe.name);
            let mut predictor = nn::predictor(target, &prepared.inference).unwrap();
            let predicted = prepared.check_predictor(predictor.as_mut(), target.precision());
            assert!(predicted.is_ok(), "{}: {predicted:?}", probe.name);
        }
    }

    #[test]
    fn textbook_cpu_passes_every_probe() {
        passes_every_probe(Target::Cpu { engine: Engine::Textbook, threads: 2 });
    }

    #[test]
    fn a_mismatch_in_tf32_is_wrong_unless_rounding_alone_would_give_one() {
        let verdict = |probe: &Probe| {
            // Momentum that the job does not have is the fault.
            let faulty = probe.clone().momentum().training().unwrap();
            let mut trainer = nn::trainer(Target::Cpu { engine: Engine::Tuned, threads: 1 }, &faulty).unwrap();
            probe.prepare(None).unwrap().check_trainer(trainer.as_mut(), Precision::Tf32)
        };
        for probe in probes::probes().iter().filter(|probe| probe.needs_fp32 || probe.name == "deep, batch 67") {
            match verdict(probe) {
                Err(Error::Unavailable(why)) => assert!(probe.needs_fp32 && why.contains("fp32"), "{}", probe.name),
                Err(Error::Wrong(_)) => assert!(!probe.needs_fp32, "{}", probe.name),
                other => panic!("{}: {other:?}", probe.name),
            }
        }
    }
}
