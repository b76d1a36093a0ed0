//! `--shard`, and merging the shards.

use std::fs;

use crate::support::{Row, Scratch};
use crate::{CPU, TINY, assert_has, column, experiment};

const COMPARED: &str = "
[[device]]
name = 'plain'
kind = 'cpu'
engine = 'textbook'
threads = 1
[[claim]]
source = 'A test'
metric = 'speedup'
device = 'cpu'
baseline = 'plain'
at_least = 1
";
const SWEEP: &str = "[sweep]\n'training.batch' = [8, 16, 32]";

/// Runs the chosen shards into folders named by their numbers.
fn run_shards(scratch: &Scratch, chosen: impl IntoIterator<Item = usize>, count: usize) {
    for index in chosen {
        let (shard, out) = (format!("{index}/{count}"), index.to_string());
        scratch.repro(&["run", "test.toml", "--save-weights", "--shard", &shard, "--out", &out], 0);
    }
}

fn merge(scratch: &Scratch, folders: &str) -> String {
    scratch.repro(&Vec::from_iter(["report", "--out", "merged"].into_iter().chain(folders.split(' '))), 0)
}

fn without_times(mut rows: Vec<Row>) -> Vec<Row> {
    rows.iter_mut().for_each(|row| {
        row.retain(|name, _| !name.contains("seconds") && !["sitting", "seed_attempt"].contains(&&**name))
    });
    rows
}

#[test]
fn merged_shards_give_the_rows_and_scores_of_one_run() {
    // Whole cases; then cases whose seeds are shared out, and a shard with nothing to do.
    for (count, folders) in [(2, "1 0"), (7, "0 1 2 3 4 5 6")] {
        let scratch = experiment(&[TINY, CPU, COMPARED, SWEEP]);
        scratch.repro(&["run", "test.toml", "--save-weights", "--out", "whole"], 0);
        run_shards(&scratch, 0..count, count);
        let shares = (0..count).map(|index| scratch.rows(&format!("{index}/test/trials.csv")));
        let shares: Vec<_> = shares.map(|rows| column(&rows, "device").join(" ")).collect();
        assert_eq!(shares.iter().map(|devices| devices.split_whitespace().count()).sum::<usize>(), 12);
        assert!(shares.iter().all(|devices| devices.matches("cpu").count() == devices.matches("plain").count()));

        assert!(!merge(&scratch, folders).contains("Shard"));
        for table in ["trials.csv", "epochs.csv"] {
            let rows = |out: &str| without_times(scratch.rows(&format!("{out}/test/{table}")));
            assert_eq!(rows("merged"), rows("whole"));
        }
        for file in ["figures.json", "weights/batch=32.plain.2.safetensors"] {
            assert!(scratch.read(&format!("merged/test/{file}")) == scratch.read(&format!("whole/test/{file}")));
        }
        assert_eq!(column(&scratch.rows("merged/test/claims.csv"), "pairs"), ["2"; 3]);
        assert!(!String::from_utf8(scratch.read("merged/report.html")).unwrap().contains("--shard"));
    }
}

#[test]
fn missing_and_unfinished_shards_are_named() {
    let scratch = experiment(&[TINY, CPU, COMPARED, SWEEP]);
    run_shards(&scratch, [0, 2], 3);
    fs::create_dir(scratch.path("1")).unwrap();
    let table = scratch.read("2/test/trials.csv");
    fs::write(scratch.path("2/test/trials.csv"), &table[..table.len() - 2]).unwrap();

    let printed = merge(&scratch, "0 1 2");
    for text in [printed, String::from_utf8(scratch.read("merged/report.html")).unwrap()] {
        assert_has(&text, "Shard 1/3 is missing.");
        assert_has(&text, "Shard 2/3 is unfinished.");
    }
    run_shards(&scratch, [1, 2], 3);
    assert!(!merge(&scratch, "0 1 2").contains("Shard"));
    assert_has(&scratch.repro(&["run", "test.toml", "--shard", "3/3"], 2), "from 0 to 2");
    assert_has(&scratch.repro(&["check", "test.toml", "--shard", "3/4"], 0), "the seeds [2]");
}

#[test]
fn no_ratio_is_taken_across_runs_or_machines() {
    let scratch = experiment(&[TINY, CPU, COMPARED]);
    scratch.repro(&["run", "test.toml", "--device", "cpu", "--out", "here"], 0);
    scratch.repro(&["run", "test.toml", "--device", "plain", "--out", "there"], 0);
    assert_has(&merge(&scratch, "here there"), "did not take turns in one run");
    scratch.repro(&["run", "test.toml", "--out", "both"], 0);
    merge(&scratch, "here there both");
    assert_eq!(column(&scratch.rows("merged/test/claims.csv"), "pairs"), ["2"]);

    let id = scratch.rows("there/test/trials.csv")[0]["machine"].clone();
    for file in ["run.json", "trials.csv", "samples.csv", "epochs.csv"].map(|name| format!("there/test/{name}")) {
        fs::write(scratch.path(&file), String::from_utf8(scratch.read(&file)).unwrap().replace(&id, "other")).unwrap();
    }
    assert_has(&merge(&scratch, "here there"), "ran on different machines");
    assert_eq!(column(&scratch.rows("merged/test/claims.csv"), "measured"), [""]);
    let summary = scratch.rows("merged/test/summary.csv");
    assert_eq!((&*summary[0]["textbook_speedup"], &*summary[1]["speedup"]), ("", ""));
}

#[cfg(unix)]
#[test]
fn the_slurm_script_runs_its_task_as_a_shard() {
    let scratch = experiment(&[TINY, CPU]);
    scratch.repro(&["init"], 0);
    let mut task = std::process::Command::new("bash");
    task.args(["scripts/shards.sbatch", "2", "my shards", "test.toml"]).current_dir(scratch.path(""));
    task.env("REPRO", scratch.command(&[]).get_program()).env_remove("SLURM_ARRAY_TASK_ID");
    assert_eq!(task.output().unwrap().status.code(), Some(2));
    assert!(task.env("SLURM_ARRAY_TASK_ID", "1").output().unwrap().status.success());
    assert_eq!(column(&scratch.rows("my shards/shard-1/test/trials.csv"), "seed"), ["2"]);
}
