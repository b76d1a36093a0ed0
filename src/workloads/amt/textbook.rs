//! Plain loops, and the normal equations with an unknown for each cell. It is also the reference.

use num_complex::Complex64;

use super::band;
use super::forward::Model;
use super::inversion::{Solver, roughness};
use super::mesh::Sizes;
use crate::cpu::ThreadPool;

pub struct Textbook {
    sizes: Sizes,
    /// Each system's factors, and its field.
    systems: Vec<[Vec<Complex64>; 2]>,
    /// A row to a datum.
    pub jacobian: Vec<f64>,
    normal: Vec<f64>,
}

impl Textbook {
    pub fn new(sizes: Sizes, inverts: bool) -> Self {
        let system = [sizes.nodes() * sizes.pitch(), sizes.nodes()].map(|length| vec![Complex64::ZERO; length]);
        let [jacobian, normal] =
            [sizes.data(), sizes.cells()].map(|rows| vec![0.0; usize::from(inverts) * rows * sizes.cells()]);
        Self { sizes, systems: vec![system; sizes.systems()], jacobian, normal }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl Solver for Textbook {
    fn forward(&mut self, pool: &ThreadPool, model: Model, responses: &mut [f64]) {
        let (pitch, stations) = (self.sizes.pitch(), self.sizes.stations);
        pool.for_rows(&mut self.systems, 1, usize::MAX, |number, system| {
            let [matrix, field] = &mut system[0];
            matrix.fill(Complex64::ZERO);
            model.system(number).assemble(field, |column, distance, term| matrix[column * pitch + distance] += term);
            band::factor(matrix, pitch);
            band::solve(matrix, pitch, field);
        });
        for (at, response) in responses.as_chunks_mut().0.iter_mut().enumerate() {
            *response = model.system(at / stations).read(at % stations, &self.systems[at / stations][1]).response;
        }
    }

    fn sensitivities(&mut self, pool: &ThreadPool, model: Model, weights: &[f64]) {
        let (sizes, cells) = (self.sizes, self.sizes.cells());
        pool.for_rows(&mut self.jacobian, 2 * sizes.stations * cells, usize::MAX, |number, rows| {
            let (system, [matrix, field]) = (model.system(number), &self.systems[number]);
            let changes = system.changes(field);
            for (station, rows) in rows.chunks_mut(2 * cells).enumerate() {
                let (reading, mut adjoint) = (system.read(station, field), vec![Complex64::ZERO; field.len()]);
                reading.source.iter().for_each(|&(node, term)| adjoint[node] += term);
                band::solve(matrix, sizes.pitch(), &mut adjoint);
                adjoint[reading.node] += reading.own;
                let weights = &weights[2 * (number * sizes.stations + station)..];
                for (cell, changes) in changes.iter().enumerate() {
                    let corners = system.corners(cell / sizes.layers, sizes.air + cell % sizes.layers);
                    let change: Complex64 =
                        corners.iter().zip(changes).map(|(&node, change)| adjoint[node] * change).sum();
                    (rows[cell], rows[cells + cell]) = (2.0 * change.re * weights[0], change.im * weights[1]);
                }
            }
        });
    }

    /// Only the upper triangle is kept, and it becomes `D Lᵀ`.
    fn solve(&mut self, pool: &ThreadPool, departure: &[f64], residuals: &[f64], weight: f64) -> Vec<f64> {
        let (Self { sizes, jacobian, normal, .. }, cells) = (self, departure.len());
        let (roughness, mut solution) = (roughness(*sizes, sizes.layers + 1), vec![0.0; cells]);
        pool.for_rows(normal, cells, jacobian.len(), |cell, row| {
            row.fill(0.0);
            jacobian.chunks(cells).for_each(|datum| add_multiple(&mut row[cell..], datum[cell], &datum[cell..]));
            add_multiple(&mut row[cell..], weight, &roughness[cell * (sizes.layers + 1)..][..=sizes.layers]);
        });
        for (datum, residual) in jacobian.chunks(cells).zip(residuals) {
            add_multiple(&mut solution, residual + dot(datum, departure), datum);
        }
        for cell in 0..cells {
            let (pivot, later) = normal[cell * cells..].split_at_mut(cells);
            pool.for_rows(later, cells, cells - cell, |below, row| {
                let at = cell + 1 + below;
                add_multiple(&mut row[at..], -pivot[at] / pivot[cell], &pivot[at..]);
            });
            let known = solution[cell] / pivot[cell];
            add_multiple(&mut solution[cell + 1..], -known, &pivot[cell + 1..]);
        }
        for (cell, row) in normal.chunks(cells).enumerate().rev() {
            solution[cell] = (solution[cell] - dot(&row[cell + 1..], &solution[cell + 1..])) / row[cell];
        }
        solution
    }
}
