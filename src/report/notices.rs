//! What a reader of an experiment's figures should bear in mind.

use indexmap::{IndexMap, IndexSet};

use crate::analysis::numbers::{self, counted};
use crate::analysis::{Analysis, CaseTrials, Group, case_label};
use crate::store::Status;

/// A sentence for each device that gave a wrong answer, or failed in another way.
pub fn faults(analysis: &Analysis) -> Vec<String> {
    let mut cases: IndexMap<(&str, bool), Vec<&str>> = IndexMap::new();
    for group in analysis.groups().filter(|group| group.status() == Status::Failed) {
        cases.entry((&group.device.name, group.wrong_trial().is_some())).or_default().push(&group.case.name);
    }
    let sentence = |((device, is_wrong), cases): ((&str, bool), Vec<&str>)| {
        let what = if is_wrong { "gave a wrong answer" } else { "failed" };
        match (&cases[..], analysis.cases.len()) {
            (_, 1) => format!("{device} {what}, so its ratios are withheld."),
            ([case], _) => {
                format!("{device} {what} in the case {}, so its ratios there are withheld.", case_label(case))
            }
            (_, all) => format!("{device} {what} in {} of {all} cases, so its ratios there are withheld.", cases.len()),
        }
    };
    cases.into_iter().map(sentence).collect()
}

/// A few words beside a verdict, for the notices that bear on it.
pub fn caveats(analysis: &Analysis) -> Vec<String> {
    let changed = overridden(analysis).map(|_| "with changed settings".to_owned());
    let warnings = Some(analysis.results.run.warnings.len()).filter(|&count| count > 0);
    changed.into_iter().chain(warnings.map(|count| format!("with {}", counted(count, "warning")))).collect()
}

/// Failures, skipped devices and warnings, each reason once.
pub fn notices(analysis: &Analysis) -> Vec<String> {
    let mut notices = Vec::new();
    for group in analysis.groups().filter(|group| group.status() == Status::Failed) {
        let (what, failed) = match group.trials.iter().filter(|trial| trial.is_wrong()).count() {
            0 => ("failed", group.trials.iter().filter(|trial| trial.status == Status::Failed).count()),
            wrong => ("gave a wrong answer in", wrong),
        };
        let (device, case, trials) =
            (&group.device.name, case_label(&group.case.name), counted(group.trials.len(), "trial"));
        notices.push(format!(
            "{device} {what} {failed} of {trials} in {case}, so its ratios there are withheld: {}",
            group.reason()
        ));
    }
    let mut skipped: IndexMap<&str, (IndexSet<String>, IndexSet<String>)> = IndexMap::new();
    for group in analysis.groups().filter(|group| group.status() == Status::Skipped) {
        let (devices, cases) = skipped.entry(group.reason()).or_default();
        devices.insert(group.device.name.clone());
        cases.insert(case_label(&group.case.name));
    }
    for (reason, (devices, cases)) in skipped {
        let list = |names: IndexSet<String>| numbers::list(&Vec::from_iter(names));
        let place = if cases.len() < analysis.cases.len() { format!(" in {}", list(cases)) } else { String::new() };
        notices.push(format!("Skipped {}{place}: {reason}", list(devices)));
    }
    let throttled =
        analysis.groups().flat_map(|group| group.values("gpu_throttled")).filter(|&flag| flag > 0.0).count();
    if throttled > 0 {
        notices.push(format!("The GPU was throttled in {}.", counted(throttled, "trial")));
    }
    let machines: IndexSet<_> =
        analysis.groups().flat_map(|group| group.finished()).map(|trial| &trial.machine).collect();
    if machines.len() > 1 {
        notices.push(format!(
            "The trials come from {} different machines. Each pair is from one of them, but medians pool them all.",
            machines.len()
        ));
    }
    notices.extend(conditions(analysis));
    notices.extend(overridden(analysis));
    notices.extend(analysis.results.run.warnings.iter().map(|warning| numbers::capitalised(warning)));
    notices.into_iter().map(|notice| notice.trim_end().trim_end_matches('.').to_owned() + ".").collect()
}

/// What makes ratios weaker evidence than they look, or leaves them out.
fn conditions(analysis: &Analysis) -> Vec<String> {
    let names = |is_chosen: &dyn Fn(&CaseTrials, &Group) -> bool| {
        let chosen = analysis.cases.iter().flat_map(|case| case.sound().filter(move |group| is_chosen(case, group)));
        let names: IndexSet<&str> = chosen.map(|group| group.device.name.as_str()).collect();
        (!names.is_empty()).then(|| numbers::list(&Vec::from_iter(names)))
    };
    let empty = names(&|_, group| group.has_empty_answers())
        .map(|names| format!("No answer was printed by {names}, so nothing was compared"));
    let shared = names(&|_, group| group.shared_cores().is_some())
        .map(|names| format!("The threads of {names} shared cores, and do not stand for as many cores"));
    let apart = names(&|case, group| case.fair_baseline().is_some_and(|baseline| group.ran_apart_from(baseline))).map(
        |names| {
            format!("{names} did not take turns with the baseline in one run, so there is no ratio; run them together")
        },
    );
    let repeated: IndexSet<_> = analysis.results.superseded.iter().map(|trial| (&trial.case, trial.seed)).collect();
    let repeated = (!repeated.is_empty()).then(|| {
        format!(
            "The CPU's speed changed during {} of the cases' seeds, which were run again; superseded-trials.csv has the other attempts",
            repeated.len()
        )
    });
    [empty, shared, apart, repeated].into_iter().flatten().collect()
}

/// A claim about MNIST is judged on other data too, and must not then read as the paper's own verdict.
fn overridden(analysis: &Analysis) -> Option<String> {
    let keys = &analysis.experiment.overridden;
    let has_verdicts = analysis.claims.iter().any(|judged| !judged.measured.is_empty());
    (has_verdicts && !keys.is_empty()).then(|| {
        format!(
            "The command line set {}. The verdicts bear on their sources only if this is still the work that those describe.",
            numbers::list(keys)
        )
    })
}
