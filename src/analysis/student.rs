//! Student's t distribution.

use std::f64::consts::FRAC_PI_2;

/// The t that a value with so many degrees of `freedom` exceeds in size with the chance `both_tails`.
pub fn critical_value(freedom: usize, both_tails: f64) -> f64 {
    let (mut low, mut high) = (0.0, FRAC_PI_2);
    for _ in 0..60 {
        let angle = f64::midpoint(low, high);
        if 1.0 - chance_within(freedom, angle) > both_tails { low = angle } else { high = angle }
    }
    (freedom as f64).sqrt() * high.tan()
}

/// P(|T| ≤ √freedom × tan(angle)), which for whole degrees of freedom is a finite series in the cosine.
fn chance_within(freedom: usize, angle: f64) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let (mut sum, mut term) = (0.0, if is_odd { cosine } else { 1.0 });
    for power in (freedom % 2..freedom - 1).step_by(2) {
        sum += term;
        term *= cosine * cosine * (power + 1) as f64 / (power + 2) as f64;
    }
    if is_odd { (angle + sine * sum) / FRAC_PI_2 } else { sine * sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_published_table() {
        let table = [
            (1, 0.05, 12.706),
            (2, 0.05, 4.303),
            (5, 0.05, 2.571),
            (5, 0.001, 6.869),
            (10, 0.01, 3.169),
            (120, 0.05, 1.980),
        ];
        for (freedom, tails, expected) in table {
            assert!((critical_value(freedom, tails) - expected).abs() < 1e-3, "{freedom}, {tails}");
        }
    }
}
