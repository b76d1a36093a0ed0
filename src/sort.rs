//! Stable sorts for code that is not timed. Each use of the standard library's compiles to 8 kB; these share one copy.

use std::cmp::Ordering;

pub fn by<T>(values: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    for (a, b) in swaps(values.len(), &|a, b| compare(&values[a], &values[b])).into_iter().enumerate() {
        values.swap(a, b);
    }
}

/// Each key is worked out once.
pub fn by_key<T, K: Ord>(values: &mut [T], key: impl FnMut(&T) -> K) {
    let keys = Vec::from_iter(values.iter().map(key));
    for (a, b) in swaps(keys.len(), &|a, b| keys[a].cmp(&keys[b])).into_iter().enumerate() {
        values.swap(a, b);
    }
}

pub fn ascending<T: Ord>(values: &mut [T]) {
    by(values, T::cmp);
}

/// For each place in turn, the place that it is swapped with.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| compare(a, b));
    for place in 0..count {
        // A value that was wanted from an earlier place has since been swapped away.
        while order[place] < place {
            order[place] = order[order[place]];
        }
    }
    order
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn the_order_is_the_standard_library_s(values in prop::collection::vec((0..9u8, any::<u8>()), 0..80)) {
            let [mut expected, mut compared, mut keyed] = [(); 3].map(|()| values.clone());
            expected.sort_by_key(|value| value.0);
            super::by(&mut compared, |a, b| a.0.cmp(&b.0));
            super::by_key(&mut keyed, |value| value.0);
            prop_assert_eq!([compared, keyed], [expected.clone(), expected]);
        }
    }
}
