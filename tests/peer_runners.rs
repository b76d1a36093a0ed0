//! The PyTorch and JAX runners in `scripts/`, on the CPU.

use std::collections::HashMap;

use assert_cmd::Command;
use tempfile::TempDir;

const REPRO: &str = env!("CARGO_BIN_EXE_repro");

fn assert_agrees_with_our_engine(peer: &str) {
    for workload in ["train", "infer"] {
        let out = TempDir::new().unwrap();
        let mut run = Command::new(REPRO);
        run.args([
            "run",
            "tests/peers/awkward.toml",
            "--allow-commands",
            "--strict",
            "--device",
            "cpu",
            "--device",
            peer,
        ]);
        run.args(["--set", &format!("workload={workload}"), "--out"]).arg(out.path());
        if workload == "infer" {
            run.args(["--set", "inference.batch=50"]);
        }
        run.assert().success();

        let mut summary = csv::Reader::from_path(out.path().join("awkward/summary.csv")).unwrap();
        let rows: Vec<HashMap<String, String>> = summary.deserialize().map(Result::unwrap).collect();
        assert_eq!(rows.len(), 12);
        // The check covers the first steps; these scores cover whole epochs.
        for pair in rows.chunks(2) {
            let gap = |column| pair[0][column].parse::<f64>().unwrap() - pair[1][column].parse::<f64>().unwrap();
            assert!(gap("test_accuracy").abs() < 1.0, "{pair:?}");
            assert!(workload == "infer" || gap("train_loss").abs() < 2e-3, "{pair:?}");
        }
    }
}

#[test]
#[ignore = "needs python3 with PyTorch"]
fn pytorch_agrees_with_our_engine() {
    assert_agrees_with_our_engine("torch");
}

#[test]
#[ignore = "needs python3 with JAX"]
fn jax_agrees_with_our_engine() {
    assert_agrees_with_our_engine("jax");
}

#[test]
#[ignore = "needs python3 with PyTorch and safetensors"]
fn weights_move_to_and_from_pytorch() {
    Command::new("python3").args(["scripts/check_weights.py", "--repro", REPRO]).assert().success();
}

#[test]
#[ignore = "needs python3 with SciPy, threadpoolctl and PyTorch"]
fn scipy_passes_the_check_and_ends_near_our_optimiser() {
    let out = TempDir::new().unwrap();
    let arguments = ["run", "tests/peers/fit.toml", "--allow-commands", "--strict", "--out"];
    Command::new(REPRO).args(arguments).arg(out.path()).assert().success();
    let mut trials = csv::Reader::from_path(out.path().join("fit/trials.csv")).unwrap();
    let rows = trials.deserialize::<HashMap<String, String>>();
    let errors: Vec<f64> = rows.map(|row| row.unwrap()["train_error"].parse().unwrap()).collect();
    assert_eq!(errors.len(), 4);
    assert!(errors.chunks(2).all(|pair| (0.4..2.5).contains(&(pair[0] / pair[1]))), "{errors:?}");
}

#[test]
#[ignore = "needs python3 with the packages of .ci/requirements.txt, and the libraries ISA-L and Jerasure"]
fn the_cpu_libraries_pass_the_check_at_odd_sizes() {
    for (experiment, peer, size) in [
        ("greyscale", "opencv", "data.size=[333, 201]"),
        ("roberts", "opencv", "data.size=[3333, 201]"),
        ("string_match", "stringzilla-1", "data.size=1000003"),
        ("erasure_coding", "library", "data.size=1000003"),
        ("network_coding", "isal", "data.size=1000003"),
        ("motion-gea", "numba-1", "data.size=[99, 67]"),
        ("deblock", "numba-1", "data.size=[80, 48]"),
        ("wavelet", "numba-1", "data.size=[384, 128]"),
        ("jpeg", "libjpeg-turbo-1", "data.size=[333, 201]"),
        ("geocode", "opencv", "data.size=[333, 201]"),
        ("graph_cut", "pymaxflow", "data.size=[333, 201]"),
        ("sift", "opencv", "data.size=[333, 201]"),
        ("faces", "numpy", "data.people=13"),
        ("correlation", "scipy-1", "data.size=[3333, 201]"),
        ("ant_colony", "numba-1", "data.cities=37"),
        ("amt", "numpy-1", "data.stations=3"),
        ("partition", "highs-1", "data.tasks=37"),
        ("fem", "numba-1", "parameters.elements=[33, 7]"),
        ("sar_imaging", "scipy-1", "parameters.frames=1"),
        ("laplace", "numba-1", "parameters.size=[333, 201]"),
        ("olap", "duckdb", "data.scale=0.013"),
        ("stream", "duckdb", "data.scale=0.013"),
    ] {
        let (out, mut run) = (TempDir::new().unwrap(), Command::new(REPRO));
        run.args(["run", &format!("experiments/{experiment}.toml"), "--allow-commands", "--strict", "--device", peer]);
        run.args(["--set", size, "--set", "seeds=[1]", "--out"]).arg(out.path());
        run.assert().success();
    }
}
