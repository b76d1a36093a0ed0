//! Each claim measured and judged, case by case.

use std::collections::BTreeMap;

use super::case::CaseTrials;
use super::group::Group;
use super::interval::{Estimate, round_off};
use super::paired::Speedup;
use super::verdict::{Position, Verdict, locate};
use crate::store::{Claim, Experiment, Over, Quantity, Status};

/// What a claim's `metric` asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum Metric {
    Speedup,
    Delta(Quantity),
    Ratio(Quantity),
    Itself(Quantity),
}

impl Metric {
    fn of(claim: &Claim, experiment: &Experiment) -> Self {
        let quantity = |column: &str| {
            let known = experiment.scores.iter().chain(&experiment.measures).find(|known| known.column == column);
            // What the workload does not list is a time or a GPU reading, where less is better.
            let unlisted = || Quantity { column: column.to_owned(), label: column.to_owned(), higher_is_better: false };
            known.cloned().unwrap_or_else(unlisted)
        };
        match claim.metric.as_str() {
            "speedup" => Self::Speedup,
            "accuracy_delta" => Self::Delta(experiment.scores.first().cloned().unwrap_or_else(|| quantity("accuracy"))),
            name if claim.baseline.is_none() => Self::Itself(quantity(name)),
            name => match name.strip_suffix("_delta") {
                Some(column) => Self::Delta(quantity(column)),
                None => Self::Ratio(quantity(name.strip_suffix("_ratio").unwrap_or(name))),
            },
        }
    }

    pub fn no_effect(&self) -> Option<f64> {
        match self {
            Self::Speedup | Self::Ratio(_) => Some(1.0),
            Self::Delta(_) => Some(0.0),
            Self::Itself(_) => None,
        }
    }

    pub fn quantity(&self) -> Option<&Quantity> {
        match self {
            Self::Speedup => None,
            Self::Delta(quantity) | Self::Ratio(quantity) | Self::Itself(quantity) => Some(quantity),
        }
    }
}

/// Why a case has its verdict.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Ground {
    NotRun(String),
    Unmeasurable(String),
    TooFewPairs,
    Located(Position),
}

/// One claim in one case.
#[derive(Debug, Clone, PartialEq)]
pub struct Judgement<'a> {
    /// Empty where the judgement is of no case in particular.
    pub case: &'a str,
    pub measured: Option<Estimate>,
    pub speedup: Option<Speedup<'a>>,
    /// The medians behind a delta or a ratio of scores: the device's, then the baseline's.
    pub sides: Option<(f64, f64)>,
    /// For a delta: how far apart the baseline's own seeds fall.
    pub seed_spread: Option<f64>,
    pub(super) ground: Ground,
}

impl<'a> Judgement<'a> {
    fn unmeasured(case: &'a str, ground: Ground) -> Self {
        Self { case, measured: None, speedup: None, sides: None, seed_spread: None, ground }
    }

    pub fn verdict(&self) -> Verdict {
        match self.ground {
            Ground::NotRun(_) => Verdict::NotRun,
            Ground::Unmeasurable(_) | Ground::TooFewPairs => Verdict::Inconclusive,
            Ground::Located(position) => position.verdict(),
        }
    }
}

pub struct JudgedClaim<'a> {
    pub claim: &'a Claim,
    pub metric: Metric,
    /// Never empty. Under `over = "best"` it is the best case alone.
    pub judgements: Vec<Judgement<'a>>,
    /// Every case that gave a measurement, whether or not it is the one judged.
    pub measured: Vec<Judgement<'a>>,
    /// The cases that failed, were skipped or could not be measured.
    pub unmeasured: Vec<&'a str>,
}

impl<'a> JudgedClaim<'a> {
    pub fn new(claim: &'a Claim, experiment: &Experiment, cases: &[CaseTrials<'a>]) -> Self {
        let metric = Metric::of(claim, experiment);
        let judge = |name: &'a String| {
            let trials = cases.iter().find(|trials| &trials.case.name == name);
            judge(claim, &metric, name, trials).unwrap_or_else(|ground| Judgement::unmeasured(name, ground))
        };
        let mut judgements: Vec<_> = claim.cases.iter().map(judge).collect();
        if judgements.is_empty() {
            let reason = claim.not_run.clone().unwrap_or_else(|| "none of its cases was run".to_owned());
            judgements.push(Judgement::unmeasured("", Ground::NotRun(reason)));
        }
        let measured = judgements.iter().filter(|judgement| judgement.measured.is_some()).cloned().collect();
        let unmeasured = judgements
            .iter()
            .filter(|judgement| judgement.measured.is_none())
            .map(|judgement| judgement.case)
            .collect();
        if claim.over == Over::Best {
            judgements = vec![judgements.swap_remove(best(&judgements, &metric))];
        }
        Self { claim, metric, judgements, measured, unmeasured }
    }

    /// How many cases have each verdict.
    pub fn tally(&self) -> BTreeMap<Verdict, usize> {
        let mut tally = BTreeMap::new();
        for judgement in &self.judgements {
            *tally.entry(judgement.verdict()).or_default() += 1;
        }
        tally
    }
}

fn best(judgements: &[Judgement], metric: &Metric) -> usize {
    let sign = if metric.quantity().is_none_or(|quantity| quantity.higher_is_better) { -1.0 } else { 1.0 };
    let shortfall = |at: &usize| judgements[*at].measured.map_or(f64::INFINITY, |measured| sign * measured.value);
    (0..judgements.len()).min_by(|a, b| shortfall(a).total_cmp(&shortfall(b))).unwrap_or(0)
}

fn judge<'a>(
    claim: &Claim,
    metric: &Metric,
    case: &'a str,
    trials: Option<&CaseTrials<'a>>,
) -> Result<Judgement<'a>, Ground> {
    if let Some(reason) = &claim.not_run {
        return Err(Ground::NotRun(reason.clone()));
    }
    let trials = trials.ok_or_else(|| Ground::NotRun("the case has no trials".to_owned()))?;
    let device = sound_group(trials, claim.device.as_deref())?;
    let baseline = match metric {
        Metric::Itself(_) => device,
        _ => sound_group(trials, claim.baseline.as_deref())?,
    };
    // A seed that never reached a goal has no time to it, and the others alone would flatter the device.
    if let Some(Quantity { column, .. }) = metric.quantity() {
        for group in [device, baseline] {
            let (having, all) = (group.values(column).len(), group.values("seconds").len());
            if (1..all).contains(&having) {
                let name = &group.device.name;
                return Err(Ground::Unmeasurable(format!("{name} has {column} in only {having} of {all} seeds")));
            }
        }
    }
    let medians = |column: &str| device.median(column).zip(baseline.median(column));
    let mut judgement = Judgement::unmeasured(case, Ground::TooFewPairs);
    match metric {
        Metric::Speedup => {
            judgement.speedup = device.speedup_over(baseline, claim.timing.into());
            judgement.measured = judgement.speedup.map(|speedup| speedup.ratio);
        }
        Metric::Delta(Quantity { column, .. }) => {
            judgement.measured = device.delta_from(baseline, column);
            judgement.sides = medians(column);
            judgement.seed_spread = baseline.seed_spread(column);
        }
        Metric::Ratio(Quantity { column, .. }) => {
            judgement.measured = device.ratio_to(baseline, column);
            judgement.sides = medians(column);
        }
        Metric::Itself(Quantity { column, .. }) => judgement.measured = Estimate::of(&device.values(column)),
    }
    let measured =
        judgement.measured.ok_or_else(|| Ground::Unmeasurable(why_unmeasurable(metric, device, baseline)))?;
    if let Some(interval) = measured.interval {
        judgement.ground = Ground::Located(locate(interval, claimed_range(claim, metric), metric.no_effect()));
    }
    Ok(judgement)
}

fn claimed_range(claim: &Claim, metric: &Metric) -> (f64, f64) {
    let least = claim.low.map_or(f64::NEG_INFINITY, round_off);
    let most = claim.high.map_or(f64::INFINITY, round_off);
    // "At least 1×" claims that the device is faster, which a tie is not.
    let means_faster = *metric == Metric::Speedup && least == 1.0 && most > 1.0;
    (if means_faster { least.next_up() } else { least }, most)
}

fn sound_group<'t, 'a>(trials: &'t CaseTrials<'a>, device: Option<&str>) -> Result<&'t Group<'a>, Ground> {
    let name = device.ok_or_else(|| Ground::NotRun("the claim names no device to compare".to_owned()))?;
    let group = trials.on(name).ok_or_else(|| Ground::NotRun(format!("{name} has no trials")))?;
    match group.status() {
        Status::Ok => Ok(group),
        Status::Skipped => Err(Ground::NotRun(format!("{name} was skipped because {}", first_clause(group.reason())))),
        Status::Failed => Err(Ground::NotRun(format!("a trial on {name} failed ({})", first_clause(group.reason())))),
    }
}

/// A reason without its remedy, which the report gives once and not with every verdict.
fn first_clause(reason: &str) -> &str {
    let end = [". ", "; ", "\n"].iter().filter_map(|stop| reason.find(stop)).min().unwrap_or(reason.len());
    reason[..end].trim_end_matches('.')
}

fn why_unmeasurable(metric: &Metric, device: &Group, baseline: &Group) -> String {
    let lacking = metric.quantity().and_then(|Quantity { column, .. }| {
        [device, baseline].into_iter().find(|group| group.values(column).is_empty()).zip(Some(column))
    });
    match lacking {
        Some((group, column)) if group.prefix().is_some() => {
            format!("{} was timed on part of the work, so it has no {column}", group.device.name)
        }
        Some((group, column)) => format!("{} recorded no {column}", group.device.name),
        None if !device.shares_a_machine_with(baseline) => "the two devices ran on different machines".to_owned(),
        None => "no seed is common to both sides, or a value is not a usable number".to_owned(),
    }
}
