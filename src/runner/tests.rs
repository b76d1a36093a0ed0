//! The runner against a mock workload, whose devices behave as their names say.

use std::cell::RefCell;
use std::rc::Rc;

use tempfile::TempDir;

use super::*;
use crate::error::Error;
use crate::store::{self, Content, Figure, Sample};
use crate::workloads::{Description, Outcome, Placement, Session};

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
        if self.device == "wrong" { Err(Error::Failed("mismatch".into())) } else { Ok(()) }
    }

    fn time(&mut self, seed: u64) -> Result<Sample> {
        self.log.borrow_mut().push(format!("{} {seed}", self.device));
        assert!((self.device, seed) != ("panics", 1), "planted");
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
    let device = |&name: &&str| Device {
        name: name.into(),
        threads: (name == "wide").then_some(3),
        command: if name == "program" { vec!["program".into()] } else { Vec::new() },
        ..Device::default()
    };
    let experiment = Experiment {
        seeds: vec![1, 2],
        cases: vec![Case { name: "only".into(), ..Case::default() }],
        devices: devices.iter().map(device).collect(),
        scores: vec![store::Quantity::higher("score", "Score")],
        ..Experiment::default()
    };
    let log = Log::default();
    let jobs: Vec<Box<dyn Job>> = vec![Box::new(MockJob(log.clone()))];
    let plan =
        Plan { name: "mock".into(), folder: "".into(), experiment, repeat_seconds: 0.0, jobs, has_full_table: false };
    let summary = run(plan, out.path(), &Machine { cores: 2, ..Machine::default() }, options, &|_| {}).unwrap();
    assert_eq!(store::load(&out.path().join("mock")).unwrap(), summary.results);
    (summary, log.take().join(", "))
}

#[test]
fn devices_are_checked_once_and_take_turns() {
    let (_, calls) = run_mock(&TempDir::new().unwrap(), &["a", "b"], &Options::default());
    assert_eq!(calls, "check a, a 1, check b, b 1, a 2, b 2");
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
    assert!(!calls.contains("wrong 1") && !calls.contains("program"), "{calls}");
    assert_eq!(calls.matches("check panics").count(), 2);
}

#[test]
fn a_second_run_does_only_what_is_missing_and_draws_on_both() {
    let (out, devices) = (TempDir::new().unwrap(), ["a", "b", "wrong"]);
    let selection = Selection { devices: vec!["a".into(), "wrong".into()], ..Selection::default() };
    run_mock(&out, &devices, &Options { selection, ..Options::default() });
    let (summary, calls) = run_mock(&out, &devices, &Options::default());
    assert_eq!(calls, "check b, b 1, check wrong, b 2");
    assert_eq!((summary.results.trials.len(), summary.results.figures[0].title.as_str()), (6, r#""a""b""#));

    let (_, calls) = run_mock(&out, &devices, &Options { fresh: true, ..Options::default() });
    assert!(calls.starts_with("check a, a 1"), "{calls}");
}

#[test]
fn a_busy_machine_is_recorded_only_if_something_is_timed_on_it() {
    let out = TempDir::new().unwrap();
    let Results { run, trials, .. } = run_mock(&out, &["absent", "good"], &Options::default()).0.results;
    let path = out.path().join("again");
    let keep = Keep { fresh: false, is_chosen: &|_| true, needs_weights: &|_| false };
    let (mut folder, _) = Folder::resume(&path, run, &keep).unwrap();
    folder.warn_of_next_times("planted".into());
    for trial in trials {
        let is_timed = trial.timed.is_some();
        folder.add(trial).unwrap();
        let warnings = store::load(&path).unwrap().run.warnings;
        assert_eq!(warnings.iter().filter(|warning| *warning == "planted").count(), usize::from(is_timed));
    }
}
