//! Numbering the classes of a set, and drawing samples evenly from them.

use std::collections::HashMap;

use crate::sort;

/// Puts names in the order that numbers them: by value if all are numbers, else as text.
pub fn sort_names(names: &mut [String]) {
    let value = |name: &String| name.parse::<f64>().ok().filter(|value| value.is_finite());
    sort::ascending(names);
    if names.iter().all(|name| value(name).is_some()) {
        sort::by(names, |a, b| value(a).unwrap_or(0.0).total_cmp(&value(b).unwrap_or(0.0)));
    }
}

/// How many samples of the same class come before each.
fn ranks(labels: &[u32]) -> Vec<usize> {
    let mut seen: HashMap<u32, usize> = HashMap::new();
    let rank = |&label| {
        let count = seen.entry(label).or_default();
        *count += 1;
        *count - 1
    };
    labels.iter().map(rank).collect()
}

/// The samples' places, with the classes taking turns, so that the first few are not all of one class.
pub fn in_turns(labels: &[u32]) -> Vec<usize> {
    let (ranks, mut order) = (ranks(labels), Vec::from_iter(0..labels.len()));
    sort::by_key(&mut order, |&at| (ranks[at], labels[at]));
    order
}

/// The places of the training samples and of the test samples, which are `fraction` of each class, evenly spaced.
pub fn hold_out(labels: &[u32], fraction: f64) -> [Vec<usize>; 2] {
    let (ranks, due) = (ranks(labels), |count: usize| (count as f64 * fraction).round());
    let (train, test) = (0..labels.len()).partition(|&at| due(ranks[at] + 1) == due(ranks[at]));
    [train, test]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        for (mut names, sorted) in [(["10", "9", "-1"], ["-1", "9", "10"]), (["b", "9", "10"], ["10", "9", "b"])]
            .map(|(names, sorted)| (names.map(String::from), sorted))
        {
            sort_names(&mut names);
            assert_eq!(names, sorted);
        }
    }

    #[test]
    fn every_class_has_its_share_whether_the_set_is_sorted_or_periodic() {
        assert_eq!(in_turns(&[1, 1, 1, 0, 0]), [3, 0, 4, 1, 2]);
        for labels in [Vec::from_iter((0..50).map(|at| at / 10)), Vec::from_iter((0..50).map(|at| at % 5))] {
            let [train, test] = hold_out(&labels, 0.2);
            let mut held: Vec<u32> = test.iter().map(|&at| labels[at]).collect();
            held.sort_unstable();
            assert_eq!((train.len(), held), (40, vec![0, 0, 1, 1, 2, 2, 3, 3, 4, 4]));
        }
    }
}
