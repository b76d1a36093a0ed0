//! Shares the front by filters, for batches with too few samples to go round.
//!
//! The batch is one group. A thread keeps some filters of each convolution, and takes their channels
//! through the pools that follow. Threads exchange channels going forward, and partial sums going back.

use std::ops::Range;
use std::sync::Arc;

use super::super::cost::{FAR_LINE, WAIT, lines};
use super::super::front::{Front, GROUPS, Segment, describe, segments};
use super::builder::{Trainable, strip};
use super::tail::Tail;
use super::tiled::{NAME, Tiled};
use super::{Plan, Problem, Work};
use crate::cpu::{LINE, Region, share};
use crate::nn::Stage;

pub fn fits(problem: &Problem) -> bool {
    problem.front.iter().any(Stage::has_parameters) && GROUPS.iter().any(|&group| group >= problem.batch)
}

pub struct Filters<'a> {
    threads: usize,
    tail: Tiled<'a>,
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
    pub fn new(problem: &'a Problem, threads: usize, tail_threads: usize) -> Self {
        let tail = Tiled { problem, threads: tail_threads, wave: problem.batch };
        Self { threads, tail, segments: segments(&problem.front) }
    }

    /// Each owner's filters. There are no more owners than the widest slice calls for.
    fn filters(&self, segment: &Segment) -> Vec<Range<usize>> {
        let filters = segment.conv.output.channels;
        let owners = filters.div_ceil(filters.div_ceil(self.threads));
        (0..owners).map(|thread| share(filters, 1, owners, thread)).collect()
    }

    fn front(&self, segment: &Segment, filters: &Range<usize>) -> Front {
        let Problem { level, by_winners, .. } = *self.tail.problem;
        Front::slice(level, segment, filters.len(), self.tail.wave.next_power_of_two(), by_winners)
    }

    pub fn cycles(&self) -> f64 {
        let segment_cycles = |segment: &Segment| {
            let filters = self.filters(segment);
            let front = self.front(segment, &filters[0]);
            // Inputs are read, partial sums written, and as many read back.
            let inputs = if segment.follows_another { 3.0 * lines(1, front.input_floats()) } else { 0.0 };
            let features =
                if segment.later.is_empty() { lines(self.tail.wave, filters.len() * front.features()) } else { 0.0 };
            front.cycles(true) + 2.0 * WAIT + (inputs + 2.0 * features) * FAR_LINE
        };
        self.segments.iter().map(segment_cycles).sum::<f64>() + WAIT + self.tail.cycles()
    }

    pub fn plan(&self) -> Plan {
        let (mut plan, rows) = (Plan::of_one_round(), 0..self.tail.wave);
        let widest = self.segments.iter().map(|segment| self.front(segment, &self.filters(segment)[0]));
        plan.kernels.push(describe(&widest.collect::<Vec<_>>(), ", sliced by filter"));
        let tail = Tail::add_to(&mut plan, self.tail, NAME);
        let (mut inputs, mut features, mut sliced) = (None, Vec::new(), Vec::new());
        for segment in &self.segments {
            let (slices, outputs) = self.forward(&mut plan, segment, inputs.as_ref(), &mut features);
            sliced.push((slices, std::mem::replace(&mut inputs, outputs)));
        }
        plan.task(0, &rows, Work::Join, features, vec![tail.inputs().clone()]);
        tail.pass(&mut plan, 0, &rows);
        let mut partials: Option<Region> = None;
        for (slices, inputs) in sliced.iter().rev() {
            let back = inputs.as_ref().map(|inputs| plan.matrix(inputs.rows.len(), slices.len() * LINE));
            for Slice { thread, slot, parameters, outputs } in slices {
                let deltas =
                    partials.as_ref().map_or(tail.input_deltas().clone(), |partials| partials.at_rows(outputs));
                let gradient = plan.matrix(parameters.values.rows.len(), LINE);
                let writes =
                    std::iter::once(gradient.clone()).chain(back.iter().map(|back| back.at_columns(&strip(*thread))));
                let work = Work::FrontBackward { slot: *slot, afresh: true, first_feature: outputs.start };
                plan.task(*thread, &rows, work, vec![parameters.values.clone(), deltas], writes.collect());
                let writes = parameters.block(&gradient.rows, &strip(0));
                plan.task(*thread, &rows, Work::FrontUpdate, vec![gradient], writes);
            }
            partials = back;
        }
        tail.update(&mut plan);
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
        let (rows, channels) = (0..self.tail.wave, segment.conv.output.channels);
        let (mut slices, mut next_inputs) = (Vec::new(), None);
        for (thread, filters) in self.filters(segment).into_iter().enumerate() {
            let front = self.front(segment, &filters);
            let each =
                if segment.later.is_empty() { front.features() / filters.len() } else { front.output_plane() / LINE };
            let outputs = filters.start * each..filters.end * each;
            let written = match segment.later.first() {
                Some(_) => next_inputs.get_or_insert_with(|| plan.matrix(channels * each + 1, LINE)).at_rows(&outputs),
                None => plan.matrix(rows.len(), outputs.len()),
            };
            features.extend(segment.later.is_empty().then(|| written.clone()));
            let places = segment.parameters(&filters);
            let parameters =
                plan.flat(self.tail.problem, front.parameter_order().into_iter().map(|at| places[at]).collect());
            let slot = plan.give_front(thread, Arc::new(front));
            let reads = std::iter::once(&parameters.values).chain(inputs).cloned().collect();
            plan.task(thread, &rows, Work::FrontForward { slot }, reads, vec![written]);
            slices.push(Slice { thread, slot, parameters, outputs });
        }
        (slices, next_inputs)
    }
}
