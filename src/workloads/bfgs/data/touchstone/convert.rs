//! Impedance, admittance and hybrid parameters as S-parameters.

use num_complex::Complex64;

use super::header::Kind;

/// Each kind maps a port's current to its voltage, or the reverse. With both normalised, the waves are their half
/// sum and half difference, so `S = D (M + I)⁻¹ (M - I)`, where D is 1 for a port driven by current and else -1.
pub fn scattering(kind: Kind, matrix: Vec<Complex64>, ports: usize, ohms: impl Fn(usize) -> f64) -> Vec<Complex64> {
    let sign = |port: usize| match (kind, port) {
        (Kind::Z, _) | (Kind::H, 0) | (Kind::G, 1) => 1.0,
        _ => -1.0,
    };
    if kind == Kind::S {
        return matrix;
    }
    let scale = |port: usize| ohms(port).powf(-0.5 * sign(port));
    let shifted = |row: usize, by: f64| {
        let (matrix, scale) = (&matrix, &scale);
        (0..ports).map(move |at| matrix[row * ports + at] * scale(row) * scale(at) + if at == row { by } else { 0.0 })
    };
    let mut rows: Vec<Vec<Complex64>> =
        (0..ports).map(|row| shifted(row, 1.0).chain(shifted(row, -1.0)).collect()).collect();

    // Gauss-Jordan elimination. A singular matrix ends as NaN.
    for at in 0..ports {
        let pivot = (at..ports).max_by(|&a, &b| rows[a][at].norm().total_cmp(&rows[b][at].norm())).unwrap_or(at);
        rows.swap(at, pivot);
        let unit: Vec<Complex64> = rows[at].iter().map(|value| value / rows[at][at]).collect();
        for row in &mut rows {
            let factor = row[at];
            row.iter_mut().zip(&unit).for_each(|(value, unit)| *value -= factor * unit);
        }
        rows[at] = unit;
    }
    rows.iter().enumerate().flat_map(|(port, row)| row[ports..].iter().map(move |value| value * sign(port))).collect()
}
