//! The `erasure_coding` workload: parity blocks for each stripe of a file, or lost blocks from those that survive.
//!
//! Either is one matrix times each stripe. The matrix is worked out once, off the clock.

mod cpu;
mod cuda;
#[cfg(test)]
mod tests;
mod xor;

use serde::{Deserialize, Serialize};

use super::simple::bytes::{self, Source};
use super::simple::{Array, Benchmark, CpuEngine, CudaEngine, DeviceArrays, Kernels, Layout, Outline, Problem};
use crate::cpu::lanes::Level;
use crate::cpu::parallel;
use crate::cuda::{Card, Module};
use crate::error::Result;
use crate::gf256::{self, Operation, Product};
use crate::settings::field;
use crate::target::Engine;

const USUAL_BLOCK_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    #[serde(deserialize_with = "field::whole::<1, 255, _, _>")]
    data_blocks: usize,
    #[serde(deserialize_with = "field::whole::<1, 255, _, _>")]
    parity_blocks: usize,
    /// By default 1 MiB, or less if one stripe then holds all the data.
    #[serde(deserialize_with = "field::whole::<1, { 1 << 30 }, _, _>")]
    block_bytes: Option<usize>,
    code: Code,
    operation: Operation,
    /// The blocks that decoding recovers, numbered from 0 with parity last. By default the first `parity_blocks`.
    lost: Option<Vec<usize>>,
}

impl Default for Parameters {
    fn default() -> Self {
        let (code, operation) = (Code::Rs, Operation::Encode);
        Self { data_blocks: 10, parity_blocks: 4, block_bytes: None, code, operation, lost: None }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Code {
    /// Reed-Solomon: a byte is a symbol.
    Rs,
    /// Cauchy Reed-Solomon: the same code with each symbol's bits in 8 packets, so that it takes only XOR.
    Crs,
}

#[derive(Clone)]
pub struct ErasureCoding {
    source: Source,
    parameters: Parameters,
    block_bytes: usize,
    /// The numbers of the input blocks and of the output blocks.
    given: Vec<usize>,
    wanted: Vec<usize>,
    matrix: Vec<u8>,
}

impl Benchmark for ErasureCoding {
    type Data = bytes::Data;
    type Parameters = Parameters;

    const PROBES: &[(&str, &str)] = &[
        ("one byte, 1+1", "data.size = 1\nparameters = { data_blocks = 1, parity_blocks = 1 }"),
        ("10+4, a short last stripe", "data.size = 1_000_000\nparameters.block_bytes = 65536"),
        (
            "odd blocks",
            "data.size = 500_000\nparameters = { data_blocks = 6, parity_blocks = 3, block_bytes = 10_003 }",
        ),
        ("tiny blocks", "data.size = 9000\nparameters = { data_blocks = 3, parity_blocks = 5, block_bytes = 7 }"),
        ("200+56", "data.size = 200_000\nparameters = { data_blocks = 200, parity_blocks = 56, block_bytes = 528 }"),
        (
            "decoding",
            "data.size = 700_000\nparameters = { operation = 'decode', lost = [12, 0, 7], block_bytes = 30_001 }",
        ),
        ("CRS", "data.size = 3_000_000\nparameters = { code = 'crs', block_bytes = 135_168 }"),
        ("CRS, 40+9", "data.size = 300_000\nparameters = { code = 'crs', data_blocks = 40, parity_blocks = 9 }"),
        (
            "CRS, decoding 5+7",
            "data.size = 50_000\nparameters = { code = 'crs', operation = 'decode', data_blocks = 5, parity_blocks = 7 }",
        ),
    ];
    const BENCHES: &[(&str, &str)] =
        &[("rs", "data.size = 41_943_040"), ("crs", "data.size = 41_943_040\nparameters.code = 'crs'")];

    fn validate(parameters: &Parameters) -> Result<(), (&'static str, String)> {
        let Parameters { data_blocks, parity_blocks, block_bytes, code, ref lost, .. } = *parameters;
        let blocks = data_blocks + parity_blocks;
        if blocks > 256 {
            return Err(("data_blocks", format!("GF(256) allows 256 blocks in all, not {blocks}; use fewer")));
        }
        if code == Code::Crs && block_bytes.is_some_and(|bytes| bytes % xor::GROUP != 0) {
            return Err(("block_bytes", format!("for CRS, `block_bytes` must be a multiple of {}", xor::GROUP)));
        }
        let Some(lost) = lost else { return Ok(()) };
        if !(1..=parity_blocks).contains(&lost.len()) {
            return Err((
                "lost",
                format!("this code can recover 1 to {parity_blocks} lost blocks, not {}", lost.len()),
            ));
        }
        match (0..lost.len()).find(|&at| lost[at] >= blocks || lost[..at].contains(&lost[at])) {
            Some(_) => Err(("lost", format!("`lost` must hold different numbers from 0 to {}", blocks - 1))),
            None => Ok(()),
        }
    }

    fn new(data: &Self::Data, parameters: &Parameters) -> Result<Self> {
        let (source, k, m) =
            (Source::new(data, &bytes::every_byte())?, parameters.data_blocks, parameters.parity_blocks);
        let grain = if parameters.code == Code::Crs { xor::GROUP } else { 1 };
        let fitting = source.size.div_ceil(k).next_multiple_of(grain).min(USUAL_BLOCK_BYTES);
        let wanted = match parameters.operation {
            Operation::Encode => Vec::from_iter(k..k + m),
            Operation::Decode => parameters.lost.clone().unwrap_or_else(|| (0..m).collect()),
        };
        let given = Vec::from_iter((0..).filter(|block| !wanted.contains(block)).take(k));
        let (block_bytes, matrix) = (parameters.block_bytes.unwrap_or(fitting), coding_matrix(&given, &wanted));
        Ok(Self { source, parameters: parameters.clone(), block_bytes, given, wanted, matrix })
    }
}

/// The rows that make these blocks from `k` data blocks: the identity's for data, and a Cauchy matrix's for parity.
fn generator_rows(k: usize, blocks: &[usize]) -> Vec<u8> {
    let entry = |block: usize, column: usize| match block < k {
        true => u8::from(block == column),
        false => gf256::field::reciprocal((block ^ column) as u8),
    };
    blocks.iter().flat_map(|&block| (0..k).map(move |column| entry(block, column))).collect()
}

fn coding_matrix(given: &[usize], wanted: &[usize]) -> Vec<u8> {
    let k = given.len();
    let (mut inverse, mut matrix) = (vec![0; k * k], vec![0; wanted.len() * k]);
    let is_invertible = gf256::textbook::invert(k, &generator_rows(k, given), &mut inverse);
    assert!(is_invertible, "any {k} blocks of a Cauchy code determine the rest");
    let shape = Product { batch: 1, rows: wanted.len(), columns: k, length: k, shares_matrix: true };
    shape.reference(&generator_rows(k, wanted), &inverse, &mut matrix);
    matrix
}

impl ErasureCoding {
    fn shape(&self) -> Product {
        let (rows, columns, length) = (self.wanted.len(), self.given.len(), self.block_bytes);
        Product { batch: self.source.size.div_ceil(columns * length), rows, columns, length, shares_matrix: true }
    }

    /// The reference: these blocks of every stripe, straight from the data.
    fn make_blocks(&self, blocks: &[usize], data: &[u8], output: &mut [u8]) {
        let shape = Product { rows: blocks.len(), ..self.shape() };
        let matrix = generator_rows(shape.columns, blocks);
        if self.parameters.code == Code::Rs {
            return shape.reference(&matrix, data, output);
        }
        let mut symbols = data.to_vec();
        parallel::for_chunks(&mut symbols, xor::GROUP, |_, group| xor::transpose(group));
        shape.reference(&matrix, &symbols, output);
        parallel::for_chunks(output, xor::GROUP, |_, group| xor::transpose(group));
    }
}

impl Problem for ErasureCoding {
    fn outline(&self) -> Outline {
        let Parameters { data_blocks, parity_blocks, code, operation, .. } = self.parameters;
        let Product { batch, rows, columns, length, .. } = self.shape();
        let code = if code == Code::Rs { "RS" } else { "CRS" };
        let (action, output) = match operation {
            Operation::Encode => ("encoding".into(), "coded"),
            Operation::Decode => (format!("recovering {rows} blocks"), "recovered"),
        };
        let data = self.source.summary();
        Outline {
            summary: format!("{code} {data_blocks}+{parity_blocks}, {action}, in blocks of {length} bytes, {data}"),
            data_hash: self.source.hash.clone(),
            inputs: vec![
                Layout::of::<u8>("matrix", &[rows, columns]),
                Layout::of::<u8>("blocks", &[batch, columns, length]),
            ],
            outputs: vec![Layout::of::<u8>(output, &[batch, rows, length])],
            items: batch * columns * length,
            ..Outline::default()
        }
    }

    fn generate(&self, _: u64, inputs: &mut [Array], expected: &mut [Array]) -> Result<()> {
        inputs[0].bytes_mut().copy_from_slice(&self.matrix);
        self.source.fill(inputs[1].bytes_mut())?;
        self.make_blocks(&self.wanted, inputs[1].bytes(), expected[0].bytes_mut());
        if self.parameters.operation == Operation::Decode {
            let survivors = Array::zeroed(inputs[1].layout());
            let data = std::mem::replace(&mut inputs[1], survivors);
            self.make_blocks(&self.given, data.bytes(), inputs[1].bytes_mut());
        }
        Ok(())
    }

    fn cpu(&self, engine: Engine, level: Level) -> CpuEngine<'_> {
        match self.parameters.code {
            Code::Rs => cpu::rs(engine, level, self.shape()),
            Code::Crs => cpu::crs(engine, level, self.shape(), &self.matrix),
        }
    }

    fn kernels(&self, engine: Engine, card: Card) -> Kernels {
        match self.parameters.code {
            Code::Rs => Kernels::new(gf256::cuda::path(engine), [gf256::cuda::program(engine, card, self.shape())]),
            Code::Crs => cuda::kernels(engine, self.shape(), &self.matrix),
        }
    }

    fn cuda(&self, engine: Engine, modules: &[Module], arrays: &DeviceArrays) -> Result<CudaEngine> {
        let operands = [&arrays.inputs[0], &arrays.inputs[1], &arrays.outputs[0]];
        Ok(CudaEngine::launching([match self.parameters.code {
            Code::Rs => gf256::cuda::product(engine, arrays.gpu.card(), &modules[0], self.shape(), operands)?,
            Code::Crs => cuda::crs(engine, &modules[0], self.shape(), &self.matrix, arrays)?,
        }]))
    }

    fn prefix(&self, bytes: usize) -> Option<Box<dyn Problem>> {
        Some(Box::new(Self { source: self.source.prefix(bytes), ..self.clone() }))
    }
}
