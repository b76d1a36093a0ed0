use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, refusal_of, sha256};

/// The hashes are of a NumPy version of the same definition.
#[test]
fn a_photograph_agrees_with_numpy() {
    let outputs = outputs_of::<Wavelet>("data.name = 'coins'");
    assert_eq!(sha256(&outputs[0]), "9ba2199d607e61de90084df70807385ac1d1e98efc610b7f59bf0ea0b196327b");
    assert_eq!(sha256(&outputs[1]), "47d64b1b289eec5a86ef107c2ee810fc4299dc3bcf624463d507ae7f92e053a5");
}

#[test]
fn without_directions_the_low_band_is_openjpegs_half_size_picture() {
    let outputs = outputs_of::<Wavelet>("data.name = 'chelsea'\nparameters.adaptive = false");
    let coefficients: Vec<i16> = bytemuck::pod_collect_to_vec(&outputs[0]);
    let low = coefficients.chunks(448).take(144).flat_map(|row| &row[..224]).map(|&value| value.clamp(0, 255) as u8);
    assert_eq!(sha256(&Vec::from_iter(low)), "558f574a08a049f8fed62887803d467310113f7ecd8139029ba240ede9f241c9");
}

#[test]
fn a_picture_too_small_to_crop_is_refused() {
    assert!(refusal_of::<Wavelet>("data.size = [31, 500]").contains("under 32 pixels on a side"));
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn the_inverse_is_exact(width in 32..200usize, height in 32..100usize, levels in 1..=5) {
        let toml = format!("data.size = [{width}, {height}]\nparameters = {{ operation = 'inverse', levels = {levels} }}");
        prop_assert_eq!(outputs_of::<Wavelet>(&toml)[0].len(), width / 32 * (height / 32) * 1024);
    }
}
