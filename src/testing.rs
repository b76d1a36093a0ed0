//! Support shared by unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property-test settings that draw the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2013), failure_persistence: None, ..Config::default() }
}
