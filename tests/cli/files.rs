//! No file is lost: a user's, or one that an earlier release wrote.

use std::fs;

use walkdir::WalkDir;

use crate::support::{Scratch, fixture};
use crate::{CPU, TINY, assert_has, column, experiment};

const RUN: [&str; 3] = ["run", "test.toml", "--save-weights"];
const TRIALS: &str = "results/test/trials.csv";

fn plant(scratch: &Scratch, name: &str) {
    fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
    fs::write(scratch.path(name), "x,y\n1,2\n").unwrap();
}

#[test]
fn a_clash_with_a_users_file_is_refused_before_anything_runs() {
    let ours = [
        "samples.csv",
        "epochs.csv",
        "superseded-trials.csv",
        "figures.json",
        "summary.csv",
        "claims.csv",
        "tables.md",
        "tables.tex",
        "time.svg",
        "seconds.training.batch.svg",
        "weights/batch=8.cpu.2.safetensors",
        "../report.html",
    ];
    let scratch = experiment(&[TINY, CPU, "[sweep]\n'training.batch' = [8, 16]"]);
    for name in ours.iter().chain(&["trials.csv", "run.json", "evidence/batch=8.cpu.1.json", "weights"]) {
        plant(&scratch, &format!("results/test/{name}"));
        assert_has(&scratch.repro(&RUN, 2), "was not written by repro");
        assert_eq!(
            WalkDir::new(scratch.path("results")).into_iter().flatten().filter(|entry| entry.path().is_file()).count(),
            1
        );
        fs::remove_dir_all(scratch.path("results")).unwrap();
    }

    // The same holds in a folder that is otherwise ours.
    scratch.repro(&RUN, 0);
    for name in ours.map(|name| format!("results/test/{name}")) {
        plant(&scratch, &name);
        assert_has(&scratch.repro(&[&RUN[..], &["--fresh"]].concat(), 2), "was not written by repro");
        assert_eq!(scratch.read(&name), b"x,y\n1,2\n");
        fs::remove_file(scratch.path(&name)).unwrap();
    }
    assert!(!scratch.path("results/test/set-aside").exists());
}

#[test]
fn a_users_other_files_stay_where_they_are() {
    let scratch = experiment(&[TINY, CPU]);
    let theirs =
        ["mine.svg", "notes.txt", ".partial", "weights/mine.1.safetensors"].map(|name| format!("results/test/{name}"));
    theirs.iter().for_each(|name| plant(&scratch, name));
    scratch.repro(&RUN, 0);
    scratch.repro(&[&RUN[..], &["--fresh"]].concat(), 0);
    fs::write(scratch.path("results/test/run.json"), "damaged").unwrap();
    assert_has(&scratch.repro(&RUN, 0), "set-aside/2");
    assert!(theirs.iter().all(|name| scratch.read(name) == b"x,y\n1,2\n"));
}

#[test]
fn trials_saved_by_an_editor_are_read_or_set_aside() {
    let scratch = experiment(&[TINY, CPU]);
    scratch.repro(&RUN, 0);
    let clean = String::from_utf8(scratch.read(TRIALS)).unwrap();
    for saved in [clean.replace('\n', "\r"), clean.replace('\n', "\r\n"), format!("\u{feff}{}", clean.trim_end())] {
        fs::write(scratch.path(TRIALS), saved).unwrap();
        assert_has(&scratch.repro(&RUN, 0), "2 of 2 trials are already stored");
        assert_eq!(scratch.read(TRIALS), clean.as_bytes());
    }
    for (number, saved) in (1..).zip([clean.replace(',', ";"), clean.replace('\n', " ")]) {
        fs::write(scratch.path(TRIALS), &saved).unwrap();
        scratch.repro(&RUN, 0);
        assert_eq!(scratch.read(&format!("results/test/set-aside/{number}/trials.csv")), saved.as_bytes());
    }
}

#[test]
fn results_and_weights_of_format_1_open_whole() {
    let (scratch, source) = (Scratch::new(), fixture("format-1"));
    for entry in WalkDir::new(&source).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        let copy = scratch.path(entry.path().strip_prefix(&source).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(entry.path(), copy).unwrap();
    }
    let stored = ["trials", "samples", "epochs", "summary", "claims"]
        .map(|name| (name, scratch.rows(&format!("old/{name}.csv"))));
    scratch.repro(&["report", "."], 0);
    scratch.repro(&["report", "old", "--out", "merged"], 0);
    for ((name, rows), folder) in stored.iter().flat_map(|table| [(table, "old"), (table, "merged/old")]) {
        let now = scratch.rows(&format!("{folder}/{name}.csv"));
        for key in rows[0].keys().filter(|key| *key != "sentence") {
            assert_eq!(column(&now, key), column(rows, key), "{key} of {folder}/{name}.csv");
        }
    }
    let weights = "old/weights/default.tuned.1.safetensors";
    assert_eq!(scratch.read(&format!("merged/{weights}")), scratch.read(weights));

    scratch.repro(&["check", "old.toml", "--set", &format!("network.weights={weights}")], 0);
    assert_has(
        &scratch.repro(&["run", "old.toml", "--save-weights", "--out", "."], 0),
        "18 earlier trials are set aside",
    );
    assert_eq!(scratch.rows("old/set-aside/1/trials.csv"), stored[0].1);
    assert_eq!(
        scratch.read("old/set-aside/1/weights/default.tuned.1.safetensors"),
        scratch.read(&format!("merged/{weights}"))
    );
}
