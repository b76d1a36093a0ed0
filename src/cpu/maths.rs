//! `exp`, `tanh`, the logistic function and GELU on vectors. The first three are within four units in the last place.
//! Each keeps NaN, and gives no denormal from a normal argument.

use std::f32::consts::LOG2_E;

use super::Simd;

/// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
const LN_2: (f32, f32) = (355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32);

/// Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
const ROUNDER: f32 = (3 << 22) as f32 + 127.0;

/// Below this the logistic function stays at 4e-18, so that its products with gradients stay normal.
const SIGMOID_FLOOR: f32 = -40.0;

/// `p`, highest power first, for which `r + r² p(r)` has the least relative error as `(exp(2r) - 1) / 2` within ±ln 2 /
/// 4.
const TANH_SERIES: [f32; 5] = [0.044_424_03, 0.133_865_3, 0.333_337_6, 0.666_661_74, 0.999_999_94];

/// The same for `exp(r) - 1`. Taylor's coefficients suffice, since |r| is at most ln 2 / 2.
const EXP_SERIES: [f32; 6] = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5];

/// `p`, highest power first, for which `t p(t) exp(-x²/2)` with `t = 1 / (1 + 0.3 x)` has the least relative error as the
/// normal distribution's tail beyond `x`, from 0 to 9.5.
const TAIL_SERIES: [f32; 8] = [
    0.037_548_155,
    -0.165_077_95,
    0.220_085_84,
    -0.066_524_88,
    0.135_496_56,
    0.097_756_065,
    0.121_111_19,
    0.119_605_04,
];

/// Evaluates a polynomial, given its coefficients from the highest power down.
#[inline(always)]
fn horner<S: Simd, const N: usize>(s: S, coefficients: [f32; N], x: S::Vector) -> S::Vector {
    let mut sum = s.splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = s.mul_add(sum, x, s.splat(coefficient));
    }
    sum
}

/// Returns `scale` and `excess` such that `exp(x) = scale * (1 + excess)`, for `x` in -88..=89.
#[inline(always)]
fn split<S: Simd>(s: S, x: S::Vector) -> (S::Vector, S::Vector) {
    let biased = s.mul_add(x, s.splat(LOG2_E), s.splat(ROUNDER));
    let exponent = s.sub(biased, s.splat(ROUNDER));
    let rest = s.mul_add(exponent, s.splat(-LN_2.1), s.mul_add(exponent, s.splat(-LN_2.0), x));
    let series = horner(s, EXP_SERIES, rest);
    (s.shift_to_exponent(biased), s.mul_add(s.mul(series, rest), rest, rest))
}

#[inline(always)]
fn clamp<S: Simd>(s: S, x: S::Vector, low: f32, high: f32) -> S::Vector {
    s.min(s.splat(high), s.max(s.splat(low), x))
}

/// Zero below -87, and infinite from 88.4.
#[inline(always)]
pub fn exp<S: Simd>(s: S, x: S::Vector) -> S::Vector {
    let (scale, excess) = split(s, clamp(s, x, -87.0, 89.0));
    s.zero_where_less(x, s.splat(-87.0), s.mul(scale, s.add(excess, s.splat(1.0))))
}

/// Built on `(exp(2x) - 1) / 2`, which loses nothing near zero.
#[inline(always)]
pub fn tanh<S: Simd>(s: S, x: S::Vector) -> S::Vector {
    let x = clamp(s, x, -10.0, 10.0);
    let biased = s.mul_add(x, s.splat(2.0 * LOG2_E), s.splat(ROUNDER));
    // One part of ln 2 is enough, since `tanh` flattens faster than that error grows.
    let rest = s.mul_add(s.sub(biased, s.splat(ROUNDER)), s.splat(-0.5 * std::f32::consts::LN_2), x);
    let series = horner(s, TANH_SERIES, rest);
    let (scale, excess) = (s.shift_to_exponent(biased), s.mul_add(s.mul(series, rest), rest, rest));
    let grown = s.mul_add(scale, excess, s.mul_add(scale, s.splat(0.5), s.splat(-0.5)));
    s.div(grown, s.add(grown, s.splat(1.0)))
}

#[inline(always)]
pub fn sigmoid<S: Simd>(s: S, x: S::Vector) -> S::Vector {
    let (scale, excess) = split(s, clamp(s, s.sub(s.splat(0.0), x), SIGMOID_FLOOR, -SIGMOID_FLOOR));
    s.div(s.splat(1.0), s.mul_add(scale, excess, s.add(scale, s.splat(1.0))))
}

/// `x Φ(x)` and its derivative. The tails end where the logistic function's does.
#[inline(always)]
pub fn gelu<S: Simd>(s: S, x: S::Vector) -> (S::Vector, S::Vector) {
    const INVERSE_ROOT_TAU: f32 = 0.398_942_3;
    let (one, power) = (s.splat(1.0), s.mul(s.mul(x, x), s.splat(-0.5)));
    let bell = s.zero_where_less(power, s.splat(SIGMOID_FLOOR), exp(s, power));
    let t = s.div(one, s.mul_add(s.abs(x), s.splat(0.3), one));
    let tail = s.mul(s.mul(t, horner(s, TAIL_SERIES, t)), bell);
    let below = s.add(tail, s.zero_where_less(x, s.splat(0.0), s.mul_add(tail, s.splat(-2.0), one)));
    (s.mul(x, below), s.mul_add(s.mul(x, bell), s.splat(INVERSE_ROOT_TAU), below))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cpu::{LINE, Level, with_simd};
    use crate::testing::seeded;

    /// `exp`, `tanh` and `sigmoid` of `x`, at each level.
    fn results(x: f32) -> impl Iterator<Item = [f32; 3]> {
        Level::testable().into_iter().map(move |level| {
            let mut lines = [[0.0; LINE]; 3];
            with_simd!(level, |s| {
                s.store(&mut lines[0], exp(s, s.splat(x)));
                s.store(&mut lines[1], tanh(s, s.splat(x)));
                s.store(&mut lines[2], sigmoid(s, s.splat(x)));
            });
            lines.map(|line| line[0])
        })
    }

    proptest! {
        #![proptest_config(seeded(20_000))]

        #[test]
        fn each_function_is_within_four_ulp(
            x in prop_oneof![-87f32..88.0, -3f32..3.0, (-30f32..0.0).prop_map(|power| 10f32.powf(power))]
        ) {
            let wide = f64::from(x);
            let exact = [wide.exp(), wide.tanh(), 1.0 / (1.0 + (-wide.max(SIGMOID_FLOOR.into())).exp())];
            for result in results(x) {
                for (ours, exact) in result.into_iter().zip(exact) {
                    let size = exact.abs() as f32;
                    let ulp = f64::from(size.next_up() - size);
                    prop_assert!((f64::from(ours) - exact).abs() <= 4.0 * ulp, "{ours} for {exact}");
                }
            }
        }
    }

    #[test]
    fn gelu_and_its_slope_are_near_the_exact_ones() {
        for (level, x) in Level::testable().into_iter().flat_map(|level| (-1200..1200).map(move |x| (level, x))) {
            let (x, mut lines) = (x as f32 / 100.0, [[0.0; LINE]; 2]);
            with_simd!(level, |s| {
                let (value, slope) = gelu(s, s.splat(x));
                s.store(&mut lines[0], value);
                s.store(&mut lines[1], slope);
            });
            let x = f64::from(x);
            let below = 0.5 * libm::erfc(-x / 2f64.sqrt());
            let slope = below + x * (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt();
            assert!((f64::from(lines[0][0]) - x * below).abs() <= 5e-6 * (x * below).abs() + 1e-17, "{x}: {lines:?}");
            assert!((f64::from(lines[1][0]) - slope).abs() <= 4e-7, "{x}: {lines:?}");
        }
    }

    #[test]
    fn extremes_saturate_and_nan_is_kept() {
        assert!(results(f32::NAN).flatten().all(f32::is_nan));
        assert!(results(0.0).all(|result| result == [1.0, 0.0, 0.5]));
        for large in [100.0, f32::MAX, f32::INFINITY] {
            assert!(results(large).all(|result| result == [f32::INFINITY, 1.0, 1.0]));
            assert!(results(-large).all(|[exp, tanh, sigmoid]| exp == 0.0 && tanh == -1.0 && sigmoid < 1e-17));
        }
    }
}
