//! Shares the conv stack by filters, for batches with too few samples to go round.
//!
//! The batch is one group. A thread keeps some filters of each convolution, and takes their channels
//! through the pools that follow. Threads exchange channels going forward, and partial sums going back.

use std::ops::Range;
use std::sync::Arc;

use super::super::conv_stack::{ConvStack, GROUPS, Segment, describe, segments};
use super::super::cost::{REMOTE_LINE, WAIT, lines};
use super::builder::{Trainable, strip};
use super::head::DenseHead;
use super::tiled::{NAME, Tiled};
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, Region, share};
use crate::nn::{Feature, Stage};

/// Not dropout: a slice does not know where its channels lie among the sample's.
const SUPPORTS: &[Feature] =
    &[Feature::FloatInputs, Feature::Targets, Feature::Adam, Feature::LeakyRelu, Feature::Gelu];

pub fn fits(problem: &Problem) -> bool {
    problem.training.needs().are_among(SUPPORTS)
        && problem.conv_stack.iter().any(Stage::has_parameters)
        && GROUPS.iter().any(|&group| group >= problem.batch)
}

pub struct Filters<'a> {
    threads: usize,
    head: Tiled<'a>,
    segments: Vec<Segment<'a>>,
}

/// One thread's part of a segment.
struct Slice {
    thread: usize,
    slot: usize,
    parameters: Trainable,
    /// Its share of the lines of the next segment's inputs or, in the last segment, of the features.
    outputs: Range<usize>,
}

impl<'a> Filters<'a> {
    pub fn new(problem: &'a Problem, threads: usize, head_threads: usize) -> Self {
        let head = Tiled { problem, threads: head_threads, wave: problem.batch };
        Self { threads, head, segments: segments(&problem.conv_stack) }
    }

    /// Each owner's filters. There are no more owners than the widest slice calls for.
    fn filters(&self, segment: &Segment) -> Vec<Range<usize>> {
        let filters = segment.conv.output.channels;
        let owners = filters.div_ceil(filters.div_ceil(self.threads));
        (0..owners).map(|thread| share(filters, 1, owners, thread)).collect()
    }

    fn conv_stack(&self, segment: &Segment, filters: &Range<usize>) -> ConvStack {
        let Problem { level, aim, .. } = *self.head.problem;
        ConvStack::slice(level, segment, filters.len(), self.head.wave.next_power_of_two(), aim)
    }

    pub fn cycles(&self) -> f64 {
        let segment_cycles = |segment: &Segment| {
            let filters = self.filters(segment);
            let conv_stack = self.conv_stack(segment, &filters[0]);
            // Inputs are read, partial sums written, and as many read back.
            let inputs = if segment.follows_another { 3.0 * lines(1, conv_stack.input_floats()) } else { 0.0 };
            let features = if segment.later.is_empty() {
                lines(self.head.wave, filters.len() * conv_stack.features())
            } else {
                0.0
            };
            conv_stack.cycles(true) + 2.0 * WAIT + (inputs + 2.0 * features) * REMOTE_LINE
        };
        self.segments.iter().map(segment_cycles).sum::<f64>() + WAIT + self.head.cycles()
    }

    pub fn plan(&self) -> Plan {
        let (mut plan, rows) = (Plan::of_one_round(), 0..self.head.wave);
        let widest = self.segments.iter().map(|segment| self.conv_stack(segment, &self.filters(segment)[0]));
        plan.kernels.push(describe(&widest.collect::<Vec<_>>(), ", sliced by filter"));
        let head = DenseHead::add_to(&mut plan, self.head, NAME);
        let (mut inputs, mut features, mut sliced) = (None, Vec::new(), Vec::new());
        for segment in &self.segments {
            let (slices, outputs) = self.forward(&mut plan, segment, inputs.as_ref(), &mut features);
            sliced.push((slices, std::mem::replace(&mut inputs, outputs)));
        }
        plan.task(0, &rows, Work::Join, features, vec![head.inputs().clone()]);
        head.pass(&mut plan, 0, &rows);
        let mut partials: Option<Region> = None;
        for (slices, inputs) in sliced.iter().rev() {
            let back = inputs.as_ref().map(|inputs| plan.matrix(inputs.rows.len(), slices.len() * LINE));
            for Slice { thread, slot, parameters, outputs } in slices {
                let deltas =
                    partials.as_ref().map_or(head.input_deltas().clone(), |partials| partials.at_rows(outputs));
                let gradient = plan.matrix(parameters.values.rows.len(), LINE);
                let writes =
                    std::iter::once(gradient.clone()).chain(back.iter().map(|back| back.at_columns(&strip(*thread))));
                let work = Work::ConvStackBackward { slot: *slot, overwrite: true, first_feature: outputs.start };
                plan.task(*thread, &rows, work, vec![parameters.values.clone(), deltas], writes.collect());
                let writes = parameters.block(&gradient.rows, &strip(0));
                plan.task(*thread, &rows, Work::FrontUpdate, vec![gradient], writes);
            }
            partials = back;
        }
        head.update(&mut plan);
        plan
    }

    /// Returns the slices and the next segment's inputs. The last segment adds to `features` instead.
    fn forward(
        &self,
        plan: &mut Plan,
        segment: &Segment,
        inputs: Option<&Region>,
        features: &mut Vec<Region>,
    ) -> (Vec<Slice>, Option<Region>) {
        let (rows, channels) = (0..self.head.wave, segment.conv.output.channels);
        let (mut slices, mut next_inputs) = (Vec::new(), None);
        for (thread, filters) in self.filters(segment).into_iter().enumerate() {
            let conv_stack = self.conv_stack(segment, &filters);
            let each = if segment.later.is_empty() {
                conv_stack.features() / filters.len()
            } else {
                conv_stack.output_plane() / LINE
            };
            let outputs = filters.start * each..filters.end * each;
            let written = match segment.later.first() {
                Some(_) => next_inputs.get_or_insert_with(|| plan.matrix(channels * each + 1, LINE)).at_rows(&outputs),
                None => plan.matrix(rows.len(), outputs.len()),
            };
            features.extend(segment.later.is_empty().then(|| written.clone()));
            let places = segment.parameters(&filters);
            let parameters =
                plan.flat(self.head.problem, conv_stack.parameter_order().into_iter().map(|at| places[at]).collect());
            let slot = plan.give_conv_stack(thread, Arc::new(conv_stack));
            let reads = std::iter::once(&parameters.values).chain(inputs).cloned().collect();
            plan.task(thread, &rows, Work::ConvStackForward { slot }, reads, vec![written]);
            slices.push(Slice { thread, slot, parameters, outputs });
        }
        (slices, next_inputs)
    }
}
