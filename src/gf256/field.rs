//! Single elements of GF(256) with the polynomial 0x11d.

use std::sync::LazyLock;

/// By shifts and additions, which is the definition. All tables are made from it.
pub const fn product(mut a: u8, mut b: u8) -> u8 {
    let mut sum = 0;
    while b != 0 {
        sum ^= a * (b & 1);
        (a, b) = ((a << 1) ^ ((a >> 7) * 0x1d), b >> 1);
    }
    sum
}

/// Logarithms, and powers twice over, so that a sum of two logarithms needs no remainder.
static TABLES: ([u8; 256], [u8; 512]) = {
    let (mut log, mut exp, mut power, mut exponent) = ([0; 256], [0; 512], 1, 0);
    while exponent < 255 {
        (log[power as usize], exp[exponent], exp[exponent + 255]) = (exponent as u8, power, power);
        (power, exponent) = (product(power, 2), exponent + 1);
    }
    (log, exp)
};

/// By logarithm tables.
#[inline]
pub fn multiply(a: u8, b: u8) -> u8 {
    let (log, exp) = &TABLES;
    if a == 0 || b == 0 { 0 } else { exp[usize::from(log[usize::from(a)]) + usize::from(log[usize::from(b)])] }
}

/// `a` must not be 0.
pub fn reciprocal(a: u8) -> u8 {
    let (log, exp) = &TABLES;
    exp[255 - usize::from(log[usize::from(a)])]
}

/// Multiplication by `a` as a matrix of bits: bit `j` of row `i` is bit `i` of `a` times `2^j`.
pub const fn bit_matrix(a: u8) -> [u8; 8] {
    let (mut rows, mut at) = ([0; 8], 0);
    while at < 64 {
        rows[at / 8] |= (product(a, 1 << (at % 8)) >> (at / 8) & 1) << (at % 8);
        at += 1;
    }
    rows
}

/// Adds `factor` times `values` to `sums`, by the full multiplication table. This is for references.
pub fn add_multiple_by_table(sums: &mut [u8], factor: u8, values: &[u8]) {
    static PRODUCTS: LazyLock<Vec<[u8; 256]>> =
        LazyLock::new(|| (0..=255).map(|a| std::array::from_fn(|b| product(a, b as u8))).collect());
    let products = &PRODUCTS[usize::from(factor)];
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum ^= products[usize::from(value)]);
}
