//! Nothing grows without bound, and nothing is left running.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::programs::{COMMAND, RUN, TRIALS, script};
use crate::support::Scratch;
use crate::{CPU, TINY, assert_has, experiment};

/// Starts a child in the program's own group, a daemon, and one with no environment.
const PARENT: &str = "sleep 600 & echo $! >> ids; setsid sleep 600 & echo $! >> ids; env -i sleep 600 & echo $! >> ids";

fn survivors(scratch: &Scratch) -> Vec<String> {
    let ids = String::from_utf8(scratch.read("ids")).unwrap();
    assert!(ids.lines().count() >= 3);
    let is_running =
        |id: &&str| fs::read(Path::new("/proc").join(id).join("cmdline")).is_ok_and(|line| !line.is_empty());
    ids.lines().filter(is_running).map(String::from).collect()
}

#[test]
fn a_programs_children_end_with_its_trial() {
    let code = format!("for id in $(cat ids); do kill -0 $id && exit 1; done; {PARENT}; sleep 0.05");
    let scratch = experiment(&[COMMAND, "seeds = [1, 2]\n", &script("a", &code)]);
    scratch.repro(&RUN, 0);
    assert_eq!(survivors(&scratch), [""; 0]);
}

#[test]
fn a_programs_children_end_with_repro() {
    for signal in ["INT", "TERM", "KILL"] {
        let code = format!("echo $$ >> ids; {PARENT}; sleep 0.05; kill -{signal} $PPID; wait");
        let scratch = experiment(&[COMMAND, &script("a", &code)]);
        assert_eq!(scratch.command(&RUN).stderr(Stdio::null()).status().unwrap().code(), None);
        // After SIGKILL it falls to another process.
        for _ in (0..1000).take_while(|_| signal == "KILL" && !survivors(&scratch).is_empty()) {
            thread::sleep(Duration::from_millis(10));
        }
        assert_eq!(survivors(&scratch), [""; 0], "{signal}");
        assert!(scratch.rows(TRIALS).is_empty());
    }
}

#[test]
fn a_flood_on_standard_error_fails_the_trial() {
    for preamble in [format!("{COMMAND}seeds = [1]\n"), TINY.replace("[1, 2]", "[1]")] {
        let scratch = experiment(&[&preamble, &script("a", "cat /dev/zero >&2")]);
        assert_has(&scratch.repro(&RUN, 1), "limit of 128 MiB on standard error");
    }
}

#[test]
fn a_plan_past_a_limit_is_refused() {
    let numbers = |count: usize| format!("{:?}", Vec::from_iter(0..count));
    let long = "x".repeat(1 << 20);
    for (settings, limit) in [
        (format!("seeds = {}", numbers(1001)), "1000 seeds"),
        (format!("sweep.'parameters{}' = [1, 2]", ".a".repeat(100_000)), "32 levels"),
        (format!("parameters{} = 1", ".a".repeat(40)), "32 levels"),
        (format!("parameters.q = '{long}'\nsweep.parameters.p = {}", numbers(10_000)), "128 MiB"),
        (format!("sweep.parameters.q = ['{}']\nsweep.parameters.p = {}", &long[..9000], numbers(3000)), "128 MiB"),
        (format!("parameters.q = {}", numbers(300_000)), "250000 values"),
    ] {
        let scratch = experiment(&[COMMAND, &settings, "\n", &script("a", "true")]);
        assert_has(&scratch.repro(&["check", "test.toml"], 2), limit);
    }
    let scratch = experiment(&[COMMAND, &script("a", "true")]);
    assert_has(
        &scratch.repro(&["check", "test.toml", "--set", &format!("parameters{}=1", ".a".repeat(30_000))], 2),
        "32 levels",
    );
}

#[test]
fn a_network_too_large_for_the_address_space_is_a_failed_row() {
    let scratch = experiment(&[&TINY.replace("units = 8", "units = 100000"), CPU]);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -v 4000000; exec "$0" run test.toml"#]).arg(scratch.command(&[]).get_program());
    assert_eq!(limited.current_dir(scratch.path("")).output().unwrap().status.code(), Some(1));
    assert_has(&scratch.rows(TRIALS)[0]["reason"], "GB of memory");
}
