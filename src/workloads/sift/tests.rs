use std::io::Read;

use super::*;
use crate::testing::shared_data;
use crate::workloads::simple::testing::{outputs_of, refusal_of, scores_of, shared_answers};

/// OpenCV finds 1,056 keypoints and 585 matches, of which 569 are correct.
#[test]
fn the_astronaut_and_its_warp_match_as_in_opencv() {
    for (ours, theirs) in scores_of::<Sift>("").into_iter().zip([1056.0, 585.0, 569.0]) {
        assert!((ours / theirs - 1.0).abs() < 0.02, "{ours} against {theirs}");
    }
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_keypoints_and_descriptors_are_those_of_opencv() {
    let (file, mut text) = (std::fs::File::open(shared_data().join("sift/astronaut-opencv.csv.gz")), String::new());
    flate2::read::GzDecoder::new(file.unwrap()).read_to_string(&mut text).unwrap();
    let rows =
        text.lines().filter_map(|line| line.split(',').map(|cell| cell.parse().ok()).collect::<Option<Vec<f32>>>());
    let (rows, outputs) = (Vec::from_iter(rows), outputs_of::<Sift>(""));
    let ours: Vec<Keypoint> = bytemuck::pod_collect_to_vec(&outputs[0]);
    let is_found = |row: &&Vec<f32>| {
        ours.iter().zip(outputs[1].chunks(LENGTH)).any(|(place, bytes)| {
            place.iter().zip(*row).zip([0.05, 0.05, 0.05, 1.0]).all(|((a, b), most)| (a - b).abs() < most)
                && bytes.iter().zip(&row[4..]).all(|(&a, b)| (f32::from(a) - b).abs() <= 3.0)
        })
    };
    let found = rows.iter().filter(is_found).count();
    assert!(rows.len() == 1056 && found >= 1020, "{found} of {}", rows.len());
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_two_photographs_match_as_in_opencv() {
    let (answers, folder) = (&shared_answers("sift-boat")["boat1-2"], shared_data().join("sift-boat"));
    let toml = format!(
        "data.path = ['{0}/boat1.png', '{0}/boat2.png']\ndata.homography = {1}",
        folder.display(),
        answers["homography"]
    );
    let theirs = [&answers["keypoints"][0], &answers["matches"], &answers["correct_within_3px"]];
    for (ours, theirs) in scores_of::<Sift>(&toml).into_iter().zip(theirs) {
        assert!((ours / theirs.as_f64().unwrap() - 1.0).abs() < 0.02, "{ours} against {theirs}");
    }
}

#[test]
fn one_picture_has_no_matches_and_three_are_refused() {
    let coins = concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos/coins.png");
    let outputs = outputs_of::<Sift>(&format!("data = {{ path = '{coins}', size = 120 }}"));
    assert!(outputs.len() == 2 && outputs[1].len() > 20 * LENGTH);
    assert!(refusal_of::<Sift>("data.path = ['a', 'b', 'c']").contains("one picture, or two"));
}

#[test]
fn drawings_full_of_ties_pass_on_every_engine() {
    let drawings: [fn(i32, i32) -> bool; 3] = [
        |x, y| x % 6 < 3 && y % 6 < 3,
        |x, y| (x - 25).pow(2) + (y - 25).pow(2) < 150 || (50..80).contains(&x) && (45..85).contains(&y),
        |x, y| (x - 48).abs() + (y - 48).abs() < 9 || x % 32 < 4 && y % 32 < 4,
    ];
    for is_white in drawings {
        let file = tempfile::NamedTempFile::new().unwrap();
        let pixels = (0..96 * 96).map(|at| 255 * u8::from(is_white(at % 96, at / 96)));
        std::fs::write(&file, Vec::from_iter("P5 96 96 255\n".bytes().chain(pixels))).unwrap();
        assert!(!outputs_of::<Sift>(&format!("data.path = '{}'", file.path().display()))[0].is_empty());
    }
}

#[test]
fn moved_keypoints_changed_descriptors_and_false_matches_are_caught() {
    let sift = Sift::new(&Data { size: Some([160, 200]), ..Data::default() }, &Parameters::default()).unwrap();
    let Outline { inputs, outputs, .. } = sift.outline();
    let [mut inputs, mut expected] = [inputs, outputs].map(|layouts| Vec::from_iter(layouts.iter().map(Array::zeroed)));
    sift.generate(0, &mut inputs, &mut expected).unwrap();
    let [first, second] = [1, 3].map(|at| expected[at].bytes().as_chunks().0.to_vec());
    matching::textbook(&ThreadPool::new(1).unwrap(), &first, &second, 0.8, expected[4].values_mut());
    let is_wrong = |spoil: fn(&mut [Array])| {
        let mut outputs = Vec::from_iter(expected.iter().map(|array| Array::zeroed(array.layout())));
        outputs.iter_mut().zip(&expected).for_each(|(to, from)| to.bytes_mut().copy_from_slice(from.bytes()));
        spoil(&mut outputs);
        matches!(sift.check(&inputs, &expected, &outputs), Err(Error::Wrong(_)))
    };
    assert!(!is_wrong(|_| ()));
    assert!(is_wrong(|outputs| outputs[0].values_mut::<f32>().iter_mut().for_each(|value| *value += 0.1)));
    assert!(is_wrong(|outputs| outputs[2].values_mut::<f32>().fill(f32::NAN)));
    assert!(is_wrong(|outputs| outputs[3].bytes_mut().rotate_left(1)));
    assert!(is_wrong(|outputs| outputs[4].values_mut::<i32>()[0] += 1));
}
