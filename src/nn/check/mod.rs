//! The check before any timing: an engine against the float64 reference, through the timed path.

mod inference;
mod training;

pub use inference::InferenceCheck;
pub use training::TrainingCheck;

use crate::target::Precision;

/// The bound on the relative error of the summed loss, and of each image's outputs.
fn output_bound(precision: Precision) -> f64 {
    match precision {
        Precision::Fp32 => 1e-4,
        Precision::Tf32 => 1e-2,
    }
}

/// `error / allowed` if that is at most 1. NaN on either side gives `None`.
fn share(error: f64, allowed: f64) -> Option<f64> {
    (error <= allowed && allowed.is_finite()).then(|| if error == 0.0 { 0.0 } else { error / allowed })
}

pub fn norm(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum::<f64>().sqrt()
}

pub fn distance(ours: &[impl Copy + Into<f64>], reference: &[f64]) -> f64 {
    ours.iter().zip(reference).map(|(&a, b)| (a.into() - b).powi(2)).sum::<f64>().sqrt()
}
