//! Cores, as against hardware threads, and keeping threads on distinct ones.

use std::sync::LazyLock;

use indexmap::IndexMap;

use crate::target::usable_threads;

/// The hardware threads that the process was given.
static ALLOWED: LazyLock<Vec<usize>> = LazyLock::new(system::allowed);
/// The first of those on each core.
static ONE_TO_A_CORE: LazyLock<Vec<usize>> = LazyLock::new(|| first_on_each_core(&ALLOWED, system::core_of));

/// The physical cores that this process may use.
pub fn cores() -> usize {
    let present = match ONE_TO_A_CORE.len() {
        0 => sysinfo::System::physical_core_count().unwrap_or(usize::MAX),
        count => count,
    };
    present.min(usable_threads())
}

/// A hardware thread whose core is unknown counts as a core.
fn first_on_each_core(threads: &[usize], core_of: impl Fn(usize) -> Option<String>) -> Vec<usize> {
    let mut firsts = IndexMap::new();
    for &thread in threads {
        firsts.entry(core_of(thread).ok_or(thread)).or_insert(thread);
    }
    firsts.into_values().collect()
}

/// Ties the calling thread to the hardware thread at `place`, unless a quota leaves the system a choice among more.
pub fn pin(place: usize) {
    if ALLOWED.len() == usable_threads() {
        system::allow(&ALLOWED[place..=place]);
    }
}

/// While it lives, the calling thread may use only one hardware thread of each core. Threads and programs that it
/// starts stay so. Within that set the system still moves them, away from a core that another program takes.
pub struct DistinctCores(());

impl DistinctCores {
    /// `None` where no core has a second hardware thread, or where `threads` needs those too.
    pub fn for_threads(threads: usize) -> Option<Self> {
        (threads <= cores() && ONE_TO_A_CORE.len() < ALLOWED.len()).then(|| {
            // Started later, rayon's shared pool would stay narrow for good.
            rayon::current_num_threads();
            system::allow(&ONE_TO_A_CORE);
            Self(())
        })
    }
}

impl Drop for DistinctCores {
    fn drop(&mut self) {
        system::allow(&ALLOWED);
    }
}

/// The hardware threads for a program that may use `count`, on distinct cores as far as those go. They are around the
/// one that we are on, so that two runs on one machine do not both take the first. Empty where the system chooses.
pub fn choose_threads(count: usize) -> Vec<usize> {
    let current = system::current();
    let place = ONE_TO_A_CORE.iter().rposition(|&thread| thread <= current);
    let start = (place.unwrap_or(0) / count * count).min(ONE_TO_A_CORE.len().saturating_sub(count));
    let siblings = ALLOWED.iter().filter(|thread| !ONE_TO_A_CORE.contains(thread));
    ONE_TO_A_CORE[start..].iter().chain(siblings).take(count).copied().collect()
}

/// While it lives, the calling thread may use only some hardware threads. Programs that it starts stay so.
pub struct Confined(Vec<usize>);

impl Confined {
    pub fn to(threads: &[usize]) -> Self {
        let before = Self(system::allowed());
        system::allow(threads);
        before
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        system::allow(&self.0);
    }
}

#[cfg(target_os = "linux")]
mod system {
    pub use rustix::thread::sched_getcpu as current;
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    pub fn allowed() -> Vec<usize> {
        let set = sched_getaffinity(None).unwrap_or_default();
        (0..CpuSet::MAX_CPU).filter(|&thread| set.is_set(thread)).collect()
    }

    pub fn allow(threads: &[usize]) {
        let mut set = CpuSet::new();
        threads.iter().for_each(|&thread| set.set(thread));
        sched_setaffinity(None, &set).ok();
    }

    /// The same text for all the hardware threads of one core.
    pub fn core_of(thread: usize) -> Option<String> {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{thread}/topology/thread_siblings_list")).ok()
    }
}

/// Other systems place threads by themselves.
#[cfg(not(target_os = "linux"))]
mod system {
    pub fn allowed() -> Vec<usize> {
        Vec::new()
    }

    pub fn allow(_: &[usize]) {}

    pub fn current() -> usize {
        0
    }

    pub fn core_of(_: usize) -> Option<String> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_count_as_one_core_however_they_are_numbered() {
        let (adjacent, apart) = (|at: usize| Some((at / 2).to_string()), |at: usize| Some((at % 4).to_string()));
        assert_eq!(first_on_each_core(&[0, 1, 2, 3], adjacent), [0, 2]);
        assert_eq!(first_on_each_core(&[0, 1, 2, 3], apart), [0, 1, 2, 3]);
        assert_eq!(first_on_each_core(&[1, 2, 5, 6], apart), [1, 2]);
        assert_eq!(first_on_each_core(&[4, 5], |_| None), [4, 5]);
    }
}
