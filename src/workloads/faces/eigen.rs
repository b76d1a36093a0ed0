//! The largest eigenvalues of a Gram matrix and their vectors, in float64: Householder's reduction to a tridiagonal
//! matrix, bisection, and inverse iteration. `kernels/faces/eigen.cuh` has the same.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use crate::cpu::{ThreadPool, dispatch};

/// Rows are padded to whole blocks. The lower triangle is kept, with the blocks on the diagonal whole.
const BLOCK: usize = 8;
/// Rows to a task, in a step of the reduction. Fewer are not worth handing over.
const TASK_ROWS: usize = 40;
const BISECTED_AT_ONCE: usize = 8;
const BISECTIONS: usize = 48;
const ITERATIONS: usize = 3;
/// Shares of the matrix's norm. The shift misses the eigenvalue by the first, so that equal eigenvalues get
/// different vectors. Vectors whose eigenvalues are closer than the second are then made orthogonal.
const MISS: f64 = 1e-11;
const CLUSTER: f64 = 1e-7;
const TINY: f64 = 1e-100;

pub fn pitch(side: usize) -> usize {
    side.next_multiple_of(BLOCK)
}

pub struct Tridiagonal<'a> {
    /// Row `s` is the `u` of the reflection `I - u uᵀ` that cleared that row.
    reflectors: &'a [f64],
    diagonal: Vec<f64>,
    /// Between each row and the one before.
    beside: Vec<f64>,
    norm: f64,
    level: Level,
}

impl<'a> Tridiagonal<'a> {
    /// Only the lower triangle of `matrix` is read. Its rows are [`pitch`] apart.
    pub fn new(pool: &ThreadPool, level: Level, matrix: &'a mut [f64], side: usize) -> Self {
        let pitch = pitch(side);
        for row in 0..side {
            for column in row + 1..(row + 1).next_multiple_of(BLOCK) {
                matrix[row * pitch + column] = if column < side { matrix[column * pitch + row] } else { 0.0 };
            }
        }
        let (mut diagonal, mut beside) = (vec![0.0; side], vec![0.0; side]);
        // The update `- v wᵀ - w vᵀ` of one step is made in the same pass as the product of the next.
        let (mut v, mut w, mut products) = (vec![0.0; pitch], vec![0.0; pitch], vec![0.0; pool.threads() * pitch]);
        for step in (0..side).rev() {
            let (rows, u) = matrix[..(step + 1) * pitch].split_at_mut(step * pitch);
            u.iter_mut().zip(v.iter().zip(&w)).for_each(|(x, (vc, wc))| *x -= v[step] * wc + w[step] * vc);
            diagonal[step] = u[step];
            u[step..].fill(0.0);
            beside[step] = reflect(&mut u[..step]);

            let (tasks, mut rest, mut first) = ((step / TASK_ROWS).clamp(1, pool.threads()), rows, 0);
            let mut parts = Vec::from_iter(products.chunks_mut(pitch).take(tasks).zip(1..).map(|(product, task)| {
                let end = (step as f64 * (task as f64 / tasks as f64).sqrt()) as usize;
                let rows = rest.split_off_mut(..(end - first) * pitch).unwrap_or_default();
                (std::mem::replace(&mut first, end), rows, product)
            }));
            let vectors = [&*u, &v[..], &w[..]];
            pool.for_rows(&mut parts, 1, usize::MAX, |_, part| {
                let (first, rows, product) = &mut part[0];
                dispatch!(level, simd => update_and_multiply(simd, *first, rows, vectors, product));
            });
            w.copy_from_slice(&products[..pitch]);
            products.chunks(pitch).take(tasks).skip(1).for_each(|product| add(&mut w, 1.0, product));
            let half = dot(u, &w) / 2.0;
            add(&mut w, -half, u);
            v.copy_from_slice(u);
        }
        let widest =
            |row: usize| diagonal[row].abs() + beside[row].abs() + beside.get(row + 1).map_or(0.0, |e| e.abs());
        Self { reflectors: matrix, norm: (0..side).map(widest).fold(1.0, f64::max), diagonal, beside, level }
    }

    /// The largest so many, from the first.
    pub fn eigenvalues(&self, pool: &ThreadPool, count: usize) -> Vec<f64> {
        let mut values = vec![0.0; count];
        pool.for_rows(&mut values, BISECTED_AT_ONCE, usize::MAX, |group, values| {
            let found = dispatch!(self.level, _simd => self.bisect(group * BISECTED_AT_ONCE));
            values.copy_from_slice(&found[..values.len()]);
        });
        values
    }

    #[inline(always)]
    fn bisect(&self, first: usize) -> [f64; BISECTED_AT_ONCE] {
        let (mut middles, mut reach) = ([self.norm / 2.0; BISECTED_AT_ONCE], self.norm / 4.0);
        for _ in 0..BISECTIONS {
            // As many eigenvalues lie above a shift as it leaves positive pivots.
            let (mut pivots, mut above) = ([1.0; BISECTED_AT_ONCE], [0.0; BISECTED_AT_ONCE]);
            for (d, e) in self.diagonal.iter().zip(&self.beside) {
                for lane in 0..BISECTED_AT_ONCE {
                    pivots[lane] = d - middles[lane] - (e * e + TINY) / pivots[lane];
                    above[lane] += if pivots[lane] > 0.0 { 1.0 } else { 0.0 };
                }
            }
            for lane in 0..BISECTED_AT_ONCE {
                middles[lane] += if above[lane] > (first + lane) as f64 { reach } else { -reach };
            }
            reach /= 2.0;
        }
        middles
    }

    /// A unit vector for each eigenvalue, [`pitch`] apart.
    pub fn eigenvectors(&self, pool: &ThreadPool, values: &[f64]) -> Vec<f64> {
        let pitch = pitch(self.diagonal.len());
        let mut vectors = vec![0.0; values.len() * pitch];
        pool.for_rows(&mut vectors, pitch, usize::MAX, |index, vector| {
            self.iterate(values[index] + MISS * self.norm, index, vector);
            dispatch!(self.level, _simd => self.reflect_back(vector));
        });
        for index in 0..values.len() {
            let (earlier, vector) = vectors[..(index + 1) * pitch].split_at_mut(index * pitch);
            let is_close = |other: &usize| values[*other] - values[other + 1] < CLUSTER * self.norm;
            for other in (0..index).rev().take_while(is_close).map(|other| &earlier[other * pitch..][..pitch]) {
                add(vector, -dot(vector, other), other);
            }
            normalise(vector);
        }
        vectors
    }

    fn iterate(&self, shift: f64, index: usize, vector: &mut [f64]) {
        let (side, beside) = (self.diagonal.len(), &self.beside);
        let mut inverse = 0.0;
        let inverses = Vec::from_iter(self.diagonal.iter().zip(beside).map(|(d, e)| {
            let pivot = d - shift - e * e * inverse;
            inverse = (pivot + (f64::EPSILON * MISS * self.norm).copysign(pivot)).recip();
            inverse
        }));
        for (row, x) in vector[..side].iter_mut().enumerate() {
            let mixed = (row as u32 + 1).wrapping_mul(0x9e37_79b9) ^ (index as u32 + 1).wrapping_mul(0x85eb_ca6b);
            *x = f64::from((mixed ^ mixed >> 15).wrapping_mul(0xc2b2_ae35) as i32);
        }
        for _ in 0..ITERATIONS {
            (1..side).for_each(|row| vector[row] -= beside[row] * inverses[row - 1] * vector[row - 1]);
            let mut after = 0.0;
            for row in (0..side).rev() {
                vector[row] = (vector[row] - after) * inverses[row];
                after = beside[row] * vector[row];
            }
            normalise(vector);
        }
    }

    #[inline(always)]
    fn reflect_back(&self, vector: &mut [f64]) {
        for (step, u) in self.reflectors.chunks(vector.len()).enumerate().take(self.diagonal.len()) {
            let u = &u[..pitch(step)];
            add(vector, -dot(u, vector), u);
        }
    }
}

/// Turns `x` into the `u` that reflects it onto its last axis, and returns its coordinate there.
fn reflect(x: &mut [f64]) -> f64 {
    let squares = x.iter().map(|x| x * x).sum::<f64>();
    let Some(last) = x.last_mut().filter(|_| squares > TINY) else {
        x.fill(0.0);
        return 0.0;
    };
    let reflected = -squares.sqrt().copysign(*last);
    let scale = (squares - reflected * *last).sqrt().recip();
    *last -= reflected;
    x.iter_mut().for_each(|x| *x *= scale);
    reflected
}

/// Takes `v wᵀ + w vᵀ` from the rows, and finds their part of the matrix's product with `u`.
#[inline(always)]
fn update_and_multiply<S: Simd>(simd: S, first: usize, rows: &mut [f64], [u, v, w]: [&[f64]; 3], product: &mut [f64]) {
    product.fill(0.0);
    let load = |values: &[f64], at: usize| S::f64s::from_slice(simd, &values[at..at + S::f64s::LEN]);
    for (values, row) in rows.chunks_mut(u.len()).zip(first..) {
        let [ur, vr, wr] = [u[row], -v[row], -w[row]].map(|factor| S::f64s::splat(simd, factor));
        let (mut sum, mirrored) = (S::f64s::splat(simd, 0.0), row / BLOCK * BLOCK);
        for at in (0..mirrored + BLOCK).step_by(S::f64s::LEN) {
            let value = load(w, at).mul_add(vr, load(v, at).mul_add(wr, load(values, at)));
            value.store_slice(&mut values[at..at + S::f64s::LEN]);
            sum = value.mul_add(load(u, at), sum);
            if at < mirrored {
                value.mul_add(ur, load(product, at)).store_slice(&mut product[at..at + S::f64s::LEN]);
            }
        }
        product[row] += sum.reduce_sum();
    }
}

/// Over whole blocks, in sums that can run side by side.
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; BLOCK];
    for (a, b) in a.as_chunks::<BLOCK>().0.iter().zip(b.as_chunks::<BLOCK>().0) {
        for lane in 0..BLOCK {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum()
}

#[inline(always)]
pub fn add(to: &mut [f64], factor: f64, values: &[f64]) {
    for (to, value) in to.iter_mut().zip(values) {
        *to += factor * value;
    }
}

fn normalise(vector: &mut [f64]) {
    let scale = (dot(vector, vector) + TINY).sqrt().recip();
    vector.iter_mut().for_each(|x| *x *= scale);
}
