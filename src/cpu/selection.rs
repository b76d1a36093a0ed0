//! The places at which some row of bytes is not zero, so that a product can skip the others.

use super::{Level, with_simd};

/// For each byte, the places of its set bits.
static SET_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut mask = 0;
    while mask < 256 {
        let (mut left, mut found) = (mask, 0);
        while left != 0 {
            table[mask][found] = usize::trailing_zeros(left) as u8;
            (left, found) = (left & (left - 1), found + 1);
        }
        mask += 1;
    }
    table
};

#[derive(Debug)]
pub struct Selection {
    /// The bitwise or of the rows, padded with zeros to whole words.
    union: Vec<u8>,
    places: Vec<u32>,
    count: usize,
    width: usize,
}

impl Selection {
    /// Selects nothing, of `width` places.
    pub fn new(width: usize) -> Self {
        assert!(u32::try_from(width).is_ok());
        let padded = width.next_multiple_of(8);
        Self { union: vec![0; padded], places: vec![0; padded], count: 0, width }
    }

    pub fn select_nonzero<'a>(&mut self, level: Level, rows: impl Iterator<Item = &'a [u8]>) {
        const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
        /// A product with this gathers the top bit of each byte in the top byte.
        const GATHER: u64 = 0x0002_0408_1020_4081;
        with_simd!(level, |_simd| {
            self.union.fill(0);
            for row in rows {
                for (union, byte) in self.union[..self.width].iter_mut().zip(row) {
                    *union |= byte;
                }
            }
            // No branch depends on the data: each word writes eight places, and keeps those that count.
            let mut count = 0;
            for (index, &word) in self.union.as_chunks().0.iter().enumerate() {
                let word = u64::from_le_bytes(word);
                let nonzero = (((word & LOW_BITS) + LOW_BITS) | word) & !LOW_BITS;
                let mask = (nonzero.wrapping_mul(GATHER) >> 56) as usize;
                let places = SET_BITS[mask].map(|bit| 8 * index as u32 + u32::from(bit));
                self.places[count..][..8].copy_from_slice(&places);
                count += mask.count_ones() as usize;
            }
            self.count = count;
        });
    }

    /// In rising order, and all below `width`.
    pub fn places(&self) -> &[u32] {
        &self.places[..self.count]
    }

    pub fn width(&self) -> usize {
        self.width
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn selects_exactly_the_places_with_ink(
            width in 1usize..70,
            bytes in vec(prop_oneof![3 => Just(0u8), 1 => any::<u8>()], 140),
        ) {
            let rows = [&bytes[..width], &bytes[70..][..width]];
            let expected: Vec<u32> = (0..width).filter(|&at| rows[0][at] | rows[1][at] != 0).map(|at| at as u32).collect();
            for level in Level::testable() {
                let mut selection = Selection::new(width);
                selection.select_nonzero(level, [&[255; 70][..]].into_iter());
                selection.select_nonzero(level, rows.into_iter());
                prop_assert_eq!(selection.places(), &expected[..]);
            }
        }
    }
}
