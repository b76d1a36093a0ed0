//! When a short trial has been repeated enough.

use crate::store::{Sample, median};

const FEWEST_TO_JUDGE: usize = 5;
const MOST: usize = 100;
/// Times are stable when half of them lie within this share of their median.
const STABLE_SPREAD: f64 = 0.02;

/// `spent` is the seconds that `samples` took by the wall clock. No repeat starts that would end after `cap`.
pub fn wants_another(samples: &[Sample], spent: f64, cap: f64) -> bool {
    let next_ends = spent + spent / samples.len() as f64;
    next_ends < cap && samples.len() < MOST && !is_stable(samples)
}

fn is_stable(samples: &[Sample]) -> bool {
    let times: Vec<f64> = samples.iter().map(|sample| sample.seconds).collect();
    let middle = median(&times);
    let deviations: Vec<f64> = times.iter().map(|time| (time - middle).abs()).collect();
    times.len() >= FEWEST_TO_JUDGE && median(&deviations) <= STABLE_SPREAD * middle
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many samples are taken from a source that cycles through `times`.
    fn taken(times: &[f64], cap: f64) -> usize {
        let mut samples: Vec<Sample> = Vec::new();
        for &seconds in times.iter().cycle() {
            samples.push(Sample { seconds, compute_seconds: seconds });
            if !wants_another(&samples, samples.iter().map(|sample| sample.seconds).sum(), cap) {
                break;
            }
        }
        samples.len()
    }

    #[test]
    fn a_trial_repeats_until_stable_or_capped() {
        assert_eq!(taken(&[0.6], 1.0), 1);
        assert_eq!(taken(&[0.3], 1.0), 3);
        assert_eq!(taken(&[0.001, 0.001, 0.009], 1.0), FEWEST_TO_JUDGE);
        assert_eq!(taken(&[0.001, 0.002, 0.003, 0.004, 0.005], 1.0), MOST);
        assert_eq!(taken(&[0.001], 0.0), 1);
    }
}
