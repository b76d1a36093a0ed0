//! Support shared by unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property-test settings that draw the same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2013), failure_persistence: None, ..Config::default() }
}

/// The folder of the data that cannot ship with the project. Tests that need it are ignored.
pub fn shared_data() -> std::path::PathBuf {
    std::env::var_os("REPRO_SHARED_DATA").expect("REPRO_SHARED_DATA names the folder of the data").into()
}
