//! The serial fallback: while other programs contend for the cores, one thread does all the work.

use std::time::{Duration, Instant};

const SHORTEST: Duration = Duration::from_millis(2);
const LONGEST: Duration = Duration::from_millis(500);

/// A serial period starts short, in case the stall was a single one, and grows while the contention lasts.
#[derive(Clone, Copy)]
pub struct Backoff {
    growth: u32,
    next_length: Duration,
    serial_until: Instant,
}

impl Backoff {
    /// Each period is `growth` times as long as the one before.
    pub fn new(growth: u32) -> Self {
        Self { growth, next_length: SHORTEST, serial_until: Instant::now() }
    }

    /// When the latest serial period ends, or ended.
    pub fn serial_until(self) -> Instant {
        self.serial_until
    }

    pub fn begin(&mut self, now: Instant) {
        self.serial_until = now + self.next_length;
        self.next_length = LONGEST.min(self.growth * self.next_length);
    }

    /// The contention has ended.
    pub fn reset(&mut self) {
        self.next_length = SHORTEST;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_grow_to_a_limit_until_a_reset() {
        let (mut backoff, now) = (Backoff::new(4), Instant::now());
        let next = |backoff: &mut Backoff| {
            backoff.begin(now);
            (backoff.serial_until() - now).as_millis()
        };
        assert_eq!([(); 6].map(|()| next(&mut backoff)), [2, 8, 32, 128, 500, 500]);
        backoff.reset();
        assert_eq!(next(&mut backoff), 2);
    }
}
