//! The finite elements of one frequency and mode, which both CPU engines share. `kernels/amt/forward.cuh` repeats them.
//!
//! The field is 1 at the top of the air in TE, and on the ground in TM. What is solved for is its difference from 1.

use num_complex::Complex64;

use super::mesh::Sizes;
use crate::workloads::simple::Array;

#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub sizes: Sizes,
    elements: &'a [[[[f64; 4]; 4]; 2]],
    stations: &'a [[f64; 2]],
    omega_mu: &'a [f64],
    /// Of each cell's resistivity.
    logarithms: &'a [f64],
}

impl<'a> Model<'a> {
    pub fn new(sizes: Sizes, inputs: &'a [Array], logarithms: &'a [f64]) -> Self {
        let (elements, stations) = (bytemuck::cast_slice(inputs[0].bytes()), bytemuck::cast_slice(inputs[1].bytes()));
        Self { sizes, elements, stations, omega_mu: inputs[2].values(), logarithms }
    }

    pub fn system(self, number: usize) -> System<'a> {
        let (is_tm, omega_mu) = (number >= self.sizes.frequencies, self.omega_mu[number % self.sizes.frequencies]);
        System { model: self, is_tm, omega_mu, first_free: if is_tm { self.sizes.air + 1 } else { 1 } }
    }
}

#[derive(Clone, Copy)]
pub struct System<'a> {
    model: Model<'a>,
    is_tm: bool,
    omega_mu: f64,
    /// The nodes in the rows above it are fixed.
    first_free: usize,
}

/// What a station sees of a field.
pub struct Reading {
    /// The logarithm of the apparent resistivity, and the phase.
    pub response: [f64; 2],
    pub node: usize,
    /// The right-hand side whose solution, with `own` added at the station's node, is the adjoint field.
    pub source: Vec<(usize, Complex64)>,
    pub own: Complex64,
}

impl System<'_> {
    #[inline(always)]
    pub fn corners(self, column: usize, row: usize) -> [usize; 4] {
        let (rows, first) = (self.model.sizes.rows(), column * self.model.sizes.rows() + row);
        [first, first + 1, first + rows, first + rows + 1]
    }

    /// The element's matrix. Its real part is all stiffness, and its imaginary part all mass.
    #[inline(always)]
    fn matrix(self, column: usize, row: usize) -> [[Complex64; 4]; 4] {
        let Model { sizes: Sizes { layers, air, .. }, elements, logarithms, .. } = self.model;
        let resistivity = row.checked_sub(air).map_or(f64::INFINITY, |layer| logarithms[column * layers + layer].exp());
        let (k, m) = if self.is_tm { (resistivity, self.omega_mu) } else { (1.0, self.omega_mu / resistivity) };
        let [stiffness, mass] = &elements[column * (air + layers) + row];
        let mut matrix = [[Complex64::ZERO; 4]; 4];
        for (entry, (stiffness, mass)) in
            matrix.as_flattened_mut().iter_mut().zip(stiffness.as_flattened().iter().zip(mass.as_flattened()))
        {
            *entry = Complex64::new(k * stiffness, m * mass);
        }
        matrix
    }

    /// Calls `add` with a column, a distance below the diagonal, and a term of that entry.
    #[inline(always)]
    pub fn assemble(self, source: &mut [Complex64], mut add: impl FnMut(usize, usize, Complex64)) {
        let sizes = self.model.sizes;
        source.fill(Complex64::ZERO);
        (0..=sizes.columns).for_each(|column| {
            (0..self.first_free).for_each(|row| add(column * sizes.rows() + row, 0, Complex64::ONE))
        });
        for (column, row) in
            (0..sizes.columns).flat_map(|column| (self.first_free - 1..sizes.rows() - 1).map(move |row| (column, row)))
        {
            let (matrix, nodes, is_free) = (self.matrix(column, row), self.corners(column, row), |corner: &usize| {
                row + corner % 2 >= self.first_free
            });
            for a in (0..4).filter(is_free) {
                source[nodes[a]].im -= matrix[a].iter().map(|entry| entry.im).sum::<f64>();
                (a..4).filter(is_free).for_each(|b| add(nodes[a], nodes[b] - nodes[a], matrix[a][b]));
            }
        }
    }

    /// The field's slope into the ground comes from the two elements below, which is far more exact than a difference.
    pub fn read(self, station: usize, field: &[Complex64]) -> Reading {
        let ([column, length], sizes) = (self.model.stations[station], self.model.sizes);
        let (node, mut flux, mut terms) = (self.corners(column as usize, sizes.air)[0], Complex64::ZERO, Vec::new());
        for (column, corner) in [(column as usize - 1, 2), (column as usize, 0)] {
            for (node, entry) in self.corners(column, sizes.air).into_iter().zip(self.matrix(column, sizes.air)[corner])
            {
                flux += entry * field[node] + Complex64::I * entry.im;
                terms.extend((node % sizes.rows() >= self.first_free).then_some((node, entry)));
            }
        }
        let impedance =
            if self.is_tm { flux / length } else { Complex64::I * self.omega_mu * length * (1.0 + field[node]) / flux };
        let own = if self.is_tm { 1.0 } else { -1.0 } / flux;
        terms.iter_mut().for_each(|(_, entry)| *entry *= -own);
        terms.extend((!self.is_tm).then(|| (node, -1.0 / (1.0 + field[node]))));
        Reading { response: [(impedance.norm_sqr() / self.omega_mu).ln(), impedance.arg()], node, source: terms, own }
    }

    /// For each cell, the change in its element's forces with the logarithm of its resistivity. Their sum over the
    /// corners, by a station's adjoint field, is the change in the logarithm of its impedance.
    pub fn changes(self, field: &[Complex64]) -> Vec<[Complex64; 4]> {
        let sizes = self.model.sizes;
        let of_cell = |cell: usize| {
            let (column, row) = (cell / sizes.layers, sizes.air + cell % sizes.layers);
            let values = self.corners(column, row).map(|node| field[node]);
            let term = |(entry, value): (Complex64, Complex64)| {
                if self.is_tm { entry.re * value } else { -Complex64::I * entry.im * (1.0 + value) }
            };
            self.matrix(column, row).map(|entries| entries.into_iter().zip(values).map(term).sum())
        };
        (0..sizes.cells()).map(of_cell).collect()
    }
}
