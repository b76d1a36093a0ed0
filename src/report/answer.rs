//! The few sentences that answer "do the speed-ups hold?", for one experiment or for many.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Serialize;

use super::finding::{ClaimSummary, Finding};
use crate::analysis::numbers::{self, counted, list};
use crate::analysis::{Role, Verdict, median};

const TEXTBOOK: &str = "textbook code (plain loops)";
const TUNED: &str = "tuned code (the fastest at hand)";
const WEAKLY: &str = "against a slow CPU baseline";

#[derive(Debug, Serialize)]
pub struct Answer {
    pub headline: String,
    /// For a lone claim that the sentences do not cover: what was claimed, and what was measured.
    pub measurement: Option<String>,
    pub sentences: Vec<String>,
    /// What the verdicts are about, and what they are not.
    pub scope: String,
    /// How many main claims have each verdict.
    pub tally: BTreeMap<Verdict, usize>,
}

impl Answer {
    /// The sentences a word at a time: a ratio or nothing, and then the rest of the word.
    pub fn words(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = self.measurement.iter().chain(&self.sentences).flat_map(|sentence| sentence.split(' '));
        words.map(|word| {
            let bare = word.trim_end_matches(['.', ',', ';']);
            word.split_at(if bare.ends_with('×') { bare.len() } else { 0 })
        })
    }

    pub fn new(findings: &[&Finding]) -> Self {
        let papers: Vec<_> = findings.iter().copied().filter(|finding| finding.reruns_a_paper).collect();
        let subjects = if papers.is_empty() { findings } else { &papers };
        let claims: Vec<_> = subjects.iter().flat_map(|finding| &finding.main_claims).collect();
        let mut tally = BTreeMap::new();
        claims.iter().for_each(|claim| *tally.entry(claim.verdict).or_default() += 1);

        let tested = claims.iter().filter(|claim| claim.verdict != Verdict::NotRun).count();
        let is_faulty = tally.contains_key(&Verdict::WrongAnswer);
        let lacks_a_gpu =
            2 * tested <= claims.len() && !is_faulty && !subjects.iter().any(|finding| finding.used_a_gpu);
        let scope = scope(findings, subjects);
        if let Some(tuning) = Medians::of(subjects, &[Role::CpuTuning]).filter(|_| lacks_a_gpu) {
            let (headline, sentences) = without_a_gpu(&tuning, &claims);
            return Self { headline, measurement: None, sentences, scope, tally };
        }
        let (headline, measurement) = (headline(subjects, &claims), measurement(subjects, &claims));
        Self { headline, sentences: gpu_ratios(subjects, measurement.is_some()), measurement, scope, tally }
    }
}

/// Figures over one set of experiments, so that they can be set beside each other.
struct Medians<'a> {
    findings: Vec<&'a Finding>,
}

impl<'a> Medians<'a> {
    /// Over those that have the ratios and whose paper gives a figure, or failing that all that have the ratios.
    fn of(findings: &[&'a Finding], roles: &[Role]) -> Option<Self> {
        let has_ratios = |finding: &&Finding| roles.iter().all(|&role| finding.ratio(role).is_some());
        let mut findings: Vec<_> = findings.iter().copied().filter(has_ratios).collect();
        if findings.iter().any(|finding| claimed(finding).is_some()) {
            findings.retain(|finding| claimed(finding).is_some());
        }
        (!findings.is_empty()).then_some(Self { findings })
    }

    fn ratio(&self, role: Role) -> Option<String> {
        median(self.findings.iter().filter_map(|finding| Some(finding.ratio(role)?.value))).map(numbers::ratio)
    }

    fn claimed(&self) -> Option<String> {
        match self.findings[..] {
            [only] => claimed(only).and(only.claimed.as_ref()).map(|claimed| claimed.figure()),
            _ => median(self.findings.iter().copied().filter_map(claimed)).map(numbers::ratio),
        }
    }

    /// What each figure is taken over, to follow it.
    fn basis(&self) -> &'static str {
        match self.findings[..] {
            [only] if only.ratios.iter().all(|ratio| ratio.cases == 1) => "",
            [only] if only.at_best => " at best",
            [_] => " in the median case",
            _ => "",
        }
    }
}

/// The figure that a paper claims for its GPU against a CPU.
fn claimed(finding: &Finding) -> Option<f64> {
    finding.claimed.as_ref().filter(|_| finding.is_against_a_cpu).map(|claimed| claimed.value)
}

fn headline(findings: &[&Finding], claims: &[&ClaimSummary]) -> String {
    let count = |is_counted: fn(&ClaimSummary) -> bool| claims.iter().filter(|claim| is_counted(claim)).count();
    let (held, weak) = (count(|claim| claim.verdict.holds()), count(|claim| claim.needs_a_slow_cpu));
    let decided = held + count(|claim| matches!(claim.verdict, Verdict::DirectionOnly | Verdict::NotReproduced));
    match claims {
        [] => match findings.iter().flat_map(|finding| &finding.ratios).max_by_key(|ratio| ratio.role == Role::Other) {
            Some(ratio) if findings.len() == 1 => {
                format!("Here {} ran {} as fast as {}.", ratio.device, ratio.figure, ratio.baseline)
            }
            Some(_) => format!("These {} claim nothing.", counted(findings.len(), "experiment")),
            None if findings.is_empty() => "No experiment has results here yet.".to_owned(),
            None => "Nothing was claimed, and no two devices could be compared.".to_owned(),
        },
        [claim] => {
            let main = if findings.iter().any(|finding| !finding.other_claims.is_empty()) { "main " } else { "" };
            let outcome = match claim.verdict {
                Verdict::Exceeded if claim.share.is_empty() && weak == 0 => "held, and was exceeded",
                Verdict::Reproduced | Verdict::Exceeded => "held",
                Verdict::DirectionOnly => "held in direction only",
                Verdict::NotReproduced => "did not hold",
                Verdict::Inconclusive => "could not be decided",
                Verdict::NotRun => "was not tested",
                Verdict::WrongAnswer => return format!("An answer was wrong, so the {main}claim does not stand."),
            };
            let share = if claim.verdict.holds() { &claim.held } else { &claim.share };
            let but = if weak > 0 { format!(", but only {WEAKLY}") } else { String::new() };
            format!("The {main}claim {}{but}.", format!("{outcome} {share}").trim_end())
        }
        _ if decided == 0 => format!("None of the {} main claims could be decided.", claims.len()),
        _ => {
            let all = if decided == claims.len() { "" } else { " decided" };
            let but = match weak {
                0 => String::new(),
                _ if weak == held => format!(", but only {WEAKLY}"),
                _ => format!(", but {weak} only {WEAKLY}"),
            };
            match (decided, held) {
                (1, 0) => "The one claim decided did not hold.".to_owned(),
                (1, _) => format!("The one claim decided held{but}."),
                (_, 0) => format!("Of {decided} claims{all}, none held."),
                _ => format!("Of {decided} claims{all}, {held} held{but}."),
            }
        }
    }
}

fn measurement(findings: &[&Finding], claims: &[&ClaimSummary]) -> Option<String> {
    let ([finding], [claim]) = (findings, claims) else { return None };
    let has_both = finding.fair().and(finding.ratio(Role::PaperStyle)).is_some();
    let is_covered = has_both && claimed(finding).is_some() && finding.ratio(Role::MainClaim).is_none();
    match &claim.figure {
        Some(_) if is_covered => None,
        Some(figure) if claim.verdict != Verdict::WrongAnswer => {
            Some(format!("Claimed: {}. Measured: {figure}, {}.", claim.says, claim.sides))
        }
        _ => Some(format!("Claimed: {}. {}.", claim.says, claim.reason)),
    }
}

fn gpu_ratios(findings: &[&Finding], is_claim_said: bool) -> Vec<String> {
    let both = Medians::of(findings, &[Role::PaperStyle, Role::Fair]);
    let either = |role| Medians::of(findings, &[role]);
    let Some(medians) = both.or_else(|| either(Role::Fair)).or_else(|| either(Role::PaperStyle)) else {
        return Vec::new();
    };
    let (count, basis) = (medians.findings.len(), medians.basis());
    let claim = medians.claimed().filter(|_| !is_claim_said).map(|figure| match medians.findings[..] {
        [only] if findings.len() == 1 => format!("The paper claims {}.", only.main_claims[0].says),
        [only] => format!("One paper, on {}, claims a figure for its GPU: {figure}.", only.short_title()),
        _ => format!("The {count} papers that give a figure for their GPU claim a median of {figure}."),
    });
    let median = if count > 1 { "a median of " } else { "" };
    let paper = medians
        .ratio(Role::PaperStyle)
        .map(|ratio| format!("paper-style, with {TEXTBOOK} on both sides, the GPU is {median}{ratio} as fast{basis}"));
    let fair = medians.ratio(Role::Fair).map(|ratio| match paper {
        Some(_) => format!("the fair figure, with {TUNED} on both and transfers counted, is {ratio}"),
        None => format!(
            "with {TUNED} on both sides and transfers counted, the GPU is {median}{ratio} as fast as the CPU{basis}"
        ),
    });
    let measured = numbers::capitalised(&Vec::from_iter(paper.into_iter().chain(fair)).join("; ")) + ".";
    claim.into_iter().chain([measured]).collect()
}

fn without_a_gpu(medians: &Medians, claims: &[&ClaimSummary]) -> (String, Vec<String>) {
    let (tuning, basis) = (medians.ratio(Role::CpuTuning).unwrap_or_default(), medians.basis());
    let headline = match (medians.claimed(), medians.findings.len()) {
        (Some(claimed), 1) => format!("Tuning the CPU alone gives {tuning}. The paper claimed {claimed} for its GPU."),
        (Some(claimed), count) => {
            format!("Tuning the CPU alone gives {tuning}. {count} papers claimed {claimed} for their GPUs.")
        }
        (None, _) => format!("Tuning the CPU alone gives {tuning}."),
    };
    let meaning = match (&medians.findings[..], medians.findings[0].ratio(Role::CpuTuning)) {
        ([_], Some(ratio)) => format!(
            "That is {TUNED} against {TEXTBOOK}{basis}, with the {} as baseline.",
            ratio.baseline.trim_start_matches("the ")
        ),
        _ => format!("That is {TUNED} against {TEXTBOOK}, as medians over the papers."),
    };
    let mut sentences = vec![meaning];
    sentences.extend(match claims.iter().filter(|claim| claim.verdict == Verdict::NotRun).count() {
        0 => None,
        1 if claims.len() == 1 => Some("No GPU ran here, so the claim itself was not tested.".to_owned()),
        untested => Some(format!("No GPU ran here, and {untested} of the {} main claims went untested.", claims.len())),
    });
    let references: Vec<_> = medians.findings.iter().filter_map(|finding| finding.reference.as_deref()).collect();
    let elsewhere = Medians::of(&references, &[Role::PaperStyle, Role::Fair]);
    sentences.extend(elsewhere.filter(|_| references.len() == medians.findings.len()).and_then(|medians| {
        let (paper, fair) = medians.ratio(Role::PaperStyle).zip(medians.ratio(Role::Fair))?;
        Some(format!(
            "On another machine, our H100 gave {paper} with textbook code on both sides, and {fair} with both tuned."
        ))
    }));
    (headline, sentences)
}

fn scope(findings: &[&Finding], subjects: &[&Finding]) -> String {
    const MOST_NAMED: usize = 3;
    let all: IndexSet<_> = findings.iter().flat_map(|finding| &finding.hardware).collect();
    // Format 1 did not record cores, so its name for a CPU gives way to a later one.
    let is_restated =
        |name: &String| name.contains("hardware thread") && all.contains(&name.replace("hardware thread", "core"));
    let hardware = Vec::from_iter(all.iter().filter(|name| !is_restated(name)));
    let place = match hardware.len() {
        0 => return String::new(),
        1..=MOST_NAMED => list(&hardware),
        _ => "several machines".to_owned(),
    };
    let limit = match subjects {
        _ if subjects.iter().all(|finding| finding.main_claims.is_empty()) => "",
        _ if subjects.iter().all(|finding| finding.is_bundled)
            && subjects.iter().any(|finding| finding.reruns_a_paper) =>
        {
            " The hardware is newer than the authors' and the settings are assumed, so a verdict is about this rerun, not about what they measured."
        }
        _ => " A verdict is about this hardware and these settings, not about what the authors measured on theirs.",
    };
    format!("Run on {place}.{limit}")
}
