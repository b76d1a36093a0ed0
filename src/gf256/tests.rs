use proptest::prelude::*;

use super::*;
use crate::cpu::{ThreadPool, lanes};
use crate::random::Stream;
use crate::testing::seeded;

/// Each SIMD level, with GFNI where it has it and without.
fn tuned_engines() -> impl Iterator<Item = Tuned> {
    lanes::present().into_iter().map(Tuned::new).flat_map(|tuned| [tuned, tuned.without_gfni()])
}

fn random(length: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; length];
    Stream::new(seed, 0).fill(&mut bytes);
    bytes
}

/// The three products are ISA-L's.
#[test]
fn the_tables_agree_with_the_definition() {
    assert_eq!([(2, 128), (83, 202), (255, 255)].map(|(a, b)| field::product(a, b)), [29, 143, 226]);
    for a in 0..=255 {
        assert!((0..=255).all(|b| field::multiply(a, b) == field::product(a, b)), "{a}");
        assert!(a == 0 || field::product(a, field::reciprocal(a)) == 1, "{a}");
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn products_agree(batch in 1..4usize, rows in 1..11usize, columns in 1..11usize, length in 1..1200usize) {
        let shape = Product { batch, rows, columns, length, shares_matrix: false };
        let (matrices, input) = (random(batch * rows * columns, length as u64), random(batch * columns * length, 0));
        let (mut expected, pool) = (vec![0; batch * rows * length], ThreadPool::new(1).unwrap());
        shape.reference(&matrices, &input, &mut expected);
        for tuned in tuned_engines() {
            let mut output = vec![0xa5; expected.len()];
            tuned.product(&pool, shape, &matrices, &input, &mut output);
            prop_assert!(output == expected, "{}", tuned.path());
        }
    }

    /// Matrices of 0 and 1 need pivoting, and are often singular.
    #[test]
    fn inverses_agree_and_undo_their_matrices(n in 1..70usize, mask in prop::sample::select(&[1u8, 255]), seed: u64) {
        let matrix = Vec::from_iter(random(n * n, seed).iter().map(|value| value & mask));
        let (mut inverse, mut identity) = (vec![0; n * n], vec![0; n * n]);
        let is_invertible = textbook::invert(n, &matrix, &mut inverse);
        Product { batch: 1, rows: n, columns: n, length: n, shares_matrix: true }.reference(&matrix, &inverse, &mut identity);
        prop_assert_eq!((0..n * n).all(|at| identity[at] == u8::from(at % (n + 1) == 0)), is_invertible);
        for tuned in tuned_engines() {
            let mut output = vec![0; n * n];
            prop_assert_eq!(tuned.invert(n, &matrix, &mut output), is_invertible);
            prop_assert!(output == inverse, "{}", tuned.path());
        }
    }
}
