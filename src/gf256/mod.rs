//! Linear algebra over GF(256), which erasure coding and network coding share.

pub mod cuda;
pub mod field;
#[cfg(test)]
mod tests;
pub mod textbook;
mod tuned;

use serde::{Deserialize, Serialize};

use crate::cpu::parallel;
pub use tuned::Tuned;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Encode,
    Decode,
}

/// A batch of products of a `rows` × `columns` matrix with `columns` blocks of `length` bytes.
#[derive(Debug, Clone, Copy)]
pub struct Product {
    pub batch: usize,
    pub rows: usize,
    pub columns: usize,
    pub length: usize,
    /// Whether one matrix serves the whole batch.
    pub shares_matrix: bool,
}

impl Product {
    /// The bytes from one product's matrix to the next one's.
    fn matrix_step(self) -> usize {
        if self.shares_matrix { 0 } else { self.rows * self.columns }
    }

    fn matrix(self, matrices: &[u8], index: usize) -> &[u8] {
        &matrices[index * self.matrix_step()..][..self.rows * self.columns]
    }

    fn blocks(self, input: &[u8], index: usize) -> &[u8] {
        &input[index * self.columns * self.length..][..self.columns * self.length]
    }

    /// Adds the products to `output`. It looks them up in the full multiplication table, which no engine uses.
    pub fn reference(self, matrices: &[u8], input: &[u8], output: &mut [u8]) {
        parallel::for_chunks(output, self.length, |index, sums| {
            let (batch, row) = (index / self.rows, index % self.rows);
            let coefficients = &self.matrix(matrices, batch)[row * self.columns..][..self.columns];
            for (&coefficient, block) in coefficients.iter().zip(self.blocks(input, batch).chunks(self.length)) {
                if coefficient != 0 {
                    field::add_multiple_by_table(sums, coefficient, block);
                }
            }
        });
    }
}
