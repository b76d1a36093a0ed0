//! The `network_coding` workload: random linear coding over GF(256).
//!
//! A file is cut into generations of `n` blocks. Encoding multiplies each by its own random `n` × `n` matrix.
//! Decoding inverts that matrix and multiplies again.

mod coefficients;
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
use crate::error::Result;
use crate::gf256::{self, Operation, Product};
use crate::settings::field;
use crate::target::Engine;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    /// In a generation.
    #[serde(deserialize_with = "field::whole::<1, 1024, _, _>")]
    blocks: usize,
    #[serde(deserialize_with = "field::whole::<1, { 1 << 30 }, _, _>")]
    block_bytes: usize,
    operation: Operation,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { blocks: 128, block_bytes: 4096, operation: Operation::Encode }
    }
}

pub struct NetworkCoding {
    source: Source,
    parameters: Parameters,
}

impl Benchmark for NetworkCoding {
    type Data = bytes::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("a short last generation", "data.size = 100_000\nparameters = { blocks = 32, block_bytes = 1024 }"),
        ("odd blocks", "data.size = 150_000\nparameters = { blocks = 67, block_bytes = 1001 }"),
        ("generations that fill the card", "data.size = 140_000\nparameters = { blocks = 67, block_bytes = 17 }"),
        (
            "decoding single bytes",
            "data.size = 700\nparameters = { operation = 'decode', blocks = 1, block_bytes = 1 }",
        ),
        (
            "decoding with zero pivots",
            "data.size = 60_000\nparameters = { operation = 'decode', blocks = 5, block_bytes = 12 }",
        ),
        ("decoding 128 blocks", "data.size = 600_000\nparameters = { operation = 'decode', block_bytes = 1040 }"),
        (
            "decoding 499 blocks",
            "data.size = 20_000\nparameters = { operation = 'decode', blocks = 499, block_bytes = 33 }",
        ),
    ];
    const BENCHES: &[(&str, &str)] =
        &[("encode", "data.size = 4_194_304"), ("decode", "data.size = 4_194_304\nparameters.operation = 'decode'")];

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        Ok(Self { source: Source::new(data, &bytes::every_byte())?, parameters: *parameters })
    }
}

impl NetworkCoding {
    fn shape(&self) -> Product {
        let Parameters { blocks, block_bytes: length, .. } = self.parameters;
        let batch = self.source.size.div_ceil(blocks * length);
        Product { batch, rows: blocks, columns: blocks, length, shares_matrix: false }
    }
}

impl Problem for NetworkCoding {
    fn outline(&self) -> Outline {
        let Product { batch, rows: n, length, .. } = self.shape();
        let blocks = |name| Layout::of::<u8>(name, &[batch, n, length]);
        let matrices = |name| Layout::of::<u8>(name, &[batch, n, n]);
        let (action, outputs) = match self.parameters.operation {
            Operation::Encode => ("encoding", vec![blocks("coded")]),
            Operation::Decode => ("decoding", vec![blocks("decoded"), matrices("inverse")]),
        };
        Outline {
            summary: format!("{action} {batch} × {n} blocks of {length} bytes, {}", self.source.summary()),
            data_hash: self.source.hash.clone(),
            inputs: vec![matrices("coefficients"), blocks("blocks")],
            outputs,
            items: batch * n * length,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        let (shape, n) = (self.shape(), self.parameters.blocks);
        coefficients::draw(n, inputs[0].bytes_mut());
        self.source.fill(inputs[1].bytes_mut())?;
        shape.reference(inputs[0].bytes(), inputs[1].bytes(), expected[0].bytes_mut());
        if let [decoded, inverses] = expected {
            inputs[1].bytes_mut().swap_with_slice(decoded.bytes_mut());
            let pairs = inputs[0].bytes().par_chunks(n * n).zip(inverses.bytes_mut().par_chunks_mut(n * n));
            let are_invertible = pairs.all(|(matrix, inverse)| gf256::textbook::invert(n, matrix, inverse));
            assert!(are_invertible, "dependent rows were dropped");
        }
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        cpu::engine(engine, level, self.shape())
    }

    fn kernels(&self, engine: Engine, card: Card) -> Kernels {
        cuda::kernels(engine, card, self.shape(), self.parameters.operation)
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        cuda::engine(engine, modules, arrays, self.shape())
    }

    fn prefix(&self, bytes: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { source: self.source.prefix(bytes), ..*self }))
    }
}
