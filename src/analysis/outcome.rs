//! Each paper's main claim, one verdict for all of a claim's cases, and the reason for it in a few words.

use indexmap::IndexMap;

use super::claims::{Ground, first_clause};
use super::numbers::{capitalised, counted, significant};
use super::verdict::{Accepted, Position};
use super::{Analysis, CaseTrials, Clock, JudgedClaim, Metric, Speedup, Verdict, median};
use crate::sort;
use crate::store::{Device, Kind, Over, Timing};
use crate::target::Engine;

/// The source of the claims that are ours, and no paper's.
const OWN_SOURCE: &str = "repro";
/// Cards have float64 at half of float32's rate, or else at a thirty-second or less.
const SLOW_FLOAT64: f64 = 8.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub verdict: Verdict,
    /// `in 5 of 7 cases`, or empty if all agree.
    pub share: String,
    /// The same for the cases in which it held.
    pub held: String,
    pub reason: String,
    /// Whether the claim held, but the fair ratio falls short of it.
    pub needs_a_slow_cpu: bool,
}

impl JudgedClaim<'_> {
    /// Whether it is on a ratio of speeds or of rates.
    pub fn is_on_speed(&self) -> bool {
        match &self.metric {
            Metric::Speedup => true,
            Metric::Ratio(quantity) => quantity.higher_is_better && self.claim.margin().is_some(),
            Metric::Delta(_) | Metric::Itself(_) => false,
        }
    }

    /// The figure that stands for the cases: the best if that is what is claimed, and otherwise the median.
    pub fn typical(&self, values: impl IntoIterator<Item = f64>) -> Option<f64> {
        match self.claim.over {
            Over::Best => values.into_iter().reduce(f64::max),
            Over::Each => median(values),
        }
    }

    /// One wrong answer decides. A claim holds only if it does so in more than half of all its cases.
    pub fn overall(&self) -> Verdict {
        let tally = self.tally();
        if tally.contains_key(&Verdict::WrongAnswer) {
            return Verdict::WrongAnswer;
        }
        let held = self.judgements.iter().filter(|judgement| judgement.verdict().holds()).count();
        let holds = 2 * held > self.judgements.len();
        let candidates = tally.into_iter().rev().filter(|(verdict, _)| verdict.holds() == holds);
        candidates.max_by_key(|&(_, count)| count).map_or(Verdict::NotRun, |(verdict, _)| verdict)
    }
}

impl<'a> Analysis<'a> {
    /// Each source's first claim on speed. With none of those, each source's first claim. The measured ones lead.
    pub fn main_claims(&self) -> Vec<&JudgedClaim<'a>> {
        let is_wanted = |judged: &JudgedClaim| judged.is_on_speed() && judged.claim.device.is_some();
        let has_speed = self.claims.iter().any(is_wanted);
        let mut by_source = IndexMap::new();
        for judged in self.claims.iter().filter(|judged| is_wanted(judged) || !has_speed) {
            by_source.entry(judged.claim.source.as_str()).or_insert(judged);
        }
        if by_source.len() > 1 {
            by_source.shift_remove(OWN_SOURCE);
        }
        let mut claims: Vec<_> = by_source.into_values().collect();
        sort::by_key(&mut claims, |judged| judged.measured.is_empty());
        claims
    }

    pub fn reruns_a_paper(&self) -> bool {
        self.main_claims().first().is_some_and(|judged| judged.claim.source != OWN_SOURCE)
    }

    /// Whether it sets one of our CPU engines against something that is no CPU. A device with no trials may be either.
    pub fn is_against_a_cpu(&self, judged: &JudgedClaim) -> bool {
        let [device, baseline] = self.sides(judged).map(|device| device.map(|device| device.kind));
        judged.is_on_speed()
            && judged.claim.is_upwards() == Some(true)
            && self.has_engines()
            && device != Some(Kind::Cpu)
            && baseline.is_none_or(|kind| kind == Kind::Cpu)
    }

    fn sides(&self, judged: &JudgedClaim) -> [Option<&Device>; 2] {
        [&judged.claim.device, &judged.claim.baseline].map(|name| self.device(name.as_ref()?))
    }

    pub fn outcome(&self, judged: &JudgedClaim) -> Outcome {
        let (verdict, cases) = (judged.overall(), judged.judgements.len());
        let alike: Vec<_> = judged.judgements.iter().filter(|judgement| judgement.verdict() == verdict).collect();
        let held = judged.judgements.iter().filter(|judgement| judgement.verdict().holds()).count();
        let out_of_all = |count| if count < cases { format!("in {count} of {cases} cases") } else { String::new() };
        let share = match (verdict, held.saturating_sub(alike.len())) {
            (Verdict::Reproduced, more @ 1..) => format!("{}, and exceeded in {more}", out_of_all(alike.len())),
            (Verdict::Exceeded, more @ 1..) => format!("{}, and reproduced in {more}", out_of_all(alike.len())),
            _ => out_of_all(alike.len()),
        };
        let fair = verdict.holds().then(|| self.against_a_tuned_cpu(judged)).flatten();
        let reason = match (fair, &alike[0].ground) {
            (Some((reason, _)), _) => reason.to_owned(),
            (_, Ground::Located(position)) => self.why_located(judged, *position).to_owned(),
            (_, Ground::Wrong(fault)) => format!("The answer of {} failed its check", fault.device),
            (_, Ground::NotRun(reason)) => self.lacking_gpus(judged).unwrap_or_else(|| first_clause(reason).to_owned()),
            (_, Ground::Unmeasurable(reason)) => first_clause(reason).to_owned(),
            (_, Ground::TooFewPairs) => "It takes six seeds".to_owned(),
            (_, Ground::TooFewTurns) => "The two sides did not take turns in one run".to_owned(),
            (_, Ground::EmptyAnswers) => "The programs printed no answer to compare".to_owned(),
            (_, Ground::CasesMissing) => "The best case may be one that did not run".to_owned(),
        };
        let opens_with_a_name = self.experiment.devices.iter().any(|device| reason.starts_with(&device.name));
        let reason = if opens_with_a_name { reason } else { capitalised(&reason) };
        let reason = reason + &self.slow_float64(judged).unwrap_or_default();
        Outcome {
            verdict,
            share,
            held: out_of_all(held),
            reason,
            needs_a_slow_cpu: fair.is_some_and(|(_, falls_short)| falls_short),
        }
    }

    /// A sentence to follow the reason, where the card's kind decides a verdict on speed.
    fn slow_float64(&self, judged: &JudgedClaim) -> Option<String> {
        let sides =
            self.sides(judged).into_iter().flatten().filter(|_| judged.is_on_speed() && !judged.measured.is_empty());
        let machines = &self.results.run.machines;
        let ceilings =
            sides.flat_map(|device| machines.iter().filter_map(|machine| machine.ceilings.get(&device.name)));
        let mut rates = ceilings.filter_map(|ceiling| Some((ceiling.float64_gflops?, ceiling.gflops)));
        let (own, single) = rates.find(|&(own, single)| own > 0.0 && single > SLOW_FLOAT64 * own)?;
        Some(format!(
            ". This card ran float64 at {} GFLOP/s, 1/{:.0} of its float32 rate",
            significant(own, 3),
            single / own
        ))
    }

    /// The typical lower and upper ends of a ratio's intervals over the claim's cases.
    fn bounds(
        &self,
        judged: &JudgedClaim,
        ratio: impl Fn(&CaseTrials<'a>) -> Option<Speedup<'a>>,
    ) -> Option<(f64, f64)> {
        let cases = self.cases.iter().filter(|trials| judged.claim.cases.contains(&trials.case.name));
        let (lows, highs): (Vec<_>, Vec<_>) = cases.filter_map(|case| ratio(case)?.ratio.interval).unzip();
        judged.typical(lows).zip(judged.typical(highs))
    }

    /// What becomes of a claim that held once both sides are tuned, and whether a slow baseline is what made it hold.
    fn against_a_tuned_cpu(&self, judged: &JudgedClaim) -> Option<(&'static str, bool)> {
        let baseline = self.sides(judged)[1].filter(|_| self.is_against_a_cpu(judged))?;
        let (low, high) = self.bounds(judged, CaseTrials::fair_ratio)?;
        let (needed, no_effect) = (Accepted::of(judged.claim).range.0, 1.0 + judged.claim.margin()?);
        if low >= needed {
            let is_tuned = baseline.engine == Engine::Tuned;
            return Some((
                if is_tuned { "It holds against the fastest CPU" } else { "It holds against a tuned CPU too" },
                false,
            ));
        } else if high >= needed {
            return Some(("Against a tuned CPU it is too close to call", false));
        }
        // The least that the tuned GPU gains over the fastest of some tuned CPUs.
        let over_tuned = |has_the_threads: &dyn Fn(usize) -> bool, clock| {
            let (low, _) = self.bounds(judged, |case| {
                let cpus = case.engines(Kind::Cpu, Engine::Tuned).filter(|cpu| has_the_threads(cpu.threads()));
                let gains = cpus.filter_map(|cpu| case.fastest(Kind::Cuda, Engine::Tuned)?.speedup_over(cpu, clock));
                gains.min_by(|a, b| a.ratio.value.total_cmp(&b.ratio.value))
            })?;
            Some(low)
        };
        let threads = self.groups().find(|group| group.device == baseline)?.threads();
        let holds_without_transfers = over_tuned(&|_| true, Clock::Compute)? >= needed;
        let holds_on_its_threads = over_tuned(&|count| count == threads, Clock::WithTransfers).map(|low| low >= needed);
        Some(match (baseline.engine, holds_on_its_threads) {
            _ if self.cases.iter().all(|case| case.fair_baseline().is_none_or(|cpu| cpu.device == baseline)) => {
                holds_without_transfers.then_some(("Only because transfers are left out", false))?
            }
            _ if high <= no_effect && over_tuned(&|_| true, Clock::Compute)? > no_effect => {
                ("Against a tuned CPU, transfers take it all", true)
            }
            (Engine::Tuned, _) | (_, Some(true)) => ("Only because the baseline had fewer cores", true),
            (_, None) if threads == 1 => ("Only because the baseline was untuned and serial", true),
            _ => ("Only because the baseline was untuned", true),
        })
    }

    fn why_located(&self, judged: &JudgedClaim, position: Position) -> &'static str {
        let claim = judged.claim;
        let is_gain = judged.is_on_speed() && claim.is_upwards() == Some(true);
        let computing = self.bounds(judged, |case| {
            case.on(claim.device.as_ref()?)?.speedup_over(case.on(claim.baseline.as_ref()?)?, Clock::Compute)
        });
        let holds_without_transfers = is_gain
            && (&judged.metric, claim.timing) == (&Metric::Speedup, Timing::Total)
            && computing.is_some_and(|(low, _)| low >= Accepted::of(claim).range.0);
        match position {
            Position::Short if holds_without_transfers => "Transfers take the difference",
            Position::Opposite | Position::TouchesNoEffect if holds_without_transfers => "Transfers take it all",
            Position::Inside if is_gain && claim.high.is_none() => "It is faster, as claimed",
            Position::Inside => "It lies within the claim",
            Position::Beyond if is_gain => "It is faster than claimed",
            Position::Beyond => "The effect is larger than claimed",
            Position::Short if is_gain => "It is faster, but by less than claimed",
            Position::Short => "The effect is smaller than claimed",
            Position::Opposite if is_gain => "It is slower, not faster",
            Position::Opposite => "The effect is the opposite",
            Position::TouchesNoEffect => "There is no clear difference",
            Position::Outside => "It lies outside the claim",
            Position::Straddles | Position::PartlyOutside => "The interval straddles an end of the claim",
            Position::StraddlesWithNoEffect => "The interval fits both the claim and no effect",
        }
    }

    fn lacking_gpus(&self, judged: &JudgedClaim) -> Option<String> {
        let needed = self.sides(judged).into_iter().flatten().map(|device| device.cards().len()).max()?;
        let present = self.results.run.machines.iter().map(|machine| machine.gpus.len()).max()?;
        let has_trials =
            self.groups().any(|group| Some(&group.device.name) == judged.claim.device.as_ref() && group.was_tried());
        match needed {
            _ if needed <= present || has_trials || judged.claim.not_run.is_some() => None,
            1 => Some("It needs a GPU".to_owned()),
            _ => Some(format!("It needs {}", counted(needed, "GPU"))),
        }
    }
}
