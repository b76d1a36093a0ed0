//! A card's clocks, throttling, memory and energy, through NVML. Without NVML there are no readings.

use std::cmp::Reverse;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::{Device, Nvml};

use super::gpu::bus_id;
use crate::sort;

/// Asking more often would take driver locks from the launches being timed.
const PERIOD: Duration = Duration::from_millis(200);

/// The energy counter moves only about ten times a second.
const SHORTEST_ENERGY_SPAN: Duration = Duration::from_secs(1);

const BUSY_PERCENT: u32 = 20;

/// NVML averages over as much as a second, so our own last experiment can show for two.
const UTILISATION_LAG: Duration = Duration::from_millis(2200);

fn nvml() -> Option<&'static Nvml> {
    static LIBRARY: OnceLock<Option<Nvml>> = OnceLock::new();
    LIBRARY.get_or_init(|| Nvml::init().ok()).as_ref()
}

fn device(gpu: usize) -> Option<Device<'static>> {
    nvml()?.device_by_pci_bus_id(bus_id(gpu)?).ok()
}

pub(super) fn driver_version() -> Option<String> {
    nvml()?.sys_driver_version().ok()
}

/// To be asked while this process gives the card no work.
pub fn busy_warning(gpu: usize) -> Option<String> {
    let (device, clock) = (device(gpu)?, Instant::now());
    let mut percent = device.utilization_rates().ok()?.gpu;
    while percent >= BUSY_PERCENT && clock.elapsed() < UTILISATION_LAG {
        thread::sleep(PERIOD);
        percent = device.utilization_rates().ok()?.gpu;
    }
    (percent >= BUSY_PERCENT).then(|| {
        format!(
            "GPU {gpu} was {percent}% busy before the run, so its times may be too long; stop what nvidia-smi lists"
        )
    })
}

/// Of the first `count` cards, the one with most free memory, an idle one if there is any. `None` without NVML.
pub fn freest(count: usize) -> Option<usize> {
    let rank = |gpu| {
        let device = device(gpu)?;
        let is_idle = device.utilization_rates().ok().is_none_or(|rates| rates.gpu < BUSY_PERCENT);
        Some((is_idle, device.memory_info().ok()?.free, Reverse(gpu)))
    };
    (0..count).filter_map(rank).max().map(|(.., Reverse(gpu))| gpu)
}

/// Watches a card from `start` to `finish`.
pub struct Monitor {
    stop: Sender<()>,
    watcher: JoinHandle<Readings>,
    device: Device<'static>,
    started: Instant,
    millijoules: Option<u64>,
}

#[derive(Default)]
struct Readings {
    clocks: Vec<u32>,
    memory_clock: Option<u32>,
    throttled: Option<bool>,
    peak_memory: Option<u64>,
}

impl Monitor {
    pub fn start(gpu: usize) -> Option<Self> {
        let (device, watched) = (device(gpu)?, device(gpu)?);
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            let mut readings = Readings::default();
            while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                readings.add(&watched);
            }
            readings.add(&watched);
            readings
        };
        let watcher = thread::Builder::new().spawn(watch).ok()?;
        let millijoules = device.total_energy_consumption().ok();
        Some(Self { stop, watcher, device, started: Instant::now(), millijoules })
    }

    /// The readings that the card gave, by column name. Energy is the whole card's, over the whole span.
    pub fn finish(self) -> IndexMap<String, f64> {
        let measurable = self.millijoules.filter(|_| self.started.elapsed() >= SHORTEST_ENERGY_SPAN);
        let millijoules = measurable.and_then(|start| self.device.total_energy_consumption().ok()?.checked_sub(start));
        drop(self.stop);
        let mut readings = self.watcher.join().unwrap_or_default();
        sort::ascending(&mut readings.clocks);
        let columns = [
            ("gpu_clock_mhz", readings.clocks.get(readings.clocks.len() / 2).map(|&median| median.into())),
            ("gpu_memory_clock_mhz", readings.memory_clock.map(f64::from)),
            ("gpu_throttled", readings.throttled.map(f64::from)),
            ("gpu_peak_memory_bytes", readings.peak_memory.map(|bytes| bytes as f64)),
            ("energy_joules", millijoules.map(|spent| spent as f64 / 1e3)),
        ];
        columns.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

impl Readings {
    fn add(&mut self, device: &Device) {
        let slowdowns = ThrottleReasons::SW_POWER_CAP
            | ThrottleReasons::HW_SLOWDOWN
            | ThrottleReasons::SW_THERMAL_SLOWDOWN
            | ThrottleReasons::HW_THERMAL_SLOWDOWN
            | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN;
        self.clocks.extend(device.clock_info(Clock::SM).ok());
        self.memory_clock = device.clock_info(Clock::Memory).ok();
        self.throttled =
            self.throttled.max(device.current_throttle_reasons().ok().map(|why| why.intersects(slowdowns)));
        self.peak_memory = self.peak_memory.max(device.memory_info().ok().map(|memory| memory.used));
    }
}
