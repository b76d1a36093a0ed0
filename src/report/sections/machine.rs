//! Where the trials ran, how the GPU fared, and the command that repeats them.

use super::cells;
use crate::analysis::{Analysis, numbers};
use crate::error::Result;
use crate::report::finding::cores;
use crate::report::page::Block;
use crate::report::palette::Palette;
use crate::report::table::{Cell, Table};
use crate::store::Machine;
use crate::text::quoted;

pub fn section(analysis: &Analysis, palette: &Palette) -> Result<Vec<Block>> {
    let run = &analysis.results.run;
    let mut blocks: Vec<Block> = run.machines.iter().map(|machine| Block::Facts(facts(machine))).collect();
    let seeds: Vec<_> = run.experiment.seeds.iter().map(u64::to_string).collect();
    let probes = analysis.results.trials.iter().filter_map(|trial| trial.turn).flat_map(|turn| turn.probes);
    let probe = numbers::span(probes, numbers::duration).unwrap_or_else(|| "not recorded".into());
    let provenance = [
        ("CPU probe", probe),
        ("Seeds", seeds.join(", ")),
        ("Data hash", run.data_hash.clone()),
        ("Build", run.build.clone()),
    ];
    blocks.extend([
        Block::Facts(
            provenance
                .into_iter()
                .filter(|(_, fact)| !fact.is_empty())
                .map(|(name, fact)| (name.to_owned(), fact))
                .collect(),
        ),
        Block::Command(quoted(&run.command)),
        Block::Table(gpu_readings(analysis, palette)),
    ]);
    Ok(blocks)
}

fn facts(machine: &Machine) -> Vec<(String, String)> {
    let cpu = format!("{}, {}, {}", machine.cpu, cores(machine), machine.simd);
    let gpus = machine.gpus.iter().map(|gpu| {
        let memory = numbers::bytes(gpu.memory_bytes as f64);
        (
            "GPU",
            format!(
                "{}, {memory}, {} multiprocessors, compute capability {}",
                gpu.name, gpu.multiprocessors, gpu.compute_capability
            ),
        )
    });
    let no_gpu = machine.cuda_unusable.iter().map(|reason| ("No CUDA", reason.clone()));
    let versions = machine.versions.iter().map(|(name, version)| format!("{name} {version}"));
    let software: Vec<String> = [machine.os.clone()].into_iter().chain(versions).collect();
    let facts = [("CPU", cpu)].into_iter().chain(gpus).chain(no_gpu).chain([("Software", software.join(", "))]);
    facts.map(|(name, fact)| (name.to_owned(), fact)).collect()
}

fn gpu_readings(analysis: &Analysis, palette: &Palette) -> Table {
    let numeric = ["Clock", "Memory clock", "Throttled", "Peak memory", "Energy"];
    let mut table = Table::new("The GPU's own readings", &["Case", "Device"], &numeric).grouped();
    for group in analysis.groups() {
        let clock = |column| cells::optional(group.median(column), |clock| numbers::trimmed(clock, 4) + " MHz");
        let flags = group.values("gpu_throttled");
        let throttled = match flags.iter().filter(|&&flag| flag > 0.0).count() {
            _ if flags.is_empty() => String::new(),
            0 => "never".to_owned(),
            count => format!("in {count} of {}", flags.len()),
        };
        let readings = [
            clock("gpu_clock_mhz"),
            clock("gpu_memory_clock_mhz"),
            throttled.into(),
            cells::optional(group.values("gpu_peak_memory_bytes").into_iter().reduce(f64::max), numbers::bytes),
            cells::optional(group.median("energy_joules"), |joules| numbers::significant(joules, 3) + " J"),
        ];
        if readings.iter().any(|reading| *reading != Cell::default()) {
            table.push(
                [cells::case(group.case), cells::device(&group.device.name, palette)].into_iter().chain(readings),
            );
        }
    }
    table.notes.push(
        "Energy is given only for trials long enough for the card's counter, and only for the part that was timed."
            .to_owned(),
    );
    table.without_empty_columns()
}
