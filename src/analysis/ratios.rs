//! The few ratios that sum an experiment up, each in every case.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Analysis, CaseTrials, Clock, Estimate, Speedup, numbers};
use crate::store::Device;
use crate::target::Engine;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    PaperStyle,
    Fair,
    CpuTuning,
    /// The main claim's two devices, where they are none of those pairs.
    MainClaim,
    Other,
}

impl Role {
    pub fn label(self) -> &'static str {
        match self {
            Self::PaperStyle => "Paper-style",
            Self::Fair => "Fair",
            Self::CpuTuning => "CPU tuning",
            Self::MainClaim | Self::Other => "Measured",
        }
    }
}

pub struct Ratio<'a> {
    pub role: Role,
    /// In words, as is the baseline.
    pub device: String,
    pub baseline: String,
    /// Never empty.
    pub cases: Vec<InCase<'a>>,
}

pub struct InCase<'a> {
    pub case: &'a str,
    pub estimate: Estimate,
    /// Absent for a ratio of rates.
    pub speedup: Option<Speedup<'a>>,
}

impl<'a> Ratio<'a> {
    pub fn in_case(&self, case: &str) -> Option<&InCase<'a>> {
        self.cases.iter().find(|measured| measured.case == case)
    }

    fn is_between(&self, case: &str, device: &str, baseline: &str) -> bool {
        let speedup = self.in_case(case).and_then(|measured| measured.speedup);
        speedup.is_some_and(|speedup| (speedup.device, speedup.baseline) == (device, baseline))
    }
}

impl<'a> Analysis<'a> {
    /// Whether "textbook" and "tuned" mean anything here. A user's programs are not tuned merely by default.
    pub fn has_engines(&self) -> bool {
        self.experiment.devices.iter().any(|device| device.command.is_empty() || device.engine == Engine::Textbook)
    }

    pub fn ratios(&self) -> Vec<Ratio<'a>> {
        let mut ratios = Vec::new();
        if self.has_engines() {
            ratios.extend(self.over_cases(Role::PaperStyle, "the fastest textbook CPU", CaseTrials::paper_style_ratio));
            ratios.extend(self.over_cases(Role::Fair, "the fastest tuned CPU", CaseTrials::fair_ratio));
            ratios.extend(self.over_cases(Role::CpuTuning, "the fastest textbook CPU", CaseTrials::cpu_tuning_ratio));
        }
        let has_usual_ratios = !ratios.is_empty();
        ratios.extend(self.main_claims_ratio(&ratios));
        if has_usual_ratios && self.reruns_a_paper() {
            return ratios;
        }
        let leads = self.leads_over_peers();
        let others = if leads.is_empty() { self.other_devices(&ratios, has_usual_ratios) } else { leads };
        ratios.into_iter().chain(others).collect()
    }

    /// `several` stands for the baseline if that differs from case to case.
    fn over_cases(
        &self,
        role: Role,
        several: &str,
        ratio: impl Fn(&CaseTrials<'a>) -> Option<Speedup<'a>>,
    ) -> Option<Ratio<'a>> {
        let speedups: Vec<_> = self.cases.iter().filter_map(|case| Some((&case.case.name, ratio(case)?))).collect();
        let baselines: IndexSet<_> = speedups.iter().map(|(_, speedup)| speedup.baseline).collect();
        let devices: IndexSet<_> = speedups.iter().map(|(_, speedup)| speedup.device).collect();
        let device = match (&Vec::from_iter(devices)[..], role) {
            ([], _) => return None,
            ([only], _) => self.describe(only),
            (_, Role::CpuTuning) => "the fastest tuned CPU".to_owned(),
            (_, Role::PaperStyle) => "the fastest textbook GPU".to_owned(),
            _ => "the fastest tuned GPU".to_owned(),
        };
        let baseline = if baselines.len() == 1 { self.describe(baselines[0]) } else { several.to_owned() };
        let in_case = |(case, speedup): (&'a String, Speedup<'a>)| InCase {
            case,
            estimate: speedup.ratio,
            speedup: Some(speedup),
        };
        Some(Ratio { role, device, baseline, cases: speedups.into_iter().map(in_case).collect() })
    }

    fn main_claims_ratio(&self, usual: &[Ratio]) -> Option<Ratio<'a>> {
        let judged = self.main_claims().into_iter().next().filter(|judged| judged.is_on_speed())?;
        let (device, baseline) = judged.claim.device.as_deref().zip(judged.claim.baseline.as_deref())?;
        let is_shown = |case: &str| usual.iter().any(|ratio| ratio.is_between(case, device, baseline));
        if judged.measured.iter().all(|judgement| is_shown(judgement.case)) {
            return None;
        }
        let cases = judged.measured.iter().filter_map(|judgement| {
            Some(InCase { case: judgement.case, estimate: judgement.measured?, speedup: judgement.speedup })
        });
        let (device, baseline) = (self.describe(device), self.describe(baseline));
        Some(Ratio { role: Role::MainClaim, device, baseline, cases: cases.collect() })
    }

    /// Each engine against the fastest of the peers that are named after it, as `torch-cuda` is after `cuda`.
    fn leads_over_peers(&self) -> Vec<Ratio<'a>> {
        let engines = self.experiment.devices.iter().filter(|device| device.command.is_empty());
        let leads = engines.filter_map(|engine| {
            let ending = format!("-{}", engine.name);
            let is_peer = |device: &Device| !device.command.is_empty() && device.name.ends_with(&ending);
            let lead = self.over_cases(Role::Other, "", |case| {
                let (ours, peers) = (case.on(&engine.name)?, case.sound().filter(|group| is_peer(group.device)));
                let leads = peers.filter_map(|peer| ours.speedup_over(peer, Clock::Compute));
                leads.min_by(|a, b| a.ratio.value.total_cmp(&b.ratio.value))
            })?;
            let peers = self.groups().filter(|group| group.is_sound() && is_peer(group.device));
            let names = Vec::from_iter(IndexSet::<&String>::from_iter(peers.map(|group| &group.device.name)));
            let best = if names.len() > 1 { "the best of " } else { "" };
            Some(Ratio { baseline: format!("{best}{}, without transfers", numbers::list(&names)), ..lead })
        });
        leads.collect()
    }

    /// Each device that has no ratio yet against one baseline, or only those that are programs.
    fn other_devices(&self, known: &[Ratio], only_programs: bool) -> Vec<Ratio<'a>> {
        let shown: IndexSet<_> = (known.iter().flat_map(|ratio| &ratio.cases))
            .filter_map(|measured| measured.speedup)
            .flat_map(|speedup| [speedup.device, speedup.baseline])
            .collect();
        let claimed = self.main_claims().first().and_then(|judged| judged.claim.baseline.as_deref());
        let devices = self.experiment.devices.iter().filter(|device| !shown.contains(device.name.as_str()));
        let ratios = devices.filter(|device| !only_programs || !device.command.is_empty()).filter_map(|device| {
            self.over_cases(Role::Other, "each case's baseline", |case| {
                let claimed = claimed.and_then(|name| case.on(name)).filter(|group| group.is_sound());
                let baseline = claimed.or(case.fair_baseline()).filter(|baseline| baseline.device != device)?;
                case.on(&device.name)?.speedup_over(baseline, Clock::WithTransfers)
            })
        });
        ratios.collect()
    }
}
