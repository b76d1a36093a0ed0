//! Each command's files and exit status.

use std::fs;

use crate::support::Scratch;
use crate::{CPU, TINY, assert_has, column, experiment};

const TRIALS: &str = "results/test/trials.csv";

#[test]
fn init_writes_experiments_that_pass_check_and_keeps_edits() {
    let scratch = Scratch::new();
    scratch.repro(&["init"], 0);
    let files = ["experiments/bp.toml", "experiments/lenet.toml", "experiments/recognition.toml"];
    let plan = scratch.repro(&[&["check"], &files[..]].concat(), 0);
    ["mlp-b64", "238510 parameters", "lenet5-b1024", "61706 parameters", "lenet5-infer"]
        .iter()
        .for_each(|part| assert_has(&plan, part));

    fs::write(scratch.path(files[0]), "mine").unwrap();
    assert_has(&scratch.repro(&["init"], 0), "differs");
    assert_eq!(scratch.read(files[0]), b"mine");
}

#[test]
fn a_run_writes_its_files_and_skips_what_the_machine_lacks() {
    let others = "[[device]]\nname = 'start'\nkind = 'cpu'\nengine = 'textbook'\nprefix_items = 20\n\
                  [[device]]\nname = 'gpu'\nkind = 'cuda'\ngpu = 999\n[sweep]\n'training.momentum' = [0.5]";
    let scratch = experiment(&[TINY, CPU, others]);
    scratch.repro(&["run", "test.toml", "--device", "cpu", "--device", "start", "--strict"], 0);
    scratch.repro(&["run", "test.toml"], 0);
    assert_has(&scratch.repro(&["run", "test.toml", "--strict"], 1), "4 of 6 trials are already stored");

    let header = "case,device,seed,status,reason,seconds,compute_seconds,setup_seconds,steps,prefix,path,machine,\
                  training.momentum,test_accuracy,train_loss,";
    assert!(scratch.read(TRIALS).starts_with(header.as_bytes()));
    let trials = scratch.rows(TRIALS);
    assert_eq!(column(&trials, "status"), ["ok", "ok", "ok", "ok", "skipped", "skipped"]);
    assert_eq!(column(&trials, "steps")[..4], ["26", "26", "2", "2"]);
    assert_eq!(
        (&*trials[2]["prefix"], &*trials[2]["test_accuracy"], &*trials[2]["work_fraction"]),
        ("true", "", "0.08")
    );
    assert_eq!(column(&scratch.rows("results/test/epochs.csv"), "epoch"), ["1", "2", "1", "2"]);
    assert_eq!(scratch.rows("results/test/samples.csv").len(), 4);
    assert_eq!(column(&scratch.rows("results/test/summary.csv"), "device"), ["cpu", "start", "gpu"]);
    assert!(scratch.path("results/report.html").exists());
}

#[test]
fn a_bad_call_gives_status_2_and_runs_nothing() {
    let scratch = experiment(&[TINY, CPU]);
    fs::copy(scratch.path("test.toml"), scratch.path("reference.toml")).unwrap();
    fs::copy(scratch.path("test.toml"), scratch.path("report.html.toml")).unwrap();
    for (arguments, finding) in [
        (&["run", "report.html.toml"][..], "reserved"),
        (&["run", "test.toml", "absent.toml"], "absent.toml: cannot be read"),
        (&["run", "test.toml", "test.toml"], "would share the folder"),
        (&["run", "reference.toml"], "reserved"),
        (&["run", "test.toml", "--device", "cpuu"], "did you mean `cpu`?"),
        (&["run", "test.toml", "--case", "none"], "--case none"),
        (&["run", "test.toml", "--data", "nowhere"], "nowhere: cannot be read"),
        (&["run", "test.toml", "--set", "training.batch=0"], "--set training.batch=0"),
        (&["run", "test.toml", "--set", "network.layers[0].units=5"], "brackets: network.layers.0.units=5"),
        (&["run", "test.toml", "--out", "test.toml"], "cannot hold results"),
        (&["report"], "results: cannot be read"),
        (&["compare", ".", "."], "holds no results"),
        (&["verify", "--device", "tpu"], "--device tpu"),
        (&["verify", "--workload", "trian"], "did you mean `train`?"),
    ] {
        assert_has(&scratch.repro(arguments, 2), finding);
    }
    assert!(!scratch.path("results").exists());
}

#[test]
fn report_rebuilds_and_merges() {
    let scratch =
        experiment(&[TINY, CPU, "[[case]]\nname = 'a'\nsweep.training.batch = [8, 16]\n[[case]]\nname = 'b'"]);
    scratch.repro(&["run", "test.toml", "--case", "a", "--out", "first"], 0);
    scratch.repro(&["run", "test.toml", "--case", "b", "--out", "second"], 0);
    let summary = scratch.read("first/test/summary.csv");
    fs::remove_file(scratch.path("first/test/summary.csv")).unwrap();
    scratch.repro(&["report", "first"], 0);
    assert_eq!(scratch.read("first/test/summary.csv"), summary);

    for command in [["run", "test.toml"], ["report", "second"]] {
        assert_has(&scratch.repro(&[&command[..], &["--out", "first/test"]].concat(), 2), "one experiment's folder");
    }

    scratch.repro(&["report", "second", "first", "--out", "both"], 0);
    assert_eq!(column(&scratch.rows("both/test/summary.csv"), "case"), ["a,batch=8", "a,batch=16", "b"]);
    assert_has(&scratch.repro(&["compare", "first", "both"], 0), "unclear");
}

#[test]
fn verify_reports_each_chosen_check() {
    let scratch = Scratch::new();
    assert_has(&scratch.repro(&["verify", "--device", "cpu", "--probe", "width 1, online"], 0), " 0 failed, 0 skipped");
    scratch.repro(&["verify", "--device", "cuda", "--gpu", "999", "--probe", "width 1, online", "--strict"], 1);
    assert_has(&scratch.repro(&["devices"], 0), "usable cores");
}

#[test]
fn full_says_so_when_it_changes_nothing() {
    let check = |more: &str| experiment(&[TINY, CPU, more]).repro(&["check", "test.toml", "--full"], 0);
    assert_has(&check(""), "has no [full] table");
    assert!(!check("[full]\nseeds = [1]").contains("[full]"));
}

#[test]
fn the_report_says_when_it_leaves_plots_out() {
    let sweep = "[sweep]\n'training.batch' = [8, 16, 32, 64]\n'training.momentum' = [0, 0.1, 0.2, 0.3]\n\
                 'training.weight_decay' = [0, 0.01]";
    let scratch = experiment(&[TINY, CPU, sweep]);
    scratch.repro(&["run", "test.toml", "--set", "seeds=[1]"], 0);
    let page = String::from_utf8(scratch.read("results/report.html")).unwrap();
    ["Only the first 12 plots are drawn", "6 of the 32 cases"].iter().for_each(|part| assert_has(&page, part));
}

#[cfg(unix)]
#[test]
fn bash_completes_an_option() {
    let script = Scratch::new().repro(&["completions", "bash"], 0);
    let typing = "COMP_WORDS=(repro run --sha); COMP_CWORD=2; _repro repro --sha run; echo $COMPREPLY";
    let output = std::process::Command::new("bash").args(["-c", &format!("{script}\n{typing}")]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "--shard\n");
}

#[test]
fn verdicts_on_an_overridden_experiment_say_so() {
    let claim = "[[claim]]\nsource = 'paper'\nmetric = 'test_accuracy'\ndevice = 'cpu'\nat_least = 97\n";
    let scratch = experiment(&[TINY, CPU, claim]);
    let notice = "The command line set training.epochs.";
    let page = || fs::read_to_string(scratch.path("results/report.html")).unwrap();
    assert_has(&scratch.repro(&["run", "test.toml", "--set", "training.epochs=2"], 0), notice);
    scratch.repro(&["report", "results"], 0);
    assert_has(&page(), notice);

    // The stored trials still count, and the notice does not stay with them.
    assert!(!scratch.repro(&["run", "test.toml"], 0).contains(notice));
    assert!(!page().contains(notice));
}
