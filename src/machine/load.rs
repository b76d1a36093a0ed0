//! What else the CPU is doing: a look before the run, and a short fixed probe between trials.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use super::topology;
use crate::target::usable_threads;

/// Probes that differ by more than this factor saw different conditions.
pub const STEADY_FACTOR: f64 = 1.25;

/// A younger reading is used again, so that probing takes about a tenth of a run of very short trials.
const READING_LIFE: Duration = Duration::from_millis(30);

/// The work is a few milliseconds long, which is more than the time slice that a busy scheduler grants at once.
const PASSES: usize = 8000;
const FLOATS: usize = 4096;

/// Times the same arithmetic on all usable hardware threads at once.
#[derive(Default)]
pub struct CpuProbe {
    latest: Option<(Instant, f64)>,
}

impl CpuProbe {
    /// The mean of the threads' times.
    pub fn seconds(&mut self) -> f64 {
        if let Some((_, seconds)) = self.latest.filter(|(taken, _)| taken.elapsed() < READING_LIFE) {
            return seconds;
        }
        let mut seconds = time_on_every_thread();
        // One interrupt is no change of conditions, so a slow reading must repeat.
        if self.latest.is_none_or(|(_, earlier)| seconds > earlier * STEADY_FACTOR.sqrt()) {
            seconds = seconds.min(time_on_every_thread());
        }
        self.latest = Some((Instant::now(), seconds));
        seconds
    }
}

fn time_on_every_thread() -> f64 {
    let clock = Instant::now();
    let work = move |place| {
        topology::pin(place);
        let mut values = [1f32; FLOATS];
        for _ in 0..PASSES {
            black_box(&mut values).iter_mut().for_each(|value| *value = *value * 0.5 + 0.5);
        }
        clock.elapsed().as_secs_f64()
    };
    let threads = (0..usable_threads()).filter_map(|place| thread::Builder::new().spawn(move || work(place)).ok());
    let times: Vec<f64> = Vec::from_iter(threads).into_iter().filter_map(|thread| thread.join().ok()).collect();
    times.iter().sum::<f64>() / times.len() as f64
}

/// Keeps every core busy for a moment, and sees how much of that time other programs take.
/// Unlike the load average, this speaks of the cores that this process may use, in a container too.
pub fn busy_warning() -> Option<String> {
    const TOLERATED: f64 = 0.2;
    let cores = usable_threads();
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
