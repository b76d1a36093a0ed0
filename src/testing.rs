//! Support shared by unit tests.

use std::env;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

/// Property-test settings that draw the same cases on every run.
/// To fuzz, set `REPRO_FUZZ=N`: each test then draws N times as many, from a seed of N.
pub fn seeded(cases: u32) -> Config {
    let fuzz = env::var("REPRO_FUZZ").ok().map(|factor| factor.parse::<u32>().expect("REPRO_FUZZ is a number"));
    let (cases, seed) = fuzz.map_or((cases, 2013), |factor| (cases.saturating_mul(factor), factor.into()));
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}

/// A place, a byte, and whether to overwrite, insert, delete or cut there.
pub type Mutation = (Index, u8, u8);

pub fn mutations() -> impl Strategy<Value = Vec<Mutation>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(&b"\0\x01\x7f\x80\xff09-.,;\"\n"[..])];
    prop::collection::vec((any::<Index>(), byte, 0u8..8), 1..4)
}

pub fn mutated(mut file: Vec<u8>, changes: &[Mutation]) -> Vec<u8> {
    for &(place, byte, kind) in changes {
        let Some(at) = (!file.is_empty()).then(|| place.index(file.len())) else { break };
        match kind {
            0 => file.insert(at, byte),
            1 => drop(file.remove(at)),
            2 => file.truncate(at),
            _ => file[at] = byte,
        }
    }
    file
}

/// The folder of the data that cannot ship with the project. Tests that need it are ignored.
pub fn shared_data() -> std::path::PathBuf {
    std::env::var_os("REPRO_SHARED_DATA").expect("REPRO_SHARED_DATA names the folder of the data").into()
}
