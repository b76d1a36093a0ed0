//! `repro check`.

use std::process::ExitCode;

use super::{experiments, show};
use crate::error::Result;
use crate::experiment::Plan;
use crate::runner::Selection;
use crate::store::{Device, Gpus, Kind};
use crate::target::{Engine, Precision};
use crate::text::quoted;

pub fn run(arguments: &experiments::Arguments) -> Result<ExitCode> {
    for plan in arguments.plans()? {
        show_plan(&plan, &arguments.selection());
    }
    Ok(ExitCode::SUCCESS)
}

fn show_plan(plan: &Plan, selection: &Selection) {
    let experiment = &plan.experiment;
    show(format!("{}: {} ({})", plan.name, experiment.title, experiment.workload));
    let mut cases = 0;
    let chosen = experiment.cases.iter().zip(&plan.jobs).zip(selection.seeds(experiment));
    for ((case, job), seeds) in chosen.filter(|(_, seeds)| !seeds.is_empty()) {
        cases += 1;
        let description = job.describe();
        show(format!("\nCase {}: {}", case.name, case.summary));
        description.notes.iter().chain(&description.details).for_each(|line| show(format!("  {line}")));
        if seeds != experiment.seeds {
            show(format!("  this shard has the seeds {seeds:?}"));
        }
        description.warnings.iter().for_each(|warning| show(format!("  Warning: {warning}.")));
        if let Some(operations) = description.operations {
            show(format!("  {:.2} GFLOP a trial", operations / 1e9));
        }
        if let Some(bytes) = description.memory_bytes {
            show(format!("  about {:.0} MB of memory", (bytes / 1e6).ceil()));
        }
    }
    show("");
    let devices = selection.devices(experiment);
    devices.iter().for_each(|device| show(format!("Device {}: {}", device.name, describe(device))));
    show(format!(
        "\nCases: {cases}, devices: {}, seeds: {}, trials: {}, claims: {}\n",
        devices.len(),
        experiment.seeds.len(),
        selection.count_trials(experiment),
        experiment.claims.len()
    ));
}

fn describe(device: &Device) -> String {
    let engine = if device.engine == Engine::Tuned { "tuned" } else { "textbook" };
    // What is full depends on the workload: BFGS works in float64.
    let precision = if device.precision == Precision::Tf32 { "tf32" } else { "full precision" };
    let mut text = match (device.kind, device.threads) {
        _ if !device.command.is_empty() => format!("with --allow-commands, runs {}", quoted(&device.command)),
        (Kind::Cuda, _) => format!("{engine} CUDA on {}, {precision}", placement(device)),
        (_, Some(1)) => format!("{engine} CPU, 1 thread"),
        (_, Some(threads)) => format!("{engine} CPU, {threads} threads"),
        (_, None) => format!("{engine} CPU, all threads"),
    };
    if let Some(variant) = &device.variant {
        text += &format!(", variant {variant}");
    }
    if !device.cases.is_empty() {
        text += &format!("; runs only {}", device.cases.join(" and "));
    }
    if let Some(items) = device.prefix_items {
        text += &format!("; timed on the first {items} items");
        if !device.finish_cases.is_empty() {
            text += &format!(", but finishes {}", device.finish_cases.join(" and "));
        }
    }
    text
}

fn placement(device: &Device) -> String {
    let cards = match &device.gpus {
        None => format!("GPU {}", device.gpu),
        Some(Gpus::Auto) => "the freest GPU".into(),
        Some(Gpus::All) => "every GPU".into(),
        Some(Gpus::Listed(cards)) if cards.len() > device.cards().len() => format!("GPUs {cards:?}, sharing a card"),
        Some(Gpus::Listed(cards)) => format!("GPUs {cards:?}"),
    };
    match device.pipeline {
        Some(pipeline) => format!("{cards}, with `streams = {}`", pipeline.slices),
        None => cards,
    }
}
