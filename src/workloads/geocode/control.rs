//! Control points, and the cubic polynomials that are fitted to them.

use std::path::Path;

use super::map::Cubic;
use crate::data::table::Table;
use crate::error::{Error, Result};

const COLUMNS: [&str; 4] = ["column", "row", "longitude", "latitude"];
/// The powers of longitude and latitude in each term.
const TERMS: [[usize; 2]; 10] = [[0, 0], [1, 0], [0, 1], [2, 0], [1, 1], [0, 2], [3, 0], [2, 1], [1, 2], [0, 3]];

#[derive(Clone, Copy)]
pub struct Point {
    /// From the picture's top left corner, so pixel centres are at halves.
    pub pixel: [f64; 2],
    pub degrees: [f64; 2],
}

pub fn read(path: &Path) -> Result<Vec<Point>> {
    let table = Table::read(path, &COLUMNS, None)?;
    if let Some(name) = COLUMNS.iter().find(|name| !table.has_column(name)) {
        return Err(Error::in_file(
            path,
            format!("has no column `{name}`; start it with the line {}", COLUMNS.join(",")),
        ));
    }
    let (places, mut points) = (COLUMNS.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?, Vec::new());
    table.for_each_row(|row| {
        let number = |at: usize| row.number(places[at]);
        points.push(Point { pixel: [number(0)?, number(1)?], degrees: [number(2)?, number(3)?] });
        Ok(())
    })?;
    Ok(points)
}

/// Column and row by least squares, in coordinates that run from 0 to 1 over the points.
pub struct Fit {
    coefficients: [[f64; TERMS.len()]; 2],
    /// The least and the most longitude and latitude.
    pub bounds: [[f64; 2]; 2],
    /// The root mean square of the points' distances, in pixels.
    pub error: f64,
}

impl Fit {
    pub fn new(points: &[Point]) -> Result<Self, &'static str> {
        let extreme = |pick: fn(f64, f64) -> f64| {
            [0, 1].map(|axis| points.iter().map(|point| point.degrees[axis]).fold(f64::NAN, pick))
        };
        let bounds @ [least, most] = [extreme(f64::min), extreme(f64::max)];
        if most[0] - least[0] > 180.0 && most[0] <= 180.0 && least[0] >= -180.0 {
            return Err("span more than 180° of longitude; if they cross the date line, add 360 to the western ones");
        }
        let term = |point: &Point, powers: [usize; 2]| -> f64 {
            (0..2)
                .map(|axis| {
                    ((point.degrees[axis] - least[axis]) / (most[axis] - least[axis])).powi(powers[axis] as i32)
                })
                .product()
        };
        let mut columns =
            Vec::from_iter(TERMS.map(|powers| Vec::from_iter(points.iter().map(|point| term(point, powers)))));
        columns.extend([0, 1].map(|axis| Vec::from_iter(points.iter().map(|point| point.pixel[axis]))));
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();

        // Modified Gram-Schmidt, which leaves the residuals in the last two columns.
        let mut factors = [[0.0; TERMS.len() + 2]; TERMS.len()];
        for (at, factors) in factors.iter_mut().enumerate() {
            let (pivot, later) = columns[at..].split_first_mut().expect("it has more columns than terms");
            let square = dot(pivot, pivot);
            if square.is_nan() || square <= 1e-12 * points.len() as f64 {
                return Err(
                    "do not determine a cubic; give at least 10, spread over the scene and not along a few lines",
                );
            }
            for (factor, column) in factors[at + 1..].iter_mut().zip(later) {
                *factor = dot(pivot, column) / square;
                column.iter_mut().zip(&*pivot).for_each(|(value, pivot)| *value -= *factor * pivot);
            }
        }
        let mut coefficients = [[0.0; TERMS.len()]; 2];
        for (axis, solution) in coefficients.iter_mut().enumerate() {
            for at in (0..TERMS.len()).rev() {
                solution[at] = factors[at][TERMS.len() + axis] - dot(&factors[at][at + 1..], &solution[at + 1..]);
            }
        }
        let squares: f64 = columns[TERMS.len()..].iter().map(|residuals| dot(residuals, residuals)).sum();
        Ok(Self { coefficients, bounds, error: (squares / points.len() as f64).sqrt() })
    }

    /// The side of a square that covers as much as a pixel in the middle of the scene.
    pub fn pixel_degrees(&self) -> f64 {
        let ([least, most], small) = (self.bounds, 1e-6);
        let Cubic([x, y]) = self.on_grid((least[0] + most[0]) / 2.0, (least[1] + most[1]) / 2.0, small);
        small / (x[1][0] * y[0][1] - x[0][1] * y[1][0]).abs().sqrt()
    }

    /// The same polynomials in terms of an output pixel's column and row.
    pub fn on_grid(&self, west: f64, north: f64, step: f64) -> Cubic {
        let [least, most] = self.bounds;
        // Each power of a fitted coordinate, as a polynomial in u or v.
        let [across, down] = [(0, west, step), (1, north, -step)].map(|(axis, corner, step)| {
            let [start, slope] =
                [corner + step / 2.0 - least[axis], step].map(|degrees| degrees / (most[axis] - least[axis]));
            let mut powers = [[1.0, 0.0, 0.0, 0.0]; 4];
            for power in 1..4 {
                let lower = powers[power - 1];
                powers[power] =
                    std::array::from_fn(|at| start * lower[at] + at.checked_sub(1).map_or(0.0, |at| slope * lower[at]));
            }
            powers
        });
        Cubic(self.coefficients.map(|coefficients| {
            let sum = |i: usize, j: usize| {
                TERMS.iter().zip(coefficients).map(|(&[p, q], c)| c * across[p][i] * down[q][j]).sum::<f64>()
            };
            std::array::from_fn(|i| std::array::from_fn(|j| sum(i, j) - if i + j == 0 { 0.5 } else { 0.0 }))
        }))
    }
}
