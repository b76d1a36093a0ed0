//! A batch's slices as a pipeline over several streams. The weights change only when all slices are back,
//! so the update is the whole batch's. A graph records the streams and the order between them.

use super::elementwise::Elementwise;
use super::general::{self, General};
use super::slice::{Slice, Task, Update, cut};
use super::tracer::{self, Label, TRACED_STEPS, Tracer};
use crate::cuda::{Gpu, Graph, Signal};
use crate::error::Result;
use crate::nn::cuda::replay::Replay;
use crate::nn::cuda::trainer::{RunBuffers, Schedule};
use crate::nn::{Op, Phase, Pointwise, Pooling, Span, Stage, Training};
use crate::target::{Pipeline, Precision, StreamPer};

pub struct StreamSteps {
    replay: Replay,
    step: Step,
}

struct Step {
    /// Each with the signal that its latest task raised.
    slices: Vec<(Slice<General>, Signal)>,
    update: Update,
    stream_per: StreamPer,
    /// The data, each stage and the loss: all are layers to Caffe.
    layers: Vec<String>,
    streams: Vec<Gpu>,
    /// The stream of the update.
    main: Gpu,
}

impl StreamSteps {
    pub fn new(
        gpu: &Gpu,
        training: &Training,
        precision: Precision,
        buffers: &RunBuffers,
        Pipeline { slices, stream_per }: Pipeline,
    ) -> Result<Self> {
        let batch = training.sgd.batch;
        let slices = Slice::general(gpu, training, precision, buffers, &cut(batch, slices.min(batch)))?;
        let gradients = Vec::from_iter(slices.iter().map(Slice::gradient));
        let stages = training.network.stages().iter().map(layer_name);
        let layers = Vec::from_iter(["data".into()].into_iter().chain(stages).chain(["loss".into()]));
        let streams = if stream_per == StreamPer::Layer { layers.len() } else { slices.len() };
        let step = Step {
            update: Update::new(gpu, &Elementwise::load::<General>(gpu)?, training, buffers, &gradients, None)?,
            slices: slices.into_iter().map(|slice| Ok((slice, Signal::new(gpu)?))).collect::<Result<_>>()?,
            stream_per,
            layers,
            streams: (0..streams).map(|_| gpu.another_stream()).collect::<Result<_>>()?,
            main: gpu.clone(),
        };
        Ok(Self { replay: Replay::record(gpu, &buffers.argument(), |ahead| step.enqueue(ahead, &Tracer::OFF))?, step })
    }
}

fn layer_name(stage: &Stage) -> String {
    let kind = match stage.op {
        Op::Dense => "dense",
        Op::Conv(_) => "conv",
        Op::Pool(Pooling::Max, _) => "max_pool",
        Op::Pool(Pooling::Average, _) => "avg_pool",
        Op::Pointwise(Pointwise::Dropout { .. }) => "dropout",
        Op::Pointwise(_) | Op::Copy => "activation",
    };
    format!("{kind} {}", stage.layer)
}

/// Each slice and task, in the order of a pipeline in which every slice is one task behind the one before.
fn wavefront(slices: usize, tasks: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..slices + tasks - 1).flat_map(move |tick| {
        ((tick + 1).saturating_sub(tasks)..slices.min(tick + 1)).map(move |slice| (slice, tick - slice))
    })
}

impl Step {
    fn tasks(&self) -> &[Task] {
        &self.slices[0].0.tasks
    }

    fn enqueue(&self, ahead: usize, tracer: &Tracer) -> Result<()> {
        self.slices.iter().try_for_each(|(_, signal)| signal.raise(&self.main))?;
        for (number, place) in wavefront(self.slices.len(), self.tasks().len()) {
            let ((slice, signal), task) = (&self.slices[number], self.tasks()[place]);
            let stream = &self.streams[if self.stream_per == StreamPer::Layer { self.layer(task) } else { number }];
            signal.hold(stream)?;
            tracer.around(stream, || self.label(number, task), || slice.enqueue_task(task, ahead, stream))?;
            signal.raise(stream)?;
        }
        self.slices.iter().try_for_each(|(_, signal)| signal.hold(&self.main))?;
        tracer.around(&self.main, || ("update".into(), "update".into(), Phase::Update), || self.update.enqueue(ahead))
    }

    fn layer(&self, task: Task) -> usize {
        match task {
            Task::Gather => 0,
            Task::Forward(stage) | Task::Backward(stage) => stage + 1,
            Task::Loss => self.layers.len() - 1,
        }
    }

    fn label(&self, slice: usize, task: Task) -> Label {
        let (layer, slice) = (self.layers[self.layer(task)].clone(), format!("slice {}", slice + 1));
        let phase = if matches!(task, Task::Backward(_)) { Phase::Backward } else { Phase::Forward };
        if self.stream_per == StreamPer::Layer { (layer, slice, phase) } else { (slice, layer, phase) }
    }
}

impl Schedule for StreamSteps {
    fn path(&self) -> String {
        let Step { slices, stream_per, .. } = &self.step;
        let owner = if *stream_per == StreamPer::Layer { "layer" } else { "slice" };
        let uses_library = slices.iter().any(|(slice, _)| slice.products.uses_library());
        let count = if slices.len() == 1 { "1 slice".into() } else { format!("{} slices", slices.len()) };
        general::path(uses_library, &format!("graph; {count}, a stream to a {owner}"))
    }

    fn enqueue(&self, steps: usize) -> Result<()> {
        self.replay.enqueue(steps)
    }

    fn trace(&self) -> Result<Vec<Span>> {
        let step = &self.step;
        let tracer = Tracer::new(&step.main, step.slices.len() * step.tasks().len() + 1)?;
        let graph = Graph::record(&step.main, || (0..TRACED_STEPS).try_for_each(|_| step.enqueue(0, &tracer)))?;
        graph.enqueue()?;
        tracer.finish().map(tracer::typical)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slice_follows_the_one_before_through_the_tasks() {
        assert!(wavefront(2, 3).eq([(0, 0), (0, 1), (1, 0), (0, 2), (1, 1), (1, 2)]));
        assert!(wavefront(3, 1).eq([(0, 0), (1, 0), (2, 0)]));
    }
}
