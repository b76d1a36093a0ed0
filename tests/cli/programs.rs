//! Devices that are other programs: the `command` workload, and peers.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use crate::support::fixture;
use crate::{CPU, TINY, assert_has, column, experiment};

pub const COMMAND: &str = "workload = 'command'\nrepeat_seconds = 0\nreruns = 0\n";
pub const RUN: [&str; 3] = ["run", "test.toml", "--allow-commands"];
const RESUME: [&str; 4] = ["run", "test.toml", "--allow-commands", "--resume"];
pub const TRIALS: &str = "results/test/trials.csv";

pub fn device(name: &str, command: &[&str]) -> String {
    format!("[[device]]\nname = {name:?}\nkind = 'external'\ncommand = {command:?}\n")
}

pub fn script(name: &str, code: &str) -> String {
    device(name, &["sh", "-c", code])
}

pub fn claim(device: &str, baseline: &str) -> String {
    format!(
        "[[claim]]\nsource = 's'\nmetric = 'speedup'\ndevice = {device:?}\nbaseline = {baseline:?}\nrange = [3, 5]\n"
    )
}

#[test]
fn a_command_needs_permission_and_meets_no_shell() {
    let name = "$(touch injected); touch injected";
    let scratch =
        experiment(&[COMMAND, &format!("parameters.name = {name:?}\n"), &device("a", &["touch", "{name}-{seed}"])]);
    assert_has(&scratch.repro(&["check", "test.toml"], 0), "runs touch");
    assert_has(&scratch.repro(&RUN[..2], 0), "--allow-commands");
    assert!(!scratch.path(format!("{name}-1")).exists());
    scratch.repro(&RUN, 0);
    assert!(scratch.path(format!("{name}-6")).exists() && !scratch.path("injected").exists());
    assert_has(
        &scratch.repro(&["check", "test.toml", "--set", "device.a.command.1='{nmae}'"], 2),
        "did you mean `name`?",
    );
}

#[test]
fn reported_times_give_verdicts_and_a_wrong_answer_gives_none() {
    let scratch = experiment(&[
        COMMAND,
        "timing.source = 'reported'\noutput = { tolerance = 1e-3, scores = ['quality'] }\n",
        &script("slow", "echo {seed}00; echo repro: seconds=8e-6 quality=1"),
        &script("fast", "echo {seed}00.01; echo repro: seconds=$(cat time)e-6 compute_seconds=1e-6 quality={seed}"),
        &script("wrong", "echo {seed}09; echo repro: seconds=2e-6 quality=1"),
        &claim("fast", "slow"),
        &claim("wrong", "slow"),
    ]);
    fs::write(scratch.path("time"), "2").unwrap();
    scratch.repro(&RUN, 1);
    let (claims, trials) = (scratch.rows("results/test/claims.csv"), scratch.rows(TRIALS));
    assert_eq!(column(&claims, "verdict"), ["reproduced", "wrong_answer"]);
    assert!((claims[0]["measured"].parse::<f64>().unwrap() - 4.0).abs() < 1e-9);
    assert_eq!((&*trials[11]["quality"], &*trials[11]["compute_seconds"]), ("6", "0.000001"));
    assert_has(&trials[12]["reason"], r#"differs from that of slow: word 1 is "109" against "100""#);

    // The first device still gives the expected output when it is not chosen.
    scratch.repro(&[&RUN[..], &["--device", "wrong", "--out", "alone"]].concat(), 1);
    fs::write(scratch.path("time"), "3").unwrap();
    scratch.repro(&[&RUN[..], &["--device", "fast", "--out", "later"]].concat(), 0);
    assert_has(&scratch.repro(&["compare", "results", "later"], 1), "slower");
    assert_has(&scratch.repro(&["compare", "later", "results"], 0), "faster");
}

#[test]
fn a_program_that_is_missing_fails_or_hangs_gets_its_reason() {
    let programs = [
        device("missing", &["./no-such-program"]),
        script("fails", "echo out of luck >&2; exit 3"),
        script("hangs", "sleep 600") + "time_limit = 0.2\n",
    ];
    let preambles = [format!("{COMMAND}seeds = [1]\n"), TINY.replace("[1, 2]", "[1]")];
    for preamble in preambles {
        let scratch = experiment(&[&preamble, &programs.concat()]);
        scratch.repro(&RUN, 1);
        let trials = scratch.rows(TRIALS);
        assert_eq!(column(&trials, "status"), ["skipped", "failed", "failed"]);
        for (trial, reason) in trials.iter().zip(["was not found", "out of luck", "time limit of 0.2 s"]) {
            assert_has(&trial["reason"], reason);
        }
    }
}

#[test]
fn a_killed_run_goes_on_and_a_second_writer_is_refused() {
    let code = "echo {seed} >> calls; while [ {seed} = 3 ] && [ -e hold ]; do touch waiting; sleep 0.02; done";
    let scratch = experiment(&[COMMAND, "timing.warm_up = false\n", &script("a", code)]);
    fs::write(scratch.path("hold"), "").unwrap();
    let mut first = scratch.command(&RUN).stderr(Stdio::null()).spawn().unwrap();
    while !scratch.path("waiting").exists() && first.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(10));
    }
    let second = scratch.command(&RUN).output().unwrap();
    first.kill().and_then(|()| first.wait()).unwrap();
    fs::remove_file(scratch.path("hold")).unwrap();
    assert_has(&String::from_utf8_lossy(&second.stderr), "another repro is writing here");

    fs::File::options().append(true).open(scratch.path(TRIALS)).unwrap().write_all(b"default,a,3,ok,,0.0").unwrap();
    assert_has(&scratch.repro(&RESUME, 0), "2 of 6 trials are already stored");
    assert_eq!(scratch.read("calls"), b"1\n2\n3\n3\n4\n5\n6\n");
    assert_eq!(column(&scratch.rows(TRIALS), "seed"), ["1", "2", "3", "4", "5", "6"]);
}

#[test]
fn a_peer_that_breaks_the_protocol_fails_and_an_absent_one_is_skipped() {
    let scratch = experiment(&[
        &TINY.replace("[1, 2]", "[1]"),
        &device("absent", &["echo", r#"{"unavailable": "install it"}"#]),
        &device("garbled", &["echo", "{nonsense"]),
        &script(
            "idle",
            r#"while read line; do echo '{"path": "", "seconds": 0, "compute_seconds": 0, "loss": 1}'; done"#,
        ),
        &device("no-script", &["sh", "absent.sh"]),
        &script("crashed", "echo libfoo.so: No such file or directory >&2; exit 139"),
    ]);
    scratch.repro(&RUN, 1);
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "status"), ["skipped", "failed", "failed", "skipped", "failed"]);
    for (trial, reason) in trials.iter().zip(["install it", "breaks the protocol", "wrote 0 bytes of `parameters`"]) {
        assert_has(&trial["reason"], reason);
    }
}

#[test]
#[ignore = "needs python3"]
fn a_peer_gets_the_same_work_and_the_same_check() {
    let peer = |fault| device(fault, &["python3", &fixture("cli/peer.py"), fault]);
    let scratch = experiment(&[TINY, CPU, &peer("sound"), &peer("no-bias"), &claim("no-bias", "cpu")]);
    for workload in ["workload=train", "workload=infer"] {
        let linear = "network.layers=[{ type = 'dense', units = 10 }]";
        scratch.repro(&[&RUN[..], &["--set", linear, "--set", workload]].concat(), 1);
        let trials = scratch.rows(TRIALS);
        assert_eq!(column(&trials, "status"), ["ok", "ok", "ok", "ok", "failed", "failed"]);
        assert_eq!(column(&trials[..2], "test_accuracy"), column(&trials[2..4], "test_accuracy"));
        assert_has(&trials[4]["reason"], "float64 check");
        assert_eq!(scratch.rows("results/test/claims.csv")[0]["verdict"], "wrong_answer");
    }
}

#[test]
#[ignore = "needs python3"]
fn a_peer_of_protocol_1_is_skipped_where_it_would_go_wrong() {
    let scratch = experiment(&[TINY, CPU, &device("sound", &["python3", &fixture("cli/peer.py"), "sound"])]);
    let keys = ["--set", "network.layers=[{ type = 'dense', units = 10 }]", "--set", "training.optimiser=adam"];
    scratch.repro(&[&RUN[..], &keys].concat(), 0);
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "status"), ["ok", "ok", "skipped", "skipped"]);
    assert_has(&trials[2]["reason"], "needs protocol 2 of docs/peers.md, for Adam");
}

#[test]
fn a_script_that_a_parameter_names_is_timed_again_when_it_changes() {
    let scratch = experiment(&[COMMAND, "parameters.script = 'a.sh'\n", &device("a", &["sh", "{script}"])]);
    fs::write(scratch.path("a.sh"), "true").unwrap();
    scratch.repro(&RUN, 0);
    assert_has(&scratch.repro(&RESUME, 0), "6 of 6 trials are already stored");
    fs::write(scratch.path("a.sh"), "exit 3").unwrap();
    assert_has(&scratch.repro(&RESUME, 1), "6 earlier trials are set aside");
}

#[test]
fn a_change_to_the_first_program_reruns_all_and_can_be_compared() {
    let other = script("other", "echo repro: seconds=1e-6");
    let scratch = experiment(&[COMMAND, "timing.source = 'reported'\n", &device("first", &["sh", "first.sh"]), &other]);
    fs::write(scratch.path("first.sh"), "echo repro: seconds=1e-6").unwrap();
    scratch.repro(&RUN, 0);
    fs::write(scratch.path("first.sh"), "echo repro: seconds=2e-6").unwrap();
    assert_has(&scratch.repro(&RESUME, 0), "12 earlier trials are set aside");
    assert_has(&scratch.repro(&["compare", "results/test/set-aside/1", "results/test"], 1), "slower");
}

#[test]
fn an_interrupted_peer_leaves_no_temporary_folder() {
    use std::os::unix::process::ExitStatusExt;

    for (name, number) in [("INT", 2), ("TERM", 15)] {
        // The peer sends the signal itself, once its files are there, and then waits for its input to close.
        let peer = script("peer", &format!("read setup; ls $TMPDIR > seen; kill -{name} $PPID; read more"));
        let scratch = experiment(&[TINY, &peer]);
        fs::create_dir(scratch.path("temporary")).unwrap();
        let status = scratch.command(&RUN).env("TMPDIR", scratch.path("temporary")).output().unwrap().status;
        assert_eq!(status.signal(), Some(number));
        assert!(scratch.read("seen").starts_with(b"repro-peer-"));
        assert_eq!(fs::read_dir(scratch.path("temporary")).unwrap().count(), 0);
    }
}
