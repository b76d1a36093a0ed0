//! Synthetic data: a stepped-impedance low-pass filter in microstrip, computed from transmission-line theory.
//!
//! Five lossless sections, wide and narrow in turn, lie between ports of 50 Ω. The model is quasi-static: it has no
//! dispersion, and no capacitance at the steps.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use super::frame::Frame;

const PORT_OHMS: f64 = 50.0;
const PERMITTIVITY: f64 = 3.66;
const SUBSTRATE_MM: f64 = 0.762;
const NARROW_MM: f64 = 0.25;
const LIGHT_MM_GHZ: f64 = 299.792_458;

/// Each input with its range. The last is the frequency.
const INPUTS: [(&str, f64, f64); 4] =
    [("wide_width_mm", 4.0, 8.0), ("wide_length_mm", 3.0, 5.0), ("narrow_length_mm", 4.0, 7.0), ("freq_ghz", 0.5, 6.0)];
const TARGETS: [&str; 4] = ["s11_re", "s11_im", "s21_re", "s21_im"];
pub const INPUT_COUNT: usize = INPUTS.len();

/// A row to a design and frequency: the inputs, and then the targets. The designs are Halton's sequence.
pub fn sample(designs: usize, frequencies: usize) -> Frame {
    let names: Vec<String> = INPUTS.iter().map(|input| input.0).chain(TARGETS).map(String::from).collect();
    let mut columns = vec![Vec::new(); names.len()];
    for row in 0..designs * frequencies {
        let [a, b, c] = [2, 3, 5].map(|base| mirrored(1 + row / frequencies, base));
        let shares = [a, b, c, (row % frequencies) as f64 / (frequencies - 1).max(1) as f64];
        let inputs @ [width, wide, narrow, ghz] =
            std::array::from_fn(|at| INPUTS[at].1 + shares[at] * (INPUTS[at].2 - INPUTS[at].1));
        let sections =
            [(width, wide / 2.0), (NARROW_MM, narrow), (width, wide), (NARROW_MM, narrow), (width, wide / 2.0)];
        let [s11, s21] = response(&sections, ghz);
        let values = inputs.into_iter().chain([s11.re, s11.im, s21.re, s21.im]);
        columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
    }
    Frame { names, columns }
}

/// The number's digits, mirrored at the point.
fn mirrored(number: usize, base: usize) -> f64 {
    if number == 0 { 0.0 } else { ((number % base) as f64 + mirrored(number / base, base)) / base as f64 }
}

/// A strip's impedance and effective permittivity, by Hammerstad's formulas.
fn microstrip(width_mm: f64) -> (f64, f64) {
    let ratio = width_mm / SUBSTRATE_MM;
    let filling = (1.0 + 12.0 / ratio).powf(-0.5) + 0.04 * (1.0 - ratio).max(0.0).powi(2);
    let effective = (PERMITTIVITY + 1.0 + (PERMITTIVITY - 1.0) * filling) / 2.0;
    let in_air = if ratio < 1.0 {
        60.0 * (8.0 / ratio + ratio / 4.0).ln()
    } else {
        120.0 * PI / (ratio + 1.393 + 0.667 * (ratio + 1.444).ln())
    };
    (in_air / effective.sqrt(), effective)
}

/// S11 and S21 of sections with a width and a length each, by carrying voltage and current back from the load.
fn response(sections: &[(f64, f64)], ghz: f64) -> [Complex64; 2] {
    let (mut voltage, mut current) = (Complex64::ONE, Complex64::ONE / PORT_OHMS);
    for &(width, length) in sections.iter().rev() {
        let (ohms, effective) = microstrip(width);
        let (sin, cos) = (TAU * ghz * effective.sqrt() * length / LIGHT_MM_GHZ).sin_cos();
        (voltage, current) =
            (cos * voltage + Complex64::I * sin * ohms * current, cos * current + Complex64::I * sin / ohms * voltage);
    }
    let incoming = voltage + PORT_OHMS * current;
    [(voltage - PORT_OHMS * current) / incoming, 2.0 / incoming]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quarter_wave_transforms_the_load() {
        assert!((microstrip(1.67).0 - 50.0).abs() < 1.0);
        let (ohms, effective) = microstrip(NARROW_MM);
        let [s11, _] = response(&[(NARROW_MM, LIGHT_MM_GHZ / effective.sqrt() / 4.0)], 1.0);
        let seen = ohms * ohms / PORT_OHMS;
        assert!((s11 - (seen - PORT_OHMS) / (seen + PORT_OHMS)).norm() < 1e-12);
    }

    #[test]
    fn every_design_loses_no_power_and_passes_only_low_frequencies() {
        let columns = sample(20, 2).columns;
        for (row, ghz) in columns[3].iter().enumerate() {
            let [reflected, passed] = [4, 6].map(|at| columns[at][row].powi(2) + columns[at + 1][row].powi(2));
            assert!((reflected + passed - 1.0).abs() < 1e-12);
            assert!(if *ghz < 1.0 { passed > 0.9 } else { passed < 0.3 }, "row {row}: {passed}");
        }
    }
}
