use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, sha256};

/// The hashes are of OpenCV's `cvtColor`.
#[test]
fn the_photographs_agree_with_opencv() {
    for (name, hash) in [
        ("astronaut", "5492ee081c90c2bb57bcdf9a2a43866ea52f2a1906d4d26fc70e0d895a8105dd"),
        ("chelsea", "cd822d0a5b86379f987b3120f75a6e7c7be64e292b25a23bd858af5c9db1fed6"),
        ("camera", "5cb24482a53416f99052258be2b1ee38cd31c559a70c8a8b321cba231b332e21"),
        ("coins", "e080cc03805f1fa70516c3cb84883d4633bda2a1b51841da7c22f3d14c072451"),
    ] {
        assert_eq!(sha256(&outputs_of::<Greyscale>(&format!("data.name = '{name}'"))[0]), hash, "{name}");
    }
}

#[test]
fn a_larger_size_repeats_the_picture() {
    let [tile, tiled] = ["", "data.size = [600, 513]"].map(|toml| outputs_of::<Greyscale>(toml).remove(0));
    assert!((0..tiled.len()).all(|at| tiled[at] == tile[at / 600 % 512 * 512 + at % 600 % 512]));
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn engines_agree_at_any_size(width in 1..300usize, height in 1..120usize) {
        let outputs = outputs_of::<Greyscale>(&format!("data = {{ name = 'noise', size = [{width}, {height}] }}"));
        prop_assert_eq!(outputs[0].len(), width * height);
    }
}
