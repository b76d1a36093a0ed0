//! Back-propagation over the plain layers, in float32 or float64.

use std::ops::Range;
use std::sync::Arc;

use super::layers::{self, Real};
use crate::cpu::ThreadPool;
use crate::data::Images;
use crate::error::Result;
use crate::nn::{Network, Sgd, Steps, VELOCITY_FLOOR};

pub struct Model<T> {
    threads: ThreadPool,
    state: State<T>,
}

struct State<T> {
    network: Network,
    images: Arc<Images>,
    parameters: Vec<T>,
    gradient: Vec<T>,
    velocity: Vec<T>,
    /// The network's input, then each stage's output, for a batch.
    values: Vec<Vec<T>>,
    /// The gradient at each stage's output.
    deltas: Vec<Vec<T>>,
}

impl<T: Real> Model<T> {
    pub fn new(network: &Network, images: &Arc<Images>, batch: usize, threads: usize) -> Result<Self> {
        let zeros = |size| vec![T::zero(); size];
        let outputs = || network.stages().iter().map(|stage| zeros(batch * stage.output.size()));
        let state = State {
            network: network.clone(),
            images: network.normalisation().prepared(images),
            parameters: zeros(network.parameter_count()),
            gradient: zeros(network.parameter_count()),
            velocity: zeros(network.parameter_count()),
            values: std::iter::once(zeros(batch * network.input().size())).chain(outputs()).collect(),
            deltas: outputs().collect(),
        };
        Ok(Self { threads: ThreadPool::new(threads)?, state })
    }

    pub fn start(&mut self, parameters: &[f32]) {
        self.state.parameters = parameters.iter().map(|&value| T::of(value.into())).collect();
        self.state.velocity.fill(T::zero());
    }

    pub fn parameters(&self) -> &[T] {
        &self.state.parameters
    }

    /// Returns the summed loss.
    pub fn train(&mut self, sgd: Sgd, steps: Steps) -> f64 {
        let Self { threads, state } = self;
        threads.install(|| {
            let mut loss = 0.0;
            for (batch, &rate) in steps.order.chunks(sgd.batch).zip(steps.rates) {
                state.forward(threads, batch.len(), |row| batch[row] as usize);
                loss += state.loss(sgd, batch);
                state.backward(threads, batch.len());
                state.update(threads, sgd, T::of(rate.into()));
            }
            loss
        })
    }

    pub fn infer(&mut self, images: Range<usize>, outputs: &mut [T]) {
        let Self { threads, state } = self;
        threads.install(|| state.forward(threads, images.len(), |row| images.start + row));
        outputs.copy_from_slice(&state.values[state.deltas.len()][..outputs.len()]);
    }
}

impl<T: Real> State<T> {
    fn forward(&mut self, threads: &ThreadPool, batch: usize, sample_of: impl Fn(usize) -> usize + Sync) {
        let shape = self.network.input();
        threads.for_rows(&mut self.values[0][..batch * shape.size()], shape.plane(), shape.plane(), |row, inputs| {
            let (sample, channel) = (sample_of(row / shape.channels), row % shape.channels);
            if let Some(values) = self.images.floats() {
                let values = &values[sample * shape.size() + channel * shape.plane()..];
                return inputs.iter_mut().zip(values).for_each(|(input, &value)| *input = T::of(value.into()));
            }
            let (gain, offset) = self.network.normalisation().affine(channel);
            let pixels = &self.images.image(sample)[channel * shape.plane()..];
            for (input, &pixel) in inputs.iter_mut().zip(pixels) {
                *input = T::of(pixel.into()) * T::of(gain) + T::of(offset);
            }
        });
        for (index, stage) in self.network.stages().iter().enumerate() {
            let (before, after) = self.values.split_at_mut(index + 1);
            let outputs = &mut after[0][..batch * stage.output.size()];
            layers::forward(threads, stage, &self.parameters, &before[index], outputs);
        }
    }

    fn loss(&mut self, sgd: Sgd, batch: &[u32]) -> f64 {
        let (classes, last) = (self.network.outputs(), self.deltas.len() - 1);
        let rows = self.values[last + 1].chunks(classes).zip(self.deltas[last].chunks_mut(classes));
        let losses = rows.zip(batch).map(|((outputs, gradient), &sample)| {
            let label = self.images.labels()[sample as usize] as usize;
            let targets = self.images.targets().map(|targets| &targets[sample as usize * classes..]);
            layers::loss(sgd.loss, outputs, (label, targets), T::of(batch.len() as f64), gradient).wide()
        });
        losses.sum()
    }

    fn backward(&mut self, threads: &ThreadPool, batch: usize) {
        let first = self.network.first_trained();
        for (index, stage) in self.network.stages().iter().enumerate().skip(first).rev() {
            let (before, after) = self.deltas.split_at_mut(index);
            let deltas = &mut after[0][..batch * stage.output.size()];
            for (delta, &output) in deltas.iter_mut().zip(&self.values[index + 1]) {
                *delta *= layers::slope(stage.activation, output);
            }
            let inputs = &self.values[index][..batch * stage.input.size()];
            if stage.has_parameters() {
                layers::parameter_gradient(threads, stage, inputs, deltas, &mut self.gradient);
            }
            if index > first {
                let back = &mut before[index - 1][..inputs.len()];
                layers::backward(threads, stage, &self.parameters, inputs, deltas, back);
            }
        }
    }

    fn update(&mut self, threads: &ThreadPool, sgd: Sgd, rate: T) {
        const ROW: usize = 1024;
        let [momentum, decay, floor] = [sgd.momentum, sgd.weight_decay, VELOCITY_FLOOR].map(|x| T::of(x.into()));
        let plain = sgd.is_plain();
        if !plain {
            threads.for_rows(&mut self.velocity, ROW, ROW, |row, velocities| {
                let terms = self.gradient[row * ROW..].iter().zip(&self.parameters[row * ROW..]);
                for (velocity, (&gradient, &weight)) in velocities.iter_mut().zip(terms) {
                    let next = momentum * *velocity + (gradient + decay * weight);
                    *velocity = if next.abs() < floor { T::zero() } else { next };
                }
            });
        }
        let direction = if plain { &self.gradient } else { &self.velocity };
        threads.for_rows(&mut self.parameters, ROW, ROW, |row, weights| {
            for (weight, &change) in weights.iter_mut().zip(&direction[row * ROW..]) {
                *weight -= rate * change;
            }
        });
    }
}
