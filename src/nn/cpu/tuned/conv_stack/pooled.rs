//! A convolution, its activation and a 2×2 pool as one step, for groups that are one vector wide.
//!
//! The convolution goes window by window, and a few windows are pooled while they are still in the nearest
//! cache. Going back, their deltas take the place of their values. Apart, the three would each walk the
//! largest planes of the network.

use std::ops::Range;

use super::super::cost;
use super::super::elementwise::{activate_with, sloped, with_activation};
use super::cycles::product;
use super::layout::{Layout, corner};
use super::maximum::{largest, route_to_largest, which_largest};
use super::winograd::Winograd;
use crate::cpu::{Correlation, Level, Simd, with_simd};
use crate::data::Shape;
use crate::nn::{Activation, Op, Pooling, Stage};

/// The outputs of the convolution in a window.
const AREA: usize = 4;

/// The vectors, over all filters, that go forward at a time.
const FORWARD_VECTORS: usize = 256;

/// The places that go back at a time. Each weight's gradient costs a sum across lanes for every such part.
const BACKWARD_PLACES: usize = 128;

pub struct Pooled {
    level: Level,
    pub correlation: Correlation,
    /// A cheaper way to the correlation's outputs and gradients.
    pub winograd: Option<Box<Winograd>>,
    pub weights: Range<usize>,
    pub biases: Range<usize>,
    /// The convolution's. The pool's follows the step.
    activation: Activation,
    pooling: Pooling,
    /// Where each window's vector lies in a channel of the outputs, and the floats in such a channel.
    targets: Vec<usize>,
    plane: usize,
}

/// What a forward pass leaves for the backward pass.
pub enum Keep<'a> {
    Nothing,
    /// The convolution's activated outputs, in the scratch space.
    Values,
    /// The argmax of each window, laid out as the pool's outputs are.
    ArgmaxBackward(&'a mut [f32]),
}

impl Pooled {
    /// Joins the two stages, if they are of the right kinds and the pool's windows are whole.
    /// `is_smooth` says that these and all later stages bear Winograd's rounding, which keeps no zero or tie exact.
    pub fn new(
        level: Level,
        (conv, input): (&Stage, &Layout),
        (pool, output): (&Stage, &Layout),
        is_smooth: bool,
    ) -> Option<Self> {
        let Op::Conv(window) = conv.op else { return None };
        let (pooling, to, lanes) = (pool.pooling_of_whole_squares()?, pool.output, level.lanes());
        if pooling == Pooling::Max && conv.activation != Activation::Identity {
            return None;
        }
        let place = |place: usize| {
            let (pixel, down, across) = (place / AREA, place / 2 % 2, place % 2);
            corner(conv, window, pixel / to.width * 2 + down, pixel % to.width * 2 + across) * lanes
        };
        let correlation = input.correlation(level, conv, window, lanes, (0..AREA * to.plane()).map(place).collect());
        let pooled = Shape::new(to.channels, 2 * to.height, 2 * to.width);
        let winograd = Winograd::new(level, (conv, window, input), pooled, correlation.plane())
            .filter(|winograd| is_smooth && winograd.cycles(false).0 < product(&correlation))
            .map(Box::new);
        // Winograd's windows go column by column.
        let pixel = |at: usize| if winograd.is_some() { at % to.height * to.width + at / to.height } else { at };
        let targets = (0..to.plane()).map(|at| output.cells[pixel(at)] * lanes).collect();
        Some(Self {
            level,
            correlation,
            winograd,
            weights: conv.weights.clone(),
            biases: conv.biases.clone(),
            activation: conv.activation,
            pooling,
            targets,
            plane: output.plane,
        })
    }

    /// The floats that the passes need: for the convolution's outputs, then for Winograd's points.
    pub fn scratch(&self) -> usize {
        self.values() + self.winograd.as_deref().map_or(0, Winograd::floats)
    }

    fn values(&self) -> usize {
        self.biases.len() * self.correlation.plane()
    }

    /// The cost of so many passes through the activation and the pool, if a line of the scratch space costs `line`.
    pub fn pool_cycles(&self, passes: usize, line: f64) -> f64 {
        let each = cost::activation(self.activation) + passes as f64 * line;
        (self.biases.len() * AREA * self.targets.len()) as f64 * each
    }

    pub fn forward(
        &self,
        parameters: &[f32],
        inputs: &[f32],
        scratch: &mut [f32],
        outputs: &mut [f32],
        mut keep: Keep,
    ) {
        let (weights, biases) = (&parameters[self.weights.clone()], &parameters[self.biases.clone()]);
        let step = if matches!(keep, Keep::Values) { self.level.lanes() } else { 0 };
        if let Some(winograd) = &self.winograd {
            let (scratch, points) = scratch.split_at_mut(self.values());
            let mut points = winograd.scratch(points);
            winograd.take_weights(weights, &mut points);
            for band in winograd.bands() {
                let places = winograd.places(&band);
                let scratch = &mut scratch[places.start * step..];
                winograd.forward(&band, biases, inputs, scratch, &mut points);
                let targets = &self.targets[places.start / AREA..places.end / AREA];
                with_simd!(self.level, |s| self.pool(s, targets, scratch, outputs));
            }
            return;
        }
        for (first, part) in self.correlation.parts(FORWARD_VECTORS / biases.len(), AREA) {
            let scratch = &mut scratch[first * step..];
            part.forward(weights, biases, inputs, scratch);
            let targets = &self.targets[first / AREA..][..part.places() / AREA];
            with_simd!(self.level, |s| self.pool(s, targets, scratch, outputs));
            if let Keep::ArgmaxBackward(argmax) = &mut keep {
                with_simd!(self.level, |s| self.note_argmax(s, targets, scratch, argmax));
            }
        }
    }

    /// Adds to `gradient` and to `back`, the gradient at the inputs, from `deltas`, that at the outputs.
    pub fn backward(
        &self,
        parameters: &[f32],
        inputs: &[f32],
        scratch: &mut [f32],
        deltas: &[f32],
        gradient: &mut [f32],
        mut back: Option<&mut [f32]>,
    ) {
        let lanes = self.level.lanes();
        if let Some(winograd) = &self.winograd {
            let (scratch, points) = scratch.split_at_mut(self.values());
            let mut points = winograd.scratch(points);
            for band in winograd.bands() {
                let places = winograd.places(&band);
                let (scratch, targets) =
                    (&mut scratch[places.start * lanes..], &self.targets[places.start / AREA..places.end / AREA]);
                with_simd!(self.level, |s| self.unpool(
                    s,
                    targets,
                    deltas,
                    scratch,
                    &mut gradient[self.biases.clone()]
                ));
                winograd.backward(&band, inputs, scratch, back.as_deref_mut(), &mut points);
            }
            return winograd.add_gradient(&mut gradient[self.weights.clone()], &mut points);
        }
        for (first, part) in self.correlation.parts(BACKWARD_PLACES, AREA) {
            let (scratch, targets) =
                (&mut scratch[first * lanes..], &self.targets[first / AREA..][..part.places() / AREA]);
            with_simd!(self.level, |s| self.unpool(s, targets, deltas, scratch, &mut gradient[self.biases.clone()]));
            part.add_weight_gradient(inputs, scratch, &mut gradient[self.weights.clone()]);
            if let Some(back) = &mut back {
                part.add_input_gradient(&parameters[self.weights.clone()], scratch, back);
            }
        }
    }

    #[inline(always)]
    fn pool<S: Simd>(&self, s: S, targets: &[usize], scratch: &mut [f32], outputs: &mut [f32]) {
        for (values, outputs) in scratch.chunks_mut(self.correlation.plane()).zip(outputs.chunks_exact_mut(self.plane))
        {
            let values = &mut values[..targets.len() * AREA * S::LANES];
            activate_with(s, self.activation, values);
            for (window, &target) in values.chunks_exact(AREA * S::LANES).zip(targets) {
                let [a, b, c, d] = load(s, window);
                let pooled = match self.pooling {
                    Pooling::Average => s.mul(s.add(s.add(a, b), s.add(c, d)), s.splat(0.25)),
                    Pooling::Max => largest(s, [a, b, c, d]),
                };
                s.store(&mut outputs[target..], pooled);
            }
        }
    }

    #[inline(always)]
    fn note_argmax<S: Simd>(&self, s: S, targets: &[usize], scratch: &[f32], argmax: &mut [f32]) {
        for (values, argmax) in scratch.chunks(self.correlation.plane()).zip(argmax.chunks_exact_mut(self.plane)) {
            for (window, &target) in values.chunks_exact(AREA * S::LANES).zip(targets) {
                s.store(&mut argmax[target..], which_largest(s, load(s, window)));
            }
        }
    }

    /// Replaces the values in `scratch` with their deltas, and adds each filter's to its entry of `totals`.
    #[inline(always)]
    fn unpool<S: Simd>(&self, s: S, targets: &[usize], deltas: &[f32], scratch: &mut [f32], totals: &mut [f32]) {
        let channels = scratch.chunks_mut(self.correlation.plane()).zip(deltas.chunks_exact(self.plane));
        for ((values, deltas), total) in channels.zip(totals) {
            let (windows, mut sum) = (values.chunks_exact_mut(AREA * S::LANES).zip(targets), s.splat(0.0));
            match self.pooling {
                Pooling::Average => with_activation!(self.activation, |A| for (window, &target) in windows {
                    let ([a, b, c, d], e) = (load(s, window), s.mul(s.load(&deltas[target..]), s.splat(0.25)));
                    let [a, b, c, d] = [sloped(s, A, a, e), sloped(s, A, b, e), sloped(s, A, c, e), sloped(s, A, d, e)];
                    store(s, window, [a, b, c, d]);
                    sum = s.add(sum, s.add(s.add(a, b), s.add(c, d)));
                }),
                Pooling::Max => {
                    for (window, &target) in windows {
                        let (values, delta) = (load(s, window), s.load(&deltas[target..]));
                        store(s, window, route_to_largest(s, values, delta));
                        sum = s.add(sum, delta);
                    }
                }
            }
            *total += s.totals([sum; 4])[0];
        }
    }
}

#[inline(always)]
fn load<S: Simd>(s: S, window: &[f32]) -> [S::Vector; AREA] {
    [s.load(window), s.load(&window[S::LANES..]), s.load(&window[2 * S::LANES..]), s.load(&window[3 * S::LANES..])]
}

#[inline(always)]
fn store<S: Simd>(s: S, window: &mut [f32], vectors: [S::Vector; AREA]) {
    for (lanes, vector) in window.chunks_exact_mut(S::LANES).zip(vectors) {
        s.store(lanes, vector);
    }
}
