//! `repro devices`.

use std::process::ExitCode;

use super::show;
use crate::cuda::Gpu;
use crate::machine;

pub fn run() -> ExitCode {
    let machine = machine::describe();
    let (cores, threads) = (machine.cores, machine.threads());
    show(format!("CPU: {}, {cores} usable cores with {threads} hardware threads, {}", machine.cpu, machine.simd));
    for (index, gpu) in machine.gpus.iter().enumerate() {
        show(format!(
            "GPU {index}: {}, compute capability {}, {} multiprocessors, {:.1} GiB",
            gpu.name,
            gpu.compute_capability,
            gpu.multiprocessors,
            gpu.memory_bytes as f64 / f64::from(1 << 30)
        ));
        if let Err(reason) = Gpu::open(index) {
            show(format!("  It is unusable: {reason}"));
        }
    }
    machine.versions.iter().for_each(|(name, version)| show(format!("{name}: {version}")));
    if let Some(reason) = machine.cuda_unusable {
        show(format!("CUDA is unusable: {reason}"));
    }
    ExitCode::SUCCESS
}
