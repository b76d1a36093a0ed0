//! Whole steps of the reference networks.

use std::sync::Arc;

use super::{Case, on_each_engine};
use crate::data::{Images, Split, mnist};
use crate::error::Result;
use crate::nn::random::{Init, shuffled, start_parameters};
use crate::nn::verify::probes::{CAFFE_LENET, LENET5, MLP, RELU, dense};
use crate::nn::{self, Inference, Layer, Loss, Network, Sgd, Steps, Training};
use crate::target::Target;

pub struct Workload {
    pub name: &'static str,
    network: Network,
    images: Arc<Images>,
    batch: usize,
    /// None for recognition.
    rate: Option<f32>,
}

/// The reference workloads, on MNIST.
pub fn workloads() -> Vec<Workload> {
    let images = Arc::new(mnist::load(Split::Train, None).expect("MNIST is built in"));
    let workload = |name, layers: &[Layer], batch, rate| {
        let network = Network::new(images.shape(), layers).expect("the reference networks fit MNIST");
        Workload { name, network, images: images.clone(), batch, rate }
    };
    vec![
        workload("mlp-b1", &MLP, 1, Some(0.05)),
        workload("mlp-b64", &MLP, 64, Some(0.5)),
        workload("wide-b1024", &[dense(1024), RELU, dense(1024), RELU, dense(10)], 1024, Some(0.2)),
        workload("lenet5-b1", &LENET5, 1, Some(0.01)),
        workload("lenet5-b64", &LENET5, 64, Some(0.2)),
        workload("lenet5-b1024", &LENET5, 1024, Some(0.2)),
        workload("caffe-lenet-b64", &CAFFE_LENET, 64, Some(0.1)),
        workload("lenet5-infer", &LENET5, 10_000, None),
    ]
}

impl Workload {
    /// A step on each engine.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        on_each_engine(self.name, |name, target| match self.rate {
            Some(rate) => self.training(name, target, rate),
            None => self.recognition(name, target),
        })
    }

    fn start(&self) -> Vec<f32> {
        start_parameters(&self.network, 1, |_| Init::Uniform)
    }

    fn training(&self, name: &str, target: Target, rate: f32) -> Result<Case> {
        let (batch, start) = (self.batch, self.start());
        let sgd = Sgd::plain(Loss::CrossEntropy, batch);
        let mut trainer =
            nn::trainer(target, &Training { network: self.network.clone(), images: self.images.clone(), sgd })?;
        let (order, rates) = (shuffled(self.images.count(), 1, 0), vec![rate; self.images.count() / batch]);
        let run = move |iterations: u64| {
            trainer.start(&start).expect("the engine starts");
            let epochs = (0..iterations as usize).step_by(rates.len());
            let times = epochs.map(|done| {
                let count = rates.len().min(iterations as usize - done);
                let steps = Steps { order: &order[..count * batch], rates: &rates[..count], mask_seed: 0 };
                let trained = trainer.train(steps).expect("the engine trains");
                assert!(trained.loss.is_finite(), "the loss is {}", trained.loss);
                trained.compute
            });
            times.sum()
        };
        Ok(Case { name: name.into(), elements: batch as u64, run: Box::new(run) })
    }

    fn recognition(&self, name: &str, target: Target) -> Result<Case> {
        let batch = self.batch;
        let mut predictor =
            nn::predictor(target, &Inference { network: self.network.clone(), images: self.images.clone(), batch })?;
        predictor.load(&self.start())?;
        let mut outputs = vec![0.0; batch * self.network.outputs()];
        let run = move |iterations| {
            (0..iterations).map(|_| predictor.predict(0..batch, &mut outputs).expect("the engine predicts")).sum()
        };
        Ok(Case { name: name.into(), elements: batch as u64, run: Box::new(run) })
    }
}
