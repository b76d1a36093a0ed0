//! Moves a dense stage's parameters between PyTorch's `[unit][input]` and the engine's `[input][unit]`.

use crate::cpu::{LINE, Matrix};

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

pub fn export(matrix: &Matrix, values: &mut [f32]) {
    let inputs = matrix.view().rows();
    for (strip, units) in values.chunks_mut(LINE * inputs).enumerate() {
        for (input, line) in matrix.view().strip(strip).chunks_exact(LINE).enumerate() {
            for (slot, &value) in units[input..].iter_mut().step_by(inputs).zip(line) {
                *slot = value;
            }
        }
    }
}
