//! The machine's limits on arithmetic and memory traffic, for the roofline and for verdicts on float64.

use crate::error::catch_panic;
use crate::store::{Ceiling, Device, Folder, Status};
use crate::target::{Engine, Target};
use crate::{cpu, cuda};

/// Measures a ceiling for each device that has run and lacks one. Where that fails, the roofline goes without.
pub fn measure(folder: &mut Folder, devices: &[Device], uses_float64: bool) {
    let has_roofline = folder.run().experiment.cases.iter().any(|case| case.operations.is_some());
    let mut ceilings = folder.run().machines[0].ceilings.clone();
    let mut measured: Vec<(Target, Ceiling)> = Vec::new();
    for device in devices.iter().filter(|device| has_roofline || (uses_float64 && device.is_own_cuda())) {
        let has_run = folder.trials().iter().any(|trial| trial.device == device.name && trial.status == Status::Ok);
        let Some(hardware) = hardware(device).filter(|_| has_run && !ceilings.contains_key(&device.name)) else {
            continue;
        };
        let known = measured.iter().find(|(other, _)| *other == hardware).map(|&(_, ceiling)| ceiling);
        if let Some(ceiling) = known.or_else(|| measure_one(hardware, uses_float64)) {
            measured.push((hardware, ceiling));
            ceilings.insert(device.name.clone(), ceiling);
        }
    }
    folder.run_mut().machines[0].ceilings = ceilings;
}

/// All engines on the same hardware stand under the same ceiling. Several cards have none.
fn hardware(device: &Device) -> Option<Target> {
    let (engine, precision) = (Engine::Tuned, device.precision);
    match (device.target()?, &device.cards()[..]) {
        (Target::Cpu { threads, .. }, _) => Some(Target::Cpu { engine, threads }),
        (_, &[gpu]) => Some(Target::Cuda { engine, precision, gpu }),
        _ => None,
    }
}

fn measure_one(hardware: Target, uses_float64: bool) -> Option<Ceiling> {
    let limits = catch_panic(|| match hardware {
        Target::Cpu { threads, .. } => cpu::ceiling(threads),
        Target::Cuda { gpu, precision, .. } => cuda::ceiling(gpu, precision),
        Target::Streams { .. } | Target::Cards { .. } => Err(hardware.refusal("a ceiling")),
    });
    let (gflops, gigabytes_per_second) = limits.ok()?;
    let float64_gflops = match hardware {
        Target::Cuda { gpu, .. } if uses_float64 => cuda::float64_ceiling(gpu).ok().filter(|rate| rate.is_finite()),
        _ => None,
    };
    (gflops.is_finite() && gigabytes_per_second.is_finite()).then_some(Ceiling {
        gflops,
        gigabytes_per_second,
        float64_gflops,
    })
}
