//! The report from end to end, on synthetic results.

mod answers;
#[cfg(unix)]
mod browser;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;
use crate::analysis::synthetic::{self, alter, slow_down, stop};
use crate::store::{self, Content, Kind, Status};
use crate::{bundled, hash};

const HOSTILE: &str = "=<script>document.title='ran'</script><img src=x>../../卷积|\\&\u{1b}";

fn written(results: &Results) -> TempDir {
    let out = TempDir::new().unwrap();
    write(out.path(), std::slice::from_ref(results)).unwrap();
    out
}

fn rows(path: &Path) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn page(out: &TempDir) -> String {
    fs::read_to_string(out.path().join("report.html")).unwrap()
}

fn without_a_gpu() -> Results {
    let mut results = synthetic::results(0.0);
    for device in ["cuda", "cuda-textbook"] {
        alter(&mut results, device, |trial| stop(trial, Status::Skipped, "no driver was found; install one"));
    }
    results.run.machines[0].gpus.clear();
    results
}

/// As if they came from `bp.toml`.
fn bundled_without_a_gpu() -> Results {
    let mut results = Results { name: "bp".into(), ..without_a_gpu() };
    results.run.experiment.file_hash = bundled::experiment("bp").map(hash::of_text);
    results
}

fn programs() -> Results {
    let mut results = synthetic::results(0.1);
    for device in &mut results.run.experiment.devices {
        (device.kind, device.engine, device.command) = (Kind::External, Default::default(), vec!["./program".into()]);
    }
    results
}

fn with_a_wrong_answer() -> Results {
    let mut results = synthetic::results(0.1);
    let trial = results.trials.iter_mut().find(|trial| trial.device == "cuda-textbook").unwrap();
    stop(trial, Status::Failed, "its weights differ from float64's");
    trial.answer = Some(store::Answer::Wrong);
    results
}

fn reference_results() -> Vec<Results> {
    let folders = store::experiment_folders(&Path::new(env!("CARGO_MANIFEST_DIR")).join("results/reference")).unwrap();
    folders.iter().map(|folder| store::load(folder).unwrap()).collect()
}

/// Every name and every piece of free text begins with `HOSTILE`.
fn hostile() -> Results {
    let mut results = synthetic::results(0.1);
    let taint = |text: &mut String| text.insert_str(0, HOSTILE);
    let (run, tainted) = (&mut results.run, Some(HOSTILE.to_owned()));
    let experiment = &mut run.experiment;
    (run.warnings, run.command, experiment.assumptions) = (vec![HOSTILE.into()], vec![HOSTILE.into()], tainted.clone());
    [&mut results.name, &mut experiment.title, &mut run.machines[0].cpu, &mut experiment.scores[0].label]
        .into_iter()
        .for_each(taint);
    experiment.citation = tainted.clone();
    experiment.devices.iter_mut().for_each(|device| taint(&mut device.name));
    experiment.cases.iter_mut().flat_map(|case| [&mut case.name, &mut case.summary]).for_each(taint);
    experiment.cases.iter_mut().for_each(|case| case.notes = vec![HOSTILE.into(), case.name.clone()]);
    for claim in &mut experiment.claims {
        claim
            .cases
            .iter_mut()
            .chain(&mut claim.device)
            .chain(&mut claim.baseline)
            .chain([&mut claim.source])
            .for_each(taint);
        (claim.quote, claim.hardware, claim.says) = (tainted.clone(), tainted.clone(), tainted.clone());
    }
    results.trials.iter_mut().flat_map(|trial| [&mut trial.case, &mut trial.device, &mut trial.path]).for_each(taint);
    stop(&mut results.trials[0], Status::Failed, HOSTILE);
    for figure in &mut results.figures {
        [&mut figure.title, &mut figure.caption].into_iter().for_each(taint);
        match &mut figure.content {
            Content::Series { lines, .. } => taint(&mut lines[0].name),
            Content::Matrix { columns, .. } => taint(&mut columns.names[0]),
            Content::ImageGrid { images } => taint(&mut images[0].caption),
            Content::Timeline { lanes } => {
                taint(&mut lanes[0].name);
                taint(&mut lanes[0].spans[0].name);
            }
        }
    }
    results
}

#[test]
fn the_sheets_hold_plain_numbers_and_verdicts() {
    let out = written(&synthetic::results(0.0));
    let summary = rows(&out.path().join("synthetic/summary.csv"));
    assert_eq!(summary.len(), 18);
    let columns =
        ["case", "device", "step_us", "seconds", "baseline", "speedup", "accuracy_delta_low", "test_accuracy"];
    assert_eq!(
        columns.map(|column| &summary[11][column]),
        ["units=100", "cuda", "200", "0.25", "cpu", "3", "-0.01", "97.35"]
    );
    let claims = rows(&out.path().join("synthetic/claims.csv"));
    let columns = ["metric", "case", "measured", "low", "high", "verdict"];
    assert_eq!(columns.map(|column| &claims[1][column]), ["speedup", "units=100", "7", "7", "7", "reproduced"]);
}

#[test]
fn the_page_has_every_section_and_needs_no_other_file() {
    let page = page(&written(&synthetic::results(0.1)));
    for part in [
        "Every claim",
        "Paper-style",
        "One change at a time",
        "overtakes",
        "Repaid after",
        "Wall time",
        "Roofline",
        "repro run",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert_eq!(page.matches("src=").count(), page.matches("src=\"data:").count());
    assert_eq!(page.matches("href=").count(), page.matches("href=\"#").count());
}

#[test]
fn a_note_on_every_case_is_given_once() {
    let mut results = synthetic::results(0.0);
    for case in &mut results.run.experiment.cases {
        case.notes = vec!["left out: id".into(), format!("inputs: {}", case.settings)];
    }
    let page = page(&written(&results));
    assert_eq!(["Left out: id.", "Inputs: 100."].map(|note| page.matches(note).count()), [1, 1]);
}

#[test]
fn results_with_nothing_usable_still_give_a_report() {
    let mut results = synthetic::results(0.0);
    for trial in &mut results.trials {
        slow_down(trial, [f64::NAN, 0.0, f64::INFINITY][trial.device.len() % 3]);
        trial.scores["test_accuracy"] = f64::NAN;
    }
    let claims = rows(&written(&results).path().join("synthetic/claims.csv"));
    assert!(claims.iter().all(|row| row["verdict"] == "inconclusive" && row["measured"].is_empty()));
    results.trials.clear();
    assert!(page(&written(&results)).contains("not run"));
}

#[test]
fn only_our_own_stale_plots_are_removed() {
    let out = written(&synthetic::results(0.0));
    let [ours, theirs] = ["figure-1.svg", "mine.svg"].map(|name| out.path().join("synthetic").join(name));
    fs::write(&theirs, "<svg><!-- drawn by someone else --></svg>").unwrap();
    assert!(ours.exists());
    write(out.path(), &[Results { figures: Vec::new(), ..without_a_gpu() }]).unwrap();
    assert!(!ours.exists() && theirs.exists());
}

#[test]
fn every_plots_name_is_foreseen() {
    let mut results = synthetic::results(0.1);
    synthetic::replicate(&mut results, "cuda-textbook", 1.0, 0.0);
    synthetic::replicate(&mut results, "cuda", 2.0, 0.0);
    let names =
        entries(&written(&results).path().join("synthetic")).into_iter().map(|path| crate::text::name_of(&path));
    let plots = Vec::from_iter(names.filter_map(|name| Some(name.strip_suffix(".svg")?.to_owned())));
    assert!(plots.len() > 12 && plots.iter().all(|name| files::may_draw(name, &results.run.experiment)), "{plots:?}");
}

#[test]
fn hostile_names_stay_text_in_every_file() {
    let out = written(&hostile());
    let (folders, pages): (Vec<_>, Vec<_>) = entries(out.path()).into_iter().partition(|path| path.is_dir());
    assert_eq!((folders.len(), pages.len()), (1, 3));
    for path in entries(&folders[0]).into_iter().chain(pages) {
        if path.extension().unwrap() == "csv" {
            assert!(rows(&path).iter().flat_map(HashMap::values).all(|cell| !cell.starts_with('=')), "{path:?}");
        } else if path.extension().unwrap() != "json" {
            let text = fs::read_to_string(&path).unwrap();
            assert!(!text.contains("<script") && !text.contains("<img src=x"), "{path:?}");
        }
    }
    assert!(!closing_table(&hostile()).contains('\u{1b}'));
}

#[test]
fn a_comparison_tells_whether_anything_is_worse() {
    let old = [synthetic::results(0.02)];
    let mut new = old.clone();
    assert!(!comparison(&old, &new).unwrap().any_worse);
    alter(&mut new[0], "cpu", |trial| slow_down(trial, 2.0));
    let (worse, better) = (comparison(&old, &new).unwrap(), comparison(&new, &old).unwrap());
    assert!(worse.any_worse && worse.text.ends_with("3 slower, 15 unclear.\n"));
    assert!(!better.any_worse && better.text.ends_with("3 faster, 15 unclear.\n"));
    alter(&mut new[0], "cpu", |trial| (trial.status, trial.timed) = (Status::Failed, None));
    assert!(comparison(&old, &new).unwrap().any_worse && !comparison(&new, &old).unwrap().any_worse);
    assert!(matches!(comparison(&old, &[hostile()]), Err(Error::Input(_))));
}
