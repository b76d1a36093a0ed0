//! Estimates with 95% intervals: Hodges-Lehmann's with Wilcoxon's for one comparison, and Student's for many.

use super::student;
use crate::store;

/// The chance that the truth lies beyond one given end of the interval.
const TAIL: f64 = 0.025;
const NORMAL_QUANTILE: f64 = 1.959_963_984_540_054;

/// The fewest values whose ranks give such an interval. No verdict rests on fewer.
pub const FEWEST_PAIRS: usize = 6;

/// The exact distribution costs n³, and by this size the normal one is within a few ranks of 20,000.
const LARGEST_EXACT: usize = 300;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// Absent below six values, where no distribution-free interval reaches 95%.
    pub interval: Option<(f64, f64)>,
    pub count: usize,
}

impl Estimate {
    /// `None` if there are no values, or if any is not finite: leaving it out would hide a fault.
    pub fn of(values: &[f64]) -> Option<Self> {
        Some(Self::unrounded(values)?.map(round_off))
    }

    /// Works on logarithms, so that swapping the two sides inverts the result.
    pub fn of_ratios(ratios: &[f64]) -> Option<Self> {
        let logarithms: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        Some(Self::unrounded(&logarithms)?.map(|logarithm| round_off(logarithm.exp())))
    }

    /// The mean, with an interval that holds together with those of all the `comparisons` 95 times in 100, by
    /// Bonferroni's adjustment. Six ranks can give no more than 97%, so this assumes a bell curve.
    pub fn among(comparisons: usize, values: &[f64]) -> Option<Self> {
        Some(Self::adjusted_mean(comparisons, values)?.map(round_off))
    }

    pub fn of_ratios_among(comparisons: usize, ratios: &[f64]) -> Option<Self> {
        let logarithms: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        Some(Self::adjusted_mean(comparisons, &logarithms)?.map(|logarithm| round_off(logarithm.exp())))
    }

    fn adjusted_mean(comparisons: usize, values: &[f64]) -> Option<Self> {
        let (count, n) = (values.len(), values.len() as f64);
        let value = Some(values.iter().sum::<f64>() / n).filter(|mean| mean.is_finite())?;
        let interval = (count >= FEWEST_PAIRS).then(|| {
            let variance = values.iter().map(|other| (other - value).powi(2)).sum::<f64>() / (n - 1.0);
            let reach = student::critical_value(count - 1, 2.0 * TAIL / comparisons as f64) * (variance / n).sqrt();
            (value - reach, value + reach)
        });
        Some(Self { value, interval, count })
    }

    fn unrounded(values: &[f64]) -> Option<Self> {
        let mut walsh_averages: Vec<f64> =
            (0..values.len()).flat_map(|i| values[i..].iter().map(move |other| values[i].midpoint(*other))).collect();
        walsh_averages.sort_unstable_by(f64::total_cmp);
        let value = median(walsh_averages.iter().copied())?;
        let interval = critical_rank(values.len())
            .map(|rank| (walsh_averages[rank], walsh_averages[walsh_averages.len() - 1 - rank]));
        Some(Self { value, interval, count: values.len() })
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let interval = self.interval.map(|(low, high)| (change(low), change(high)));
        Self { value: change(self.value), interval, count: self.count }
    }
}

/// Ten significant digits, so that 97.43 − 97.38 meets a claimed 0.05 and does not miss it by 10⁻¹⁴.
pub fn round_off(value: f64) -> f64 {
    format!("{value:.9e}").parse().unwrap_or(value)
}

/// `None` if there are no values or any is not finite.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    (!values.is_empty() && values.iter().all(|value| value.is_finite())).then(|| store::median(&values))
}

/// The largest k with P(W ≤ k) ≤ 2.5%, where W is the signed-rank sum of `count` values.
fn critical_rank(count: usize) -> Option<usize> {
    if count > LARGEST_EXACT {
        let n = count as f64;
        let deviation = (n * (n + 1.0) * (2.0 * n + 1.0) / 24.0).sqrt();
        return Some((n * (n + 1.0) / 4.0 - NORMAL_QUANTILE * deviation - 0.5) as usize);
    }
    // Each rank joins the sum on the toss of a coin. Only the lower half of the sums is needed.
    let mut chances = vec![0.0; count * (count + 1) / 4 + 1];
    chances[0] = 1.0;
    for rank in 1..=count {
        for sum in (0..chances.len()).rev() {
            let with_rank = sum.checked_sub(rank).map_or(0.0, |rest| chances[rest]);
            chances[sum] = (chances[sum] + with_rank) / 2.0;
        }
    }
    let cumulative = chances.iter().scan(0.0, |total, chance| {
        *total += chance;
        Some(*total)
    });
    cumulative.take_while(|&total| total <= TAIL).count().checked_sub(1)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use proptest::prelude::*;

    use super::*;
    use crate::analysis::synthetic::Noise;
    use crate::testing::seeded;

    #[test]
    fn critical_ranks_are_those_of_the_published_table() {
        let table = [(6, 0), (7, 2), (8, 3), (9, 5), (10, 8), (12, 13), (15, 25), (20, 52), (30, 137), (50, 434)];
        for (count, rank) in table {
            assert_eq!(critical_rank(count), Some(rank), "{count} values");
        }
        assert!((0..6).all(|count| critical_rank(count).is_none()));
    }

    #[test]
    fn the_normal_approximation_continues_the_exact_ranks() {
        let [before, last, next] = [0, 1, 2].map(|more| critical_rank(LARGEST_EXACT - 1 + more).unwrap());
        assert!((next - last).abs_diff(last - before) <= 3, "{before}, {last}, {next}");
    }

    #[test]
    fn six_values_span_their_extremes_and_five_give_no_interval() {
        let values = [3.0, 1.0, 4.0, 1.5, 9.0, 2.0];
        assert_eq!(Estimate::of(&values), Some(Estimate { value: 2.75, interval: Some((1.0, 9.0)), count: 6 }));
        assert_eq!(Estimate::of(&values[..5]).unwrap().interval, None);
    }

    #[test]
    fn a_value_that_is_no_number_gives_no_estimate() {
        assert_eq!(Estimate::of(&[1.0, f64::NAN, 2.0]), None);
        assert_eq!(Estimate::of_ratios(&[1.0, 0.0]), None);
        assert_eq!(Estimate::of(&[]), None);
        assert_eq!(median([1.0, 2.0, f64::NAN]), None);
    }

    #[test]
    fn the_interval_covers_the_true_ratio_95_times_in_100() {
        const RUNS: usize = 3000;
        const TRUTH: f64 = 7.0;
        type Shape = fn(&mut Noise) -> f64;
        let shapes: [(&str, Shape); 4] = [
            ("normal", |noise| 0.1 * noise.normal()),
            ("heavy-tailed", |noise| (0.02 * (PI * (noise.uniform() - 0.5)).tan()).clamp(-9.0, 9.0)),
            ("skewed", |noise| -0.1 * noise.uniform().ln()),
            ("stalling", |noise| 0.01 * noise.uniform() + f64::from(noise.uniform() < 0.1)),
        ];
        for (name, shape) in shapes {
            for pairs in [6, 7, 8, 10, 12, 20] {
                let mut noise = Noise::new(pairs);
                let covers = |_: &usize| {
                    let ratios: Vec<f64> =
                        (0..pairs).map(|_| TRUTH * (shape(&mut noise) - shape(&mut noise)).exp()).collect();
                    let (low, high) = Estimate::of_ratios(&ratios).unwrap().interval.unwrap();
                    low <= TRUTH && TRUTH <= high
                };
                let coverage = (0..RUNS).filter(covers).count() as f64 / RUNS as f64;
                // Exact coverage is 95.1% to 96.9% at these counts; the simulation's own error is 0.4%.
                assert!((0.938..0.982).contains(&coverage), "{name} noise, {pairs} pairs: {coverage}");
            }
        }
    }

    #[test]
    fn adjusted_intervals_all_hold_together_95_times_in_100() {
        let mut noise = Noise::new(3);
        let mut covers = || {
            let (low, high) = Estimate::among(20, &[(); 6].map(|()| noise.normal())).unwrap().interval.unwrap();
            low <= 0.0 && 0.0 <= high
        };
        let coverage = (0..1000).filter(|_| (0..20).all(|_| covers())).count();
        assert!((930..=970).contains(&coverage), "{coverage}");
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn swapping_the_sides_inverts_a_ratio(ratios in prop::collection::vec(0.01..100.0f64, 6..20)) {
            let inverses: Vec<f64> = ratios.iter().map(|ratio| ratio.recip()).collect();
            let [forth, back] = [&ratios, &inverses].map(|ratios| Estimate::of_ratios(ratios).unwrap());
            let ((low, high), (back_low, back_high)) = (forth.interval.unwrap(), back.interval.unwrap());
            prop_assert!(low <= forth.value && forth.value <= high);
            for product in [forth.value * back.value, low * back_high, high * back_low] {
                prop_assert!((product - 1.0).abs() < 1e-8);
            }
        }
    }
}
