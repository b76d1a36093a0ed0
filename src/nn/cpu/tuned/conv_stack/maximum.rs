//! A 2×2 max pool on vectors. Of equal values, the first wins.

use crate::cpu::Simd;

/// The largest, or NaN if any is.
#[inline(always)]
pub fn largest<S: Simd>(s: S, [a, b, c, d]: [S::Vector; 4]) -> S::Vector {
    larger(s, larger(s, a, b), larger(s, c, d))
}

/// The number of the largest, from 0.
#[inline(always)]
pub fn which_largest<S: Simd>(s: S, [a, b, c, d]: [S::Vector; 4]) -> S::Vector {
    let one = s.splat(1.0);
    let (upper, lower) = (route_to_larger(s, a, b, one).1, s.add(s.splat(2.0), route_to_larger(s, c, d, one).1));
    s.add(lower, s.zero_where_less(s.max(a, b), s.max(c, d), s.sub(upper, lower)))
}

/// Gives `delta` to the largest, and zero to the others.
#[inline(always)]
pub fn route_to_largest<S: Simd>(s: S, [a, b, c, d]: [S::Vector; 4], delta: S::Vector) -> [S::Vector; 4] {
    let (upper, lower) = route_to_larger(s, s.max(a, b), s.max(c, d), delta);
    let ((a, b), (c, d)) = (route_to_larger(s, a, b, upper), route_to_larger(s, c, d, lower));
    [a, b, c, d]
}

/// The same, from the result of [`which_largest`].
#[inline(always)]
pub fn route_by_number<S: Simd>(s: S, number: S::Vector, delta: S::Vector) -> [S::Vector; 4] {
    let (lower, upper) = route_to_larger(s, number, s.splat(2.0), delta);
    let ((b, a), (d, c)) =
        (route_to_larger(s, number, s.splat(1.0), upper), route_to_larger(s, number, s.splat(3.0), lower));
    [a, b, c, d]
}

/// `max` keeps only a NaN in `b`, so one in `a` is added back.
#[inline(always)]
fn larger<S: Simd>(s: S, a: S::Vector, b: S::Vector) -> S::Vector {
    s.add(s.max(a, b), s.max(s.splat(0.0), s.min(s.splat(0.0), a)))
}

#[inline(always)]
fn route_to_larger<S: Simd>(s: S, a: S::Vector, b: S::Vector, delta: S::Vector) -> (S::Vector, S::Vector) {
    let first = s.zero_where_less(a, b, delta);
    (first, s.sub(delta, first))
}
