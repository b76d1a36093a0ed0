//! Programs inside containers. Scripts stand in for the runtimes, and PATH holds no real one.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;
use std::{fs, thread};

use crate::programs::{COMMAND, RUN, TRIALS, script};
use crate::support::Scratch;
use crate::{assert_has, column, experiment};

/// Logs its arguments, and runs those after the image.
const RUNTIME: &str =
    r#"echo "${0##*/} $*" >> log; [ $1 = rm ] && exit; while [ "$1" != image ]; do shift; done; shift; exec "$@""#;

fn inside(runtime: &str, code: &str) -> String {
    script(runtime, code) + &format!("container = {{ runtime = '{runtime}', image = 'image' }}\n")
}

fn run(scratch: &Scratch, runtimes: &[(&str, &str)]) -> Option<i32> {
    let bin = scratch.path("bin");
    fs::create_dir(&bin).unwrap();
    ["sh", "true", "sleep"].iter().for_each(|name| symlink(format!("/bin/{name}"), bin.join(name)).unwrap());
    let pending = scratch.path("pending");
    for (name, code) in runtimes {
        // Copied by another process, since a file that any thread of this one holds open cannot be run.
        fs::write(&pending, format!("#!/bin/sh\n{code}")).unwrap();
        fs::set_permissions(&pending, fs::Permissions::from_mode(0o755)).unwrap();
        assert!(std::process::Command::new("cp").arg(&pending).arg(bin.join(name)).status().unwrap().success());
    }
    scratch.command(&RUN).env("PATH", bin).output().unwrap().status.code()
}

fn log(scratch: &Scratch) -> String {
    String::from_utf8(scratch.read("log")).unwrap()
}

#[test]
fn a_runtime_that_is_absent_or_refuses_is_skipped() {
    let scratch = experiment(&[
        COMMAND,
        "seeds = [1]\ncontainer.gpu = true\n",
        &script("native", "echo 1"),
        &(inside("docker", "echo $ANSWER") + "threads = 1\nenv.ANSWER = '1'\n"),
        &inside("apptainer", "echo 2"),
        &inside("podman", "echo 1"),
        &inside("bubblewrap", "echo 1"),
    ]);
    let runtimes = [("docker", RUNTIME), ("apptainer", RUNTIME), ("podman", "echo not permitted >&2; exit 125")];
    assert_eq!(run(&scratch, &runtimes), Some(1));
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "status"), ["ok", "ok", "failed", "skipped", "skipped"]);
    for (trial, reason) in trials[2..].iter().zip(["differs", "not permitted", "bubblewrap is not installed"]) {
        assert_has(&trial["reason"], reason);
    }
    assert_has(&trials[1]["path"], "inside docker on image");
    assert_eq!(trials[1]["cores_used"], "");
    for part in
        ["--pull=never", "--env OMP_NUM_THREADS --env", "--env ANSWER --user", "--gpus all image sh -c", "--nv image"]
    {
        assert_has(&log(&scratch), part);
    }
}

#[test]
fn a_container_is_removed_when_its_trial_or_repro_is_cut_short() {
    for (code, limit) in [("sleep 600", 2), ("sleep 0.2; kill -KILL $PPID; sleep 600", 600)] {
        let scratch =
            experiment(&[COMMAND, "seeds = [1]\n", &inside("docker", code), &format!("time_limit = {limit}")]);
        run(&scratch, &[("docker", RUNTIME)]);
        for _ in (0..1000).take_while(|_| !log(&scratch).contains("docker rm")) {
            thread::sleep(Duration::from_millis(10));
        }
        let log = log(&scratch);
        let name = log.rsplit_once("--name ").unwrap().1.split(' ').next().unwrap();
        assert_has(&log, &format!("docker rm --force {name}"));
    }
}

#[test]
#[ignore = "needs make and a C compiler"]
fn the_bundled_experiment_runs_natively() {
    let scratch = Scratch::new();
    scratch.repro(&["init"], 0);
    let once = ["--device", "native", "--set", "seeds=[1]", "--set", "repeat_seconds=0"];
    scratch.repro(&[&["run", "experiments/containers.toml", "--allow-commands"][..], &once].concat(), 0);
    assert_eq!(column(&scratch.rows("results/containers/trials.csv")[..6], "answer_check"), ["passed"; 6]);
}
