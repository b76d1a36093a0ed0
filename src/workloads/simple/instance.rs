//! A problem's inputs and the reference's answer, which all devices share.

use std::cell::Cell;

use super::cuda::Staging;
use super::{Array, Checked, Layout, Problem};
use crate::error::Result;

/// An output whose length varies gets room for twice the reference's rows, and so many more.
const SPARE_ROWS: usize = 1024;

pub struct Instance {
    pub inputs: Vec<Array>,
    expected: Vec<Array>,
    /// What an engine's outputs have room for.
    pub outputs: Vec<Layout>,
    /// Pinning memory is slow, so each CUDA session leaves its own for the next.
    pub staging: Cell<Option<Staging>>,
}

impl Instance {
    pub fn new(problem: &dyn Problem, seed: u64) -> Result<Self> {
        let outline = problem.outline();
        let empty = |layout: &Layout| Array::zeroed(&layout.with_rows(if layout.varies { 0 } else { layout.shape[0] }));
        let [mut inputs, mut expected] =
            [&outline.inputs, &outline.outputs].map(|layouts| Vec::from_iter(layouts.iter().map(empty)));
        problem.generate(seed, &mut inputs, &mut expected)?;
        let room = |(layout, expected): (&Layout, &Array)| {
            layout.with_rows(layout.shape[0].min(2 * expected.layout().shape[0] + SPARE_ROWS))
        };
        let outputs = outline.outputs.iter().zip(&expected).map(room).collect();
        Ok(Self { inputs, expected, outputs, staging: Cell::default() })
    }

    pub fn new_outputs(&self) -> Vec<Array> {
        self.outputs.iter().map(Array::zeroed).collect()
    }

    pub fn check(&self, problem: &dyn Problem, outputs: &[Array], is_peer: bool) -> Result<Checked> {
        match is_peer {
            true => problem.check_peer(&self.inputs, &self.expected, outputs),
            false => problem.check(&self.inputs, &self.expected, outputs),
        }
    }
}
