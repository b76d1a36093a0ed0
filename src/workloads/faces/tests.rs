use std::fs;

use proptest::prelude::*;

use super::eigen::{Tridiagonal, dot, pitch};
use super::*;
use crate::cpu::ThreadPool;
use crate::data::Picture;
use crate::random::Stream;
use crate::testing::{seeded, shared_data};
use crate::workloads::simple::testing::{outputs_of, refusal_of, scores_of, shared_answers};

fn write_face(file: &std::path::Path, width: usize, pixels: &[u8]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, [format!("P5 {width} {} 255\n", pixels.len() / width).as_bytes(), pixels].concat()).unwrap();
}

#[test]
#[ignore = "needs REPRO_SHARED_DATA"]
fn shared_data_orl_gets_the_labels_of_scikit_learn() {
    let (folder, answers) = (tempfile::tempdir().unwrap(), shared_answers("faces"));
    let sheet = Picture::read(&shared_data().join("faces/orl.png"), false).unwrap().into_rgb();
    for (person, picture) in (0..400).map(|at| (at / 10, at % 10)) {
        let pixel = |at: usize| sheet[3 * ((112 * person + at / 92) * 920 + 92 * picture + at % 92)];
        let file = folder.path().join(format!("s{}/{}.pgm", person + 1, picture + 1));
        write_face(&file, 92, &Vec::from_iter((0..92 * 112).map(pixel)));
    }
    for case in &answers["cases"].as_array().unwrap()[..2] {
        let toml = format!("data.path = '{}'\nparameters.components = {}", folder.path().display(), case["components"]);
        let outputs = outputs_of::<Faces>(&toml);
        let labels = bytemuck::pod_collect_to_vec::<u8, i32>(&outputs[0]);
        assert_eq!(
            case["predicted_subjects"],
            Vec::from_iter(labels.iter().map(|label| (label + 1).to_string())).join(" ")
        );
        let values = bytemuck::pod_collect_to_vec::<u8, f32>(&outputs[1]);
        for (ours, theirs) in values.into_iter().zip(case["first_eigenvalues"].as_array().unwrap()) {
            assert!((f64::from(ours) / theirs.as_f64().unwrap() - 1.0).abs() < 1e-4, "{ours} {theirs}");
        }
    }
}

/// Each person lights a pixel of their own, so that all eigenvalues are equal.
#[test]
fn equal_eigenvalues_and_a_test_folder_give_the_right_labels() {
    let folder = tempfile::tempdir().unwrap();
    for (part, person, grey) in (0..12).flat_map(|person| [("train", person, 200), ("test", person, 180)]) {
        let pixels = Vec::from_iter((0..20).map(|at| if at == person { grey } else { 0 }));
        write_face(&folder.path().join(format!("{part}/p{person}/a.pgm")), 5, &pixels);
    }
    let toml = format!("data.path = '{}'", folder.path().display());
    assert_eq!(bytemuck::pod_collect_to_vec::<u8, i32>(&outputs_of::<Faces>(&toml)[0]), Vec::from_iter(0..12));
    assert_eq!(scores_of::<Faces>(&toml), [100.0]);
}

#[test]
fn impossible_sizes_are_refused_with_the_remedy() {
    for (data, remedy) in [
        ("train = 10", "lower `data.train`"),
        ("people = 4096", "2 to 8192 training faces"),
        ("shape = [2, 8, 8]", "1 or 3 channels"),
        ("shape = [1, 4000, 3000]", "set `data.shape"),
    ] {
        let refusal = refusal_of::<Faces>(&format!("data = {{ {data} }}"));
        assert!(refusal.contains(remedy), "{refusal}");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn eigenvectors_are_orthonormal_and_fit_their_values(side in 2..220usize, rank in 1..40usize, seed: u64) {
        let (mut stream, pool, pitch) = (Stream::new(seed, 0), ThreadPool::new(2).unwrap(), pitch(side));
        let factors = Vec::from_iter((0..side).map(|_| Vec::from_iter((0..rank).map(|_| stream.normal(30.0)))));
        let entry = |row: usize, other: &Vec<f64>| factors[row].iter().zip(other).map(|(a, b)| a * b).sum();
        let gram = Vec::from_iter((0..side * pitch).map(|at| factors.get(at % pitch).map_or(0.0, |other| entry(at / pitch, other))));
        let mut spoilt = gram.clone();
        let reduced = Tridiagonal::new(&pool, Level::new(), &mut spoilt, side);
        let values = reduced.eigenvalues(&pool, side.min(rank + 2));
        let vectors = reduced.eigenvectors(&pool, &values);
        for (at, (vector, value)) in vectors.chunks(pitch).zip(&values).enumerate() {
            prop_assert!(gram.chunks(pitch).zip(vector).all(|(row, x)| (dot(row, vector) - value * x).abs() < 1e-8 * values[0]));
            let is_fine = |(other, with): (usize, &[f64])| (dot(vector, with) - f64::from(other == at)).abs() < 1e-8;
            prop_assert!(vectors.chunks(pitch).enumerate().all(is_fine));
        }
    }
}
