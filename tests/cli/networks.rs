//! The `train` and `infer` workloads from end to end.

use std::fs;

use crate::{CPU, TINY, assert_has, column, experiment};

const WEIGHTS: &str = "results/test/weights/default.cpu.1.safetensors";

#[test]
fn a_run_repeats_bit_for_bit_and_fresh_keeps_the_old_one() {
    let scratch = experiment(&[TINY, CPU]);
    scratch.repro(&["run", "test.toml"], 0);
    assert_has(&scratch.repro(&["run", "test.toml", "--save-weights"], 0), "their weights were not saved");
    scratch.repro(&["run", "test.toml", "--save-weights", "--fresh"], 0);
    assert_eq!(scratch.read(WEIGHTS), scratch.read("results/test/set-aside/2/weights/default.cpu.1.safetensors"));
    assert_ne!(scratch.read(WEIGHTS), scratch.read(&WEIGHTS.replace(".1.", ".2.")));
}

#[test]
fn infer_scores_saved_weights_as_train_did_and_trains_the_same_ones() {
    let scratch = experiment(&[TINY, "[[device]]\nname = 'cpu'\nkind = 'cpu'"]);
    scratch.repro(&["run", "test.toml", "--save-weights", "--set", "data.normalise=true"], 0);
    let accuracy = scratch.rows("results/test/trials.csv")[0]["test_accuracy"].clone();

    // The file's metadata brings the scaling with it.
    let (infer, given) = (["run", "test.toml", "--set", "workload=infer"], format!("network.weights={WEIGHTS}"));
    scratch.repro(
        &[&infer[..], &["--set", &given, "--set", "sweep.inference.batch=[7, 999]", "--out", "given"]].concat(),
        0,
    );
    let trials = scratch.rows("given/test/trials.csv");
    assert_eq!(column(&trials, "test_accuracy"), [&accuracy; 4]);
    assert_eq!(column(&trials, "steps"), ["8", "8", "1", "1"]);
    let number = |name: &str| trials[0][name].parse::<f64>().unwrap();
    assert!((number("images_per_second") * number("seconds") - 50.0).abs() < 1e-9);
    assert!((number("gflops") * number("seconds") * 1e9 - 50.0 * 2.0 * (784.0 * 8.0 + 80.0)).abs() < 1e-3);

    for out in ["trained", "cached", "damaged"] {
        if out == "damaged" {
            let entry = fs::read_dir(scratch.path("cache/weights")).unwrap().next().unwrap().unwrap().path();
            let mut content = fs::read(&entry).unwrap();
            *content.last_mut().unwrap() ^= 1;
            fs::write(entry, content).unwrap();
        }
        scratch.repro(&[&infer[..], &["--set", "data.normalise=true", "--save-weights", "--out", out]].concat(), 0);
        assert_eq!(scratch.read(&format!("{out}/test/weights/default.cpu.2.safetensors")), scratch.read(WEIGHTS));
    }
    assert_eq!(fs::read_dir(scratch.path("cache/weights")).unwrap().count(), 1);

    let misfit = scratch.repro(&[&infer[..], &["--set", &given, "--set", "network.layers.0.units=9"]].concat(), 2);
    assert_has(&misfit, "`1.weight` is [8, 784], and should be [9, 784]");
}

#[test]
fn a_diverged_case_fails_and_the_others_go_on() {
    let cases = "[[case]]\nname = 'wild'\nnetwork.loss = 'mse'\ntraining.learning_rate = 1e9\n[[case]]\nname = 'calm'";
    let scratch = experiment(&[TINY, CPU, cases]);
    scratch.repro(&["run", "test.toml"], 1);
    let trials = scratch.rows("results/test/trials.csv");
    assert_eq!(column(&trials, "status"), ["failed", "failed", "ok", "ok"]);
    assert_has(&trials[0]["reason"], "diverged");
}

#[test]
fn an_idx_folder_is_found_beside_the_experiment_file() {
    let scratch = experiment(&[&TINY.replace(r#"name = "mnist""#, r#"path = "my data""#), CPU]);
    fs::create_dir_all(scratch.path("sub/my data")).unwrap();
    fs::rename(scratch.path("test.toml"), scratch.path("sub/test.toml")).unwrap();
    // Synthetic images of 1×2 pixels, whose bright pixel is the label.
    let labels = [0, 1].repeat(100);
    let pixels = [255, 0, 0, 255].repeat(100);
    for split in ["train", "t10k"] {
        let write = |name: &str, header: &[u8], content: &[u8]| {
            fs::write(scratch.path(format!("sub/my data/{split}-{name}-ubyte")), [header, content].concat()).unwrap();
        };
        write("images-idx3", &[0, 0, 8, 3, 0, 0, 0, 200, 0, 0, 0, 1, 0, 0, 0, 2], &pixels);
        write("labels.idx1", &[0, 0, 8, 1, 0, 0, 0, 200], &labels);
    }
    scratch.repro(&["run", "sub/test.toml"], 0);
    assert_eq!(column(&scratch.rows("results/test/trials.csv"), "test_accuracy"), ["100", "100"]);
    assert_has(&scratch.repro(&["run", "sub/test.toml", "--data", "results"], 2), "holds neither train-images");
}

#[test]
fn infer_with_given_weights_takes_the_training_batch() {
    let scratch = experiment(&[TINY, CPU]);
    scratch.repro(&["run", "test.toml", "--save-weights"], 0);
    let given = format!("network.weights={WEIGHTS}");
    let check = ["check", "test.toml", "--set", "workload=infer", "--set", &given];
    assert_has(&scratch.repro(&check, 0), "batches of 16");
    assert_has(&scratch.repro(&[&check[..], &["--set", "inference.batch=5"]].concat(), 0), "batches of 5\n");

    fs::write(
        scratch.path("test.toml"),
        [&TINY.replace("epochs = 2, batch = 16, learning_rate = 0.2", "batch = 7"), CPU].concat(),
    )
    .unwrap();
    assert_has(&scratch.repro(&check, 0), "batches of 7");
    assert_has(&scratch.repro(&check[..4], 2), "lacks the key `epochs`");
}

#[test]
fn a_vast_weights_file_is_refused_unread() {
    let scratch = experiment(&[TINY, CPU]);
    fs::File::create(scratch.path("vast")).unwrap().set_len(1 << 30).unwrap();
    assert_has(&scratch.repro(&["check", "test.toml", "--set", "network.weights=vast"], 2), "far more than");
}
