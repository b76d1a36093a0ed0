//! One device's part in one case: checked once, then set up anew and timed for each seed.

use std::time::Instant;

use indexmap::IndexMap;

use super::{Context, cards, repeats};
use crate::cuda::Gpu;
use crate::cuda::monitor::Monitor;
use crate::cuda::start_up::{self, StartUp};
use crate::error::{Error, Result, catch_panic};
use crate::machine::{self, DistinctCores};
use crate::store::{Answer, COMPILE_SECONDS, Case, Device, KERNELS_CACHED, Sample, Status, Timed, Trial, Turn, median};
use crate::text;
use crate::workloads::{Job, Outcome, Placement, Session};

pub struct DeviceRun<'a> {
    pub device: &'a Device,
    pub case: &'a Case,
    context: &'a Context<'a>,
    job: &'a dyn Job,
    /// `None` until the device is first needed. An error holds for the rest of the case.
    first_start: Option<Result<StartUp>>,
    is_checked: bool,
    /// Only another program stays open between seeds, since its set-up may take a minute. An engine of ours gets new
    /// buffers and threads each time: where those fall is worth about 1%, which one set would repeat in every seed.
    program: Option<Box<dyn Session + 'a>>,
    /// Keeps the cards' contexts alive between sessions.
    cards: Vec<Gpu>,
    path: String,
}

pub struct Timing {
    pub samples: Vec<Sample>,
    /// The CPU probe before and after them.
    pub probes: [f64; 2],
}

pub struct Finished {
    pub trial: Trial,
    pub weights: Option<Vec<u8>>,
    pub outputs: Option<Vec<u8>>,
    pub evidence: Option<serde_json::Value>,
}

impl<'a> DeviceRun<'a> {
    pub fn new(context: &'a Context, case: &'a Case, job: &'a dyn Job, device: &'a Device) -> Self {
        Self {
            device,
            case,
            context,
            job,
            first_start: None,
            is_checked: false,
            program: None,
            cards: Vec::new(),
            path: String::new(),
        }
    }

    pub fn placement(&self) -> Placement<'a> {
        Placement {
            device: self.device,
            prefix_items: self.device.prefix_in(&self.case.name),
            folder: self.context.folder,
        }
    }

    /// Whether the device can be set up, and passes its check.
    pub fn can_run(&mut self, seed: u64) -> bool {
        if self.first_start.is_none() {
            let _cores = self.distinct_cores();
            self.session(seed).map(|session| self.put_away(session)).ok();
        }
        matches!(self.first_start, Some(Ok(_)))
    }

    pub fn take_turn(&mut self, seed: u64) -> Result<(Timing, Outcome)> {
        let turn = catch_panic(|| {
            let cores = self.distinct_cores();
            let mut session = self.session(seed)?;
            let (timing, readings) = self.time(session.as_mut(), seed)?;
            drop(cores);
            let mut outcome = session.conclude()?;
            outcome.measures.extend(readings);
            outcome.weights.take_if(|_| !self.context.options.save_weights);
            if self.context.options.save_outputs && outcome.work_fraction == 1.0 {
                outcome.outputs = session.outputs()?;
            }
            self.put_away(session);
            Ok((timing, outcome))
        });
        // An error drops the session, whose state was then unknown, so the next one is checked again.
        self.is_checked &= turn.is_ok();
        turn
    }

    /// The row for a turn, once the job has settled its outcome.
    pub fn finish(&self, seed: u64, timing: Option<(Turn, Vec<Sample>)>, outcome: Result<Outcome>) -> Finished {
        let trial = Trial {
            case: self.case.name.clone(),
            device: self.device.name.clone(),
            seed,
            path: self.path.clone(),
            machine: self.context.machine.id.clone(),
            sitting: self.context.sitting.clone(),
            ..Trial::default()
        };
        let outcome = match outcome.and_then(|outcome| storable(&outcome).map(|()| outcome)) {
            Ok(outcome) => outcome,
            Err(error) => {
                let status = if matches!(error, Error::Unavailable(_)) { Status::Skipped } else { Status::Failed };
                let answer = matches!(error, Error::Wrong(_)).then_some(Answer::Wrong);
                let reason = error.to_string().replace(char::is_control, " ");
                return Finished {
                    trial: Trial { status, answer, reason, ..trial },
                    weights: None,
                    outputs: None,
                    evidence: None,
                };
            }
        };
        let (turn, samples) = timing.expect("an outcome comes of a timed turn");
        let start_up = self.first_start.clone().and_then(Result::ok).unwrap_or_default();
        let middle = |time: fn(&Sample) -> f64| median(&samples.iter().map(time).collect::<Vec<_>>());
        let timed = Timed {
            seconds: middle(|sample| sample.seconds),
            compute_seconds: middle(|sample| sample.compute_seconds),
            setup_seconds: start_up.total.as_secs_f64(),
            steps: outcome.steps,
            work_fraction: outcome.work_fraction,
            transfer_fraction: outcome.transfer_fraction.unwrap_or(1.0),
            samples,
        };
        let Outcome { reason, answer, checked, scores, mut measures, epochs, weights, outputs, evidence, .. } = outcome;
        measures.extend(cards::readings(self.device));
        if self.device.is_own_cuda() {
            measures.insert(COMPILE_SECONDS.into(), start_up.compiling.as_secs_f64());
            measures.insert(KERNELS_CACHED.into(), start_up.used_cache.into());
        }
        measures.retain(|_, value| value.is_finite());
        let (turn, answer, timed) = (Some(turn), Some(answer), Some(timed));
        Finished {
            trial: Trial { turn, answer, checked, timed, reason, scores, measures, epochs, ..trial },
            weights,
            outputs,
            evidence,
        }
    }

    fn distinct_cores(&self) -> Option<DistinctCores> {
        self.device.threads.and_then(DistinctCores::for_threads)
    }

    /// One that is ready to be timed.
    fn session(&mut self, seed: u64) -> Result<Box<dyn Session + 'a>> {
        if let Some(Err(error)) = &self.first_start {
            return Err(error.clone());
        }
        if let Some(session) = self.program.take() {
            return Ok(session);
        }
        let opened = catch_panic(|| self.open(seed));
        match &opened {
            Ok((_, start_up)) => drop(self.first_start.get_or_insert(Ok(*start_up))),
            Err(error) if self.first_start.is_none() => self.first_start = Some(Err(error.clone())),
            Err(_) => {}
        }
        opened.map(|(session, _)| session)
    }

    fn put_away(&mut self, session: Box<dyn Session + 'a>) {
        self.program = Some(session).filter(|_| !self.device.command.is_empty());
    }

    fn open(&mut self, seed: u64) -> Result<(Box<dyn Session + 'a>, StartUp)> {
        if self.first_start.is_none() {
            self.admit()?;
        }
        let (session, start_up) = start_up::measure(|| {
            if self.device.is_own_cuda() && self.cards.is_empty() {
                self.cards = self.device.cards().into_iter().map(Gpu::open).collect::<Result<_>>()?;
            }
            self.job.open(self.placement())
        });
        let mut session = session?;
        self.path = session.path();
        if self.is_checked { session.warm_up(seed) } else { session.check(seed) }?;
        self.is_checked = true;
        Ok((session, start_up))
    }

    /// Refuses what this machine cannot, or may not, do.
    fn admit(&self) -> Result<()> {
        let (device, machine) = (self.device, self.context.machine);
        if let Some(reason) = &self.case.absence {
            return Err(Error::Unavailable(reason.clone()));
        }
        if !device.command.is_empty() && !self.context.options.allow_commands {
            let command = text::quoted(&device.command);
            return Err(Error::Unavailable(format!(
                "it runs a command ({command}); add --allow-commands if you trust it"
            )));
        }
        if let Some(threads) = device.threads.filter(|&threads| threads > machine.threads()) {
            return Err(Error::Unavailable(format!(
                "it asks for {threads} threads, but this process may use only {}; lower `threads`, or use more cores",
                machine.threads()
            )));
        }
        if let Some(reason) = machine.cuda_unusable.clone().filter(|_| device.is_own_cuda()) {
            return Err(Error::Unavailable(reason));
        }
        cards::admit(device)?;
        match self.job.describe().memory_bytes.zip(machine::memory_bytes()) {
            Some((needed, present)) if needed > present => Err(Error::Failed(format!(
                "it needs about {:.1} GB of memory, and this process may have {:.1}; make the case smaller",
                needed / 1e9,
                present / 1e9
            ))),
            _ => Ok(()),
        }
    }

    /// Also returns the card's readings.
    fn time(&self, session: &mut dyn Session, seed: u64) -> Result<(Timing, IndexMap<String, f64>)> {
        let before = (self.context.probe)();
        session.prepare_seed(seed)?;
        // Only the first repeat is watched, so that the energy is that of one trial. One of several cards would mislead.
        let monitor = if let [only] = self.device.cards()[..] { Monitor::start(only) } else { None };
        let clock = Instant::now();
        let first = session.time(seed);
        let readings = monitor.map(Monitor::finish).unwrap_or_default();
        let mut samples = vec![first?];
        while repeats::wants_another(&samples, clock.elapsed().as_secs_f64(), self.context.repeat_seconds) {
            samples.push(session.time(seed)?);
        }
        Ok((Timing { samples, probes: [before, (self.context.probe)()] }, readings))
    }
}

fn storable(outcome: &Outcome) -> Result<()> {
    let mut scores = outcome.scores.iter().chain(outcome.epochs.iter().flat_map(|epoch| &epoch.scores));
    if let Some((name, value)) = scores.find(|(_, value)| !value.is_finite()) {
        return Err(Error::Wrong(format!("its `{name}` is {value}")));
    }
    // Such a row could not be read back.
    let has_times = outcome.epochs.iter().all(|epoch| (0.0..f64::INFINITY).contains(&epoch.seconds));
    let mut shares = outcome.transfer_fraction.into_iter().chain([outcome.work_fraction]);
    if !(has_times && shares.all(|share| share > 0.0 && share <= 1.0)) {
        return Err(Error::Failed("it gave an impossible time or share of the work".into()));
    }
    Ok(())
}
