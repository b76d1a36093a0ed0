//! `repro verify`.

use std::process::ExitCode;

use super::{show, status};
use crate::cuda::{self, Card};
use crate::error::{Error, Result, catch_panic};
use crate::target::{Cards, Engine, Partition, Pipeline, Precision, StreamPer, Target, usable_threads};
use crate::text::suggest;
use crate::workloads::{self, Probe};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this engine: cpu-textbook-1, cpu-textbook, cpu-1, cpu, cuda-textbook, cuda, cuda-tf32,
    /// streams-by-layer, streams-by-slice, replicas, replicas-by-query or cards; may be repeated
    #[arg(long = "device", value_name = "NAME")]
    devices: Vec<String>,
    /// Only the probes of this workload; may be repeated
    #[arg(long = "workload", value_name = "NAME")]
    workloads: Vec<String>,
    /// Only the probes with this text in their names; may be repeated
    #[arg(long = "probe", value_name = "TEXT")]
    probes: Vec<String>,
    /// Take only this many steps, once: for compute-sanitizer's racecheck, which is slow at each launch
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=13))]
    steps: Option<u8>,
    /// The index of the card for the CUDA engines; `cards` takes them all
    #[arg(long, default_value_t = 0)]
    gpu: usize,
    /// Have the CUDA engines plan as for a T4, an RTX 3080 or an RTX 5080, within that card's limits
    #[arg(long, value_name = "CARD")]
    plan_as: Option<Imitated>,
    /// Exit with status 1 if an engine is skipped
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Imitated {
    #[value(name = "sm_75")]
    T4,
    #[value(name = "sm_86")]
    Rtx3080,
    #[value(name = "sm_120")]
    Rtx5080,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let card = arguments.plan_as.map(|card| match card {
        Imitated::T4 => Card::T4,
        Imitated::Rtx3080 => Card::RTX_3080,
        Imitated::Rtx5080 => Card::RTX_5080,
    });
    card.map_or(Ok(()), |card| card.imitate_on(arguments.gpu))?;
    let (mut engines, probes) = (chosen_engines(arguments)?, chosen_probes(arguments)?);
    if !probes.iter().any(|(_, probe)| engines.iter().any(|&(_, target)| (probe.suits)(target))) {
        return Err(Error::Input("none of those probes runs on those engines; choose others".into()));
    }

    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    let is_cuda = |(_, target): &(&str, Target)| !matches!(target, Target::Cpu { .. });
    if engines.iter().any(is_cuda)
        && let Err(reason) = cuda::inventory()
    {
        for (name, target) in engines.extract_if(.., |engine| is_cuda(engine)) {
            show(format!("skipped {name:<17} {reason}"));
            skipped += probes.iter().filter(|(_, probe)| (probe.suits)(target)).count();
        }
    }
    // Holding the context saves each check from making one. A failure may spoil it, and so lets it go.
    let mut context = None;
    let label = |(workload, probe): &(&str, Probe)| format!("{workload} {}", probe.name);
    let width = probes.iter().map(|probe| label(probe).chars().count()).max().unwrap_or(0);
    for entry @ (_, probe) in
        probes.iter().filter(|(_, probe)| engines.iter().any(|&(_, target)| (probe.suits)(target)))
    {
        let check = (probe.prepare)()?;
        for &(name, target) in engines.iter().filter(|&&(_, target)| (probe.suits)(target)) {
            let mut path = String::new();
            if context.is_none() && is_cuda(&(name, target)) {
                context = cuda::Gpu::open(arguments.gpu).ok();
            }
            let (verdict, count, finding) = match catch_panic(|| check(target, &mut path)) {
                Ok(share) => ("ok", &mut passed, format!("{:5.1}% of the bound", 100.0 * share)),
                Err(Error::Unavailable(reason)) => ("skipped", &mut skipped, reason),
                Err(fault) => {
                    context = None;
                    ("FAILED", &mut failed, fault.to_string())
                }
            };
            *count += 1;
            show(format!("{verdict:<7} {name:<17} {:<width$} {finding}  {path}", label(entry)));
        }
    }
    show(format!("{passed} checks passed, {failed} failed, {skipped} skipped"));
    Ok(status(failed == 0 && !(arguments.strict && skipped > 0)))
}

/// Each with the name of its workload.
fn chosen_probes(arguments: &Arguments) -> Result<Vec<(&'static str, Probe)>> {
    let of_workloads =
        workloads::ALL.iter().map(|&(workload, create)| (workload, create().probes(arguments.steps.map(usize::from))));
    let mut probes: Vec<_> =
        of_workloads.flat_map(|(workload, probes)| probes.into_iter().map(move |probe| (workload, probe))).collect();
    let mut known: Vec<&str> = probes.iter().map(|&(workload, _)| workload).collect();
    known.dedup();
    if let Some(name) = arguments.workloads.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(Error::Input(format!("--workload {name}: it has no probes; {}", suggest(name, &known))));
    }
    probes
        .retain(|(name, _)| arguments.workloads.is_empty() || arguments.workloads.iter().any(|chosen| chosen == name));

    let names: Vec<&str> = probes.iter().map(|(_, probe)| probe.name.as_str()).collect();
    let matches = |name: &str, text: &String| name.to_lowercase().contains(&text.to_lowercase());
    if let Some(text) = arguments.probes.iter().find(|text| !names.iter().any(|name| matches(name, text))) {
        return Err(Error::Input(format!("--probe {text}: no probe has that in its name; {}", suggest(text, &names))));
    }
    probes.retain(|(_, probe)| {
        arguments.probes.is_empty() || arguments.probes.iter().any(|text| matches(&probe.name, text))
    });
    Ok(probes)
}

fn chosen_engines(arguments: &Arguments) -> Result<Vec<(&'static str, Target)>> {
    let cpu = |engine, threads| Target::Cpu { engine, threads };
    let cuda = |engine, precision| Target::Cuda { engine, precision, gpu: arguments.gpu };
    let (precision, gpu) = (Precision::Fp32, arguments.gpu);
    let streams = |stream_per| Target::Streams { precision, gpu, pipeline: Pipeline { slices: 3, stream_per } };
    let cards = |cards, spread| Target::Cards { precision, cards, spread };
    let card_count = cuda::inventory().map_or(1, |found| found.gpus.len());
    // The threaded code is worth checking even on one core.
    let several = usable_threads().max(2);
    let mut engines = vec![
        ("cpu-textbook-1", cpu(Engine::Textbook, 1)),
        ("cpu-textbook", cpu(Engine::Textbook, several)),
        ("cpu-1", cpu(Engine::Tuned, 1)),
        ("cpu", cpu(Engine::Tuned, several)),
        ("cuda-textbook", cuda(Engine::Textbook, Precision::Fp32)),
        ("cuda", cuda(Engine::Tuned, Precision::Fp32)),
        ("cuda-tf32", cuda(Engine::Tuned, Precision::Tf32)),
        ("streams-by-layer", streams(StreamPer::Layer)),
        ("streams-by-slice", streams(StreamPer::Slice)),
        ("replicas", cards(Cards::new([gpu; 3]), Partition::Resident)),
        ("replicas-by-query", cards(Cards::new([gpu; 3]), Partition::Requests)),
        ("cards", cards(Cards::new(0..card_count), Partition::Resident)),
    ];
    let names: Vec<&str> = engines.iter().map(|&(name, _)| name).collect();
    if let Some(name) = arguments.devices.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(Error::Input(format!("--device {name}: there is no such engine; {}", suggest(name, &names))));
    }
    // Whoever has one card has no use for NCCL.
    let is_usual = |name: &str| match name {
        _ if !arguments.devices.is_empty() => false,
        "cards" => card_count > 1,
        "cuda-tf32" => cuda::Gpu::open(gpu).ok().is_none_or(|gpu| gpu.card().has_tf32()),
        _ => true,
    };
    engines.retain(|(name, _)| is_usual(name) || arguments.devices.iter().any(|chosen| chosen == name));
    Ok(engines)
}
