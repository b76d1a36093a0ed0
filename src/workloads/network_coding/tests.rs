use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, sha256, shared_answers, shared_path};

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_coded_blocks_agree_with_isal() {
    for answer in shared_answers("coding")["network_coding"].as_array().unwrap() {
        let [n, length] = ["blocks", "block_bytes"].map(|key| answer[key].as_u64().unwrap() as usize);
        let settings = format!("data.size = {}\nparameters = {{ blocks = {n}, block_bytes = {length} }}", n * length);
        let coded = outputs_of::<NetworkCoding>(&(shared_path("text/moby-dick.txt") + &settings)).remove(0);
        assert_eq!(sha256(&coded), answer["sha256_of_coded"]);
    }
}

/// The hashes are of ISA-L's `gf_invert_matrix`.
#[test]
fn inverses_agree_with_isal() {
    for (n, hash) in [
        (4, "adbf81ee7a1e799ce1c1c114f4a37991b589c545cc112d9ce9235cda4328adbb"),
        (32, "f7519bfcf621c68d25d0a2d0be3dc4cc17af002bed4edbfa3dffab3152b4a0f9"),
        (128, "b5ffa81d9c7a43b1df7f2789ff33663288529dc5d439e1019ab94e40b2af741b"),
    ] {
        let toml = format!("data.size = 1\nparameters = {{ operation = 'decode', blocks = {n}, block_bytes = 16 }}");
        assert_eq!(sha256(&outputs_of::<NetworkCoding>(&toml)[1]), hash, "{n} blocks");
    }
}

/// A large random matrix is singular 0.39% of the time: 39 in 10,000, with a deviation of 6.
#[test]
fn dependent_rows_are_dropped_at_the_expected_rate() {
    let mut matrices = vec![0; 10_000 * 16];
    let dropped = coefficients::draw(4, &mut matrices);
    assert!((20..60).contains(&dropped), "{dropped}");
    assert!(matrices.chunks(16).all(|matrix| gf256::textbook::invert(4, matrix, &mut [0; 16])));
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn decoding_gives_the_data_back(n in 1..80usize, length in 1..400usize, size in 1..30_000usize) {
        let data = format!("data = {{ size = {size}, alphabet = 'xyz' }}");
        let toml = format!("{data}\nparameters = {{ operation = 'decode', blocks = {n}, block_bytes = {length} }}");
        let decoded = outputs_of::<NetworkCoding>(&toml).remove(0);
        prop_assert!(decoded[..size].iter().all(|byte| b"xyz".contains(byte)));
        prop_assert!(decoded[size..].iter().all(|&byte| byte == 0));
    }
}
