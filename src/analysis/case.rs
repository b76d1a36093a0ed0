//! One case on every device, and which device stands as the baseline for what.

use super::group::{Clock, Group};
use super::paired::Speedup;
use crate::store::{Case, Experiment, Kind, Run, Status, Trial};
use crate::target::{Engine, Precision};

pub struct CaseTrials<'a> {
    pub case: &'a Case,
    /// Only the devices that have trials, in the experiment's order.
    pub groups: Vec<Group<'a>>,
    experiment: &'a Experiment,
}

impl<'a> CaseTrials<'a> {
    pub fn new(run: &'a Run, case: &'a Case, trials: &[&'a Trial]) -> Self {
        let groups = run.experiment.devices.iter().filter_map(|device| {
            let trials: Vec<_> = trials.iter().copied().filter(|trial| trial.device == device.name).collect();
            let shown = trials.iter().find(|trial| trial.status == Status::Ok).or(trials.first())?;
            let machine = run.machines.iter().find(|machine| machine.id == shown.machine);
            Some(Group { case, device, machine, trials })
        });
        Self { case, groups: groups.collect(), experiment: &run.experiment }
    }

    pub fn on(&self, device: &str) -> Option<&Group<'a>> {
        self.groups.iter().find(|group| group.device.name == device)
    }

    pub fn sound(&self) -> impl Iterator<Item = &Group<'a>> {
        self.groups.iter().filter(|group| group.is_sound())
    }

    pub(super) fn engines(&self, kind: Kind, engine: Engine) -> impl Iterator<Item = &Group<'a>> {
        let plain = self.sound().filter(|group| group.device.variant.is_none());
        plain.filter(move |group| group.device.kind == kind && group.device.engine == engine)
    }

    /// The fastest such engine. TF32 does less exact work, so it counts only if no fp32 engine ran.
    pub fn fastest(&self, kind: Kind, engine: Engine) -> Option<&Group<'a>> {
        let is_tf32 = |group: &Group| group.device.precision == Precision::Tf32;
        let seconds = |group: &Group| group.seconds(Clock::WithTransfers).unwrap_or(f64::INFINITY);
        self.engines(kind, engine).min_by(|a, b| is_tf32(a).cmp(&is_tf32(b)).then(seconds(a).total_cmp(&seconds(b))))
    }

    /// The textbook CPU that a claim names as its baseline, or else the fastest.
    pub fn paper_baseline(&self) -> Option<&Group<'a>> {
        let claimed = self.experiment.claims.iter().find_map(|claim| {
            self.engines(Kind::Cpu, Engine::Textbook).find(|group| claim.baseline.as_ref() == Some(&group.device.name))
        });
        claimed.or_else(|| self.fastest(Kind::Cpu, Engine::Textbook))
    }

    /// The best tuned CPU, or the nearest thing to it that ran.
    pub fn fair_baseline(&self) -> Option<&Group<'a>> {
        let claimed = || self.experiment.claims.iter().find_map(|claim| self.on(claim.baseline.as_ref()?));
        (self.fastest(Kind::Cpu, Engine::Tuned))
            .or_else(|| self.fastest(Kind::Cpu, Engine::Textbook))
            .or_else(|| claimed().filter(|group| group.is_sound()))
            .or_else(|| self.sound().next())
    }

    /// The tuned CPU with most threads that has the score, or the nearest thing to it.
    /// Unlike the fastest it is the same from run to run, as the scores are.
    pub fn score_baseline(&self, column: &str) -> Option<&Group<'a>> {
        let has_score = |group: &&Group| !group.values(column).is_empty();
        (self.engines(Kind::Cpu, Engine::Tuned).filter(has_score).max_by_key(|group| group.threads()))
            .or_else(|| self.fair_baseline().filter(has_score))
            .or_else(|| self.sound().find(has_score))
    }

    /// Textbook GPU against textbook CPU.
    pub fn paper_style_ratio(&self) -> Option<Speedup<'a>> {
        self.fastest(Kind::Cuda, Engine::Textbook)?.speedup_over(self.paper_baseline()?, Clock::WithTransfers)
    }

    /// Tuned GPU against the best tuned CPU.
    pub fn fair_ratio(&self) -> Option<Speedup<'a>> {
        let cpu = self.fastest(Kind::Cpu, Engine::Tuned)?;
        self.fastest(Kind::Cuda, Engine::Tuned)?.speedup_over(cpu, Clock::WithTransfers)
    }

    /// The best tuned CPU against the paper's kind of baseline: what is gained with no GPU at all.
    pub fn cpu_tuning_ratio(&self) -> Option<Speedup<'a>> {
        self.fastest(Kind::Cpu, Engine::Tuned)?.speedup_over(self.paper_baseline()?, Clock::WithTransfers)
    }
}
