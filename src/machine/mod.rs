//! The machine that this process runs on.

mod load;
mod topology;

use std::env;
use std::sync::OnceLock;

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

pub use self::load::{CpuProbe, STEADY_FACTOR, busy_warning};
pub use self::topology::{Confined, DistinctCores, choose_threads};
use crate::store::Machine;
use crate::target::usable_threads;
use crate::{cpu, cuda, hash};

pub fn describe() -> Machine {
    let mut machine = Machine {
        cpu: cpu_name().unwrap_or_else(|| env::consts::ARCH.into()),
        simd: cpu::simd_level().into(),
        cores: topology::cores(),
        hardware_threads: Some(usable_threads()),
        os: format!("{} {}", env::consts::OS, env::consts::ARCH),
        ..Machine::default()
    };
    match cuda::inventory() {
        Ok(inventory) => (machine.gpus, machine.versions) = (inventory.gpus, inventory.versions),
        Err(reason) => machine.cuda_unusable = Some(reason.to_string()),
    }
    let processor = [machine.cpu.clone(), machine.simd.clone(), machine.threads().to_string()];
    let gpus = machine.gpus.iter().map(|gpu| gpu.name.clone());
    let versions = machine.versions.iter().map(|(name, version)| format!("{name} {version}"));
    machine.id = hash::digest(processor.into_iter().chain(gpus).chain(versions));
    machine
}

fn cpu_name() -> Option<String> {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).ok()?;
    Some(system.cpus().first()?.brand().trim().to_owned()).filter(|name| !name.is_empty())
}

/// The memory that this process could have at most: the machine's, its cgroups' or what `ulimit` leaves.
pub fn memory_bytes() -> Option<f64> {
    static BYTES: OnceLock<Option<f64>> = OnceLock::new();
    *BYTES.get_or_init(|| {
        let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let (mut system, id) = (System::new_with_specifics(ram).ok()?, sysinfo::get_current_pid().ok()?);
        let memory = ProcessRefreshKind::nothing().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, memory);
        let process = system.process(id)?;
        let limits = [
            Some(system.total_memory()),
            process.cgroup_limits().map(|limits| limits.total_memory),
            address_space().map(|bytes| bytes.saturating_sub(process.virtual_memory())),
        ];
        limits.into_iter().flatten().min().map(|bytes| bytes as f64)
    })
}

#[cfg(unix)]
fn address_space() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};

    [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}
