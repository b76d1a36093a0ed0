use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, sha256};

fn flow_of(outputs: &[Vec<u8>]) -> i64 {
    bytemuck::pod_read_unaligned(&outputs[1])
}

/// The flows and the masks' hashes are PyMaxflow's.
#[test]
fn photographs_agree_with_pymaxflow() {
    for (name, lambda, flow, hash) in [
        ("coins", 50, 2_883_681, "71b23c644a5e56c7"),
        ("coins", 400, 3_012_593, "7fa73e6ae7e86c02"),
        ("chelsea", 50, 5_219_411, "f2edf6d1a5ac50f2"),
    ] {
        let outputs = outputs_of::<GraphCut>(&format!("data.name = '{name}'\nparameters.lambda = {lambda}"));
        assert_eq!((flow_of(&outputs), &sha256(&outputs[0])[..16]), (flow, hash), "{name} at {lambda}");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_flow_is_the_least_of_all_cuts(width in 1..5usize, height in 1..4usize, lambda in 0..5000u32) {
        let toml = format!("data = {{ name = 'noise', size = [{width}, {height}] }}\nparameters.lambda = {lambda}");
        let mut image = vec![0; width * height];
        image.chunks_mut(width).zip(0..).for_each(|(row, y)| crate::random::Stream::new(0, y).fill(row));
        let grid = Grid::new(width, height, lambda.into());
        let cut = |sides: usize| grid.cut(&image, &Vec::from_iter((0..image.len()).map(|at| (sides >> at & 1) as u8)));
        prop_assert_eq!(Some(flow_of(&outputs_of::<GraphCut>(&toml))), (0..1 << image.len()).map(cut).min());
    }
}
