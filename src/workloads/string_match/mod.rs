//! The `string_match` workload: the offset of every occurrence of a pattern, overlapping ones included.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::simple::bytes::{self, Source};
use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem};
use crate::cpu::lanes::Level;
use crate::cuda::{Card, Module};
use crate::error::{Error, Result};
use crate::machine;
use crate::random::Stream;
use crate::store::Quantity;
use crate::target::Engine;

const LONGEST_PATTERN: usize = 1 << 16;
/// Synthetic text has about the letter frequencies of English.
const LETTERS: &[u8] =
    b"                  eeeeeeeeeetttttttaaaaaaooooooiiiiiinnnnnnssssshhhhhrrrrrdddlllccuummwwffggyyppbvk,.";
/// The pattern is written into synthetic text once in so many bytes.
const PLANTED_EVERY: usize = 1 << 16;
/// The reference, an engine's lists, and its output and pinned copy, which have room to spare.
const BYTES_A_MATCH: f64 = 48.0;

#[derive(Serialize, Deserialize)]
pub struct Parameters {
    pattern: Pattern,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "`pattern` must be text in quotes, or a list of bytes from 0 to 255")]
enum Pattern {
    Text(String),
    Bytes(Vec<u8>),
}

impl Pattern {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

pub struct StringMatch {
    text: Source,
    pattern: Vec<u8>,
}

impl Benchmark for StringMatch {
    type Data = bytes::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("a text shorter than the pattern", "data.size = 3\nparameters.pattern = 'whale'"),
        ("the pattern is the text", "data.size = 5\nparameters.pattern = 'whale'"),
        ("one byte", "data.size = 100_003\nparameters.pattern = 'e'"),
        ("a match at every place", "data = { size = 600_001, alphabet = 'a' }\nparameters.pattern = 'aaaaaaaaaaa'"),
        ("overlaps", "data = { size = 1_000_003, alphabet = 'ab' }\nparameters.pattern = 'abaabab'"),
        (
            "near misses",
            "data = { size = 1_048_576, alphabet = 'aaaaaaab' }\nparameters.pattern = 'aaaaaaaabaaaaaaaaaab'",
        ),
        ("zeros, like the padding", "data = { size = 70_001, alphabet = \"\\u0000\" }\nparameters.pattern = [0, 0, 0]"),
        ("high bytes", "data = { size = 300_000, alphabet = 'é鲸' }\nparameters.pattern = '鲸'"),
        ("a rare pattern in many tiles", "data.size = 20_000_000\nparameters.pattern = 'Call me Ishmael'"),
    ];
    const BENCHES: &[(&str, &str)] = &[
        ("rare", "data.size = 50_000_000\nparameters.pattern = 'Call me Ishmael'"),
        ("dna", "data = { size = 50_000_000, alphabet = 'ACGT' }\nparameters.pattern = 'GAATTC'"),
    ];

    fn score_columns() -> Vec<Quantity> {
        vec![Quantity::higher("matches", "Matches")]
    }

    fn validate(parameters: &Parameters) -> Result<(), (&'static str, String)> {
        match parameters.pattern.bytes().len() {
            1..=LONGEST_PATTERN => Ok(()),
            length => Err(("pattern", format!("`pattern` must have 1 to {LONGEST_PATTERN} bytes, not {length}"))),
        }
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        Ok(Self { text: Source::new(data, LETTERS)?, pattern: parameters.pattern.bytes().into() })
    }
}

impl StringMatch {
    fn offsets(&self) -> Layout {
        Layout::of::<i64>("offsets", &[self.text.size]).varying()
    }

    fn plant(&self, text: &mut [u8]) {
        let mut random = Stream::new(1, 0);
        for part in text.chunks_mut(PLANTED_EVERY).filter(|part| part.len() >= self.pattern.len()) {
            let at = random.below(part.len() + 1 - self.pattern.len());
            part[at..][..self.pattern.len()].copy_from_slice(&self.pattern);
        }
    }
}

impl Problem for StringMatch {
    fn outline(&self) -> Outline {
        Outline {
            summary: format!("a pattern of {} bytes in {}", self.pattern.len(), self.text.summary()),
            data_hash: self.text.hash.clone(),
            inputs: vec![
                Layout::of::<u8>("text", &[self.text.size]),
                Layout::of::<u8>("pattern", &[self.pattern.len()]),
            ],
            outputs: vec![self.offsets()],
            items: self.text.size,
            ..Outline::default()
        }
    }

    /// The reference compares the pattern at every place.
    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        inputs[1].bytes_mut().copy_from_slice(&self.pattern);
        self.text.fill(inputs[0].bytes_mut())?;
        if self.text.is_synthetic() {
            self.plant(inputs[0].bytes_mut());
        }
        let (text, pattern) = (inputs[0].bytes(), &self.pattern[..]);
        let matches =
            || (0..text.len()).into_par_iter().filter(|&at| text[at] == pattern[0] && text[at..].starts_with(pattern));
        let count = matches().count();
        if machine::memory_bytes().is_some_and(|memory| BYTES_A_MATCH * count as f64 > memory) {
            return Err(Error::Failed(format!(
                "the offsets of {count} matches do not fit in memory; lower `data.size`"
            )));
        }
        expected[0] = Array::zeroed(&self.offsets().with_rows(count));
        expected[0].values_mut().copy_from_slice(&matches().map(|at| at as i64).collect::<Vec<_>>());
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        cpu::engine(engine, level, &self.pattern)
    }

    fn kernels(&self, engine: Engine, _: Card) -> Kernels {
        cuda::kernels(engine, self.pattern.len())
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        match engine {
            Engine::Textbook => cuda::textbook(&modules[0], arrays, self.text.size, &self.pattern),
            Engine::Tuned => cuda::tuned(&modules[0], arrays, self.text.size, self.pattern.len()),
        }
    }

    fn scores(&self, outputs: &[Array]) -> Vec<f64> {
        vec![outputs[0].layout().shape[0] as f64]
    }

    fn prefix(&self, bytes: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { text: self.text.prefix(bytes), pattern: self.pattern.clone() }))
    }
}
