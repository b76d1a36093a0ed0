//! Emptying the caches before a timed run.

use std::hint::black_box;
use std::sync::LazyLock;
use std::{fs, thread};

use super::{Buffer, LINE};
use crate::target::usable_threads;

/// Where the system does not tell.
const ASSUMED_CACHE_BYTES: usize = 32 << 20;

/// Twice the largest cache.
pub fn flush_bytes() -> usize {
    let size = |index| {
        let text = fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
        text.trim().strip_suffix('K')?.parse::<usize>().ok().map(|kibibytes| kibibytes << 10)
    };
    2 * (0..).map_while(size).max().unwrap_or(0).max(ASSUMED_CACHE_BYTES)
}

/// Every core reads its share of that much other memory. The threads end, so none spins on into the timed run.
pub fn flush_caches() {
    static OTHER: LazyLock<Buffer> = LazyLock::new(|| {
        let mut buffer = Buffer::zeros(flush_bytes() / size_of::<f32>());
        // Untouched pages would all be one page of zeros.
        buffer.fill(1.0);
        buffer
    });
    thread::scope(|scope| {
        for share in OTHER.chunks(OTHER.len().div_ceil(usable_threads())) {
            let read = move || black_box(share.iter().step_by(LINE).fold(0, |bits, value| bits ^ value.to_bits()));
            if thread::Builder::new().spawn_scoped(scope, read).is_err() {
                read();
            }
        }
    });
}
