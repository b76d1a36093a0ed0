//! Each operation's forward pass and gradients, written as their definitions read.

use std::ops::Range;

use num_traits::{Float, NumAssign};

use crate::cpu::ThreadPool;
use crate::nn::{Activation, Loss, Op, Pooling, Stage, Window};

pub trait Real: Float + NumAssign + Send + Sync {
    fn of(value: f64) -> Self;
    fn wide(self) -> f64;
    fn erfc(self) -> Self;
}

impl Real for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }

    fn wide(self) -> f64 {
        self.into()
    }

    fn erfc(self) -> Self {
        libm::erfcf(self)
    }
}

impl Real for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn wide(self) -> f64 {
        self
    }

    fn erfc(self) -> Self {
        libm::erfc(self)
    }
}

pub fn activate<T: Real>(activation: Activation, z: T) -> T {
    match activation {
        Activation::Sigmoid => T::one() / (T::one() + (-z).exp()),
        Activation::Tanh => z.tanh(),
        Activation::Relu if z < T::zero() => T::zero(),
        Activation::Relu | Activation::Identity => z,
    }
}

/// The activation's derivative, from its output `y`.
pub fn slope<T: Real>(activation: Activation, y: T) -> T {
    match activation {
        Activation::Sigmoid => y * (T::one() - y),
        Activation::Tanh => T::one() - y * y,
        Activation::Relu if y <= T::zero() => T::zero(),
        Activation::Relu | Activation::Identity => T::one(),
    }
}

/// Returns one sample's loss and writes its gradient, divided by `batch`.
pub fn loss<T: Real>(
    loss: Loss,
    outputs: &[T],
    (label, targets): (usize, Option<&[f32]>),
    batch: T,
    gradient: &mut [T],
) -> T {
    let target = |class: usize| T::of(targets.map_or((class == label).into(), |targets| targets[class].into()));
    match loss {
        Loss::CrossEntropy => {
            let peak = outputs.iter().fold(T::neg_infinity(), |peak, &y| peak.max(y));
            let total = outputs.iter().fold(T::zero(), |total, &y| total + (y - peak).exp());
            for (class, (g, &y)) in gradient.iter_mut().zip(outputs).enumerate() {
                *g = ((y - peak).exp() / total - target(class)) / batch;
            }
            total.ln() + peak - outputs[label]
        }
        Loss::Mse => {
            let mut squares = T::zero();
            for (class, (g, &y)) in gradient.iter_mut().zip(outputs).enumerate() {
                let error = y - target(class);
                squares += error * error;
                *g = error / batch;
            }
            squares * T::of(0.5)
        }
        Loss::Perceptron => {
            let answer =
                (0..outputs.len()).fold(0, |best, class| if outputs[class] > outputs[best] { class } else { best });
            for (class, g) in gradient.iter_mut().enumerate() {
                *g = (if class == answer { T::one() } else { T::zero() } - target(class)) / batch;
            }
            outputs[answer] - outputs[label]
        }
    }
}

/// The operation and its activation, for a batch.
pub fn forward<T: Real>(threads: &ThreadPool, stage: &Stage, parameters: &[T], inputs: &[T], outputs: &mut [T]) {
    let (weights, biases) = (&parameters[stage.weights.clone()], &parameters[stage.biases.clone()]);
    let (fan_in, plane) = (stage.fan_in(), stage.output.plane());
    threads.for_rows(outputs, plane, plane * fan_in.max(1), |index, output| {
        let (sample, channel) = (index / stage.output.channels, index % stage.output.channels);
        let input = row(inputs, sample, stage.input.size());
        let kernel = row(weights, channel, fan_in);
        for (place, y) in output.iter_mut().enumerate() {
            let z = match stage.op {
                Op::Dense => dot(biases[channel], kernel, input),
                Op::Conv(window) => {
                    let mut sum = biases[channel];
                    for_runs(stage, window, place, |taps, pixels| sum = dot(sum, &kernel[taps], &input[pixels]));
                    sum
                }
                Op::Pool(pooling, window) => {
                    let image = row(input, channel, stage.input.plane());
                    let (pixels, count) = pooled(stage, window, place);
                    match pooling {
                        Pooling::Max => image[largest(image, pixels)],
                        Pooling::Average => pixels.fold(T::zero(), |sum, at| sum + image[at]) / T::of(count as f64),
                    }
                }
                Op::Copy => input[channel * plane + place],
                Op::Pointwise(_) => unreachable!("it has a forward pass of its own"),
            };
            *y = activate(stage.activation, z);
        }
    });
}

/// From the gradient at the operation's output (`deltas`) to the gradient at its input. A pointwise
/// stage's deltas must already be multiplied by its derivatives.
pub fn backward<T: Real>(
    threads: &ThreadPool,
    stage: &Stage,
    parameters: &[T],
    inputs: &[T],
    deltas: &[T],
    back: &mut [T],
) {
    let weights = &parameters[stage.weights.clone()];
    let cost = stage.multiply_adds().max(stage.input.size());
    threads.for_rows(back, stage.input.size(), cost, |sample, back| {
        back.fill(T::zero());
        let input = row(inputs, sample, stage.input.size());
        for (channel, deltas) in row(deltas, sample, stage.output.size()).chunks(stage.output.plane()).enumerate() {
            let kernel = row(weights, channel, stage.fan_in());
            let first = channel * stage.input.plane();
            for (place, &delta) in deltas.iter().enumerate() {
                match stage.op {
                    Op::Dense => add_scaled(back, delta, kernel),
                    Op::Conv(window) => {
                        for_runs(stage, window, place, |taps, pixels| {
                            add_scaled(&mut back[pixels], delta, &kernel[taps])
                        });
                    }
                    Op::Pool(pooling, window) => {
                        let (pixels, count) = pooled(stage, window, place);
                        match pooling {
                            Pooling::Max => back[first + largest(&input[first..], pixels)] += delta,
                            Pooling::Average => pixels.for_each(|at| back[first + at] += delta / T::of(count as f64)),
                        }
                    }
                    Op::Copy | Op::Pointwise(_) => back[first + place] = delta,
                }
            }
        }
    });
}

/// Writes the stage's part of `gradient`, summed over the batch.
pub fn parameter_gradient<T: Real>(
    threads: &ThreadPool,
    stage: &Stage,
    inputs: &[T],
    deltas: &[T],
    gradient: &mut [T],
) {
    let (plane, batch) = (stage.output.plane(), deltas.len() / stage.output.size());
    let deltas_of = |sample, channel| row(deltas, sample * stage.output.channels + channel, plane);
    let cost = batch * plane * stage.fan_in();
    threads.for_rows(&mut gradient[stage.weights.clone()], stage.fan_in(), cost, |channel, kernel| {
        kernel.fill(T::zero());
        for (sample, input) in inputs.chunks(stage.input.size()).enumerate() {
            for (place, &delta) in deltas_of(sample, channel).iter().enumerate() {
                if let Op::Conv(window) = stage.op {
                    for_runs(stage, window, place, |taps, pixels| add_scaled(&mut kernel[taps], delta, &input[pixels]));
                } else {
                    add_scaled(kernel, delta, input);
                }
            }
        }
    });
    threads.for_rows(&mut gradient[stage.biases.clone()], 1, batch * plane, |channel, bias| {
        bias[0] = (0..batch).flat_map(|sample| deltas_of(sample, channel)).fold(T::zero(), |sum, &delta| sum + delta);
    });
}

fn row<T>(values: &[T], index: usize, width: usize) -> &[T] {
    &values[index * width..][..width]
}

fn dot<T: Real>(start: T, a: &[T], b: &[T]) -> T {
    a.iter().zip(b).fold(start, |sum, (&a, &b)| sum + a * b)
}

fn add_scaled<T: Real>(sums: &mut [T], factor: T, values: &[T]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// The window's taps along one side that fall inside the input, and the pixel under the first.
fn overlap(window: Window, place: usize, side: usize) -> (Range<usize>, usize) {
    let start = place * window.stride;
    let end = (side + window.padding).saturating_sub(start).min(window.kernel);
    (window.padding.saturating_sub(start).min(end)..end, start.saturating_sub(window.padding).min(side))
}

/// Visits each row of a filter at an output's place, as a run of weights and a run of input pixels.
fn for_runs(stage: &Stage, window: Window, place: usize, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
    let (rows, top) = overlap(window, place / stage.output.width, stage.input.height);
    let (columns, left) = overlap(window, place % stage.output.width, stage.input.width);
    for channel in 0..stage.input.channels {
        for (down, tap_row) in rows.clone().enumerate() {
            let tap = (channel * window.kernel + tap_row) * window.kernel + columns.start;
            let pixel = (channel * stage.input.height + top + down) * stage.input.width + left;
            visit(tap..tap + columns.len(), pixel..pixel + columns.len());
        }
    }
}

/// The pixels of one channel that an output pools, and their count.
fn pooled(stage: &Stage, window: Window, place: usize) -> (impl Iterator<Item = usize>, usize) {
    let width = stage.input.width;
    let (rows, top) = overlap(window, place / stage.output.width, stage.input.height);
    let (columns, left) = overlap(window, place % stage.output.width, width);
    let (rows, columns) = (rows.len(), columns.len());
    ((top..top + rows).flat_map(move |y| y * width + left..y * width + left + columns), rows * columns)
}

fn largest<T: Real>(image: &[T], pixels: impl Iterator<Item = usize>) -> usize {
    pixels.reduce(|best, at| if image[at] > image[best] { at } else { best }).unwrap_or(0)
}
