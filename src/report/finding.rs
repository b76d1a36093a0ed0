//! One experiment summed up: all that the first screen, the terminal's last lines and `findings.json` say of it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{notices, reference};
use crate::analysis::{Analysis, JudgedClaim, Ratio, Role, Verdict, median, numbers, round_off};
use crate::store::{Kind, Machine, Over};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub title: String,
    pub citation: Option<String>,
    pub reruns_a_paper: bool,
    /// Whether it cites the paper that the bundled experiment of its name does.
    pub is_bundled: bool,
    /// The processors that ran trials.
    pub hardware: Vec<String>,
    pub used_a_gpu: bool,
    pub command: Vec<String>,
    /// The first main claim's figure, if it is a ratio of speeds.
    pub claimed: Option<Claimed>,
    /// Whether that claim sets a GPU against a CPU.
    pub is_against_a_cpu: bool,
    /// Whether each ratio's `value` is its best case, as that claim's is. It is otherwise the median.
    pub at_best: bool,
    pub ratios: Vec<RatioSummary>,
    pub main_claims: Vec<ClaimSummary>,
    /// How many of the other claims have each verdict.
    pub other_claims: BTreeMap<Verdict, usize>,
    /// The devices that gave wrong answers or failed.
    pub faults: Vec<String>,
    /// What a verdict should not be read without.
    pub caveats: Vec<String>,
    /// For a bundled experiment that ran with no GPU: what it found on ours.
    #[serde(skip)]
    pub reference: Option<Box<Finding>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claimed {
    pub value: f64,
    /// Only where the paper itself gives a range.
    pub range: Option<(f64, f64)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RatioSummary {
    pub role: Role,
    pub device: String,
    pub baseline: String,
    pub value: f64,
    /// From the lowest case to the highest.
    pub range: (f64, f64),
    /// That range as it is shown.
    pub figure: String,
    pub cases: usize,
    /// Only for a single case.
    pub interval: Option<(f64, f64)>,
    /// The most by which the CPU's speed varied beside it, as a share.
    pub cpu_spread: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClaimSummary {
    pub source: String,
    pub says: String,
    pub figure: Option<String>,
    /// What the figure compares.
    pub sides: String,
    pub verdict: Verdict,
    /// `in 5 of 7 cases`, or empty if all agree.
    pub share: String,
    /// The same for the cases in which it held.
    pub held: String,
    pub reason: String,
    pub needs_a_slow_cpu: bool,
}

impl Finding {
    pub fn new(analysis: &Analysis) -> Self {
        let (results, main) = (analysis.results, analysis.main_claims());
        let lead = main.first().copied().filter(|judged| judged.is_on_speed());
        let best = lead.filter(|judged| judged.claim.over == Over::Best);
        let mut other_claims = BTreeMap::new();
        for judged in analysis.claims.iter().filter(|&judged| !main.iter().any(|&main| std::ptr::eq(main, judged))) {
            *other_claims.entry(judged.overall()).or_default() += 1;
        }
        let used_a_gpu = analysis.groups().any(|group| group.device.kind == Kind::Cuda && group.was_tried());
        let is_all_on_cpus = analysis.groups().all(|group| group.device.kind == Kind::Cpu || !group.was_tried());
        let hardware = results.run.machines.iter().flat_map(|machine| {
            let gpus = machine.gpus.iter().filter(|_| !is_all_on_cpus).map(|gpu| gpu.name.clone());
            gpus.chain([format!("{} ({})", machine.cpu.replace("(R)", "").replace("(TM)", ""), cores(machine))])
        });
        let title = &analysis.experiment.title;
        Self {
            name: results.name.clone(),
            title: if title.is_empty() { &results.name } else { title }.clone(),
            citation: analysis.experiment.citation.clone(),
            reruns_a_paper: analysis.reruns_a_paper(),
            is_bundled: reference::cites_the_bundled_paper(results),
            hardware: Vec::from_iter(IndexSet::<String>::from_iter(hardware)),
            used_a_gpu,
            command: results.run.command.clone(),
            claimed: lead.and_then(Claimed::new),
            is_against_a_cpu: lead.is_some_and(|judged| analysis.is_against_a_cpu(judged)),
            at_best: best.is_some(),
            ratios: analysis.ratios().iter().filter_map(|ratio| RatioSummary::new(ratio, best)).collect(),
            main_claims: main.iter().map(|judged| ClaimSummary::new(analysis, judged)).collect(),
            other_claims,
            faults: notices::faults(analysis),
            caveats: notices::caveats(analysis),
            reference: reference::finding(results).filter(|_| !used_a_gpu).map(Box::new),
        }
    }

    pub fn ratio(&self, role: Role) -> Option<&RatioSummary> {
        self.ratios.iter().find(|ratio| ratio.role == role)
    }

    pub fn fair(&self) -> Option<&RatioSummary> {
        self.ratio(Role::Fair)
    }

    /// What tuning the CPU gives, where that is all that could be measured.
    pub fn tuning_alone(&self) -> Option<&RatioSummary> {
        self.ratio(Role::CpuTuning).filter(|_| !self.used_a_gpu)
    }

    pub fn was_not_run(&self) -> bool {
        self.main_claims.first().is_some_and(|claim| claim.verdict == Verdict::NotRun)
    }

    /// Up to the first comma.
    pub fn short_title(&self) -> &str {
        self.title.split(", ").next().unwrap_or_default()
    }
}

impl Claimed {
    /// `None` for a claim with no figure, such as "faster".
    fn new(judged: &JudgedClaim) -> Option<Self> {
        let claim = judged.claim;
        let (value, range) = match (claim.up_to.or(claim.value), claim.low, claim.high) {
            (Some(figure), ..) => (figure, None),
            // The paper's own words give a peak, and the range is our reading of them.
            (_, _, Some(high)) if claim.over == Over::Best && claim.says.is_some() => (high, None),
            (_, Some(low), Some(high)) if low > 0.0 => (round_off(low.midpoint(high)), Some((low, high))),
            (_, low, high) => (high.or(low).filter(|&end| end != 1.0)?, None),
        };
        (value > 0.0).then_some(Self { value, range })
    }

    pub fn figure(&self) -> String {
        let show = |value| numbers::trimmed(value, 4);
        self.range.map_or(show(self.value), |(low, high)| format!("{}–{}", show(low), show(high))) + "×"
    }
}

impl RatioSummary {
    fn new(ratio: &Ratio, best: Option<&JudgedClaim>) -> Option<Self> {
        let values = || ratio.cases.iter().map(|measured| measured.estimate.value);
        let best = best.and_then(|judged| {
            let covered = judged.claim.cases.iter().filter_map(|case| ratio.in_case(case));
            judged.typical(covered.map(|measured| measured.estimate.value))
        });
        let spreads = ratio.cases.iter().filter_map(|measured| measured.speedup?.cpu_spread);
        Some(Self {
            role: ratio.role,
            device: ratio.device.clone(),
            baseline: ratio.baseline.clone(),
            value: round_off(best.or(median(values()))?),
            range: (values().reduce(f64::min)?, values().reduce(f64::max)?),
            figure: numbers::ratio_span(values())?,
            cases: ratio.cases.len(),
            interval: ratio.cases[0].estimate.interval.filter(|_| ratio.cases.len() == 1),
            cpu_spread: spreads.reduce(f64::max).map(round_off),
        })
    }

    pub fn sides(&self) -> String {
        format!("{} {}", self.device, self.against())
    }

    pub fn against(&self) -> String {
        format!("against {}{}", self.baseline, steadiness(self.cpu_spread))
    }
}

impl ClaimSummary {
    pub fn new(analysis: &Analysis, judged: &JudgedClaim) -> Self {
        let (claim, outcome) = (judged.claim, analysis.outcome(judged));
        let subject = judged.subject(|name| analysis.describe(name));
        let mut sides =
            subject.strip_prefix("Speed-up, ").map_or_else(|| numbers::mid_sentence(&subject), str::to_owned);
        if (1..analysis.cases.len()).contains(&claim.cases.len()) {
            sides += &format!(", in {} of the {} cases", claim.cases.len(), analysis.cases.len());
        }
        let spreads = judged.judgements.iter().filter_map(|judgement| judgement.speedup?.cpu_spread);
        Self {
            source: claim.source.clone(),
            says: judged.says(),
            figure: judged.figure(),
            sides: sides + &steadiness(spreads.reduce(f64::max)),
            verdict: outcome.verdict,
            share: outcome.share,
            held: outcome.held,
            reason: outcome.reason,
            needs_a_slow_cpu: outcome.needs_a_slow_cpu,
        }
    }

    /// `exceeded in 5 of 7 cases`.
    pub fn verdict_in_full(&self) -> String {
        format!("{} {}", self.verdict.words(), self.share).trim_end().to_owned()
    }
}

fn steadiness(cpu_spread: Option<f64>) -> String {
    cpu_spread.map(|share| format!("; CPU varied by {}", numbers::percent(share))).unwrap_or_default()
}

/// Format 1 counted only hardware threads.
pub fn cores(machine: &Machine) -> String {
    let threads = numbers::counted(machine.threads(), "hardware thread");
    match machine.hardware_threads {
        None => threads,
        Some(count) if count == machine.cores => numbers::counted(count, "core"),
        Some(_) => format!("{} with {threads}", numbers::counted(machine.cores, "core")),
    }
}
