//! What is said first about an experiment: its finding, and what a reader should bear in mind.

use indexmap::{IndexMap, IndexSet};

use super::speed::Ratio;
use crate::analysis::numbers::{self, counted};
use crate::analysis::{Analysis, CaseTrials, Clock, Group, Speedup};
use crate::report::page::Headline;
use crate::store::{Device, Kind, Results, Status};

pub fn title(results: &Results) -> &str {
    let title = &results.run.experiment.title;
    if title.is_empty() { &results.name } else { title }
}

/// `bp: 6 cases, 7 devices, 6 seeds, on …`.
pub fn scope(analysis: &Analysis) -> String {
    let sound = || analysis.groups().filter(|group| group.is_sound());
    let devices: IndexSet<_> = sound().map(|group| &group.device.name).collect();
    let seeds: IndexSet<_> = analysis.results.trials.iter().map(|trial| trial.seed).collect();
    let hardware: IndexSet<String> = (analysis.results.run.machines.iter())
        .flat_map(|machine| {
            let cpu = format!("{} ({})", machine.cpu, super::machine::cores(machine));
            machine.gpus.iter().map(|gpu| gpu.name.clone()).chain([cpu])
        })
        .collect();
    let counts = [(analysis.cases.len(), "case"), (devices.len(), "device"), (seeds.len(), "seed")];
    let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
    let hardware = numbers::list(&Vec::from_iter(hardware));
    format!("{}: {counts}{}{hardware}", analysis.results.name, if hardware.is_empty() { "" } else { ", on " })
}

fn ratios<'a>(analysis: &Analysis<'a>, ratio: Ratio<'a>) -> Vec<Speedup<'a>> {
    analysis.cases.iter().filter_map(ratio).collect()
}

fn span(ratios: &[Speedup]) -> Option<String> {
    numbers::span(ratios.iter().map(|speedup| speedup.ratio.value), numbers::ratio)
}

pub fn headlines<'a>(analysis: &Analysis<'a>) -> Vec<Headline> {
    let kinds: [(&str, &str, Ratio<'a>); 3] = [
        ("Paper-style", "textbook GPU against textbook CPU", CaseTrials::paper_style_ratio),
        ("Fair", "tuned GPU against the best tuned CPU", CaseTrials::fair_ratio),
        ("With no GPU", "best tuned CPU against textbook CPU", CaseTrials::cpu_tuning_ratio),
    ];
    let mut headlines = kinds.map(|(label, meaning, ratio)| {
        let mut ratios = ratios(analysis, ratio);
        ratios.sort_by(|a, b| a.ratio.value.total_cmp(&b.ratio.value));
        let baselines: IndexSet<_> = ratios.iter().map(|speedup| speedup.baseline).collect();
        let meaning = if baselines.len() == 1 { format!("{meaning} ({})", baselines[0]) } else { meaning.to_owned() };
        let times = match &ratios[..] {
            [] => vec![],
            [only] => vec![only.times()],
            [least, .., most] => vec![format!("least: {}", least.times()), format!("most: {}", most.times())],
        };
        Headline { label, figure: span(&ratios).unwrap_or_default(), details: [vec![meaning], times].concat() }
    });
    // Neither GPU ratio is ever shown without the other's place beside it.
    if headlines[..2].iter().any(|headline| !headline.figure.is_empty()) {
        for missing in headlines[..2].iter_mut().filter(|headline| headline.figure.is_empty()) {
            missing.figure = "not measured".to_owned();
        }
    }
    headlines.into_iter().filter(|headline| !headline.figure.is_empty()).collect()
}

/// The experiment's finding, a sentence at a time.
pub fn findings(analysis: &Analysis) -> Vec<String> {
    let paper = span(&ratios(analysis, CaseTrials::paper_style_ratio));
    let fair = ratios(analysis, CaseTrials::fair_ratio);
    let mut sentences = Vec::new();
    sentences.extend(
        paper.map(|ratio| format!("Written the textbook way on both sides, the GPU is {ratio} as fast as the CPU.")),
    );
    if let Some(ratio) = span(&fair) {
        let behind = fair.iter().filter(|speedup| speedup.ratio.interval.is_some_and(|(_, high)| high < 1.0)).count();
        let exceptions = match behind {
            0 => String::new(),
            _ if behind == fair.len() => ": the CPU wins".to_owned(),
            _ => format!(": the CPU wins in {behind} of {} cases", fair.len()),
        };
        sentences.push(format!("With both sides tuned, the GPU is {ratio} as fast as the best CPU{exceptions}."));
    }
    let paybacks: Vec<_> = analysis.cases.iter().filter_map(CaseTrials::payback).collect();
    let too_short = paybacks.iter().filter(|payback| payback.trials().is_some_and(|trials| trials > 1.0));
    if let Some(start_up) = numbers::span(too_short.clone().map(|payback| payback.start_up_seconds), numbers::duration)
    {
        let cases = match too_short.count() {
            count if count == paybacks.len() => String::new(),
            count => format!(" in {count} of {} cases", paybacks.len()),
        };
        sentences
            .push(format!("Counting the GPU's start-up of {start_up}, the work is too short for it to win{cases}."));
    }
    let tuning = span(&ratios(analysis, CaseTrials::cpu_tuning_ratio));
    sentences.extend(
        tuning.map(|ratio| format!("With no GPU at all, the tuned CPU is {ratio} as fast as the textbook one.")),
    );
    let nothing_said = sentences.is_empty();
    sentences.extend(against_the_baseline(analysis, |device| nothing_said || device.kind == Kind::External));
    sentences
}

/// For devices that have no part in the ratios above.
fn against_the_baseline(analysis: &Analysis, is_wanted: impl Fn(&Device) -> bool) -> Vec<String> {
    let mut by_pair: IndexMap<(&str, &str), Vec<Speedup>> = IndexMap::new();
    for case in &analysis.cases {
        let speedups = case
            .sound()
            .filter(|group| is_wanted(group.device))
            .filter_map(|group| group.speedup_over(case.fair_baseline()?, Clock::WithTransfers));
        for speedup in speedups.filter(|speedup| speedup.device != speedup.baseline) {
            by_pair.entry((speedup.device, speedup.baseline)).or_default().push(speedup);
        }
    }
    let sentences = by_pair
        .iter()
        .map(|((device, baseline), ratios)| Some(format!("{device} is {} as fast as {baseline}.", span(ratios)?)));
    sentences.flatten().collect()
}

/// Failures, skipped devices and warnings, each reason once.
pub fn notices(analysis: &Analysis) -> Vec<String> {
    let mut notices = Vec::new();
    for group in analysis.groups().filter(|group| group.status() == Status::Failed) {
        let (what, failed) = match group.trials.iter().filter(|trial| trial.is_wrong()).count() {
            0 => ("failed", group.trials.iter().filter(|trial| trial.status == Status::Failed).count()),
            wrong => ("gave a wrong answer in", wrong),
        };
        let (device, case, trials) = (&group.device.name, &group.case.name, counted(group.trials.len(), "trial"));
        notices.push(format!(
            "{device} {what} {failed} of {trials} in {case}, so its ratios there are withheld: {}",
            group.reason()
        ));
    }
    let mut skipped: IndexMap<&str, (IndexSet<&str>, IndexSet<&str>)> = IndexMap::new();
    for group in analysis.groups().filter(|group| group.status() == Status::Skipped) {
        let (devices, cases) = skipped.entry(group.reason()).or_default();
        devices.insert(&group.device.name);
        cases.insert(&group.case.name);
    }
    for (reason, (devices, cases)) in skipped {
        let list = |names: IndexSet<&str>| numbers::list(&Vec::from_iter(names));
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
