//! Our reference results: their wording, and what the program carries of them.

use std::borrow::Cow;

use serde::Deserialize;

use super::finding::Finding;
use crate::store::Results;
use crate::{bundled, hash};

/// The `findings.json` of `results/reference`, which `scripts/reference.py` copies here.
pub(super) const FINDINGS: &str = include_str!("../../data/reference.json");
/// How the command of each reference result ends.
const OUT: [&str; 2] = ["--out", "results/reference"];

#[derive(Deserialize)]
struct Findings {
    experiments: Vec<Finding>,
}

/// The keys of an experiment file that change no trial and no verdict.
#[derive(Deserialize)]
struct Wording {
    title: String,
    citation: Option<String>,
    assumptions: Option<String>,
    #[serde(default, rename = "claim")]
    claims: Vec<ClaimWording>,
}

#[derive(Deserialize)]
struct ClaimWording {
    metric: String,
    device: Option<String>,
    baseline: Option<String>,
    says: Option<String>,
    up_to: Option<f64>,
    value: Option<f64>,
}

fn wording(name: &str) -> Option<Wording> {
    toml::from_str(bundled::experiment(name)?).ok()
}

/// What the same experiment found on our GPU, if these results are of a bundled file that was run as it is.
pub fn finding(results: &Results) -> Option<Finding> {
    let experiment = &results.run.experiment;
    let is_unchanged = experiment.file_hash == Some(hash::of_text(bundled::experiment(&results.name)?));
    if !is_unchanged || !experiment.overridden.is_empty() {
        return None;
    }
    let mut findings = serde_json::from_str::<Findings>(FINDINGS).ok()?.experiments.into_iter();
    findings.find(|finding| finding.name == results.name && finding.used_a_gpu)
}

pub fn cites_the_bundled_paper(results: &Results) -> bool {
    let citation = &results.run.experiment.citation;
    citation.is_some() && wording(&results.name).is_some_and(|wording| wording.citation == *citation)
}

/// A reference result in the words of today's experiment file, since only a GPU could run it again to reword it.
/// Any other result keeps the words that it was stored with.
pub fn reworded(results: &Results) -> Cow<'_, Results> {
    let is_reference = results.run.command.ends_with(&OUT.map(String::from));
    let Some(wording) = is_reference.then(|| wording(&results.name)).flatten() else { return Cow::Borrowed(results) };
    let mut results = results.clone();
    let experiment = &mut results.run.experiment;
    (experiment.title, experiment.citation) = (wording.title, wording.citation);
    experiment.assumptions = wording.assumptions;
    for (claim, words) in experiment.claims.iter_mut().zip(wording.claims) {
        let (low, high) = claim.range();
        let has_the_figure = words.up_to.or(words.value).is_none_or(|figure| (low..=high).contains(&figure));
        if has_the_figure
            && (&claim.metric, &claim.device, &claim.baseline) == (&words.metric, &words.device, &words.baseline)
        {
            (claim.says, claim.up_to, claim.value) = (words.says, words.up_to, words.value);
        }
    }
    Cow::Owned(results)
}
