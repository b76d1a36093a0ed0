//! Back-propagation over the plain layers, in float32 or float64.

use std::ops::Range;
use std::sync::Arc;

use super::layers::{self, Real};
use super::pointwise;
use crate::cpu::ThreadPool;
use crate::data::Images;
use crate::error::Result;
use crate::nn::dropout::Mask;
use crate::nn::{Adam, Network, SQUARES_FLOOR, Sgd, Stage, Steps, VELOCITY_FLOOR};

/// The parameters that a thread updates at a time.
const ROW: usize = 1024;

pub struct Model<T> {
    threads: ThreadPool,
    state: State<T>,
}

struct State<T> {
    network: Network,
    images: Arc<Images>,
    parameters: Vec<T>,
    gradient: Vec<T>,
    /// Or Adam's first moment.
    velocity: Vec<T>,
    /// Adam's second moment, and the steps that it has taken.
    squares: Vec<T>,
    taken: u64,
    /// The network's input, then each stage's output, for a batch.
    values: Vec<Vec<T>>,
    /// The gradient at each stage's output.
    deltas: Vec<Vec<T>>,
    /// Each pointwise stage's derivatives.
    slopes: Vec<Vec<T>>,
}

impl<T: Real> Model<T> {
    pub fn new(network: &Network, images: &Arc<Images>, batch: usize, threads: usize) -> Result<Self> {
        let zeros = |size| vec![T::zero(); size];
        let outputs = || network.stages().iter().map(|stage| zeros(batch * stage.output.size()));
        let slopes = |stage: &Stage| zeros(stage.pointwise().map_or(0, |_| batch * stage.output.size()));
        let state = State {
            network: network.clone(),
            images: network.normalisation().prepared(images),
            parameters: zeros(network.parameter_count()),
            gradient: zeros(network.parameter_count()),
            velocity: zeros(network.parameter_count()),
            squares: Vec::new(),
            taken: 0,
            values: std::iter::once(zeros(batch * network.input().size())).chain(outputs()).collect(),
            deltas: outputs().collect(),
            slopes: network.stages().iter().map(slopes).collect(),
        };
        Ok(Self { threads: ThreadPool::new(threads)?, state })
    }

    pub fn start(&mut self, parameters: &[f32]) {
        self.state.parameters = parameters.iter().map(|&value| T::of(value.into())).collect();
        self.state.velocity.fill(T::zero());
        self.state.squares.clear();
        self.state.taken = 0;
    }

    pub fn parameters(&self) -> &[T] {
        &self.state.parameters
    }

    pub fn velocity(&self) -> &[T] {
        &self.state.velocity
    }

    /// Returns the summed loss.
    pub fn train(&mut self, sgd: Sgd, steps: Steps) -> f64 {
        let Self { threads, state } = self;
        threads.install(|| {
            let mut loss = 0.0;
            for (batch, &rate) in steps.order.chunks(sgd.batch).zip(steps.rates) {
                state.forward(threads, batch.len(), |row| batch[row] as usize, Some(steps.mask_seed));
                loss += state.loss(sgd, batch);
                state.backward(threads, batch.len());
                match sgd.adam {
                    Some(adam) => state.update_by_adam(threads, sgd, adam, T::of(rate.into())),
                    None => state.update(threads, sgd, T::of(rate.into())),
                }
            }
            loss
        })
    }

    pub fn infer(&mut self, images: Range<usize>, outputs: &mut [T]) {
        let Self { threads, state } = self;
        threads.install(|| state.forward(threads, images.len(), |row| images.start + row, None));
        outputs.copy_from_slice(&state.values[state.deltas.len()][..outputs.len()]);
    }
}

impl<T: Real> State<T> {
    /// With no `mask_seed`, dropout does nothing.
    fn forward(
        &mut self,
        threads: &ThreadPool,
        batch: usize,
        sample_of: impl Fn(usize) -> usize + Sync,
        mask_seed: Option<u32>,
    ) {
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
            if let Some(op) = stage.pointwise() {
                let mask = |row| Some(Mask::new(mask_seed?, sample_of(row) as u32, stage.number));
                let masks = Vec::from_iter((0..batch).map_while(mask));
                pointwise::forward(threads, (stage, op), &masks, &before[index], outputs, &mut self.slopes[index]);
            } else {
                layers::forward(threads, stage, &self.parameters, &before[index], outputs);
            }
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
            deltas.iter_mut().zip(&self.slopes[index]).for_each(|(delta, &slope)| *delta *= slope);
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

    fn update_by_adam(&mut self, threads: &ThreadPool, sgd: Sgd, adam: Adam, rate: T) {
        let [joined_decay, own_decay] = sgd.decays().map(|decay| T::of(decay.into()));
        let [floor, squares_floor] = [VELOCITY_FLOOR, SQUARES_FLOOR].map(|floor| T::of(floor.into()));
        let ([first_share, second_share], beta) = (adam.betas.map(|beta| T::of(1.0 - beta)), T::of(adam.betas[1]));
        let ([first_correction, second_correction], epsilon) =
            (adam.corrections(self.taken).map(T::of), T::of(adam.epsilon));
        let gradients = |row: usize| {
            let terms = self.gradient[row * ROW..].iter().zip(&self.parameters[row * ROW..]);
            terms.map(move |(&gradient, &weight)| gradient + joined_decay * weight)
        };
        threads.for_rows(&mut self.velocity, ROW, ROW, |row, means| {
            for (mean, gradient) in means.iter_mut().zip(gradients(row)) {
                let next = *mean + first_share * (gradient - *mean);
                *mean = if next.abs() < floor { T::zero() } else { next };
            }
        });
        self.squares.resize(self.velocity.len(), T::zero());
        threads.for_rows(&mut self.squares, ROW, ROW, |row, squares| {
            for (square, gradient) in squares.iter_mut().zip(gradients(row)) {
                let next = beta * *square + second_share * gradient * gradient;
                *square = if next < squares_floor { squares_floor } else { next };
            }
        });
        threads.for_rows(&mut self.parameters, ROW, ROW, |row, weights| {
            let moments = self.velocity[row * ROW..].iter().zip(&self.squares[row * ROW..]);
            for (weight, (&mean, &square)) in weights.iter_mut().zip(moments) {
                let direction = mean * first_correction / (square.sqrt() * second_correction + epsilon);
                *weight -= rate * (direction + own_decay * *weight);
            }
        });
        self.taken += 1;
    }
}
