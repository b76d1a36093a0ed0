//! The runner against a mock workload, whose devices behave as their names say.

use std::cell::RefCell;
use std::rc::Rc;

use tempfile::TempDir;

use super::*;
use crate::error::Error;
use crate::store::{Case, Content, Figure, Sample};
use crate::workloads::{Description, Evidence, Job, Outcome, Placement, Session};

type Log = Rc<RefCell<Vec<String>>>;

struct MockJob(Log);

struct MockSession<'a> {
    log: &'a Log,
    device: &'a str,
}

impl Job for MockJob {
    fn describe(&self) -> Description {
        Description::default()
    }

    fn open<'a>(&'a self, placement: Placement<'a>) -> Result<Box<dyn Session + 'a>> {
        match placement.device.name.as_str() {
            "absent" => Err(Error::Unavailable("not here".into())),
            device => Ok(Box::new(MockSession { log: &self.0, device })),
        }
    }

    fn figures(&self, evidence: &[Evidence]) -> Vec<Figure> {
        let title = evidence.iter().map(|evidence| evidence.content.to_string()).collect();
        vec![Figure { title, caption: String::new(), content: Content::ImageGrid { images: Vec::new() } }]
    }
}

impl Session for MockSession<'_> {
    fn path(&self) -> String {
        "mock".into()
    }

    fn check(&mut self, _: u64) -> Result<()> {
        self.log.borrow_mut().push(format!("check {}", self.device));
        if self.device == "wrong" { Err(Error::Wrong("mismatch".into())) } else { Ok(()) }
    }

    fn warm_up(&mut self, _: u64) -> Result<()> {
        self.log.borrow_mut().push(format!("warm {}", self.device));
        Ok(())
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        self.log.borrow_mut().push(format!("{} {seed}", self.device));
        assert!((self.device, seed) != ("panics", 1), "planted");
        if self.device == "flaky" && self.log.borrow().iter().filter(|call| call.starts_with("flaky")).count() == 2 {
            return Err(Error::Wrong("a race".into()));
        }
        Ok(Sample { seconds: 2.0, compute_seconds: 1.0 })
    }

    fn conclude(&mut self) -> Result<Outcome> {
        let scores = [("score".to_owned(), if self.device == "nan" { f64::NAN } else { 1.0 })].into();
        let lost = store::Epoch { epoch: 1, steps: 1, seconds: 1.0, scores: [("curve".to_owned(), f64::NAN)].into() };
        let (epochs, evidence) =
            (Vec::from_iter((self.device == "nan-curve").then_some(lost)), Some(self.device.into()));
        Ok(Outcome { steps: 1, work_fraction: 1.0, scores, epochs, evidence, ..Outcome::default() })
    }
}

/// Runs two seeds on a machine of two cores, and returns the calls that the workload saw.
fn run_mock(out: &TempDir, devices: &[&str], options: &Options) -> (Summary, String) {
    run_probed(out, devices, options, vec![1, 2], &[])
}

/// The CPU probe gives the `readings` in turn, and then 1.
fn run_probed(
    out: &TempDir,
    devices: &[&str],
    options: &Options,
    seeds: Vec<u64>,
    readings: &[f64],
) -> (Summary, String) {
    let device = |&name: &&str| Device {
        name: name.into(),
        threads: (name == "wide").then_some(3),
        cases: Vec::from_iter((name == "elsewhere").then(|| "other".into())),
        command: if name == "program" { vec!["program".into()] } else { Vec::new() },
        ..Device::default()
    };
    let experiment = Experiment {
        seeds,
        cases: vec![Case { name: "only".into(), ..Case::default() }],
        devices: devices.iter().map(device).collect(),
        scores: vec![store::Quantity::higher("score", "Score")],
        ..Experiment::default()
    };
    let log = Log::default();
    let jobs: Vec<Box<dyn Job>> = vec![Box::new(MockJob(log.clone()))];
    let plan = Plan {
        name: "mock".into(),
        folder: "".into(),
        experiment,
        repeat_seconds: 0.0,
        reruns: 2,
        jobs,
        has_full_table: false,
    };
    let (machine, readings) = (Machine { cores: 2, ..Machine::default() }, RefCell::new(readings.iter()));
    let probe = || readings.borrow_mut().next().copied().unwrap_or(1.0);
    let summary = run(plan, out.path(), options, &Host { machine: &machine, probe: &probe, tell: &|_| {} }).unwrap();
    assert_eq!(store::load(&out.path().join("mock")).unwrap(), summary.results);
    (summary, log.take().join(", "))
}

#[test]
fn devices_are_checked_once_and_set_up_anew_for_each_turn() {
    let (_, calls) = run_mock(&TempDir::new().unwrap(), &["a", "b"], &Options::default());
    assert_eq!(calls, "check a, a 1, check b, b 1, warm b, b 2, warm a, a 2");
}

#[test]
fn a_device_is_left_out_of_a_case_that_it_does_not_list() {
    let (summary, calls) = run_mock(&TempDir::new().unwrap(), &["a", "elsewhere"], &Options::default());
    assert!(!calls.contains("elsewhere"), "{calls}");
    assert_eq!(summary.results.trials.len(), 2);
}

#[test]
fn an_unsteady_seed_is_run_again_within_bounds_and_the_steadiest_attempt_counts() {
    let attempts =
        |trials: &[Trial]| String::from_iter(trials.iter().map(|trial| trial.turn.unwrap().attempt.to_string()));
    let run = |readings: &[f64]| {
        run_probed(&TempDir::new().unwrap(), &["a", "b"], &Options::default(), (1..=6).collect(), readings).0.results
    };
    let results = run(&[1.0, 1.0, 2.0, 2.0]);
    assert_eq!((&*attempts(&results.trials), &*attempts(&results.superseded)), ("211111211111", "11"));

    // It never settles. The first seed has its two more attempts, and the second the case's last.
    let results = run(&[3.0, 2.0, 4.0, 3.0, 2.0, 2.0, 2.0, 2.0, 2.0].map(|slow| [1.0, 1.0, 1.0, slow]).concat());
    assert_eq!((&*attempts(&results.trials), &*attempts(&results.superseded)), ("221111221111", "131131"));
}

#[test]
fn a_wrong_answer_in_any_attempt_is_the_one_that_counts() {
    let (out, readings) = (TempDir::new().unwrap(), [1.0, 1.0, 1.0, 2.0]);
    let results = run_probed(&out, &["a", "flaky"], &Options::default(), vec![1], &readings).0.results;
    assert_eq!(Vec::from_iter(results.trials.iter().map(Trial::is_wrong)), [false, true]);
    assert_eq!(results.superseded.len(), 2);
}

#[test]
fn one_device_failing_costs_only_its_own_rows() {
    use Status::{Failed, Ok, Skipped};
    let expected = [
        ("absent", [Skipped, Skipped], "not here"),
        ("wide", [Skipped, Skipped], "3 threads"),
        ("program", [Skipped, Skipped], "--allow-commands"),
        ("wrong", [Failed, Failed], "mismatch"),
        ("panics", [Failed, Ok], "panicked: planted"),
        ("nan", [Failed, Failed], "`score` is NaN"),
        ("nan-curve", [Failed, Failed], "`curve` is NaN"),
        ("good", [Ok, Ok], ""),
    ];
    let (summary, calls) = run_mock(&TempDir::new().unwrap(), &expected.map(|(name, ..)| name), &Options::default());
    for (trials, (device, statuses, reason)) in summary.results.trials.chunks(2).zip(expected) {
        assert_eq!([trials[0].status, trials[1].status], statuses, "{device}");
        assert!(trials[0].reason.contains(reason), "{}", trials[0].reason);
        assert!(trials.iter().all(|trial| trial.timed.is_some() == (trial.status == Ok)));
    }
    assert_eq!((summary.failed, summary.skipped), (7, 6));
    assert_eq!(summary.results.trials.iter().filter(|trial| trial.is_wrong()).count(), 6);
    assert!(!calls.contains("wrong 1") && !calls.contains("program"), "{calls}");
    assert_eq!(calls.matches("check panics").count(), 2);
}

#[test]
fn a_new_device_is_timed_beside_the_others_and_an_absent_one_changes_nothing() {
    let (out, devices) = (TempDir::new().unwrap(), ["a", "b", "wrong", "absent"]);
    let selection = Selection { devices: vec!["a".into(), "wrong".into()], ..Selection::default() };
    run_mock(&out, &devices, &Options { selection, ..Options::default() });
    let (summary, calls) = run_mock(&out, &devices, &Options::default());
    assert_eq!(calls, "check b, check a, a 1, warm b, b 1, warm b, b 2, warm a, a 2");
    assert_eq!((summary.results.trials.len(), summary.results.figures[0].title.as_str()), (8, r#""a""b""#));
    assert_eq!(run_mock(&out, &devices, &Options::default()).1, "");

    let (_, calls) = run_mock(&out, &devices, &Options { fresh: true, ..Options::default() });
    assert!(calls.starts_with("check a, a 1"), "{calls}");
}

#[test]
fn a_busy_machine_is_recorded_only_if_something_is_timed_on_it() {
    let out = TempDir::new().unwrap();
    let Results { run, trials, .. } = run_mock(&out, &["absent", "good"], &Options::default()).0.results;
    let path = out.path().join("again");
    let keep =
        Keep { fresh: false, commands: false, is_chosen: &|_| true, needs: &|_| None, answer_hash: &|_, _| None };
    let (mut folder, _) = Folder::resume(&path, run, &keep).unwrap();
    folder.warn_of_next_times("planted".into());
    for trial in trials {
        let is_timed = trial.timed.is_some();
        folder.add(vec![trial], Vec::new()).unwrap();
        let warnings = store::load(&path).unwrap().run.warnings;
        assert_eq!(warnings.iter().filter(|warning| *warning == "planted").count(), usize::from(is_timed));
    }
}

#[test]
fn each_workloads_trials_depend_on_code_of_its_own() {
    let hashes: HashSet<String> =
        workloads::ALL.iter().map(|(name, _)| code_hash(name)).chain([code_hash("")]).collect();
    assert_eq!(hashes.len(), workloads::ALL.len() + 1);
}
