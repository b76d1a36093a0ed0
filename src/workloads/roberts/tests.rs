use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, sha256};

/// The hashes are of scikit-image's `filters.roberts`, times √2 and rounded.
#[test]
fn the_photographs_agree_with_scikit_image() {
    for (name, hash) in [
        ("astronaut", "99476f6f5a5b0e0096781d58b5cd804398e8b5ae6b954dfc2b25da0ca645a45c"),
        ("chelsea", "79bc4f0811b1bf68ff74b124906058f3f91822cbb36ca38294a3bb3bd1bfbf11"),
        ("camera", "05ee3f51f90bca455fc63373257a35466a60f1b37b58ff59aef133250dcfca78"),
        ("coins", "8336d0276f479a3d4ce6b63496575d6583c2874d6beb10563b261e792843b443"),
    ] {
        assert_eq!(sha256(&outputs_of::<Roberts>(&format!("data.name = '{name}'"))[0]), hash, "{name}");
    }
}

/// The tuned engines approximate the root, so every case of it is tried.
#[test]
fn every_pair_of_differences_is_rounded_right() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pairs.png");
    let pixel = |x: u32, y: u32| image::Luma([if y % 2 == 1 { 0 } else { [x / 2, y / 2][x as usize % 2] as u8 }]);
    image::GrayImage::from_fn(512, 512, pixel).save(&path).unwrap();
    let edges = outputs_of::<Roberts>(&format!("data.path = '{}'", path.display())).remove(0);
    for (a, b) in (0..256).flat_map(|a| (0..256).map(move |b| (a, b))) {
        assert_eq!(edges[2 * b * 512 + 2 * a], (a as f64).hypot(b as f64).round() as u8, "{a}, {b}");
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn engines_agree_at_any_size(width in 1..500usize, height in 1..150usize) {
        let outputs = outputs_of::<Roberts>(&format!("data = {{ name = 'noise', size = [{width}, {height}] }}"));
        prop_assert_eq!(outputs[0].last(), Some(&0));
    }
}
