//! What it takes for a claim to be called reproduced: fair pairs, fresh trials and checked answers.

use std::fs;

use crate::programs::{COMMAND, RUN, TRIALS, claim, device, script};
use crate::support::Scratch;
use crate::{assert_has, column, experiment};

const REPORTED: &str = "timing.source = 'reported'\n";
const CLAIMS: &str = "results/test/claims.csv";

/// A program that reports so many microseconds, and answers 42.
fn taking(name: &str, microseconds: &str) -> String {
    script(name, &format!("echo repro: seconds={microseconds}e-6; echo 42"))
}

/// Runs the experiment, and returns the first row of `claims.csv` as its verdict and its figure.
#[track_caller]
fn judged(scratch: &Scratch, options: &[&str], status: i32) -> String {
    scratch.repro(&[&RUN[..], options].concat(), status);
    let row = scratch.rows(CLAIMS).remove(0);
    format!("{} {}", row["verdict"], row["measured"]).trim().to_owned()
}

fn sentence(scratch: &Scratch) -> String {
    scratch.rows(CLAIMS).remove(0)["sentence"].clone()
}

#[test]
fn the_first_device_does_not_pay_for_a_cold_input() {
    let code = "[ -e warm{seed} ] && t=1 || t=4; touch warm{seed}; echo repro: seconds=${t:-}e-6; echo 42";
    let scratch = experiment(&[COMMAND, REPORTED, &script("a", code), &script("b", code), &claim("b", "a")]);
    assert_eq!(judged(&scratch, &[], 0), "not_reproduced 1");
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "seconds"), ["0.000001"; 12]);
    assert_eq!(column(&trials, "turn_order").concat(), "122112211221");
}

#[test]
fn only_trials_that_took_turns_are_paired() {
    let scratch =
        experiment(&[COMMAND, REPORTED, &taking("a", "$(cat load)"), &taking("b", "$(cat load)"), &claim("b", "a")]);
    fs::write(scratch.path("load"), "4").unwrap();
    assert_eq!(judged(&scratch, &["--device", "a"], 0), "not_run");
    fs::write(scratch.path("load"), "1").unwrap();
    assert_eq!(judged(&scratch, &["--device", "b"], 0), "inconclusive");
    assert_has(&sentence(&scratch), "--device b --device a");
    assert_eq!(judged(&scratch, &["--resume"], 0), "not_reproduced 1");
    assert_eq!(scratch.rows("results/test/set-aside/1/trials.csv").len(), 12);
}

#[test]
fn a_program_is_measured_again_unless_the_run_is_resumed() {
    let scratch = experiment(&[COMMAND, REPORTED, &taking("a", "4"), &taking("b", "$(cat unnamed)"), &claim("b", "a")]);
    fs::write(scratch.path("unnamed"), "1").unwrap();
    assert_eq!(judged(&scratch, &[], 0), "reproduced 4");
    fs::write(scratch.path("unnamed"), "4").unwrap();
    assert_eq!(judged(&scratch, &["--resume"], 0), "reproduced 4");
    assert_eq!(judged(&scratch, &[], 0), "not_reproduced 1");
    assert_eq!(column(&scratch.rows("results/test/set-aside/1/trials.csv"), "seconds")[11], "0.000001");
}

#[test]
fn a_wrong_answer_stands_until_the_program_changes() {
    let racy = "echo $(($(cat $1 2>/dev/null || echo 0) + 1)) > next; mv next $1\n\
                echo repro: seconds=1e-6; [ $(cat $1) = 4 ] && echo 41 || echo 42";
    let scratch =
        experiment(&[COMMAND, REPORTED, &taking("a", "4"), &device("b", &["sh", "b.sh", "count"]), &claim("b", "a")]);
    fs::write(scratch.path("b.sh"), racy).unwrap();
    let evasions: [&[&str]; 5] = [
        &[],
        &[],
        &["--resume"],
        &["--set", "seeds=[7,8,9,10,11,12]"],
        &["--set", "timing.warm_up=false", "--set", "device.b.time_limit=9"],
    ];
    for options in evasions {
        assert_eq!(judged(&scratch, options, 1), "wrong_answer", "{options:?}");
    }
    assert_has(&sentence(&scratch), r#"b in seed 3: its output differs from that of a: line 1 is "41\n""#);
    fs::write(scratch.path("b.sh"), "echo repro: seconds=1e-6; echo 42").unwrap();
    assert_eq!(judged(&scratch, &[], 0), "reproduced 4");

    fs::write(scratch.path("b.sh"), racy).unwrap();
    fs::remove_file(scratch.path("count")).unwrap();
    assert_eq!(judged(&scratch, &[], 1), "wrong_answer");
    assert_eq!(judged(&scratch, &["--fresh"], 0), "reproduced 4");
}

#[test]
fn a_failed_row_is_set_aside_before_it_is_tried_again() {
    let scratch = experiment(&[COMMAND, &script("a", "test -e mended")]);
    scratch.repro(&RUN, 1);
    fs::write(scratch.path("mended"), "").unwrap();
    scratch.repro(&[&RUN[..], &["--resume"]].concat(), 0);
    assert_eq!(column(&scratch.rows("results/test/set-aside/1/trials.csv"), "status"), ["failed"; 6]);
}

#[test]
fn empty_answers_are_not_agreement() {
    let silent = |name, time| script(name, &format!("echo repro: seconds={time}e-6; echo"));
    let scratch = experiment(&[COMMAND, REPORTED, &silent("a", 4), &silent("b", 1), &claim("b", "a")]);
    assert_eq!(judged(&scratch, &[], 0), "inconclusive 4");
    assert_has(&sentence(&scratch), "answers were empty");
    assert_eq!(judged(&scratch, &["--set", "output.compare=none"], 0), "reproduced 4");
    assert_has(&scratch.rows(CLAIMS)[0]["checked_against"], "nothing");
}

#[test]
fn the_report_says_what_was_checked_and_how_steady_the_cpu_was() {
    let scratch = experiment(&[
        COMMAND,
        REPORTED,
        "output.tolerance = 1e-3\n",
        &taking("a", "4"),
        &taking("b", "1"),
        &claim("b", "a"),
    ]);
    scratch.repro(&RUN, 0);
    let page = String::from_utf8(scratch.read("results/report.html")).unwrap();
    ["against that of a: numbers must agree within 0e0 + 1e-3", "CPU varied by"]
        .iter()
        .for_each(|part| assert_has(&page, part));
}

#[test]
fn a_time_longer_than_the_run_fails_and_a_score_that_is_no_number_is_wrong() {
    let scratch = experiment(&[COMMAND, REPORTED, &taking("a", "3600000000"), &taking("b", "1"), &claim("b", "a")]);
    assert_eq!(judged(&scratch, &[], 1), "not_run");
    ["milliseconds", "summed over threads"]
        .iter()
        .for_each(|cause| assert_has(&scratch.rows(TRIALS)[0]["reason"], cause));

    let scoring = |name, score| script(name, &format!("echo repro: q={score}; echo 42"));
    let scratch =
        experiment(&[COMMAND, "output.scores = ['q']\n", &scoring("a", "1"), &scoring("b", "nan"), &claim("b", "a")]);
    assert_eq!(judged(&scratch, &[], 1), "wrong_answer");
}

#[test]
fn up_to_gives_no_verdict_against_it_while_a_case_is_missing() {
    let baseline = script("a", "[ -e fail{n} ] && exit 1; echo repro: seconds={n}e-6; echo 42");
    let up_to = claim("b", "a").replace("range = [3, 5]", "up_to = 80");
    let scratch =
        experiment(&[COMMAND, REPORTED, "sweep.parameters.n = [2, 80]\n", &baseline, &taking("b", "1"), &up_to]);
    assert_eq!(judged(&scratch, &["--case", "n=2"], 0), "inconclusive 2");
    assert_eq!(judged(&scratch, &[], 0), "reproduced 80");
    fs::write(scratch.path("fail80"), "").unwrap();
    assert_eq!(judged(&scratch, &[], 1), "inconclusive 2");
    fs::rename(scratch.path("fail80"), scratch.path("fail2")).unwrap();
    assert_eq!(judged(&scratch, &[], 1), "reproduced 80");
}

#[test]
fn a_claim_that_nothing_could_refute_or_bear_out_is_refused() {
    for (figure, remedy) in [
        ("at_most = 80\nover = 'best'", "up_to = 80"),
        ("range = [1.01, 1.02]", "lower `margin`"),
        ("up_to = 80\nover = 'each'", "remove `over`"),
        ("up_to = 80\nat_least = 2", "keep one"),
        ("at_least = 2\nmargin = -1", "from 0 to 1"),
    ] {
        let scratch = experiment(&[
            COMMAND,
            &taking("a", "1"),
            &taking("b", "1"),
            &claim("b", "a").replace("range = [3, 5]", figure),
        ]);
        assert_has(&scratch.repro(&["check", "test.toml"], 2), remedy);
    }
}
