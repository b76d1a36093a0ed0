//! The random coefficients, by a rule that any other program can follow.

use sha2::{Digest, Sha256};

use crate::gf256::field::{add_multiple_by_table, reciprocal};

/// Fills each generation's `n` × `n` matrix with rows from SHA-256("rlnc N 0"), SHA-256("rlnc N 1"), and so on.
/// As a receiver would, it drops a row that depends on the generation's earlier ones and takes another.
/// Returns how many it dropped.
pub fn draw(n: usize, matrices: &mut [u8]) -> usize {
    let mut stream = (0u64..).flat_map(|count| Sha256::digest(format!("rlnc {n} {count}")));
    let mut dropped = 0;
    for matrix in matrices.chunks_mut(n * n) {
        let mut echelon = Echelon::default();
        for row in matrix.chunks_mut(n) {
            loop {
                row.iter_mut().zip(&mut stream).for_each(|(to, from)| *to = from);
                if echelon.add(row) {
                    break;
                }
                dropped += 1;
            }
        }
    }
    dropped
}

/// Each row starts with a 1 at its column, where all later rows have 0.
#[derive(Default)]
struct Echelon(Vec<(usize, Vec<u8>)>);

impl Echelon {
    /// Returns whether the row is independent of those before it.
    fn add(&mut self, row: &[u8]) -> bool {
        let mut rest = row.to_vec();
        for (column, earlier) in &self.0 {
            let factor = rest[*column];
            add_multiple_by_table(&mut rest[*column..], factor, earlier);
        }
        let Some(column) = rest.iter().position(|&value| value != 0) else { return false };
        let mut scaled = vec![0; rest.len() - column];
        add_multiple_by_table(&mut scaled, reciprocal(rest[column]), &rest[column..]);
        self.0.push((column, scaled));
        true
    }
}
