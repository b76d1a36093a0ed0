//! Each claim measured and judged, case by case.

use std::collections::{BTreeMap, HashMap};

use super::case::CaseTrials;
use super::group::Group;
use super::interval::Estimate;
use super::paired::{self, Speedup};
use super::verdict::{Accepted, Position, Verdict};
use crate::store::{Claim, Experiment, Over, Quantity, Status};
use crate::text::quoted;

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
    Wrong(Fault),
    NotRun(String),
    Unmeasurable(String),
    TooFewPairs,
    /// The devices have enough trials, but too few of them took turns.
    TooFewTurns,
    EmptyAnswers,
    /// The best of the cases that were measured does not bear the claim out, but there are others.
    CasesMissing,
    Located(Position),
}

/// The first wrong answer on either side.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Fault {
    pub device: String,
    pub seed: u64,
    pub reason: String,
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
    /// Each side's name, with what its answers were compared with.
    pub checked: Vec<(&'a str, String)>,
    pub(super) ground: Ground,
}

impl<'a> Judgement<'a> {
    fn unmeasured(case: &'a str, ground: Ground) -> Self {
        Self { case, measured: None, speedup: None, sides: None, seed_spread: None, checked: Vec::new(), ground }
    }

    pub fn verdict(&self) -> Verdict {
        match self.ground {
            Ground::Wrong(_) => Verdict::WrongAnswer,
            Ground::NotRun(_) => Verdict::NotRun,
            Ground::Located(position) => position.verdict(),
            _ => Verdict::Inconclusive,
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
    /// The cases that failed, were skipped or gave no interval to judge.
    pub unmeasured: Vec<&'a str>,
}

impl<'a> JudgedClaim<'a> {
    pub fn new(claim: &'a Claim, experiment: &Experiment, cases: &[CaseTrials<'a>]) -> Self {
        let metric = Metric::of(claim, experiment);
        let by_name: HashMap<_, _> = cases.iter().map(|trials| (&trials.case.name, trials)).collect();
        let judge = |name: &'a String| {
            let trials = by_name.get(name).copied();
            judge(claim, &metric, name, trials).unwrap_or_else(|ground| Judgement::unmeasured(name, ground))
        };
        let mut judgements: Vec<_> = claim.cases.iter().map(judge).collect();
        if judgements.is_empty() {
            let reason = claim.not_run.clone().unwrap_or_else(|| "none of its cases was run".to_owned());
            judgements.push(Judgement::unmeasured("", Ground::NotRun(reason)));
        }
        let measured = judgements.iter().filter(|judgement| judgement.measured.is_some()).cloned().collect();
        let undecided = judgements.iter().filter(|judgement| !matches!(judgement.ground, Ground::Located(_)));
        let unmeasured = undecided.map(|judgement| judgement.case).collect();
        if claim.over == Over::Best {
            judgements = vec![best(claim, &metric, judgements)];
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

/// The cases' intervals all hold together, so the truly best value lies between the best of their lower ends and the
/// best of their upper ends, whichever case it belongs to.
fn best<'a>(claim: &Claim, metric: &Metric, judgements: Vec<Judgement<'a>>) -> Judgement<'a> {
    let is_higher_better = metric.quantity().is_none_or(|quantity| quantity.higher_is_better);
    let better = if is_higher_better { f64::max } else { f64::min };
    let is_located = |judgement: &&Judgement| matches!(judgement.ground, Ground::Located(_));
    let intervals = judgements.iter().filter(is_located).filter_map(|judgement| judgement.measured?.interval);
    let interval = intervals.reduce(|a, b| (better(a.0, b.0), better(a.1, b.1)));
    let is_complete = judgements.iter().all(|judgement| is_located(&judgement));

    let precedence = |judgement: &Judgement| {
        let sign = if is_higher_better { -1.0 } else { 1.0 };
        let rank = match judgement.ground {
            Ground::Wrong(_) => 0,
            Ground::Located(_) => 1,
            Ground::NotRun(_) => 3,
            _ => 2,
        };
        (rank, judgement.measured.map_or(f64::INFINITY, |measured| sign * measured.value))
    };
    let first = judgements.into_iter().min_by(|a, b| {
        let (a, b) = (precedence(a), precedence(b));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    });
    let mut best = first.expect("a claim has a judgement");
    if let (Ground::Located(_), Some(measured), Some(interval)) = (&best.ground, &mut best.measured, interval) {
        measured.interval = Some(interval);
        let position = Accepted::of(claim).locate(interval);
        let stands = is_complete || matches!(position, Position::Inside | Position::Beyond);
        best.ground = if stands { Ground::Located(position) } else { Ground::CasesMissing };
    }
    best
}

fn judge<'a>(
    claim: &Claim,
    metric: &Metric,
    case: &'a str,
    trials: Option<&CaseTrials<'a>>,
) -> Result<Judgement<'a>, Ground> {
    let mut sides = [&claim.device, &claim.baseline].into_iter().flatten().filter_map(|name| trials?.on(name));
    if let Some(wrong) = sides.find_map(Group::wrong_trial) {
        let reason = first_clause(&wrong.reason).to_owned();
        return Err(Ground::Wrong(Fault { device: wrong.device.clone(), seed: wrong.seed, reason }));
    }
    if let Some(reason) = &claim.not_run {
        return Err(Ground::NotRun(reason.clone()));
    }
    let trials = trials.ok_or_else(|| Ground::NotRun("the case has no trials".to_owned()))?;
    let device = sound_group(trials, claim.device.as_deref())?;
    let baseline = match metric {
        Metric::Itself(_) => device,
        _ => sound_group(trials, claim.baseline.as_deref())?,
    };
    // Only results of format 1 can hold such a claim.
    if let Some(flaw) = claim.flaw() {
        return Err(Ground::Unmeasurable(flaw));
    }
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
    let pairs = device.pairs_with(baseline);
    let values = match metric {
        Metric::Speedup => {
            judgement.speedup = device.speedup_over(baseline, claim.timing.into());
            paired::speedups(&pairs, claim.timing.into())
        }
        Metric::Delta(Quantity { column, .. }) => {
            (judgement.sides, judgement.seed_spread) = (medians(column), baseline.seed_spread(column));
            paired::differences(&pairs, column)
        }
        Metric::Ratio(Quantity { column, .. }) => {
            judgement.sides = medians(column);
            paired::ratios(&pairs, column)
        }
        Metric::Itself(Quantity { column, .. }) => device.values(column),
    };
    judgement.measured = match (claim.over, matches!(metric, Metric::Speedup | Metric::Ratio(_))) {
        (Over::Each, true) => Estimate::of_ratios(&values),
        (Over::Each, false) => Estimate::of(&values),
        (Over::Best, true) => Estimate::of_ratios_among(claim.cases.len(), &values),
        (Over::Best, false) => Estimate::among(claim.cases.len(), &values),
    };
    let measured =
        judgement.measured.ok_or_else(|| Ground::Unmeasurable(why_unmeasurable(metric, device, baseline)))?;
    let checks =
        [device, baseline].into_iter().filter_map(|group| Some((group.device.name.as_str(), group.checked()?)));
    judgement.checked = checks.collect();
    judgement.checked.dedup();
    judgement.ground = match measured.interval {
        _ if device.has_empty_answers() || baseline.has_empty_answers() => Ground::EmptyAnswers,
        Some(interval) => Ground::Located(Accepted::of(claim).locate(interval)),
        None if device.pairs_across_runs(baseline).len() > pairs.len() => Ground::TooFewTurns,
        None => Ground::TooFewPairs,
    };
    Ok(judgement)
}

fn sound_group<'t, 'a>(trials: &'t CaseTrials<'a>, device: Option<&str>) -> Result<&'t Group<'a>, Ground> {
    let name = device.ok_or_else(|| Ground::NotRun("the claim names no device to compare".to_owned()))?;
    let group = trials.on(name).ok_or_else(|| Ground::NotRun(format!("{name} has no trials")))?;
    match group.status() {
        Status::Ok => match group.shared_cores() {
            Some((threads, cores)) => Err(Ground::NotRun(format!(
                "{name} stands for {threads} cores, and its threads shared {cores}; use more cores, or give it `smt = true`"
            ))),
            None => Ok(group),
        },
        Status::Skipped => Err(Ground::NotRun(format!("{name} was skipped because {}", first_clause(group.reason())))),
        Status::Failed => Err(Ground::NotRun(format!("a trial on {name} failed ({})", first_clause(group.reason())))),
    }
}

/// A reason without its remedy, which the report gives once and not with every verdict.
pub(super) fn first_clause(reason: &str) -> &str {
    let end = [". ", "; ", "\n"].iter().filter_map(|stop| reason.find(stop)).min().unwrap_or(reason.len());
    reason[..end].trim_end_matches('.')
}

pub(super) fn run_together(device: &str, baseline: &str) -> String {
    let options = ["--device", device, "--device", baseline].map(String::from);
    format!("run the experiment again with no --device, or with {}", quoted(&options))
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
        None if device.ran_apart_from(baseline) => {
            format!(
                "the two devices did not take turns in one run; {}",
                run_together(&device.device.name, &baseline.device.name)
            )
        }
        None => "no seed is common to both sides, or a value is not a usable number".to_owned(),
    }
}
