//! One device's part in one case: set up and checked once, then timed for each seed.

use std::time::Instant;

use super::{Context, cards, repeats};
use crate::cuda::Gpu;
use crate::cuda::monitor::Monitor;
use crate::error::{Error, Result, catch_panic};
use crate::store::{Case, Device, Sample, Status, Timed, Trial, median};
use crate::workloads::{Job, Outcome, Placement, Session};
use crate::{machine, text};

pub struct Seat<'a> {
    pub device: &'a Device,
    context: &'a Context<'a>,
    case: &'a Case,
    job: &'a dyn Job,
    /// `None` until first needed. An error holds for the rest of the case.
    session: Option<Result<Box<dyn Session + 'a>>>,
    setup_seconds: f64,
    path: String,
}

pub struct Finished {
    pub trial: Trial,
    pub weights: Option<Vec<u8>>,
    pub evidence: Option<serde_json::Value>,
}

impl<'a> Seat<'a> {
    pub fn new(context: &'a Context, case: &'a Case, job: &'a dyn Job, device: &'a Device) -> Self {
        Self { device, context, case, job, session: None, setup_seconds: 0.0, path: String::new() }
    }

    pub fn run(&mut self, seed: u64) -> Finished {
        let session = self.session.take().unwrap_or_else(|| catch_panic(|| self.open()));
        let result = match session {
            Err(error) => {
                self.session = Some(Err(error.clone()));
                Err(error)
            }
            // An error drops the session, whose state is then unknown, and the next seed opens another.
            Ok(mut session) => catch_panic(|| {
                let measured = self.measure(session.as_mut(), seed)?;
                self.session = Some(Ok(session));
                Ok(measured)
            }),
        };
        let trial = Trial {
            case: self.case.name.clone(),
            device: self.device.name.clone(),
            seed,
            path: self.path.clone(),
            machine: self.context.machine.id.clone(),
            ..Trial::default()
        };
        match result {
            Ok((timed, Outcome { reason, scores, measures, epochs, weights, evidence, .. })) => Finished {
                trial: Trial { timed: Some(timed), reason, scores, measures, epochs, ..trial },
                weights,
                evidence,
            },
            Err(error) => {
                let status = if matches!(error, Error::Unavailable(_)) { Status::Skipped } else { Status::Failed };
                let reason = error.to_string().replace(char::is_control, " ");
                Finished { trial: Trial { status, reason, ..trial }, weights: None, evidence: None }
            }
        }
    }

    fn open(&mut self) -> Result<Box<dyn Session + 'a>> {
        self.admit()?;
        let prefix_items = self.device.prefix_in(&self.case.name);
        let cards = if self.device.is_own_cuda() { self.device.cards() } else { Vec::new() };
        let (_contexts, start_up) = Gpu::open_with_start_up(&cards)?;
        let clock = Instant::now();
        let mut session =
            self.job.open(Placement { device: self.device, prefix_items, folder: self.context.folder })?;
        self.setup_seconds = (start_up + clock.elapsed()).as_secs_f64();
        self.path = session.path();
        session.check(self.context.experiment.seeds[0])?;
        Ok(session)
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
        if let Some(threads) = device.threads.filter(|&threads| threads > machine.cores) {
            return Err(Error::Unavailable(format!(
                "it asks for {threads} threads, but this process may use only {}; lower `threads`, or use more cores",
                machine.cores
            )));
        }
        if let Some(reason) = machine.cuda_unusable.clone().filter(|_| device.is_own_cuda()) {
            return Err(Error::Unavailable(reason));
        }
        cards::admit(device)?;
        match self.job.describe().memory_bytes.zip(machine::memory_bytes()) {
            Some((needed, present)) if needed > present => Err(Error::Failed(format!(
                "it needs about {:.0} GB of memory, and this machine has {:.0}; make the case smaller",
                needed / 1e9,
                present / 1e9
            ))),
            _ => Ok(()),
        }
    }

    fn measure(&self, session: &mut dyn Session, seed: u64) -> Result<(Timed, Outcome)> {
        session.turn_to(seed)?;
        // Only the first repeat is watched, so that the energy is that of one trial. One of several cards would mislead.
        let monitor = if let [only] = self.device.cards()[..] { Monitor::start(only) } else { None };
        let clock = Instant::now();
        let first = session.time(seed);
        let readings = monitor.map(Monitor::finish).unwrap_or_default();
        let mut samples = vec![first?];
        while repeats::wants_another(&samples, clock.elapsed().as_secs_f64(), self.context.repeat_seconds) {
            samples.push(session.time(seed)?);
        }

        let mut outcome = session.conclude()?;
        let mut scores = outcome.scores.iter().chain(outcome.epochs.iter().flat_map(|epoch| &epoch.scores));
        if let Some((name, value)) = scores.find(|(_, value)| !value.is_finite()) {
            return Err(Error::Failed(format!("its `{name}` is {value}")));
        }
        // Such a row could not be read back.
        let has_times = outcome.epochs.iter().all(|epoch| (0.0..f64::INFINITY).contains(&epoch.seconds));
        if !(has_times && outcome.work_fraction > 0.0 && outcome.work_fraction <= 1.0) {
            return Err(Error::Failed("it gave an impossible time or share of the work".into()));
        }
        outcome.measures.extend(cards::readings(self.device).into_iter().chain(readings));
        outcome.measures.retain(|_, value| value.is_finite());
        let middle = |time: fn(&Sample) -> f64| median(&samples.iter().map(time).collect::<Vec<_>>());
        let timed = Timed {
            seconds: middle(|sample| sample.seconds),
            compute_seconds: middle(|sample| sample.compute_seconds),
            setup_seconds: self.setup_seconds,
            steps: outcome.steps,
            work_fraction: outcome.work_fraction,
            samples,
        };
        Ok((timed, outcome))
    }
}
