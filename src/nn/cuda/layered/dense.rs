//! The launches for `kernels/nn/dense/*.cu`.

use super::tiling::{Sides, THREADS, Tiler, Tiling};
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
    tilings: Vec<Tiling>,
}

impl Dense<'_> {
    /// `None` leaves the pass to cuBLASLt.
    pub fn forward(self) -> Option<DenseKernel> {
        let product = Sides { rows: self.rows, columns: self.stage.output.size(), depth: self.stage.input.size() };
        let tiling = self.tiler(LIBRARY_FORWARD)?.quickest(product)?;
        let program = Program::new("nn/dense/forward.cu").flag("FIRST", self.stage.weights.start == 0);
        Some(self.kernel("forward", program, self.stage.activation, &[tiling]))
    }

    /// `earlier` is the activation that the deltas go back through, if they go back at all.
    pub fn backward(self, earlier: Option<Activation>) -> Option<DenseKernel> {
        let tiler = self
            .tiler(LIBRARY_BACKWARD)
            .filter(|_| self.stage.weights.len() > FEW_WEIGHTS || self.rows < LONG_BATCH)?;
        let (inputs, units) = (self.stage.input.size(), self.stage.output.size());
        let gradient = Sides { rows: units, columns: inputs, depth: self.rows };
        let back = Sides { rows: self.rows, columns: inputs, depth: units };
        let tilings = match earlier {
            Some(_) => tiler.quickest_pair([gradient, back])?.to_vec(),
            None => vec![tiler.quickest(gradient)?],
        };
        let program = Program::new("nn/dense/backward.cu").flag("GOES_BACK", earlier.is_some());
        Some(self.kernel("backward", program, earlier.unwrap_or(Activation::Identity), &tilings))
    }

    fn tiler(self, tf32_limit: usize) -> Option<Tiler> {
        let (Self { stage, precision, card, .. }, multiply_adds) = (self, self.rows * self.stage.multiply_adds());
        let is_admitted = match precision {
            // cuBLASLt needs a kernel beside each product, for an activation or its slope.
            Precision::Fp32 => card.favours_split_tf32(multiply_adds, 1),
            Precision::Tf32 => card.has_tf32() && multiply_adds < tf32_limit,
        };
        let is_aligned = stage.weights.start.is_multiple_of(4) && stage.input.size().is_multiple_of(4);
        is_admitted.then_some(Tiler { precision, card, is_aligned })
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
            .flag("WARPGROUPS", tilings[0].by_warpgroups)
            .int("RESIDENT", tilings[0].resident)
            .defined("CLUSTERED", tilings[0].splits > 1)
            .table("TILING_TABLE", tilings.iter().map(Tiling::row));
        DenseKernel { program, name, tilings: tilings.to_vec() }
    }
}

impl DenseKernel {
    pub fn load(&self, gpu: &Gpu) -> Result<Launch> {
        let kernel = Module::load(gpu, &self.program)?.overlapping().kernel(self.name)?;
        let kernel = kernel.with_shared(self.tilings.iter().map(|tiling| tiling.shared_bytes).fold(0, usize::max))?;
        let blocks: usize = self.tilings.iter().map(Tiling::blocks).sum();
        Ok(kernel.grid(blocks, THREADS))
    }
}
