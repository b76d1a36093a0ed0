//! The launches for `kernels/nn/dense/*.cu`.

use super::tiling::{Sides, THREADS, Tiling};
use crate::cuda::{Card, Gpu, Launch, Module, Program};
use crate::error::Result;
use crate::nn::cuda::layout::activation_code;
use crate::nn::{Activation, Stage};
use crate::target::Precision;

/// From this many multiply-adds, cuBLASLt's TF32 products repay the kernels that must surround them.
const LIBRARY_FORWARD: usize = 1 << 28;
const LIBRARY_BACKWARD: usize = 1 << 32;

/// A gradient with few weights keeps few blocks busy. Over a long batch cuBLASLt wins, by splitting that.
const FEW_WEIGHTS: usize = 8192;
const LONG_BATCH: usize = 4096;

/// A dense stage and its batch, on a card.
#[derive(Clone, Copy)]
pub struct Dense<'a> {
    pub stage: &'a Stage,
    pub rows: usize,
    pub precision: Precision,
    pub card: Card,
}

pub struct DenseKernel {
    pub program: Program,
    name: &'static str,
    blocks: usize,
    shared_bytes: usize,
}

impl Dense<'_> {
    /// `None` leaves the pass to cuBLASLt.
    pub fn forward(self) -> Option<DenseKernel> {
        let product = Sides { rows: self.rows, columns: self.stage.output.size(), depth: self.stage.input.size() };
        let tiling = Tiling::quickest(product, self.precision, self.card).filter(|_| self.admits(LIBRARY_FORWARD))?;
        let program = Program::new("nn/dense/forward.cu").flag("FIRST", self.stage.weights.start == 0);
        Some(self.kernel("forward", program, self.stage.activation, &[tiling]))
    }

    /// `earlier` is the activation that the deltas go back through, if they go back at all.
    pub fn backward(self, earlier: Option<Activation>) -> Option<DenseKernel> {
        if !self.admits(LIBRARY_BACKWARD) || (self.stage.weights.len() <= FEW_WEIGHTS && self.rows >= LONG_BATCH) {
            return None;
        }
        let (inputs, units) = (self.stage.input.size(), self.stage.output.size());
        let gradient = Sides { rows: units, columns: inputs, depth: self.rows };
        let back = Sides { rows: self.rows, columns: inputs, depth: units };
        let tilings = match earlier {
            Some(_) => Tiling::quickest_pair([gradient, back], self.precision, self.card)?.to_vec(),
            None => vec![Tiling::quickest(gradient, self.precision, self.card)?],
        };
        let program = Program::new("nn/dense/backward.cu").flag("GOES_BACK", earlier.is_some());
        Some(self.kernel("backward", program, earlier.unwrap_or(Activation::Identity), &tilings))
    }

    fn admits(self, tf32_limit: usize) -> bool {
        self.card.architecture >= 80
            && (self.precision == Precision::Fp32 || self.rows * self.stage.multiply_adds() < tf32_limit)
    }

    fn kernel(self, name: &'static str, program: Program, activation: Activation, tilings: &[Tiling]) -> DenseKernel {
        let program = program
            .int("THREADS", THREADS)
            .int("BATCH", self.rows)
            .int("INPUTS", self.stage.input.size())
            .int("UNITS", self.stage.output.size())
            .int("ACTIVATION", activation_code(activation))
            .flag("ALIGNED_WEIGHTS", self.stage.weights.start.is_multiple_of(4))
            .flag("TF32", self.precision == Precision::Tf32)
            .table("TILING_TABLE", tilings.iter().map(Tiling::row));
        DenseKernel {
            program,
            name,
            blocks: tilings.iter().map(|tiling| tiling.blocks).sum(),
            shared_bytes: tilings.iter().map(|tiling| tiling.shared_bytes).fold(0, usize::max),
        }
    }
}

impl DenseKernel {
    pub fn load(&self, gpu: &Gpu) -> Result<Launch> {
        let kernel = Module::load(gpu, &self.program)?.overlapping().kernel(self.name)?;
        Ok(kernel.with_shared(self.shared_bytes)?.grid(self.blocks, THREADS))
    }
}
