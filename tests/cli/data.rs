//! Users' own data, from end to end.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::Scratch;
use crate::{CPU, TINY, assert_has, column, experiment};

const TRIALS: &str = "results/test/trials.csv";
const OPTIONAL: &str = "[[case]]\nname = 'built-in'\n\
                        [[case]]\nname = 'optional'\ndata = { path = 'cifar', if_absent = 'ask a friend for it' }\n";

/// Synthetic images in CIFAR-10's format, black for one class and white for the other.
fn write_cifar(scratch: &Scratch) {
    fs::create_dir(scratch.path("cifar")).unwrap();
    let records = [0, 1].map(|label| [vec![label], vec![255 * label; 3072]].concat()).concat().repeat(20);
    for name in ["data_batch_1.bin", "test_batch.bin"] {
        fs::write(scratch.path("cifar").join(name), &records).unwrap();
    }
}

#[test]
fn a_case_is_skipped_until_its_optional_data_is_there() {
    let scratch = experiment(&[TINY, CPU, OPTIONAL]);
    for command in ["check", "run"] {
        assert_has(&scratch.repro(&[command, "test.toml"], 0), "there is no data at cifar; ask a friend for it");
    }
    assert_eq!(column(&scratch.rows(TRIALS), "status"), ["ok", "ok", "skipped", "skipped"]);
    scratch.repro(&["run", "test.toml", "--strict", "--out", "without"], 1);
    assert_has(
        &scratch.repro(&["run", "test.toml", "--case", "optional", "--data", "typo"], 2),
        "typo: cannot be read",
    );

    write_cifar(&scratch);
    let printed = scratch.repro(&["run", "test.toml", "--strict"], 0);
    assert!(printed.contains("2 of 4 trials are already stored") && !printed.contains("set aside"), "{printed}");
    assert_has(&String::from_utf8(scratch.read("results/test/figures.json")).unwrap(), "train: ");
    scratch.repro(&["report", "without", "results", "--out", "both"], 0);
    assert_eq!(column(&scratch.rows("both/test/trials.csv"), "status"), ["ok"; 4]);
}

#[test]
fn an_experiment_with_no_data_at_all_still_gives_its_report() {
    let scratch = with_data("path = 'nowhere', if_absent = 'fetch it'");
    scratch.repro(&["run", "test.toml"], 0);
    assert_has(&String::from_utf8(scratch.read("results/report.html")).unwrap(), "fetch it");
}

#[test]
#[ignore = "needs the CIFAR-10 pictures under REPRO_SHARED_DATA"]
fn shared_data_cifar_pictures_are_learnt() {
    let archive = Path::new(&env::var_os("REPRO_SHARED_DATA").unwrap()).join("cifar10-jpeg/cifar10-jpeg.tar.gz");
    let scratch = with_data("path = '.', normalise = true");
    assert!(Command::new("tar").arg("-xzf").arg(archive).arg("-C").arg(scratch.path("")).status().unwrap().success());
    let plan = scratch.repro(&["check", "test.toml"], 0);
    ["3×32×32", "10000 training and 2000 test images"].iter().for_each(|part| assert_has(&plan, part));
    scratch.repro(&["run", "test.toml", "--set", "training.learning_rate=0.01"], 0);
    // Chance is 10%.
    assert!(scratch.rows(TRIALS)[0]["test_accuracy"].parse::<f64>().unwrap() > 25.0);
}

/// With these keys of `[data]` in place of MNIST's.
fn with_data(keys: &str) -> Scratch {
    experiment(&[&TINY.replace(r#"name = "mnist", train_limit = 200, test_limit = 50"#, keys), CPU])
}

#[test]
fn a_test_file_with_no_labels_is_run_but_not_scored() {
    let scratch = with_data("path = '.'");
    fs::write(scratch.path("train.csv"), "label,pixel0,pixel1\n0,255,0\n1,0,255\n").unwrap();
    fs::write(scratch.path("test.csv"), "pixel0,pixel1\n255,0\n0,255\n").unwrap();
    for workload in ["workload=train", "workload=infer"] {
        assert_has(&scratch.repro(&["run", "test.toml", "--set", workload], 0), "test.csv has no labels");
        let trials = scratch.rows(TRIALS);
        assert_eq!((column(&trials, "status"), column(&trials, "test_accuracy")), (vec!["ok"; 2], vec![""; 2]));
        assert!(!String::from_utf8(scratch.read("results/report.html")).unwrap().contains("Confusion"));
    }
}
