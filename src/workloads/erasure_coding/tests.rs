use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, refusal_of, sha256, shared_answers, shared_path};

fn coded(data: &[u8], parameters: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, data).unwrap();
    let toml = format!("data.path = '{}'\nparameters = {{ {parameters} }}", file.path().display());
    outputs_of::<ErasureCoding>(&toml).remove(0)
}

fn squares(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at * at % 251) as u8).collect()
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_parity_agrees_with_isal() {
    for answer in shared_answers("coding")["reed_solomon"].as_array().unwrap() {
        let keys = ["data_blocks", "parity_blocks", "block_bytes"];
        let [k, m, length] = keys.map(|key| answer[key].as_u64().unwrap() as usize);
        let settings = format!("parameters = {{ data_blocks = {k}, parity_blocks = {m}, block_bytes = {length} }}");
        let parity = outputs_of::<ErasureCoding>(&(shared_path("text/moby-dick.txt") + &settings)).remove(0);
        assert_eq!(sha256(&parity[..m * length]), answer["sha256_of_parity"]);
    }
}

/// The hashes are of ISA-L's `ec_encode_data` and Jerasure's `jerasure_bitmatrix_encode`.
#[test]
fn parity_agrees_with_isal_and_jerasure() {
    for (code, hash) in [
        ("rs", "2d738338605637af45bb41de85d261b2fc6ca0f993c27b9fe52c5526f745734f"),
        ("crs", "d1184aa48df64ba5e99be58cae39e766afef528460304b02961a5b00c9601639"),
    ] {
        assert_eq!(sha256(&coded(&squares(40_960), &format!("code = '{code}'"))), hash, "{code}");
    }
}

#[test]
fn every_set_of_losses_is_recovered() {
    for code in ["rs", "crs"] {
        let (data, shape) = (squares(3 * xor::GROUP), format!("code = '{code}', data_blocks = 3, parity_blocks = 3"));
        let blocks = [data.clone(), coded(&data, &shape)].concat();
        for set in (1..64u32).filter(|set| set.count_ones() <= 3) {
            let lost = Vec::from_iter((0..6).filter(|block| set >> block & 1 == 1));
            let expected =
                Vec::from_iter(lost.iter().map(|block| &blocks[block * xor::GROUP..][..xor::GROUP])).concat();
            assert!(
                coded(&data, &format!("{shape}, operation = 'decode', lost = {lost:?}")) == expected,
                "{code} {lost:?}"
            );
        }
    }
}

#[test]
fn impossible_codes_and_losses_are_refused() {
    for (parameters, message) in [
        ("data_blocks = 253", "256 blocks in all, not 257"),
        ("parity_blocks = 0", "a whole number from 1 to 255"),
        ("code = 'crs', block_bytes = 1000", "a multiple of 2048"),
        ("lost = [0, 1, 2, 3, 4]", "1 to 4 lost blocks, not 5"),
        ("lost = [14]", "different numbers from 0 to 13"),
        ("lost = [2, 2]", "different numbers from 0 to 13"),
    ] {
        let refusal = refusal_of::<ErasureCoding>(&format!("parameters = {{ {parameters} }}"));
        assert!(refusal.contains(message), "{refusal}");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_first_block_comes_back_at_any_shape(k in 1..20usize, m in 1..10usize, length in 1..700usize) {
        let data = squares(k * length);
        let recovered = coded(&data, &format!("data_blocks = {k}, parity_blocks = {m}, operation = 'decode'"));
        prop_assert_eq!(&recovered[..length], &data[..length]);
    }
}
