//! Products and inverses by logarithm tables, a byte at a time.

use super::Product;
use super::field::{multiply, reciprocal};
use crate::cpu::ThreadPool;

pub const PATH: &str = "logarithm tables";

pub fn product(pool: &ThreadPool, shape: Product, matrices: &[u8], input: &[u8], output: &mut [u8]) {
    let Product { rows, columns, length, .. } = shape;
    pool.for_rows(output, length, columns * length, |index, sums| {
        let coefficients = &shape.matrix(matrices, index / rows)[index % rows * columns..][..columns];
        sums.fill(0);
        for (&coefficient, block) in coefficients.iter().zip(shape.blocks(input, index / rows).chunks(length)) {
            add_multiple(sums, coefficient, block);
        }
    });
}

fn add_multiple(sums: &mut [u8], factor: u8, values: &[u8]) {
    for (sum, &value) in sums.iter_mut().zip(values) {
        *sum ^= multiply(factor, value);
    }
}

/// Gauss-Jordan elimination on `[matrix | identity]`. Returns whether the matrix has an inverse.
pub fn invert(n: usize, matrix: &[u8], inverse: &mut [u8]) -> bool {
    let augmented = |(index, row): (usize, &[u8])| {
        Vec::from_iter(row.iter().copied().chain((0..n).map(|column| u8::from(column == index))))
    };
    let mut rows = Vec::from_iter(matrix.chunks(n).enumerate().map(augmented));
    for step in 0..n {
        let Some(pivot) = (step..n).find(|&row| rows[row][step] != 0) else { return false };
        rows.swap(step, pivot);
        let scale = reciprocal(rows[step][step]);
        let scaled = Vec::from_iter(rows[step][step..].iter().map(|&value| multiply(scale, value)));
        for row in &mut rows {
            let factor = row[step];
            add_multiple(&mut row[step..], factor, &scaled);
        }
        rows[step][step..].copy_from_slice(&scaled);
    }
    inverse.chunks_mut(n).zip(&rows).for_each(|(to, row)| to.copy_from_slice(&row[n..]));
    true
}
