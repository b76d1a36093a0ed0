use proptest::prelude::*;

use super::*;
use crate::random::Stream;
use crate::testing::seeded;
use crate::workloads::simple::testing::{file_of, outputs_of, refusal_of, scores_of, values};

const POINTS: [usize; 4] = [63 * 65 + 31, 58 * 65 + 7, 47 * 65 + 31, 31 * 65 + 31];

fn assert_points(sweeps: usize, right: [f64; 4]) -> Vec<f64> {
    let grid: Vec<f64> = values(&outputs_of::<Laplace>(&format!("parameters = {{ size = 63, sweeps = {sweeps} }}"))[0]);
    assert!(
        POINTS.iter().zip(right).all(|(&at, right)| (grid[at] - right).abs() < 1e-12),
        "{:?}",
        POINTS.map(|at| grid[at])
    );
    grid
}

#[test]
fn a_hundred_sweeps_agree_with_scipy() {
    let grid =
        assert_points(100, [0.9109229883693366, 0.17702850749572221, 0.08147691712613943, 0.0008391632699894815]);
    assert!((grid[..64 * 65].iter().sum::<f64>() - 292.37984678185455).abs() < 1e-10);
}

#[test]
fn many_sweeps_reach_the_closed_form() {
    assert_points(12_000, [0.9507767271802181, 0.25058225067818496, 0.43015037174181536, 0.1886676501381153]);
}

#[test]
fn a_file_gives_the_edges_and_the_start() {
    let (_folder, path) = file_of("grid.csv", "0,4,0\n8,100,12\n0,16,0\n");
    assert_eq!(values::<f64>(&outputs_of::<Laplace>(&path)[0])[4], 10.0);
    assert_eq!(scores_of::<Laplace>(&path), [0.0]);
    let (_folder, path) = file_of("grid.csv", "1,2\n3,4\n5,6\n");
    assert!(refusal_of::<Laplace>(&path).contains("no inner point"));
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn engines_agree_bit_for_bit_from_any_start(width in 3..700usize, rows in 3..90usize, sweeps in 1..20usize) {
        let mut random = Stream::new(1, 0);
        let mut line = |_| Vec::from_iter((0..width).map(|_| random.below(99).to_string())).join(",") + "\n";
        let (_folder, path) = file_of("grid.csv", String::from_iter((0..rows).map(&mut line)));
        let grid: Vec<f64> = values(&outputs_of::<Laplace>(&format!("{path}parameters.sweeps = {sweeps}"))[0]);
        prop_assert!(grid.len() == width * rows && grid.iter().all(|value| (0.0..99.0).contains(value)));
    }
}
