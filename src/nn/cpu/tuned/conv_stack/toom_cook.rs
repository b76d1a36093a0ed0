//! The three matrices of Winograd's minimal filtering, by Toom and Cook's construction.
//!
//! A kernel of `K` and a tile of outputs are polynomials, which are taken at `N = K + TILE - 1` points:
//! `outputs = VALUESᵀ ((KERNEL weights) ⊙ (INPUTS inputs))`.

use crate::cpu::Simd;

/// All but the last point, which is infinity. Reciprocals and opposites keep the rounding errors smallest.
const POINTS: [f64; 7] = [0.0, 1.0, -1.0, 2.0, -0.5, 0.5, -2.0];

pub struct Matrices<const K: usize, const TILE: usize, const N: usize>;

impl<const K: usize, const TILE: usize, const N: usize> Matrices<K, TILE, N> {
    pub const INPUTS: [[f32; N]; N] = {
        let (mut matrix, mut point) = ([[0.0; N]; N], 0);
        while point < N {
            matrix[point] = zero_at_others(point);
            point += 1;
        }
        matrix
    };
    pub const KERNEL: [[f32; K]; N] = powers(true);
    pub const VALUES: [[f32; TILE]; N] = powers(false);

    pub const INPUTS_BACK: [[f32; N]; N] = transposed(Self::INPUTS);
    pub const KERNEL_BACK: [[f32; N]; K] = transposed(Self::KERNEL);
    pub const OUTPUTS: [[f32; N]; TILE] = transposed(Self::VALUES);
}

/// The coefficients of the polynomial whose roots are the finite points other than this one.
const fn zero_at_others<const N: usize>(point: usize) -> [f32; N] {
    let (mut coefficients, mut other) = ([0.0; N], 0);
    coefficients[0] = 1.0;
    while other < N - 1 {
        let mut power = if other == point { 0 } else { N };
        while power > 0 {
            power -= 1;
            let lower = if power > 0 { coefficients[power - 1] } else { 0.0 };
            coefficients[power] = lower - POINTS[other] as f32 * coefficients[power];
        }
        other += 1;
    }
    coefficients
}

/// A row of each point's powers, which if `scaled` is divided by the point's distances to the others.
const fn powers<const C: usize, const N: usize>(scaled: bool) -> [[f32; C]; N] {
    let (mut matrix, mut point) = ([[0.0; C]; N], 0);
    matrix[N - 1][C - 1] = 1.0;
    while point < N - 1 {
        let (mut entry, mut other, mut power) = (1.0, 0, 0);
        while scaled && other < N - 1 {
            entry /= if other == point { 1.0 } else { POINTS[point] - POINTS[other] };
            other += 1;
        }
        while power < C {
            matrix[point][power] = entry as f32;
            entry *= POINTS[point];
            power += 1;
        }
        point += 1;
    }
    matrix
}

const fn transposed<const R: usize, const C: usize>(matrix: [[f32; C]; R]) -> [[f32; R]; C] {
    let (mut result, mut at) = ([[0.0; R]; C], 0);
    while at < R * C {
        result[at % C][at / C] = matrix[at / C][at % C];
        at += 1;
    }
    result
}

/// `start` plus a row's product with the vectors. Once inlined, the row's zeros cost nothing.
#[inline(always)]
pub fn dot<S: Simd, const C: usize>(s: S, row: &[f32; C], vectors: &[S::Vector; C], start: S::Vector) -> S::Vector {
    let mut sum = start;
    for (&entry, &vector) in row.iter().zip(vectors) {
        if entry != 0.0 {
            sum = s.mul_add(s.splat(entry), vector, sum);
        }
    }
    sum
}
