use proptest::prelude::*;

use super::*;
use crate::testing::seeded;
use crate::workloads::simple::testing::{outputs_of, refusal_of, sha256, shared_answers, shared_path};

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_i_and_p_frames_agree_with_ffmpeg() {
    for (name, case) in shared_answers("deblock")["cases"].as_object().unwrap() {
        let toml = format!("{}data.width = {}", shared_path(&format!("deblock/{name}.pre.yuv.gz")), case["width"]);
        assert_eq!(case["post_sha256"], sha256(&outputs_of::<Deblock>(&toml)[0]), "{name}");
    }
}

fn files(frame: &[u8], macroblocks: &[u8]) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.yuv"), frame).unwrap();
    std::fs::write(folder.path().join("a.mb"), macroblocks).unwrap();
    let toml = format!("data.path = '{}'\n", folder.path().join("a.yuv").display());
    (folder, toml)
}

#[test]
fn a_step_between_intra_macroblocks_gets_the_strong_filter() {
    let luma = (0..512).map(|at| if at % 32 < 16 { 100 } else { 108 });
    let (_folder, toml) = files(&Vec::from_iter(luma.chain([128; 256])), &[&[40, 40, 1, 1], &[0; 160][..]].concat());
    let frame = outputs_of::<Deblock>(&(toml + "data.width = 32")).remove(0);
    assert_eq!(frame[12..18], [100, 101, 102, 103, 105, 106]);
}

#[test]
fn faulty_files_are_refused_with_the_cause() {
    for (frame_bytes, macroblocks, width, cause) in [
        (384, vec![0; 82], "", "set `data.width`"),
        (384, vec![0; 82], "data.width = 32", "no whole macroblocks"),
        (768, vec![0; 82], "data.width = 16", "2 macroblocks need 164"),
        (384, vec![52; 82], "data.width = 16", "a QP of 52"),
    ] {
        let (_folder, toml) = files(&vec![0; frame_bytes], &macroblocks);
        let refusal = refusal_of::<Deblock>(&(toml + width));
        assert!(refusal.contains(cause), "{refusal}");
    }
}

proptest! {
    #![proptest_config(seeded(8))]

    /// Low noise at a high QP passes most thresholds, so a band's wrong start spreads as far as it can.
    #[test]
    fn engines_agree_when_nearly_every_line_is_filtered(seed: u64, columns in 1..5usize, rows in 1..13usize) {
        let (mut random, count) = (crate::random::Stream::new(seed, 0), columns * rows);
        let frame = Vec::from_iter((0..384 * count).map(|_| 100 + random.below(22) as u8));
        let mut macroblocks = vec![51; count];
        macroblocks.extend((0..81 * count).map(|_| random.below(2) as u8));
        let (_folder, toml) = files(&frame, &macroblocks);
        prop_assert_ne!(&outputs_of::<Deblock>(&format!("{toml}data.width = {}", 16 * columns))[0], &frame);
    }
}
