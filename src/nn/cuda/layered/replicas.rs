//! Synchronous data parallelism. Each replica has the weights, the images and a slice of every batch.
//! All apply the same sum of their gradients, so their weights stay the same to the bit.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Setting;
use super::elementwise::Elementwise;
use super::general::{self, General};
use super::slice::{self, Slice, Update, cut};
use super::tracer::{self, TRACED_STEPS, Tracer};
use crate::cuda::{Buffer, Communicator, DeviceThreads, Gpu, Graph};
use crate::error::{Error, Result};
use crate::nn::cuda::replay::Replay;
use crate::nn::cuda::trainer::DeviceMemory;
use crate::nn::{Phase, Span, Steps, Trained, Trainer, Training};
use crate::target::{Cards, Engine, Precision};

/// So many steps are queued at a time, so that a hang shows soon however long the epoch.
const AWAITED_STEPS: usize = 256;
/// Far below any card's operations a second, and any bus's bytes.
const SLOWEST_RATES: [f64; 2] = [1e10, 1e8];

pub struct Replicas {
    device_threads: DeviceThreads<Rank>,
    /// Where replicas share a card, which NCCL refuses, they copy each other's gradients from these.
    gradients: Option<Vec<Buffer<f32>>>,
    path: String,
}

/// The fields drop in order, and graphs must go before the communicator.
struct Rank {
    replay: Option<Replay>,
    communicator: Option<Communicator>,
    tracer: Tracer,
    replica: Replica,
}

struct Replica {
    lane: String,
    slice: Slice<General>,
    /// NCCL's sum, or a copy of each replica's gradient.
    received: Vec<Buffer<f32>>,
    parameter_count: usize,
    longest_step: Duration,
    update: Update,
    memory: DeviceMemory,
}

impl Replicas {
    pub fn new(training: &Training, precision: Precision, cards: Cards) -> Result<Self> {
        let (indices, by_copies) = (cards.to_vec(), cards.any_is_shared());
        let slices = cut(training.sgd.batch, indices.len());
        slice::compile(training, Setting::alone(precision, Gpu::open(indices[0])?.card()), &slices);
        let receives = if by_copies { indices.len() } else { 1 };
        let device_threads = DeviceThreads::new(indices.len(), |rank| {
            let replica = Replica::new(training, precision, (rank, indices[rank]), slices[rank].clone(), receives)?;
            Ok(Rank { replay: None, communicator: None, tracer: Tracer::OFF, replica })
        })?;
        let uses_library =
            device_threads.each(|_, state| Ok(state.replica.slice.products.uses_library()))?.contains(&true);
        let (gradients, queuing) = if by_copies {
            (
                Some(device_threads.each(|_, state| Ok(state.replica.slice.backward.gradient.clone()))?),
                format!("{cards}, device copies"),
            )
        } else {
            let group = Communicator::group(&indices)?;
            let queuing = format!("graph; {cards}, NCCL {}", group[0].version());
            let group = Mutex::new(Vec::from_iter(group.into_iter().map(Some)));
            device_threads.each(|rank, state| {
                state.communicator = group.lock().unwrap_or_else(PoisonError::into_inner)[rank].take();
                // NCCL connects the cards at its first sum, which is best not done in a graph.
                state.together(|replica, communicator, _, _| replica.enqueue_sum(communicator))
            })?;
            device_threads.each(|_, state| state.record())?;
            (None, queuing)
        };
        Ok(Self { device_threads, gradients, path: general::path(uses_library, &queuing) })
    }

    /// Each half of a step ends on every replica before the next begins, since they read each other's memory.
    fn step_by_copies(&self, gradients: &[Buffer<f32>], ahead: usize) -> Result<()> {
        self.device_threads.each(|_, Rank { replica, tracer, .. }| {
            replica.enqueue_gradient(ahead, tracer)?;
            replica.gpu().wait()
        })?;
        self.device_threads.each(|_, Rank { replica, tracer, .. }| {
            let copy = || replica.received.iter().zip(gradients).try_for_each(|(to, from)| to.copy_from(from));
            replica.enqueue_update(ahead, tracer, copy)?;
            replica.gpu().wait()
        })?;
        Ok(())
    }
}

impl Rank {
    /// Runs work that holds NCCL's sums, on every card at once.
    fn together<T>(
        &mut self,
        enqueue: impl FnOnce(&Replica, &Communicator, &Tracer, Option<&Replay>) -> Result<T>,
    ) -> Result<T> {
        let Self { replay, communicator, tracer, replica } = self;
        let communicator = communicator.as_mut().expect("cards that differ have a communicator");
        let longest = replica.longest_step * AWAITED_STEPS as u32;
        communicator.run(replica.gpu(), longest, |communicator| enqueue(replica, communicator, tracer, replay.as_ref()))
    }

    fn record(&mut self) -> Result<()> {
        self.replay = Some(self.together(|replica, communicator, tracer, _| {
            let run = replica.memory.buffers.argument();
            Replay::record(replica.gpu(), &run, |ahead| replica.enqueue_step(ahead, communicator, tracer))
        })?);
        Ok(())
    }
}

impl Replica {
    fn new(
        training: &Training,
        precision: Precision,
        (rank, card): (usize, usize),
        rows: Range<usize>,
        receives: usize,
    ) -> Result<Self> {
        let memory = DeviceMemory::new(Gpu::open_for(card, precision)?, training, Engine::Tuned)?;
        let (DeviceMemory { gpu, buffers, .. }, parameter_count) = (&memory, training.network.parameter_count());
        let slice = Slice::general(gpu, training, precision, buffers, &[rows])?.remove(0);
        let received: Vec<_> = (0..receives).map(|_| Buffer::zeroed(gpu, parameter_count)).collect::<Result<_>>()?;
        let gradients = Vec::from_iter(received.iter().map(Buffer::address));
        let update = Update::new(gpu, &Elementwise::load::<General>(gpu)?, training, buffers, &gradients, None)?;
        let lane = format!("replica {} on GPU {card}", rank + 1);
        let (operations, bytes) =
            (training.sgd.batch as f64 * training.network.training_operations(), 4 * parameter_count);
        let longest_step = Duration::from_secs_f64(operations / SLOWEST_RATES[0] + bytes as f64 / SLOWEST_RATES[1]);
        Ok(Self { lane, slice, received, parameter_count, longest_step, update, memory })
    }

    fn gpu(&self) -> &Gpu {
        &self.memory.gpu
    }

    fn traced(&self, tracer: &Tracer, work: &str, phase: Phase, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        tracer.around(self.gpu(), || (self.lane.clone(), work.into(), phase), enqueue)
    }

    fn enqueue_gradient(&self, ahead: usize, tracer: &Tracer) -> Result<()> {
        self.traced(tracer, "gradient", Phase::Forward, || self.slice.enqueue(ahead, self.gpu()))
    }

    fn enqueue_update(&self, ahead: usize, tracer: &Tracer, exchange: impl FnOnce() -> Result<()>) -> Result<()> {
        self.traced(tracer, "communication", Phase::Communication, exchange)?;
        self.traced(tracer, "update", Phase::Update, || self.update.enqueue(ahead))
    }

    fn enqueue_sum(&self, communicator: &Communicator) -> Result<()> {
        communicator.enqueue_sum(self.gpu(), self.slice.gradient(), self.received[0].address(), self.parameter_count)
    }

    fn enqueue_step(&self, ahead: usize, communicator: &Communicator, tracer: &Tracer) -> Result<()> {
        self.enqueue_gradient(ahead, tracer)?;
        self.enqueue_update(ahead, tracer, || self.enqueue_sum(communicator))
    }
}

impl Trainer for Replicas {
    fn path(&self) -> String {
        self.path.clone()
    }

    fn start(&mut self, parameters: &[f32]) -> Result<()> {
        self.device_threads.each(|_, state| state.replica.memory.start(parameters)).map(drop)
    }

    fn train(&mut self, steps: Steps) -> Result<Trained> {
        self.device_threads.each(|_, state| state.replica.memory.load(steps))?;
        let (count, clock) = (steps.rates.len(), Instant::now());
        if let Some(gradients) = &self.gradients {
            (0..count).try_for_each(|ahead| self.step_by_copies(gradients, ahead))?;
        } else {
            self.device_threads.each(|_, state| {
                (0..count).step_by(AWAITED_STEPS).try_for_each(|done| {
                    state.together(|_, communicator, _, replay| match communicator.is_aborted() {
                        true => Ok(()),
                        false => replay.expect("`new` recorded it").enqueue(AWAITED_STEPS.min(count - done)),
                    })
                })
            })?;
        }
        let compute = clock.elapsed();
        Ok(Trained { loss: self.device_threads.each(|_, state| state.replica.memory.loss())?.iter().sum(), compute })
    }

    fn parameters(&mut self) -> Result<Vec<f32>> {
        let mut all = self.device_threads.each(|_, state| state.replica.memory.buffers.parameters.to_vec())?;
        if all.iter().any(|own| bytemuck::cast_slice::<_, u32>(own) != bytemuck::cast_slice::<_, u32>(&all[0])) {
            return Err(Error::Failed("the replicas' weights have drifted apart".into()));
        }
        Ok(all.swap_remove(0))
    }

    fn trace(&mut self, step: Steps) -> Result<Vec<Span>> {
        self.device_threads.each(|_, state| {
            state.tracer = Tracer::new(state.replica.gpu(), 3)?;
            state.replica.memory.load(step)
        })?;
        if let Some(gradients) = &self.gradients {
            (0..TRACED_STEPS).try_for_each(|_| self.step_by_copies(gradients, 0))?;
        } else {
            self.device_threads.each(|_, state| {
                let graph = state.together(|replica, communicator, tracer, _| {
                    let steps = || (0..TRACED_STEPS).try_for_each(|_| replica.enqueue_step(0, communicator, tracer));
                    let graph = Graph::record(replica.gpu(), steps)?;
                    graph.enqueue().map(|()| graph)
                });
                graph.map(drop)
            })?;
        }
        let mut steps = vec![Vec::new(); TRACED_STEPS];
        for of_replica in
            self.device_threads.each(|_, state| std::mem::replace(&mut state.tracer, Tracer::OFF).finish())?
        {
            steps.iter_mut().zip(of_replica).for_each(|(step, spans)| step.extend(spans));
        }
        Ok(tracer::typical(steps))
    }
}
