use std::fs;
use std::path::Path;

use indexmap::IndexMap;
use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::testing::{mutated, mutations, seeded};

const KEEP: Keep =
    Keep { fresh: false, commands: false, is_chosen: &|_| true, needs: &|_| None, answer_hash: &|_, _| None };
const WEIGHTS: &str = r#"........{"__metadata__":{"scaling":""}}"#;

fn run(cases: &[&str]) -> Run {
    let case =
        |name: &&str| Case { name: (*name).into(), swept: [("a.b".into(), (*name).into())].into(), ..Case::default() };
    let experiment = Experiment {
        seeds: vec![1, 2],
        cases: cases.iter().map(case).collect(),
        devices: vec![Device { name: "cpu".into(), ..Device::default() }],
        scores: vec![Quantity::higher("score", "Score")],
        ..Experiment::default()
    };
    let machines = vec![Machine { id: "here".into(), ..Machine::default() }];
    Run { format_version: FORMAT_VERSION, experiment, machines, ..Run::default() }
}

fn trial(case: &str, seed: u64) -> Trial {
    let samples = vec![Sample { seconds: 0.1 + 0.2, compute_seconds: 1e-9 }; 2];
    let scores = IndexMap::from([("score".to_owned(), -1.5)]);
    Trial {
        case: case.into(),
        device: "cpu".into(),
        seed,
        machine: "here".into(),
        sitting: "s".repeat(SITTING_LENGTH),
        turn: Some(Turn { order: 2, attempt: 3, probes: [0.004, 0.005] }),
        answer: Some(Answer::Passed),
        checked: "all of it, exactly".into(),
        timed: Some(Timed {
            seconds: 0.3,
            compute_seconds: 1e-9,
            setup_seconds: 0.0,
            steps: 3,
            work_fraction: 1.0,
            transfer_fraction: 0.5,
            samples,
        }),
        epochs: vec![Epoch { epoch: 1, steps: 3, seconds: 0.3, scores: scores.clone() }],
        scores,
        ..Trial::default()
    }
}

/// Stores the trials, and stops as a killed run would, without a closing save.
fn store(path: &Path, run: Run, trials: &[Trial]) {
    let (mut folder, _) = Folder::resume(path, run, &KEEP).unwrap();
    for trial in trials {
        folder.attach(Attachment::Weights, trial, WEIGHTS.as_bytes()).unwrap();
        folder.add(vec![trial.clone()], Vec::new()).unwrap();
    }
}

#[test]
fn a_row_cut_at_any_byte_is_run_again_and_the_rest_is_kept() {
    let folder = TempDir::new().unwrap();
    let (trials, table) = ([trial("网", 1), trial("网", 2)], folder.path().join("trials.csv"));
    store(folder.path(), run(&["网"]), &trials);
    let whole = fs::read(&table).unwrap();
    let last_row = whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
    for cut in last_row..whole.len() - 1 {
        fs::write(&table, &whole[..cut]).unwrap();
        assert_eq!(load(folder.path()).unwrap().trials, trials[..1]);
    }
    store(folder.path(), run(&["网"]), &trials[1..]);
    assert_eq!(load(folder.path()).unwrap().trials, trials);
}

#[test]
fn each_kind_of_change_sets_aside_the_trials_that_it_touches() {
    type Change = fn(&mut Run);
    let changes: [(Change, &str, usize); 6] = [
        (|run| run.experiment.cases[0].settings = 1.into(), "the experiment changed", 1),
        (|run| run.experiment.cases[0].data_hash = "other".into(), "the data changed", 1),
        (|run| run.experiment.seeds = vec![2], "the experiment changed", 1),
        (|run| run.experiment.devices[0].threads = Some(3), "a device", 0),
        (|run| run.code_hash = "other".into(), "another build", 0),
        (|run| run.machines[0].id = "there".into(), "another machine", 0),
    ];
    for (change, reason, kept) in changes {
        let folder = TempDir::new().unwrap();
        let (mut changed, trials) = (run(&["a", "b"]), [trial("a", 1), trial("b", 2)]);
        store(folder.path(), changed.clone(), &trials);
        change(&mut changed);
        let (resumed, note) = Folder::resume(folder.path(), changed, &KEEP).unwrap();
        assert!(note.as_ref().is_some_and(|note| note.contains(reason)), "{reason}: {note:?}");
        assert_eq!(resumed.trials(), &trials[2 - kept..]);
        assert_eq!(load(&folder.path().join("set-aside/1")).unwrap().trials, trials);
        assert!(folder.path().join("set-aside/1/weights/a.cpu.1.safetensors").exists());
        assert_eq!(resumed.attachment(Attachment::Weights, &trials[0]), None);
    }
}

#[test]
fn a_new_title_seed_case_or_workload_keeps_every_trial() {
    let folder = TempDir::new().unwrap();
    store(folder.path(), run(&["a"]), &[trial("a", 1)]);
    let mut wider = Run { build: "with one more workload".into(), ..run(&["b", "a"]) };
    (wider.experiment.title, wider.experiment.seeds) = ("new".into(), vec![3, 1]);
    let (resumed, note) = Folder::resume(folder.path(), wider, &KEEP).unwrap();
    assert_eq!((resumed.trials(), note), (&[trial("a", 1)][..], None));
}

#[test]
fn damaged_records_are_named_and_then_set_aside() {
    let folder = TempDir::new().unwrap();
    let table = folder.path().join("trials.csv");
    store(folder.path(), run(&["a"]), &[trial("a", 1)]);
    let damaged = fs::read_to_string(&table).unwrap().replace("0.3", "NaN");
    fs::write(&table, &damaged).unwrap();
    assert!(load(folder.path()).unwrap_err().to_string().contains("trials.csv: line 2: `seconds`"));
    assert!(Folder::resume(folder.path(), run(&["a"]), &KEEP).unwrap().0.trials().is_empty());
    assert_eq!(fs::read_to_string(folder.path().join("set-aside/1/trials.csv")).unwrap(), damaged);
}

#[test]
fn superseded_attempts_are_kept_and_follow_their_trial() {
    let root = TempDir::new().unwrap();
    let [path, merged] = ["part", "merged"].map(|name| root.path().join(name));
    let attempts =
        |seed| [1, 2].map(|attempt| Trial { turn: Some(Turn { attempt, ..Turn::default() }), ..trial("a", seed) });
    let (mut folder, _) = Folder::resume(&path, run(&["a"]), &KEEP).unwrap();
    [1, 2].into_iter().for_each(|seed| folder.add(vec![trial("a", seed)], attempts(seed).into()).unwrap());
    merge(std::slice::from_ref(&path), &merged).unwrap();
    let aside = folder.retire(|trial| trial.seed == 1).unwrap();
    assert_eq!(load(&path).unwrap().superseded, attempts(2));
    for whole in [aside, merged] {
        assert_eq!(load(&whole).unwrap().superseded, [attempts(1), attempts(2)].concat());
    }
}

#[test]
fn a_merge_keeps_a_wrong_answer() {
    let root = TempDir::new().unwrap();
    let [lucky, unlucky, merged] = ["1", "2", "merged"].map(|name| root.path().join(name));
    store(&lucky, run(&["a"]), &[trial("a", 1)]);
    store(
        &unlucky,
        run(&["a"]),
        &[Trial { status: Status::Failed, answer: Some(Answer::Wrong), timed: None, ..trial("a", 1) }],
    );
    merge(&[lucky, unlucky], &merged).unwrap();
    assert!(load(&merged).unwrap().trials[0].is_wrong());
}

#[test]
fn a_folder_has_one_writer() {
    let folder = TempDir::new().unwrap();
    let open = || Folder::resume(folder.path(), run(&["a"]), &KEEP);
    let first = open().unwrap();
    assert!(open().is_err_and(|error| error.to_string().contains("another repro")));
    drop(first);
    assert!(open().is_ok());
}

#[test]
fn parts_merge_and_strangers_do_not() {
    let root = TempDir::new().unwrap();
    let [first, second, stranger, merged] = ["1", "2", "3", "merged"].map(|name| root.path().join(name));
    let skipped = Trial { status: Status::Skipped, timed: None, ..trial("a", 2) };
    store(&first, run(&["a", "b"]), &[trial("b", 1), skipped]);
    store(&second, run(&["a", "b"]), &[trial("a", 2), trial("b", 1)]);
    assert_eq!(merge(&[first.clone(), second], &merged), Ok(Vec::new()));
    assert_eq!(load(&merged).unwrap().trials, [trial("a", 2), trial("b", 1)]);
    assert!(merged.join("weights/a.cpu.2.safetensors").exists());

    let mut changed = run(&["a"]);
    changed.experiment.cases[0].settings = 1.into();
    store(&stranger, changed, &[trial("a", 1)]);
    assert!(merge(&[first, stranger], &merged).unwrap_err().to_string().contains("the case `a` differs"));
    assert_eq!(load(&merged).unwrap().trials.len(), 2);
}

#[test]
fn a_merge_unites_a_claims_cases_and_keeps_the_destinations_weights() {
    let root = TempDir::new().unwrap();
    let parts = ["there", "here"].map(|machine| {
        let (folder, mut part) = (root.path().join(machine), run(&["a", machine]));
        part.machines[0].id = machine.into();
        part.experiment.claims = vec![Claim { cases: vec![machine.into()], ..Claim::default() }];
        store(&folder, part, &["a", machine].map(|case| Trial { machine: machine.into(), ..trial(case, 1) }));
        fs::write(folder.join("weights/a.cpu.1.safetensors"), WEIGHTS.to_owned() + machine).unwrap();
        folder
    });
    assert!(merge(&parts, &parts[1]).unwrap()[0].contains("is not copied"));
    assert!(fs::read(parts[1].join("weights/a.cpu.1.safetensors")).unwrap().ends_with(b"}here"));
    let claims = load(&parts[1]).unwrap().run.experiment.claims;
    assert_eq!(Vec::from_iter(claims.iter().map(|claim| &claim.cases)), [&["there", "here"]]);
}

#[test]
fn a_warning_is_shown_once_whatever_share_each_part_measured() {
    let root = TempDir::new().unwrap();
    let [first, second, merged] = ["1", "2", "merged"].map(|name| root.path().join(name));
    let warned = |warnings: [&str; 2]| Run { warnings: warnings.map(String::from).into(), ..run(&["a"]) };
    store(&first, warned(["others took 31% of the CPU", "GPU 0 was 90% busy"]), &[trial("a", 1)]);
    store(&second, warned(["others took 48% of the CPU", "GPU 1 was 90% busy"]), &[trial("a", 2)]);
    merge(&[first, second], &merged).unwrap();
    let shown = load(&merged).unwrap().run.warnings;
    assert_eq!(shown, ["others took 31% of the CPU", "GPU 0 was 90% busy", "GPU 1 was 90% busy"]);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_names_and_numbers_read_back(name in "(\\.\\./|[=+@'\",<网 -]){1,5}", reading in proptest::num::f64::NORMAL) {
        let folder = TempDir::new().unwrap();
        // The second trial brings a column that the first did not have.
        let measures = [("reading".to_owned(), reading)].into();
        let trials = [trial(&name, 1), Trial { reason: name.clone(), path: name.clone(), measures, ..trial(&name, 2) }];
        store(folder.path(), run(&[&name]), &trials);
        prop_assert_eq!(load(folder.path()).unwrap().trials, trials);
        prop_assert_eq!(fs::read_dir(folder.path().join("weights")).unwrap().count(), 2);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_damaged_record_is_read_or_refused_by_name(changes in mutations(), file in 0..4usize) {
        let folder = TempDir::new().unwrap();
        store(folder.path(), run(&["a"]), &[trial("a", 1), trial("a", 2)]);
        let path = folder.path().join(["run.json", "trials.csv", "samples.csv", "epochs.csv"][file]);
        fs::write(&path, mutated(fs::read(&path).unwrap(), &changes)).unwrap();
        match load(folder.path()) {
            Ok(results) => prop_assert!(results.trials.iter().flat_map(|trial| &trial.timed).all(|timed| timed.seconds >= 0.0)),
            Err(fault) => prop_assert!(fault.to_string().starts_with(folder.path().to_str().unwrap())),
        }
    }
}
