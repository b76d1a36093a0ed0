//! Moves parameters between the network's flat array and the engine's matrices.

use std::ops::Range;

use crate::cpu::{LINE, Matrix};

/// Which of the network's parameters a matrix holds.
pub enum Tensor {
    /// Weights or biases, transposed from PyTorch's `[unit][input]` to `[input][unit]`.
    Dense { matrix: usize, range: Range<usize> },
    /// Those at these places, in one strip.
    Flat { matrix: usize, places: Vec<usize> },
}

impl Tensor {
    pub fn import(&self, parameters: &[f32], matrices: &mut [Matrix]) {
        match self {
            Self::Dense { matrix, range } => import(&parameters[range.clone()], &mut matrices[*matrix]),
            Self::Flat { matrix, places } => {
                for (slot, &at) in matrices[*matrix].view_mut().strip(0).iter_mut().zip(places) {
                    *slot = parameters[at];
                }
            }
        }
    }

    pub fn export(&self, matrices: &[Matrix], parameters: &mut [f32]) {
        match self {
            Self::Dense { matrix, range } => export(&matrices[*matrix], &mut parameters[range.clone()]),
            Self::Flat { matrix, places } => {
                for (&value, &at) in matrices[*matrix].view().strip(0).iter().zip(places) {
                    parameters[at] = value;
                }
            }
        }
    }
}

/// Fills `matrix` from `values`, which hold its columns one after another.
pub fn import(values: &[f32], matrix: &mut Matrix) {
    let mut matrix = matrix.view_mut();
    let inputs = matrix.view().rows();
    for (strip, units) in values.chunks(LINE * inputs).enumerate() {
        for (input, line) in matrix.strip(strip).chunks_exact_mut(LINE).enumerate() {
            for (slot, &value) in line.iter_mut().zip(units[input..].iter().step_by(inputs)) {
                *slot = value;
            }
        }
    }
}

fn export(matrix: &Matrix, values: &mut [f32]) {
    let inputs = matrix.view().rows();
    for (strip, units) in values.chunks_mut(LINE * inputs).enumerate() {
        for (input, line) in matrix.view().strip(strip).chunks_exact(LINE).enumerate() {
            for (slot, &value) in units[input..].iter_mut().step_by(inputs).zip(line) {
                *slot = value;
            }
        }
    }
}
