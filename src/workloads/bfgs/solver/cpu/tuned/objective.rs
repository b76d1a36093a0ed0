//! Loss and gradient. Each thread keeps its share of the rows, and takes a block at a time through the network and
//! back.

use std::ops::Range;
use std::rc::Rc;

use super::kernels::{self, BLOCK, GRAIN, Line, STRIDE, UNITS};
use super::{slices, threads_for};
use crate::cpu::{Buffer, Level, Simd64, SpinPool, prefetch, share, with_simd};
use crate::nn::{Network, Op, Stage};
use crate::workloads::bfgs::solver::cpu::{Objective, add_scaled};
use crate::workloads::bfgs::solver::engine::{Problem, Samples};

/// Weights times rows: a few microseconds, which is what another thread costs.
const LEAST_WORK: usize = 16_384;
/// Values of the threads' gradients that are worth a thread to add up.
const LEAST_SUMMED: usize = 1024;
/// The weights come from another core's cache. Beyond this many, the hardware has noticed the stream.
const PREFETCHED: usize = 1024;

pub struct Blocked {
    network: Network,
    rows: usize,
    level: Level,
    pool: Rc<SpinPool>,
    workers: Vec<Worker>,
}

struct Worker {
    rows: Range<usize>,
    /// For each block, the lines of its inputs and then of its targets.
    data: Lines,
    layers: Vec<Layer>,
    deltas: [Lines; 2],
    gradient: Vec<f64>,
    sums: [f64; 2],
}

/// A stage's values, and its weights and their gradient as the kernels want them.
struct Layer {
    outputs: Lines,
    forward: Vec<[f64; UNITS]>,
    backward: Vec<[f64; UNITS]>,
    weight_gradient: Vec<[f64; UNITS]>,
    bias_gradient: Vec<[f64; UNITS]>,
}

struct Lines(Buffer);

fn padded(units: usize) -> usize {
    units.next_multiple_of(UNITS)
}

impl Lines {
    fn new(count: usize) -> Self {
        Self(Buffer::zeros(2 * STRIDE * count))
    }

    #[inline(always)]
    fn get(&self) -> &[Line] {
        bytemuck::cast_slice(&self.0).as_chunks().0
    }

    #[inline(always)]
    fn get_mut(&mut self) -> &mut [Line] {
        bytemuck::cast_slice_mut(&mut self.0).as_chunks_mut().0
    }
}

impl Blocked {
    pub fn new(problem: &Problem, level: Level, pool: Rc<SpinPool>) -> Self {
        let Problem { network, rows, .. } = problem.clone();
        let threads = threads_for(&pool, rows * problem.weights(), LEAST_WORK).min(rows.div_ceil(GRAIN));
        let workers = (0..threads).map(|thread| Worker::new(&network, share(rows, GRAIN, threads, thread))).collect();
        Self { network, rows, level, pool, workers }
    }

    pub fn threads(&self) -> usize {
        self.workers.len()
    }
}

impl Objective for Blocked {
    fn load(&mut self, samples: &Samples) {
        let (inputs, outputs) = (self.network.input().size(), self.network.outputs());
        self.pool.run(&mut self.workers, |_, worker| {
            for (at, row) in worker.rows.clone().enumerate() {
                let lines = &mut worker.data.get_mut()[at / BLOCK * (padded(inputs) + outputs)..];
                for (first, values, width) in
                    [(0, &samples.inputs, inputs), (padded(inputs), &samples.targets, outputs)]
                {
                    let values = &values[row * width..][..width];
                    lines[first..].iter_mut().zip(values).for_each(|(line, &value)| line[at % BLOCK] = value);
                }
            }
        });
    }

    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64]) -> [f64; 2] {
        let Self { network, level, pool, workers, rows } = self;
        let (level, each) = (*level, 1.0 / *rows as f64);
        pool.run(workers, |_, worker| with_simd!(level, |s| worker.evaluate(s, network, point)));

        let threads = threads_for(pool, gradient.len() * (workers.len() - 1), LEAST_SUMMED).min(workers.len());
        pool.run(&mut slices(gradient, threads), |_, (first, sum)| {
            sum.fill(0.0);
            with_simd!(level, |_simd| {
                for worker in workers.iter() {
                    add_scaled(sum, each, &worker.gradient[*first..]);
                }
            });
        });
        let [squares, sizes] = [0, 1].map(|kind| workers.iter().map(|worker| worker.sums[kind]).sum::<f64>());
        [each * squares / 2.0, each * sizes]
    }
}

impl Worker {
    fn new(network: &Network, rows: Range<usize>) -> Self {
        let widest =
            network.stages().iter().map(|stage| stage.input.size().max(stage.output.size())).max().unwrap_or(0);
        Self {
            data: Lines::new(rows.len().div_ceil(BLOCK) * (padded(network.input().size()) + network.outputs())),
            rows,
            layers: network.stages().iter().map(Layer::new).collect(),
            deltas: [(); 2].map(|()| Lines::new(padded(widest))),
            gradient: vec![0.0; network.parameter_count()],
            sums: [0.0; 2],
        }
    }

    #[inline(always)]
    fn evaluate<S: Simd64>(&mut self, s: S, network: &Network, point: &[f64]) {
        let (stages, layers, [above, below]) = (network.stages(), &mut self.layers, &mut self.deltas);
        let (mut above, mut below, mut sums) = (above.get_mut(), below.get_mut(), [0.0; 2]);
        prefetch(&point[..point.len().min(PREFETCHED)]);
        layers.iter_mut().zip(stages).for_each(|(layer, stage)| layer.pack(stage, point));

        let input_lines = padded(network.input().size());
        for (block, lines) in self.data.get().chunks_exact(input_lines + network.outputs()).enumerate() {
            let real = BLOCK.min(self.rows.len() - block * BLOCK);
            let (samples, (inputs, targets)) = (real.next_multiple_of(GRAIN), lines.split_at(input_lines));
            let mut values = inputs;
            for (layer, stage) in layers.iter_mut().zip(stages) {
                let (outputs, read) = (layer.outputs.get_mut(), &values[..stage.input.size()]);
                match stage.op {
                    Op::Dense => kernels::multiply(s, &layer.forward, read, outputs, samples),
                    _ => outputs.copy_from_slice(values),
                }
                kernels::activate(s, stage.activation, &mut outputs[..stage.output.size()], samples);
                values = outputs;
            }
            let [squares, sizes] = kernels::compare(s, values, targets, above, real);
            sums = [sums[0] + squares, sums[1] + sizes];

            for (at, stage) in stages.iter().enumerate().skip(network.first_trained()).rev() {
                let (earlier, [layer, ..]) = layers.split_at_mut(at) else { unreachable!() };
                let units = stage.output.size();
                kernels::carry_back(s, stage.activation, layer.outputs.get(), &mut above[..units], samples);
                if stage.op == Op::Dense {
                    let (deltas, values) =
                        (&above[..padded(units)], earlier.last().map_or(inputs, |layer| layer.outputs.get()));
                    kernels::add_weight_gradient(s, deltas, values, &mut layer.weight_gradient, samples);
                    kernels::add_bias_gradient(s, deltas, &mut layer.bias_gradient, samples);
                    kernels::multiply(s, &layer.backward, &above[..units], below, samples);
                    (above, below) = (below, above);
                }
            }
        }
        self.sums = sums;
        layers.iter_mut().zip(stages).for_each(|(layer, stage)| layer.take_gradient(stage, &mut self.gradient));
    }
}

impl Layer {
    fn new(stage: &Stage) -> Self {
        let (inputs, units) = (stage.input.size(), stage.output.size());
        let tiles = |count: usize, depth: usize| {
            vec![[0.0; UNITS]; if stage.op == Op::Dense { count.div_ceil(UNITS) * depth } else { 0 }]
        };
        Self {
            outputs: Lines::new(padded(units)),
            forward: tiles(units, 1 + inputs),
            // Nothing before the first weights needs a gradient.
            backward: tiles(if stage.weights.start == 0 { 0 } else { inputs }, 1 + units),
            weight_gradient: tiles(inputs, padded(units)),
            bias_gradient: tiles(units, 1),
        }
    }

    fn pack(&mut self, stage: &Stage, point: &[f64]) {
        let (inputs, units) = (stage.input.size(), stage.output.size());
        let rows = point[stage.weights.clone()].chunks_exact(inputs).zip(&point[stage.biases.clone()]);
        for (unit, (weights, &bias)) in rows.enumerate() {
            let panel = &mut self.forward[unit / UNITS * (1 + inputs)..];
            panel[0][unit % UNITS] = bias;
            panel[1..].iter_mut().zip(weights).for_each(|(tile, &weight)| tile[unit % UNITS] = weight);
            for (panel, weights) in self.backward.chunks_exact_mut(1 + units).zip(weights.chunks(UNITS)) {
                match weights.first_chunk() {
                    Some(&whole) => panel[1 + unit] = whole,
                    None => panel[1 + unit][..weights.len()].copy_from_slice(weights),
                }
            }
        }
    }

    /// Leaves the sums at zero for the next evaluation.
    fn take_gradient(&mut self, stage: &Stage, gradient: &mut [f64]) {
        let inputs = stage.input.size();
        let rows = self.weight_gradient.as_flattened().chunks_exact(padded(inputs));
        for (row, sums) in gradient[stage.weights.clone()].chunks_exact_mut(inputs).zip(rows) {
            row.copy_from_slice(&sums[..inputs]);
        }
        gradient[stage.biases.clone()].copy_from_slice(&self.bias_gradient.as_flattened()[..stage.biases.len()]);
        self.weight_gradient.fill([0.0; UNITS]);
        self.bias_gradient.fill([0.0; UNITS]);
    }
}
