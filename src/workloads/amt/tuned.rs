//! The tuned CPU engine. It solves for an unknown to each datum, of which there are usually fewer than cells:
//! `x = R⁻¹ Jᵀ (weight · I + J R⁻¹ Jᵀ)⁻¹ d`. A panel of `J` has eight stations' real parts, and then their imaginary parts.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};
use num_complex::Complex64;

use super::band;
use super::forward::{Model, System};
use super::inversion::{Solver, roughness};
use super::mesh::Sizes;
use super::panels::{self, Column, Panel};
use crate::cpu::{ThreadPool, dispatch};

const STATIONS: usize = 8;
const SUMMED_CELLS: usize = 128;

/// The factors of a band, with its real and imaginary parts apart. Each column ends in a vector of zeros, and there is
/// a band's width of zero columns before the first, so that no loop needs an edge.
#[derive(Clone)]
struct Factors {
    parts: [Vec<f64>; 2],
    pivots: Vec<Complex64>,
    field: Vec<Complex64>,
}

pub struct Tuned {
    level: Level,
    sizes: Sizes,
    systems: Vec<Factors>,
    jacobian: Vec<Panel>,
    gram: Vec<Panel>,
    /// `R`, factored. It depends only on the mesh.
    roughness: Vec<f64>,
}

impl Sizes {
    /// The furthest that an entry lies from the diagonal.
    fn reach(self) -> usize {
        self.rows() + 1
    }

    fn padded_pitch(self) -> usize {
        (self.reach() + 8).next_multiple_of(8)
    }

    fn groups(self) -> usize {
        self.stations.div_ceil(STATIONS)
    }
}

impl Tuned {
    pub fn new(level: Level, sizes: Sizes) -> Self {
        let (columns, mut roughness) = (sizes.nodes() + sizes.reach(), roughness(sizes, sizes.layers + 1));
        band::factor(&mut roughness, sizes.layers + 1);
        let parts = [(); 2].map(|()| vec![0.0; columns * sizes.padded_pitch()]);
        let factors =
            Factors { parts, pivots: vec![Complex64::ZERO; columns], field: vec![Complex64::ZERO; sizes.nodes()] };
        let jacobian = vec![Vec::new(); sizes.systems() * sizes.groups()];
        Self { level, sizes, systems: vec![factors; sizes.systems()], jacobian, gram: Vec::new(), roughness }
    }
}

#[inline(always)]
fn eight<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    f64x8::from_slice(simd, &values[..8])
}

/// A sum of complex products in vectors. Its four kinds of term are kept apart, so that none waits for another.
struct Sum<S: Simd>([f64x8<S>; 4]);

impl<S: Simd> Sum<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self([f64x8::splat(simd, 0.0); 4])
    }

    #[inline(always)]
    fn add(&mut self, simd: S, re: &[f64], im: &[f64], factor: Complex64) {
        let (re, im, [a, b, c, d]) = (eight(simd, re), eight(simd, im), self.0);
        self.0 =
            [re.mul_add(factor.re, a), im.mul_add(factor.im, b), re.mul_add(factor.im, c), im.mul_add(factor.re, d)];
    }

    #[inline(always)]
    fn take_from(self, simd: S, re: &mut [f64], im: &mut [f64]) {
        let [a, b, c, d] = self.0;
        (eight(simd, re) - (a - b)).store_slice(&mut re[..8]);
        (eight(simd, im) - (c + d)).store_slice(&mut im[..8]);
    }
}

impl Factors {
    /// Left-looking, so that a part of a column stays in registers while the columns before it go by.
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, sizes: Sizes, system: System) {
        let (Self { parts: [re, im], pivots, field }, reach, pitch) = (self, sizes.reach(), sizes.padded_pitch());
        [&mut *re, &mut *im].into_iter().for_each(|part| part.fill(0.0));
        system.assemble(field, |column, distance, term| {
            re[(reach + column) * pitch + distance] += term.re;
            im[(reach + column) * pitch + distance] += term.im;
        });
        let (mut factors, mut known) = (vec![Complex64::ZERO; reach], vec![Complex64::ZERO; field.len() + reach]);
        for node in 0..field.len() {
            let ((earlier_re, own_re), (earlier_im, own_im)) =
                (re[node * pitch..].split_at_mut(reach * pitch), im[node * pitch..].split_at_mut(reach * pitch));
            // The earlier columns, from the furthest. Each is taken from this node's row down.
            let start = |earlier: usize| earlier * pitch + reach - earlier;
            let mut value = field[node];
            for (earlier, factor) in factors.iter_mut().enumerate() {
                let entry = Complex64::new(earlier_re[start(earlier)], earlier_im[start(earlier)]);
                (*factor, value) = (entry * pivots[node + earlier], value - entry * known[node + earlier]);
            }
            for first in (0..reach).step_by(8) {
                let mut sum = Sum::new(simd);
                for (earlier, &factor) in factors.iter().enumerate().skip(first) {
                    sum.add(simd, &earlier_re[start(earlier) + first..], &earlier_im[start(earlier) + first..], factor);
                }
                sum.take_from(simd, &mut own_re[first..], &mut own_im[first..]);
            }
            (pivots[reach + node], known[reach + node]) = (Complex64::new(own_re[0], own_im[0]), value);
            let inverse = pivots[reach + node].inv();
            for (re, im) in own_re[..pitch].iter_mut().zip(&mut own_im[..pitch]) {
                (*re, *im) = (*re * inverse.re - *im * inverse.im, *re * inverse.im + *im * inverse.re);
            }
            (own_re[0], own_im[0]) = (inverse.re, inverse.im);
        }
        let mut solved = [(); 2].map(|()| vec![0.0; field.len() + pitch]);
        for node in (0..field.len()).rev() {
            // The diagonal meets this node's own value, which is still 0.
            let (re, im) = (&re[(reach + node) * pitch..][..pitch], &im[(reach + node) * pitch..][..pitch]);
            let mut sums = [f64x8::splat(simd, 0.0); 2];
            for first in (0..reach + 1).step_by(8).rev() {
                let (a, b) = (eight(simd, &re[first..]), eight(simd, &im[first..]));
                let (c, d) = (eight(simd, &solved[0][node + first..]), eight(simd, &solved[1][node + first..]));
                sums = [sums[0] + a.mul_sub(c, b * d), sums[1] + a.mul_add(d, b * c)];
            }
            let later = Complex64::new(sums[0].reduce_sum(), sums[1].reduce_sum());
            field[node] = known[reach + node] * Complex64::new(re[0], im[0]) - later;
            (solved[0][node], solved[1][node]) = (field[node].re, field[node].im);
        }
    }

    /// Eight adjoint fields at once, and from them a panel of `J`.
    #[inline(always)]
    fn sensitivities<S: Simd>(
        &self,
        simd: S,
        sizes: Sizes,
        system: System,
        first: usize,
        weights: &[[f64; 2]],
        panel: &mut Panel,
    ) {
        let (Self { parts: [re, im], field, .. }, reach, pitch) = (self, sizes.reach(), sizes.padded_pitch());
        let (mut adjoints, mut scale) = (vec![Column::default(); field.len() + 2 * reach], Column::default());
        let readings =
            Vec::from_iter((first..sizes.stations.min(first + STATIONS)).map(|station| system.read(station, field)));
        let add = |column: &mut Column, lane: usize, term: Complex64| {
            (column.0[lane], column.0[8 + lane]) = (column.0[lane] + term.re, column.0[8 + lane] + term.im)
        };
        for (lane, reading) in readings.iter().enumerate() {
            reading.source.iter().for_each(|&(node, term)| add(&mut adjoints[reach + node], lane, term));
            (scale.0[lane], scale.0[8 + lane]) = (2.0 * weights[first + lane][0], weights[first + lane][1]);
        }
        // All is zero before the first station's elements.
        for node in readings[0].node - sizes.rows()..field.len() {
            let ((earlier, own), mut sum) = (adjoints[node..].split_at_mut(reach), Sum::new(simd));
            let entries = re[node * pitch + reach..].iter().zip(&im[node * pitch + reach..]).step_by(pitch - 1);
            for (known, (&re, &im)) in earlier.iter().zip(entries) {
                sum.add(simd, &known.0, &known.0[8..], Complex64::new(re, im));
            }
            let (own_re, own_im) = own[0].0.split_at_mut(8);
            sum.take_from(simd, own_re, own_im);
        }
        for node in (reach..reach + field.len()).rev() {
            let ((own, later), mut sum) = (adjoints[node..=node + reach].split_at_mut(1), Sum::new(simd));
            let (re, im) = (&re[node * pitch..][..=reach], &im[node * pitch..][..=reach]);
            for (known, (&re, &im)) in later.iter().zip(re[1..].iter().zip(&im[1..])).rev() {
                sum.add(simd, &known.0, &known.0[8..], Complex64::new(re, im));
            }
            let known = std::mem::take(&mut own[0]);
            sum.add(simd, &known.0, &known.0[8..], -Complex64::new(re[0], im[0]));
            let (own_re, own_im) = own[0].0.split_at_mut(8);
            sum.take_from(simd, own_re, own_im);
        }
        readings
            .iter()
            .enumerate()
            .for_each(|(lane, reading)| add(&mut adjoints[reach + reading.node], lane, reading.own));

        panel.clear();
        for (cell, changes) in system.changes(field).into_iter().enumerate() {
            let (mut sum, mut column) = (Sum::new(simd), Column::default());
            for (node, change) in
                system.corners(cell / sizes.layers, sizes.air + cell % sizes.layers).into_iter().zip(changes)
            {
                sum.add(simd, &adjoints[reach + node].0, &adjoints[reach + node].0[8..], -change);
            }
            let (re, im) = column.0.split_at_mut(8);
            sum.take_from(simd, re, im);
            column.0.iter_mut().zip(scale.0).for_each(|(value, scale)| *value *= scale);
            panel.push(column);
        }
    }
}

/// Adds `J × departure` to the data, and turns `J` into `J L⁻ᵀ D^-½`, whose Gram matrix is `J R⁻¹ Jᵀ`.
#[inline(always)]
fn smooth(roughness: &[f64], departure: &[f64], panel: &mut [Column], data: &mut Column) {
    panel.iter().zip(departure).for_each(|(column, &departure)| data.add_multiple(departure, column));
    for (cell, factors) in roughness.chunks(roughness.len() / departure.len()).enumerate() {
        let known = std::mem::take(&mut panel[cell]);
        panel[cell + 1..].iter_mut().zip(&factors[1..]).for_each(|(later, factor)| later.add_multiple(-factor, &known));
        panel[cell].add_multiple(factors[0].sqrt(), &known);
    }
}

impl Solver for Tuned {
    fn forward(&mut self, pool: &ThreadPool, model: Model, responses: &mut [f64]) {
        let Self { level, sizes, .. } = *self;
        let mut tasks =
            Vec::from_iter(self.systems.iter_mut().zip(responses.as_chunks_mut().0.chunks_mut(sizes.stations)));
        pool.for_rows(&mut tasks, 1, usize::MAX, |number, task| {
            let ((factors, responses), system) = (&mut task[0], model.system(number));
            dispatch!(level, simd => factors.find(simd, sizes, system));
            responses
                .iter_mut()
                .enumerate()
                .for_each(|(station, response)| *response = system.read(station, &factors.field).response);
        });
    }

    fn sensitivities(&mut self, pool: &ThreadPool, model: Model, weights: &[f64]) {
        let Self { level, sizes, .. } = *self;
        pool.for_rows(&mut self.jacobian, 1, usize::MAX, |at, panel| {
            let (number, first) = (at / sizes.groups(), at % sizes.groups() * STATIONS);
            let (factors, weights) = (&self.systems[number], &weights.as_chunks().0[number * sizes.stations..]);
            dispatch!(level, simd => factors.sensitivities(simd, sizes, model.system(number), first, weights, &mut panel[0]));
        });
    }

    fn solve(&mut self, pool: &ThreadPool, departure: &[f64], residuals: &[f64], weight: f64) -> Vec<f64> {
        let Self { level, sizes, ref mut jacobian, ref mut gram, ref roughness, .. } = *self;
        let (mut data, mut solution) = (vec![Column::default(); jacobian.len()], vec![0.0; departure.len()]);
        for (at, &residual) in residuals.iter().enumerate() {
            let (number, station) = (at / 2 / sizes.stations, at / 2 % sizes.stations);
            data[number * sizes.groups() + station / STATIONS].0[at % 2 * STATIONS + station % STATIONS] = residual;
        }
        pool.for_rows(&mut Vec::from_iter(jacobian.iter_mut().zip(&mut data)), 1, usize::MAX, |_, task| {
            let (panel, data) = &mut task[0];
            dispatch!(level, _ => smooth(roughness, departure, panel, data));
        });
        panels::gram(pool, level, jacobian, weight, gram);
        panels::factor(pool, level, gram);
        dispatch!(level, _ => panels::solve(gram, &mut data));
        pool.for_rows(&mut solution, SUMMED_CELLS, usize::MAX, |part, sums| {
            for (panel, data) in jacobian.iter().zip(&data) {
                sums.iter_mut().zip(&panel[part * SUMMED_CELLS..]).for_each(|(sum, column)| *sum += column.dot(data));
            }
        });
        for (cell, factors) in roughness.chunks(sizes.layers + 1).enumerate().rev() {
            let later: f64 = solution[cell + 1..].iter().zip(&factors[1..]).map(|(value, factor)| value * factor).sum();
            solution[cell] = solution[cell] * factors[0].sqrt() - later;
        }
        solution
    }
}
