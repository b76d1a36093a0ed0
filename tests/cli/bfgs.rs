//! The `bfgs` workload, from files to results.

use std::f64::consts::TAU;
use std::{env, fs};

use safetensors::SafeTensors;
use serde_json::Value;

use super::support::{Row, Scratch, fixture};
use super::{CPU, assert_has, column, experiment};

const TRIALS: &str = "results/test/trials.csv";
const MODEL: &str = "results/test/weights/default.cpu.1.safetensors";
const TEXTBOOK: &str = "[[device]]\nname = 'textbook'\nkind = 'cpu'\nengine = 'textbook'\nthreads = 1\n";
const TABLE: &str = "data = { path = 'my table.csv', inputs = ['volts', 'hertz'], targets = ['gain', 'phase'] }\n";
const FIT: &str = r#"
workload = "bfgs"
seeds = [1]
repeat_seconds = 0
network.layers = [{ type = "dense", units = 6 }, { type = "tanh" }, { type = "dense", units = 2 }]
training.iterations = 150
"#;

fn row(at: usize) -> [f64; 4] {
    let (volts, hertz) = (0.1 * (at / 10) as f64, 1e9 * (at % 10) as f64);
    [volts, hertz, 100.0 + 30.0 * volts * (hertz / 4e9).cos(), 1e-3 * (volts + hertz / 9e9).powi(2)]
}

fn with_table(devices: &[&str]) -> Scratch {
    let scratch = experiment(&[&[FIT, TABLE], devices].concat());
    write_table(&scratch, row);
    scratch
}

fn write_table(scratch: &Scratch, row: impl Fn(usize) -> [f64; 4]) {
    let lines: Vec<String> = (0..100).map(|at| row(at).map(|value| value.to_string()).join(",")).collect();
    fs::write(scratch.path("my table.csv"), format!("volts,hertz,gain,phase\n{}", lines.join("\n"))).unwrap();
}

fn run(scratch: &Scratch, settings: &[&str]) -> Vec<Row> {
    let settings: Vec<&str> = settings.iter().flat_map(|&setting| ["--set", setting]).collect();
    scratch.repro(&[&["run", "test.toml", "--fresh", "--save-weights"], &settings[..]].concat(), 0);
    scratch.rows(TRIALS)
}

fn number(trial: &Row, name: &str) -> f64 {
    trial[name].parse().unwrap()
}

#[test]
fn a_table_is_fitted_and_the_saved_model_predicts_in_its_units() {
    let scratch = with_table(&[CPU, TEXTBOOK]);
    for trial in run(&scratch, &[]) {
        assert!(number(&trial, "train_error") < 0.5 && number(&trial, "test_error") < 1.0, "{trial:?}");
        let modules: f64 =
            ["loss_gradient_us", "direction_update_us", "search_us"].iter().map(|name| number(&trial, name)).sum();
        assert!((modules * 150.0 / 1e6 / number(&trial, "compute_seconds") - 1.0).abs() < 1e-6);
        assert_has(&trial["reason"], "iteration limit");
    }
    let page = String::from_utf8(scratch.read("results/report.html")).unwrap();
    ["by iteration", "Modelled against true", "along one sweep", "iteration limit"]
        .iter()
        .for_each(|part| assert_has(&page, part));

    let file = scratch.read(MODEL);
    let scaling = &SafeTensors::read_metadata(&file).unwrap().1.metadata().clone().unwrap()["scaling"];
    let scaling: Value = serde_json::from_str(scaling).unwrap();
    let affine = |side: &str, at: usize| ["offset", "scale"].map(|key| scaling[side][at][key].as_f64().unwrap());
    let tensors = SafeTensors::deserialize(&file).unwrap();
    let dense = |layer: usize, inputs: Vec<f64>| {
        let [weights, biases] = ["weight", "bias"].map(|part| {
            let bytes = tensors.tensor(&format!("{layer}.{part}")).unwrap().data();
            bytes.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect::<Vec<_>>()
        });
        let sums = weights.chunks(inputs.len()).map(|row| row.iter().zip(&inputs).map(|(w, x)| w * x).sum::<f64>());
        sums.zip(biases).map(|(sum, bias)| sum + bias).collect::<Vec<_>>()
    };
    let inputs = (0..2).map(|at| (row(45)[at] - affine("inputs", at)[0]) / affine("inputs", at)[1]).collect();
    let outputs = dense(2, dense(0, inputs).into_iter().map(f64::tanh).collect());
    assert!((outputs[0] * affine("targets", 0)[1] + affine("targets", 0)[0] - row(45)[2]).abs() < 0.5);

    fs::write(scratch.path("saved.safetensors"), &file).unwrap();
    let resumed = run(&scratch, &["network.weights=saved.safetensors", "training.iterations=1"]);
    assert!(number(&resumed[0], "train_error") < 0.5);
}

#[test]
fn test_rows_leave_no_trace_in_the_model() {
    let scratch = with_table(&[CPU]);
    let model = |wild: Option<usize>| {
        write_table(&scratch, |at| row(at).map(|value| if Some(at) == wild { 1e12 } else { value }));
        run(&scratch, &["data.test_fraction=0.5", "training.iterations=5"]);
        scratch.read(MODEL)
    };
    let plain = model(None);
    let unchanged: Vec<bool> = (0..6).map(|at| model(Some(at)) == plain).collect();
    assert!(unchanged.contains(&true) && unchanged.contains(&false), "{unchanged:?}");
}

#[test]
fn goals_limited_memory_and_prefixes_are_honoured() {
    let scratch = with_table(&[CPU]);
    let reached = &run(&scratch, &["training.error_goal=3", "training.memory=5"])[0];
    assert!((1.0..=3.0).contains(&number(reached, "train_error")) && number(reached, "steps") < 150.0, "{reached:?}");
    assert_has(&reached["reason"], "error goal");
    assert_has(&reached["path"], "L-BFGS");

    let at_once = &run(&scratch, &["training.gradient_goal=1e9", "data.test_fraction=0"])[0];
    assert_eq!(
        [&at_once["steps"], &at_once["test_error"], &at_once["reason"]],
        ["0", "", "stopped at the gradient goal"]
    );
    let prefix = &run(&scratch, &["device.cpu.prefix_items=3"])[0];
    assert_eq!([&prefix["steps"], &prefix["prefix"], &prefix["train_error"]], ["3", "true", ""]);
}

#[test]
fn a_prefix_is_scaled_to_where_a_whole_run_stops() {
    let scratch = with_table(&[CPU, &CPU.replace("name = 'cpu'", "name = 'start'"), "prefix_items = 3"]);
    let trials = run(&scratch, &["training.iterations=1000000", "training.gradient_goal=0.01"]);
    assert_has(&trials[0]["reason"], "gradient goal");
    assert_has(&trials[1]["reason"], "the iterations that cpu made");
    // Scaled to the limit, its share would be some millionths.
    assert!(number(&trials[1], "work_fraction") > 0.1 / number(&trials[0], "steps"), "{trials:?}");
}

#[test]
fn touchstone_files_are_fitted_alone_and_as_a_family() {
    let scratch = experiment(&[FIT, "data.path = 'designs.csv'\n", CPU]);
    for millimetres in 5..10 {
        let line = |ghz| format!("{ghz} 0.9 {}\n", -(TAU * f64::from(ghz * millimetres) / 300.0).to_degrees());
        let lines: String = (1..=20).map(line).collect();
        fs::write(scratch.path(format!("stub {millimetres}.s1p")), format!("# GHz S MA R 50\n{lines}")).unwrap();
    }
    let designs: String = (5..10).map(|millimetres| format!("stub {millimetres}.s1p;0,00{millimetres}\n")).collect();
    fs::write(scratch.path("designs.csv"), format!("File;length\n{designs}")).unwrap();
    assert_has(
        &scratch.repro(&["check", "test.toml"], 0),
        "inputs: length, freq_hz\n  targets: s11_re, s11_im\n  80 training",
    );
    assert!(number(&run(&scratch, &[])[0], "test_error") < 4.0);
    assert!(number(&run(&scratch, &["data.path=stub 7.s1p"])[0], "test_error") < 1.0);

    fs::write(scratch.path("stub 6.s1p"), "# GHz S MA R 75\n1 0.5 0").unwrap();
    assert_has(&scratch.repro(&["check", "test.toml"], 2), "row 3, column 1 (`File`): has ports of 75 Ω");
}

#[test]
fn what_cannot_run_is_refused_with_its_remedy() {
    let scratch = with_table(&[CPU, "[[device]]\nname = 'gpu'\nkind = 'cuda'"]);
    for (setting, finding) in [
        ("network.layers.0.units=1000000", "5000002 weights needs 103130.2 GB"),
        ("network.layers.0.units=1000000", "set `memory = 20`"),
        ("network.layers.2.units=3", "set `units = 2` here"),
        ("network.layers.1={ type = 'max_pool', kernel = 1 }", "only dense layers"),
        ("network.loss=cross_entropy", "squared error"),
        ("data.targets=['gian']", "did you mean `gain`?"),
        ("data.targets=['gain', 'Volts']", "`volts` is named twice"),
        ("data.path=absent.csv", "absent.csv: cannot be read"),
        ("device.gpu.precision=tf32", "only in float64"),
    ] {
        assert_has(&scratch.repro(&["run", "test.toml", "--set", setting], 2), finding);
    }
    scratch.repro(&["check", "test.toml", "--set", "network.layers.0.units=1000000", "--set", "training.memory=20"], 0);
}

#[test]
fn the_bundled_experiment_runs_on_the_synthetic_filter() {
    let scratch = Scratch::new();
    scratch.repro(&["init"], 0);
    assert_has(&scratch.repro(&["check", "experiments/bfgs.toml", "--full"], 0), "10009 weights");
    let small = ["--case", "units=3", "--device", "cpu", "--set", "seeds=[1]", "--set", "data.designs=10"];
    scratch.repro(&[&["run", "experiments/bfgs.toml"], &small[..]].concat(), 0);
    assert!(number(&scratch.rows("results/bfgs/trials.csv")[0], "test_error") < 3.0);
    assert_has(&String::from_utf8(scratch.read("results/report.html")).unwrap(), "The data is synthetic");
}

#[test]
#[ignore = "needs the shared data"]
fn shared_data_transistor_is_modelled_within_its_bound() {
    let (scratch, data) = (Scratch::new(), env::var("REPRO_SHARED_DATA").unwrap() + "/transistor");
    let file = fixture("../experiments/transistor.toml");
    scratch.repro(&["run", &file, "--data", &data, "--device", "cpu", "--set", "seeds=[1]"], 0);
    let trials = scratch.rows("results/transistor/trials.csv");
    assert_eq!(column(&trials, "steps"), ["1000"]);
    assert!(number(&trials[0], "test_error") <= 0.7, "{trials:?}");
}
