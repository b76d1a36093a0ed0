//! A speed-up taken apart, one cause at a time, and the work that repays a GPU's start-up.

use super::case::CaseTrials;
use super::group::{Clock, Group};
use super::interval::{median, round_off};
use super::paired::Speedup;
use crate::store::Kind;
use crate::target::Engine;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Vectorising,
    /// Where no tuned and textbook CPU share a thread count, the two cannot be told apart.
    VectorisingAndThreads,
    Threads,
    Device,
    GpuTuning,
    Transfers,
    StartUp,
}

impl Cause {
    pub fn label(self) -> &'static str {
        match self {
            Self::Vectorising => "Vectorising",
            Self::VectorisingAndThreads => "Vectorising and threads",
            Self::Threads => "Threads",
            Self::Device => "The device",
            Self::GpuTuning => "GPU tuning",
            Self::Transfers => "Transfers",
            Self::StartUp => "Start-up",
        }
    }
}

/// Each rung's baseline is the device of the rung before, so their ratios multiply to the whole.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rung<'a> {
    pub cause: Cause,
    pub speedup: Speedup<'a>,
}

/// How much work it takes for the GPU to make up for its start-up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Payback<'a> {
    /// The GPU's, less the CPU's.
    pub start_up_seconds: f64,
    pub fair: Speedup<'a>,
    computing: Speedup<'a>,
    steps_in_a_trial: f64,
}

impl Payback<'_> {
    /// In trials' worth of work, or `None` if no amount is enough. Transfers may be paid once or may grow
    /// with the work, and a whole trial does not show which, so this is the larger of the two answers.
    pub fn trials(&self) -> Option<f64> {
        let [saved, saved_computing] =
            [self.fair, self.computing].map(|ratio| ratio.baseline_seconds - ratio.device_seconds);
        let if_paid_once = (self.start_up_seconds + saved_computing - saved) / saved_computing;
        (saved > 0.0)
            .then(|| (self.start_up_seconds / saved).max(if saved_computing > 0.0 { if_paid_once } else { 0.0 }))
    }

    pub fn steps(&self) -> Option<f64> {
        Some(round_off(self.trials()? * self.steps_in_a_trial).ceil())
    }
}

impl<'a> CaseTrials<'a> {
    /// From the plainest CPU engine to the best GPU engine from cold, by way of those that ran.
    pub fn ladder(&self) -> Vec<Rung<'a>> {
        let fewest_threads = |engine| self.engines(Kind::Cpu, engine).min_by_key(|group| group.threads());
        let [textbook, tuned] = [Engine::Textbook, Engine::Tuned].map(fewest_threads);
        let Some(start) = textbook.or(tuned) else { return Vec::new() };
        let best_cpu = self.fastest(Kind::Cpu, if tuned.is_some() { Engine::Tuned } else { Engine::Textbook });
        let tuned_alike = self.engines(Kind::Cpu, Engine::Tuned).find(|group| group.threads() == start.threads());
        let threads =
            if tuned.is_some() && tuned_alike.is_none() { Cause::VectorisingAndThreads } else { Cause::Threads };
        let [textbook_gpu, tuned_gpu] =
            [Engine::Textbook, Engine::Tuned].map(|engine| self.fastest(Kind::Cuda, engine));
        let best_gpu = tuned_gpu.or(textbook_gpu);
        let stops = [
            (Cause::Vectorising, tuned_alike, Clock::Compute),
            (threads, best_cpu, Clock::Compute),
            (Cause::Device, textbook_gpu.or(tuned_gpu), Clock::Compute),
            (Cause::GpuTuning, tuned_gpu, Clock::Compute),
            (Cause::Transfers, best_gpu, Clock::WithTransfers),
            (Cause::StartUp, best_gpu, Clock::WithStartUp),
        ];

        let mut rungs = Vec::new();
        let mut below: (&Group, Clock) = (start, Clock::Compute);
        for (cause, group, clock) in stops {
            let Some(group) = group.filter(|group| (group.device, clock) != (below.0.device, below.1)) else {
                continue;
            };
            let Some(speedup) = group.speedup_between(clock, below.0, below.1) else { continue };
            rungs.push(Rung { cause, speedup });
            below = (group, clock);
        }
        rungs
    }

    /// For the two sides of the fair ratio.
    pub fn payback(&self) -> Option<Payback<'a>> {
        let (gpu, cpu) = (self.fastest(Kind::Cuda, Engine::Tuned)?, self.fastest(Kind::Cpu, Engine::Tuned)?);
        Some(Payback {
            start_up_seconds: (gpu.median("setup_seconds")? - cpu.median("setup_seconds")?).max(0.0),
            fair: gpu.speedup_over(cpu, Clock::WithTransfers)?,
            computing: gpu.speedup_over(cpu, Clock::Compute)?,
            steps_in_a_trial: median(gpu.timings().map(|timed| timed.steps as f64 / timed.work_fraction))?,
        })
    }
}
