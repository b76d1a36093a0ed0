//! The dot product, `tanh` and the logistic function in float64. The functions are within eight units in the last
//! place, and keep NaN.

use std::f64::consts::LOG2_E;

use super::Simd64;

/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
const LN_2: (f64, f64) = (6.931_471_803_691_238e-1, 1.908_214_929_270_587_7e-10);

/// Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;

/// Below this the logistic function stays at 4e-44, so that its products with gradients stay normal.
const SIGMOID_FLOOR: f64 = -100.0;

/// Returns `[scale, even, odd]` such that `exp(x) = scale * (even + odd) / (even - odd)`, with `x` held within
/// `limit`. Padé's approximant is short, and its division merges with the one that both functions need.
#[inline(always)]
fn split<S: Simd64>(s: S, x: S::Vector, limit: f64) -> [S::Vector; 3] {
    let x = s.min(s.splat(limit), s.max(s.splat(-limit), x));
    let biased = s.mul_add(x, s.splat(LOG2_E), s.splat(ROUNDER));
    let exponent = s.sub(biased, s.splat(ROUNDER));
    let rest = s.mul_add(exponent, s.splat(-LN_2.1), s.mul_add(exponent, s.splat(-LN_2.0), x));
    let square = s.mul(rest, rest);
    let even = s.mul_add(square, s.splat(1.0 / 665_280.0), s.splat(1.0 / 792.0));
    let even = s.mul_add(s.mul_add(even, square, s.splat(5.0 / 44.0)), square, s.splat(1.0));
    let odd = s.mul_add(s.mul_add(square, s.splat(1.0 / 15_840.0), s.splat(1.0 / 66.0)), square, s.splat(0.5));
    [s.shift_to_exponent(biased), even, s.mul(odd, rest)]
}

#[inline(always)]
pub fn tanh<S: Simd64>(s: S, x: S::Vector) -> S::Vector {
    let [scale, even, odd] = split(s, s.add(x, x), 40.0);
    let (less, more) = (s.sub(scale, s.splat(1.0)), s.add(scale, s.splat(1.0)));
    s.div(s.mul_add(less, even, s.mul(more, odd)), s.mul_add(more, even, s.mul(less, odd)))
}

#[inline(always)]
pub fn sigmoid<S: Simd64>(s: S, x: S::Vector) -> S::Vector {
    let [scale, even, odd] = split(s, x, -SIGMOID_FLOOR);
    let grown = s.mul(scale, s.add(even, odd));
    s.div(grown, s.add(grown, s.sub(even, odd)))
}

#[inline(always)]
pub fn dot<S: Simd64>(s: S, a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (a.chunks_exact(4 * S::LANES), b[..a.len()].chunks_exact(4 * S::LANES));
    let rest: f64 = a.remainder().iter().zip(b.remainder()).map(|(a, b)| a * b).sum();
    let mut sums = [s.splat(0.0); 4];
    for (a, b) in a.zip(b) {
        for (part, sum) in sums.iter_mut().enumerate() {
            *sum = s.mul_add(s.load(&a[part * S::LANES..]), s.load(&b[part * S::LANES..]), *sum);
        }
    }
    s.totals(sums).iter().sum::<f64>() + rest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cpu::{Level, with_simd};
    use crate::testing::seeded;

    /// `tanh` and `sigmoid` of `x`, at each level.
    fn results(x: f64) -> impl Iterator<Item = [f64; 2]> {
        Level::testable().into_iter().map(move |level| {
            let mut lines = [[0.0; 8]; 2];
            with_simd!(level, |s| {
                s.store(&mut lines[0], tanh(s, s.splat(x)));
                s.store(&mut lines[1], sigmoid(s, s.splat(x)));
            });
            lines.map(|line| line[0])
        })
    }

    proptest! {
        #![proptest_config(seeded(10_000))]

        #[test]
        fn each_function_is_within_eight_ulp(
            x in prop_oneof![-99f64..99.0, -3f64..3.0, (-200f64..0.0).prop_map(|power| 10f64.powf(power))]
        ) {
            for result in results(x) {
                for (ours, exact) in result.into_iter().zip([x.tanh(), 1.0 / (1.0 + (-x).exp())]) {
                    prop_assert!((ours - exact).abs() <= 8.0 * (exact.abs().next_up() - exact.abs()), "{ours} for {exact}");
                }
            }
        }
    }

    #[test]
    fn extremes_saturate_and_nan_is_kept() {
        assert!(results(f64::NAN).flatten().all(f64::is_nan));
        assert!(results(0.0).all(|result| result == [0.0, 0.5]));
        assert!(results(f64::INFINITY).all(|result| result == [1.0, 1.0]));
        assert!(results(f64::MIN).all(|[tanh, sigmoid]| tanh == -1.0 && sigmoid < 1e-43));
    }

    #[test]
    fn a_dot_product_takes_every_value() {
        let values: Vec<f64> = (1..=77).map(f64::from).collect();
        for level in Level::testable() {
            assert_eq!(with_simd!(level, |s| dot(s, &values, &values)), f64::from(77 * 78 * 155 / 6));
        }
    }
}
