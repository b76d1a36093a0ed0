use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, refusal_of, scores_of, sha256};

/// The hashes are of the scan that `cjpeg -baseline -dct int -restart 1` writes.
#[test]
fn the_photographs_agree_with_libjpeg_turbo() {
    for (name, quality, subsampling, hash) in [
        ("chelsea", 75, "4:2:0", "a055a9b18e3f1be0799f4930b699a498e2b40a68e6eba1db723f052553db62c6"),
        ("chelsea", 90, "4:4:4", "4aed3d5182b2794c06e5c697ca18240f8b243e73436c3c488b00fa26838cff78"),
        ("coins", 75, "4:2:0", "fc6fff9725887590f562b39729cdc2df826ed1a2c073f2acf5366c5631a66626"),
    ] {
        let toml =
            format!("data.name = '{name}'\nparameters = {{ quality = {quality}, subsampling = '{subsampling}' }}");
        let file = outputs_of::<Jpeg>(&toml).remove(0);
        let start = file.windows(2).position(|marker| marker == [0xff, 0xda]).unwrap();
        assert_eq!(sha256(&file[start + 2 + usize::from(file[start + 3])..file.len() - 2]), hash, "{toml}");
    }
}

#[test]
fn the_psnr_is_that_of_libjpegs_own_decoder() {
    assert!((scores_of::<Jpeg>("data.name = 'coins'")[0] - 35.169).abs() < 0.05);
}

#[test]
fn a_peer_may_differ_in_bytes_but_not_in_quality() {
    let file = |quality: usize| {
        let bytes = outputs_of::<Jpeg>(&format!("data.size = 96\nparameters.quality = {quality}")).remove(0);
        let mut array = Array::zeroed(&Layout::of::<u8>("file", &[bytes.len()]));
        array.bytes_mut().copy_from_slice(&bytes);
        [array]
    };
    let jpeg = Jpeg::new(&toml::from_str("size = 96").unwrap(), &Parameters::default()).unwrap();
    let (ours, mut other) = (file(75), file(75));
    // The JFIF version.
    other[0].bytes_mut()[12] = 2;
    assert!(jpeg.check_peer(&[], &ours, &other).is_ok() && jpeg.check(&[], &ours, &other).is_err());
    assert!(matches!(jpeg.check_peer(&[], &ours, &file(65)), Err(Error::Wrong(_))));
}

#[test]
fn a_side_too_long_for_the_format_is_refused() {
    assert!(refusal_of::<Jpeg>("data.size = [70_000, 8]").contains("at most 65500"));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_file_of_any_size_decodes(width in 1..300u32, height in 1..40u32, quality in 1..=100, is_halved: bool) {
        let subsampling = if is_halved { "4:2:0" } else { "4:4:4" };
        let toml = format!("data.size = [{width}, {height}]\nparameters = {{ quality = {quality}, subsampling = '{subsampling}' }}");
        prop_assert_eq!(decode(&outputs_of::<Jpeg>(&toml)[0]).unwrap().dimensions(), (width, height));
    }
}
