//! The machine that this process runs on.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::store::Machine;
use crate::target::usable_cores;
use crate::{cpu, cuda, hash};

pub fn describe() -> Machine {
    let mut machine = Machine {
        cpu: system_field("/proc/cpuinfo", "model name").unwrap_or_else(|| env::consts::ARCH.into()),
        simd: cpu::simd_level().into(),
        cores: usable_cores(),
        os: format!("{} {}", env::consts::OS, env::consts::ARCH),
        ..Machine::default()
    };
    match cuda::inventory() {
        Ok(inventory) => (machine.gpus, machine.versions) = (inventory.gpus, inventory.versions),
        Err(reason) => machine.cuda_unusable = Some(reason.to_string()),
    }
    let processor = [machine.cpu.clone(), machine.simd.clone(), machine.cores.to_string()];
    let gpus = machine.gpus.iter().map(|gpu| gpu.name.clone());
    let versions = machine.versions.iter().map(|(name, version)| format!("{name} {version}"));
    machine.id = hash::digest(processor.into_iter().chain(gpus).chain(versions));
    machine
}

/// The memory that this process could have at most, where the system tells.
pub fn memory_bytes() -> Option<f64> {
    let kibibytes: f64 = system_field("/proc/meminfo", "MemTotal")?.strip_suffix(" kB")?.parse().ok()?;
    let limit = fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|limit| limit.trim().parse().ok());
    Some((1024.0 * kibibytes).min(limit.unwrap_or(f64::INFINITY)))
}

/// Keeps every core busy for a moment, and sees how much of that time other programs take.
/// Unlike the load average, this speaks of the cores that this process may use, in a container too.
pub fn busy_warning() -> Option<String> {
    const TOLERATED: f64 = 0.2;
    let cores = usable_cores();
    let lost_share = || {
        let lost: f64 = thread::scope(|scope| {
            let probes: Vec<_> = (0..cores).map(|_| scope.spawn(share_spent_waiting)).collect();
            probes.into_iter().filter_map(|probe| probe.join().ok()).sum()
        });
        Some(lost / cores as f64).filter(|&share| share > TOLERATED)
    };
    // Only a finding that repeats counts, since new threads may share a core for a while.
    lost_share().and_then(|_| lost_share()).map(|share| {
        format!("other programs took {:.0}% of the CPU before the run, so its times may be too long; stop them and use --fresh", 100.0 * share)
    })
}

fn share_spent_waiting() -> f64 {
    const SPAN: Duration = Duration::from_millis(60);
    const INTERRUPTION: Duration = Duration::from_micros(200);
    let clock = Instant::now();
    let (mut seen, mut lost) = (Duration::ZERO, Duration::ZERO);
    while seen < SPAN {
        let gap = clock.elapsed() - seen;
        seen += gap;
        if gap > INTERRUPTION {
            lost += gap;
        }
    }
    lost.div_duration_f64(seen)
}

/// A value from one of Linux's `name: value` files.
fn system_field(path: &str, name: &str) -> Option<String> {
    let content = fs::read_to_string(path).ok()?;
    let (_, value) = content.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().into())
}
