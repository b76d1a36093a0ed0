//! What `benches/` measures. It is no part of the library's interface, and panics on any fault.

pub mod bfgs;
pub mod humming;

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cpu::products::{Turned, multiply, multiply_transposed};
use crate::cpu::{Buffer, Correlation, Level, Matrix, Selection, Simd, maths, with_simd};
use crate::data::{Images, Split, mnist};
use crate::error::{Error, Result};
use crate::nn::random::{Init, shuffled, start_parameters};
use crate::nn::verify::probes::{CAFFE_LENET, LENET5, MLP, RELU, dense};
use crate::nn::{self, Inference, Layer, Loss, Network, Sgd, Steps, Training};
use crate::target::{Engine, Precision, Target, usable_cores};

pub struct Case {
    pub name: String,
    /// In one iteration: samples for a step, operations for a product, and values for all else.
    pub elements: u64,
    /// Runs so many iterations, and returns their time.
    pub run: Box<dyn FnMut(u64) -> Duration>,
}

impl Case {
    fn clocked(name: impl Into<String>, elements: usize, mut iteration: impl FnMut() + 'static) -> Self {
        let run = move |iterations| {
            let clock = Instant::now();
            (0..iterations).for_each(|_| black_box(&mut iteration)());
            clock.elapsed()
        };
        Self { name: name.into(), elements: elements as u64, run: Box::new(run) }
    }
}

/// The kernels on one thread, at the level that `REPRO_SIMD` allows.
pub fn kernels() -> Vec<Case> {
    let level = Level::chosen().unwrap_or_else(|error| panic!("{error}"));
    let products = [(1, 784, 300), (64, 784, 300), (256, 1024, 256)].map(|shape| products(level, shape));
    products.into_iter().flatten().chain(convolutions(level)).chain(elementwise(level)).collect()
}

fn products(level: Level, (rows, depth, columns): (usize, usize, usize)) -> [Case; 2] {
    let filled = |rows, columns| {
        let mut matrix = Matrix::zeros(rows, columns);
        (0..rows * columns).for_each(|at| matrix.view_mut().set(at / columns, at % columns, 0.5));
        matrix
    };
    let (shape, operations) = (format!("{rows}x{depth}x{columns}"), 2 * rows * depth * columns);
    let (a, b, mut result) = (filled(rows, depth), filled(depth, columns), filled(rows, columns));
    let plain = move || multiply(level, a.view(), b.view(), None, None, result.view_mut());
    let (a, b, mut result) = (filled(rows, depth), filled(columns, depth), filled(rows, columns));
    let mut turned = Turned::new(depth);
    let transposed = move || multiply_transposed(level, a.view(), b.view(), &mut turned, result.view_mut());
    [
        Case::clocked(format!("multiply {shape}"), operations, plain),
        Case::clocked(format!("multiply_transposed {shape}"), operations, transposed),
    ]
}

/// LeNet-5's second convolution, on a vector of samples.
fn convolutions(level: Level) -> [Case; 3] {
    type Pass = fn(&Correlation, &mut [f32], &mut [f32], &mut [f32]);
    let passes: [(&str, Pass); 3] = [
        ("forward", |c, weights, inputs, outputs| c.forward(weights, &[0.0; 16], inputs, outputs)),
        ("input gradient", |c, weights, inputs, outputs| c.add_input_gradient(weights, outputs, inputs)),
        ("weight gradient", |c, weights, inputs, outputs| c.add_weight_gradient(inputs, outputs, weights)),
    ];
    passes.map(|(name, pass)| {
        let lanes = level.lanes();
        let taps = (0..150).map(|tap| (tap / 25 * 196 + tap / 5 % 5 * 14 + tap % 5) * lanes).collect();
        let places = (0..100).map(|place| (place / 10 * 14 + place % 10) * lanes).collect();
        let correlation = Correlation::new(level, 16, 6, taps, places);
        let [mut weights, mut inputs, mut outputs] = [16 * 150, 6 * 196 * lanes, 16 * correlation.plane()].map(halves);
        let operations = 2 * correlation.multiply_adds() * lanes;
        Case::clocked(format!("convolution {name}"), operations, move || {
            pass(&correlation, &mut weights, &mut inputs, &mut outputs);
        })
    })
}

fn elementwise(level: Level) -> [Case; 2] {
    #[inline(always)]
    fn tanh<S: Simd>(s: S, from: &[f32], to: &mut [f32]) {
        for (from, to) in from.chunks_exact(S::LANES).zip(to.chunks_exact_mut(S::LANES)) {
            s.store(to, maths::tanh(s, s.load(from)));
        }
    }
    let (from, mut to) = (halves(4096), halves(4096));
    let image = mnist::load(Split::Test, Some(1)).expect("MNIST is built in");
    let mut selection = Selection::new(image.pixels().len());
    [
        Case::clocked("tanh", from.len(), move || with_simd!(level, |s| tanh(s, &from, &mut to))),
        Case::clocked("select_nonzero", selection.width(), move || {
            selection.select_nonzero(level, std::iter::once(image.pixels()));
        }),
    ]
}

fn halves(length: usize) -> Buffer {
    let mut buffer = Buffer::zeros(length);
    buffer.fill(0.5);
    buffer
}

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

/// A case on each engine that this machine can run. The others are named on standard error.
fn on_each_engine(group: &str, case: impl Fn(&str, Target) -> Result<Case>) -> impl Iterator<Item = Case> {
    let cpu = |engine| Target::Cpu { engine, threads: usable_cores() };
    let cuda = |engine| Target::Cuda { engine, precision: Precision::Fp32, gpu: 0 };
    let engines = [
        ("cpu", cpu(Engine::Tuned)),
        ("cpu-textbook", cpu(Engine::Textbook)),
        ("cuda", cuda(Engine::Tuned)),
        ("cuda-textbook", cuda(Engine::Textbook)),
    ];
    engines.into_iter().filter_map(move |(name, target)| match case(name, target) {
        Ok(case) => Some(case),
        Err(Error::Unavailable(reason)) => {
            eprintln!("{group}/{name} is left out: {reason}");
            None
        }
        Err(error) => panic!("{group}/{name}: {error}"),
    })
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
        let sgd = Sgd { loss: Loss::CrossEntropy, batch, momentum: 0.0, weight_decay: 0.0 };
        let mut trainer =
            nn::trainer(target, &Training { network: self.network.clone(), images: self.images.clone(), sgd })?;
        let (order, rates) = (shuffled(self.images.count(), 1, 0), vec![rate; self.images.count() / batch]);
        let run = move |iterations: u64| {
            trainer.start(&start).expect("the engine starts");
            let epochs = (0..iterations as usize).step_by(rates.len());
            let times = epochs.map(|done| {
                let count = rates.len().min(iterations as usize - done);
                let steps = Steps { order: &order[..count * batch], rates: &rates[..count] };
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
