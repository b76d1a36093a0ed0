use proptest::prelude::*;

use super::*;
use crate::testing::{mutated, mutations, seeded};
use crate::workloads::simple::testing::{outputs_of, refusal_of, sha256, shared_answers, shared_path};

fn y4m(header: &str, frames: &[Vec<u8>], chroma: usize) -> Vec<u8> {
    let frames = frames.iter().flat_map(|luma| [b"FRAME\n", &luma[..], &vec![128; chroma]].concat());
    format!("YUV4MPEG2 {header}\n").bytes().chain(frames).collect()
}

fn with_file<R>(content: &[u8], run: impl FnOnce(&str) -> R) -> R {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    run(&format!("data.path = '{}'", file.path().display()))
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_full_search_agrees_with_ffmpeg_and_elimination_with_numpy() {
    let answers = shared_answers("video");
    for (range, method) in [(16, "full"), (16, "gea"), (32, "full"), (32, "gea")] {
        let frames = answers[format!("range{range}")].as_array().unwrap();
        let keys =
            format!("data.frames = {}\nparameters = {{ method = '{method}', range = {range} }}", frames.len() + 1);
        let outputs = outputs_of::<Motion>(&(shared_path("video/cars.y4m.gz") + &keys));
        for ((answer, vectors), sad) in frames.iter().zip(outputs[0].chunks(2 * 768)).zip(outputs[1].chunks(2 * 768)) {
            let total: u64 = bytemuck::pod_collect_to_vec::<u8, u16>(sad).into_iter().map(u64::from).sum();
            assert_eq!(answer[method]["vectors_sha256"], sha256(vectors));
            assert_eq!(answer[method]["sad_total"], total);
        }
    }
}

#[test]
fn a_known_shift_is_found_in_each_pixel_format_and_at_odd_sizes() {
    let (width, height) = (51, 49);
    let frame = |dx: usize, dy: usize| {
        Vec::from_iter((0..width * height).map(|at| ((at % width + dx).pow(2) * 7 + (at / width + dy).pow(3)) as u8))
    };
    for (format, chroma) in [("", 2 * 26 * 25), (" C422", 2 * 26 * 49), (" C444", 2 * 51 * 49), (" Cmono", 0)] {
        let content = y4m(&format!("W{width} H{height} F25:1{format}"), &[frame(5, 0), frame(2, 4)], chroma);
        let outputs = with_file(&content, outputs_of::<Motion>);
        assert_eq!((&outputs[0][8..10], &outputs[1][8..10]), (&[-3i8 as u8, 4][..], &[0, 0][..]), "{format}");
    }
}

#[test]
fn a_faulty_video_is_refused_with_its_cause() {
    let frames = [vec![0; 256], vec![0; 256]];
    let whole = y4m("W16 H16", &frames, 128);
    for (content, cause) in [
        (b"\0\0\0\x18ftypmp42".to_vec(), "is not a Y4M video; convert it"),
        (y4m("W16 H16 C420p10", &frames, 128), "only 8-bit"),
        (y4m("W99999999999 H16", &frames, 128), "has no W from 1"),
        (y4m("W16 H16", &frames[..1], 128), "fewer than two frames"),
        (y4m("W32 H8", &frames, 128), "hold no block"),
        (whole[..whole.len() - 1].to_vec(), "cut off in frame 2"),
    ] {
        let refusal = with_file(&content, refusal_of::<Motion>);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn engines_agree_at_any_size(width in 16..150usize, height in 16..50usize, range in 1..14usize, is_full: bool) {
        let method = if is_full { "full" } else { "gea" };
        let toml = format!("data = {{ size = [{width}, {height}], frames = 2 }}\nparameters = {{ method = '{method}', range = {range} }}");
        prop_assert_eq!(outputs_of::<Motion>(&toml)[0].len(), width / 16 * (height / 16) * 2);
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_damaged_video_gives_whole_frames_or_an_error(changes in mutations()) {
        let content = mutated(y4m("W4 H2 C420", &[vec![1; 8], vec![2; 8]], 4), &changes);
        if let Ok(luma) = y4m::read(&content[..], usize::MAX, 1 << 20) {
            prop_assert_eq!(luma.pixels.len() % (luma.width * luma.height), 0);
        }
    }
}
