//! Tables from end to end: what is listed, what is scored, and weights on another table. All are synthetic.

use std::fs;

use crate::support::{Scratch, fixture};
use crate::{CPU, assert_has, column, experiment};

const WEIGHTS: &str = "network.weights=results/test/weights/default.cpu.1.safetensors";

fn with_table(keys: &str, outputs: usize, table: &str) -> Scratch {
    let head = format!(
        "workload = 'train'\nseeds = [1]\nrepeat_seconds = 0\nreruns = 0\ndata = {{ path = 'own.csv', {keys} }}\n\
         network.layers = [{{ type = 'dense', units = 8 }}, {{ type = 'tanh' }}, {{ type = 'dense', units = {outputs} }}]\n\
         training = {{ epochs = 30, batch = 8, learning_rate = 0.1 }}\n"
    );
    let scratch = experiment(&[&head, CPU]);
    fs::write(scratch.path("own.csv"), table).unwrap();
    scratch
}

/// Runs with these settings, into the folder `out`, and returns the score.
fn score(scratch: &Scratch, out: &str, settings: &[&str], name: &str) -> f64 {
    let settings: Vec<&str> = settings.iter().flat_map(|&setting| ["--set", setting]).collect();
    scratch.repro(&[&["run", "test.toml", "--fresh", "--save-weights", "--out", out], &settings[..]].concat(), 0);
    scratch.rows(&format!("{out}/test/trials.csv"))[0][name].parse().unwrap()
}

/// A row's id, name, port, age and grade. The grade is 3 from Cork, and otherwise 1 or 2 by age.
fn passenger(at: usize) -> [String; 5] {
    let (port, age) = (["Cork", "Brest", "Hull"][at % 3], [10 + at % 11, 60 + at % 13][at / 3 % 2]);
    let grade = if port == "Cork" { 3 } else { 1 + at / 3 % 2 };
    let age = if at.is_multiple_of(9) { String::new() } else { format!("{age}.25") };
    [(at + 1).to_string(), format!("\"Doe, <b>{at}\""), port.into(), age, grade.to_string()]
}

fn lines(header: &str, rows: impl Iterator<Item = Vec<String>>) -> String {
    format!("{header}\n{}", String::from_iter(rows.map(|row| row.join(",") + "\n")))
}

#[test]
fn the_inputs_are_listed_and_weights_work_on_another_table() {
    let table = lines("PassengerId,Name,Port,Age,Grade", (0..90).map(|at| passenger(at).into()));
    let scratch = with_table("label = 'grade', normalise = true, missing = 'mean'", 3, &table);
    assert_eq!(score(&scratch, "results", &[], "test_accuracy"), 100.0);
    for text in
        [scratch.repro(&["check", "test.toml"], 0), String::from_utf8(scratch.read("results/report.html")).unwrap()]
    {
        assert_has(&text, "Port (categories: Brest, Cork, Hull), Age");
        assert_has(&text, "PassengerId (counts the rows), Name (has too many different texts");
    }

    // Other rows and means, in another order of columns, with a category and a class fewer.
    let rows = (100..160).map(passenger).filter(|[_, _, port, _, grade]| port != "Brest" && grade != "1");
    let other =
        lines("age,grade,fare,port", rows.map(|[id, _, port, age, grade]| vec![age, grade, id, port.to_uppercase()]));
    fs::write(scratch.path("other.csv"), &other).unwrap();
    let infer = ["workload=infer", WEIGHTS, "data.path=other.csv"];
    assert_eq!(score(&scratch, "again", &infer, "test_accuracy"), 100.0);
    fs::write(scratch.path("other.csv"), other.replace("port", "harbour")).unwrap();
    let settings = infer.iter().flat_map(|&setting| ["--set", setting]);
    assert_has(
        &scratch.repro(&Vec::from_iter(["check", "test.toml"].into_iter().chain(settings)), 2),
        "no column `Port`",
    );
}

/// The price is 1000 + 3 × size, and 50 more with a garden.
fn houses(rows: impl Iterator<Item = usize>, wild: Option<usize>) -> String {
    let house = |at: usize| {
        let (size, garden) = (if Some(at) == wild { 1_000_000 } else { at * 37 % 101 }, at.is_multiple_of(3));
        vec![
            size.to_string(),
            ["False", "True"][usize::from(garden)].into(),
            (1000 + 3 * size + 50 * usize::from(garden)).to_string(),
        ]
    };
    lines("size,garden,price", rows.map(house))
}

#[test]
fn a_target_is_regressed_and_test_rows_leave_no_trace() {
    let scratch = with_table("targets = ['price'], normalise = true", 1, &houses(0..100, None));
    assert!(score(&scratch, "results", &[], "test_error") < 2.0);
    assert_has(&String::from_utf8(scratch.read("results/report.html")).unwrap(), "Predicted against true: price");

    // The third row of every five is a test row.
    fs::write(scratch.path("own.csv"), houses(0..100, Some(2))).unwrap();
    assert!(score(&scratch, "wild", &[], "test_error") > 100.0);
    let weights = |out: &str| scratch.read(&format!("{out}/test/weights/default.cpu.1.safetensors"));
    assert_eq!(weights("results"), weights("wild"));

    // Prices that are 35 too high are off by a tenth of the range of the training rows.
    let raised = (0..30).map(|size| vec![size.to_string(), "0".into(), (1035 + 3 * size).to_string()]);
    fs::write(scratch.path("own.csv"), lines("size,garden,price", raised)).unwrap();
    let error = score(&scratch, "again", &["workload=infer", WEIGHTS], "test_error");
    assert!((error - 10.0).abs() < 2.0, "{error}");

    for (setting, finding) in [
        ("network.layers.2.units=2", "there are 1 targets"),
        ("network.loss=cross_entropy", "squared error"),
        ("data.label=garden", "keep one"),
        ("training.goals=[90]", "accuracies"),
    ] {
        assert_has(&scratch.repro(&["check", "test.toml", "--set", setting], 2), finding);
    }
}

#[test]
fn bfgs_reads_the_same_table_with_the_same_keys() {
    let header = "PassengerId,Name,Port,Age,Grade";
    let fit = "workload = 'bfgs'\nseeds = [1]\nrepeat_seconds = 0\ntraining.iterations = 60\n\
               data = { path = 'set', targets = [5], missing = 'mean' }\n\
               network.layers = [{ type = 'dense', units = 4 }, { type = 'tanh' }, { type = 'dense', units = 1 }]\n";
    let scratch = experiment(&[fit, CPU]);
    fs::create_dir(scratch.path("set")).unwrap();
    for (name, rows) in [("set/train.csv", 0..60), ("set/test.csv", 60..90)] {
        fs::write(scratch.path(name), lines(header, rows.map(|at| passenger(at).into()))).unwrap();
    }
    let plan = scratch.repro(&["check", "test.toml"], 0);
    ["Port (categories: Brest, Cork, Hull), Age", "60 training and 30 test"]
        .iter()
        .for_each(|part| assert_has(&plan, part));
    assert!(score(&scratch, "results", &[], "test_error") < 2.0);

    let rows = (100..160).map(passenger).filter(|row| row[2] != "Hull");
    fs::write(
        scratch.path("other.csv"),
        lines("Age,Grade,Port", rows.map(|[_, _, port, age, grade]| vec![age, grade, port])),
    )
    .unwrap();
    let other = [WEIGHTS, "data.path=other.csv", "data.targets=['Grade']", "training.gradient_goal=1e9"];
    assert!(score(&scratch, "again", &other, "test_error") < 2.0);
}

#[test]
fn weights_of_format_1_give_the_scores_that_they_gave() {
    let scratch = Scratch::new();
    let infer = |case: &str, keys: &str, status: i32| {
        let file = fs::read_to_string(fixture("format-1-weights/trees.toml")).unwrap();
        let [table, weights] =
            ["trees.csv", &format!("{case}.safetensors")].map(|name| fixture(&format!("format-1-weights/{name}")));
        let file = file.replace("\"trees.csv\"", &format!("'{table}', {keys}"));
        fs::write(scratch.path("test.toml"), format!("{file}network.weights = '{weights}'\n")).unwrap();
        scratch.repro(&["run", "test.toml", "--fresh", "--set", "workload=infer"], status)
    };
    for (case, keys, accuracy) in [
        ("exact", "inputs = ['tree', 'span', 'mass'], normalise = true", "72"),
        ("plain", "inputs = ['span']", "56"),
        ("rounded", "values = 'rounded', normalise = true", "82"),
    ] {
        infer(case, keys, 0);
        assert_eq!(column(&scratch.rows("results/test/trials.csv"), "test_accuracy"), [accuracy]);
    }
    assert_has(&infer("exact", "inputs = ['tree', 'span', 'mass']", 2), "scaled otherwise");
}
